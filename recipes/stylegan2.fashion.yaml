# Trials, by fd-resnet18. The last saturated its tanh, so the long run has checks.
#   11.23  this recipe
#   13.65  z_dim 64, r1_gamma 0.3, finest widths 24 and 16
#   14.95  z_dim 64, r1_gamma 0.3 every 8, lr 7e-3, d_lr_ratio 3, plain paths, both widths [64, 48, 24]
#   65.71  the second at lr 0.035, with a warm-up
method: stylegan2
data: fashion:train
reference_minutes: 20
batch: 32
z_dim: 32
r1_gamma: 0.1
augment: none
layout: {widths: [64, 48, 32], patch: 2, bounded: true}
d_layout: {widths: [64, 32, 24], patch: 2}
checks: 10
half_weights: true
licence: apache-2.0
