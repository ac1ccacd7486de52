# The source for fine-tuning: small, so that a few minutes on a laptop go far.
# It states all that auto would choose, so that every machine trains the same networks.
method: auto
data: cifar10:train
size: 32
minutes: 30
batch: 16
accumulate: 1
z_dim: 64
smooth: false
width: 32
d_width: 24
lr: 1.5e-3
betas: [0.5, 0.99]
warmup_steps: 20
average_share: 0.05
r1_gamma: 0.1
mirror: true
augment: diffaugment
cutout: false
feature_weight: 1
feature_start: 0
feature_side: 64
checks: 8
keep_best: true
half_weights: true
licence: apache-2.0
