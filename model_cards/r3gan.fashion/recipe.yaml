method: r3gan
data: fashion:train
transparency: white
reference_minutes: 20.0
seed: 0
batch: 16
precision: auto
replay: false
checkpoint_seconds: 60.0
checks: 10
keep_best: false
freeze: 0
score_samples: 2000
score_kimg: 200.0
loosen: false
half_weights: true
licence: apache-2.0
accumulate: 1
warmup_steps: 0
decay_share: 0.5
average_share: 0.03
mirror: false
z_dim: 64
width: 16
d_width: 16
lr: 0.001
d_lr_ratio: 1.0
betas:
- 0.0
- 0.99
augment: none
ada_target: 0.6
ada_kimg: 100.0
cutout: true
feature_weight: 0.0
feature_start: 0.0
feature_width: 64
feature_labels: false
conditional: false
layout:
  widths:
  - 96
  - 48
  - 32
  blocks:
  - 1
  group_sizes:
  - 8
  expansion: 2
  kernel: 3
  label_dim: 64
  patch: 2
  bounded: true
d_layout:
  widths:
  - 64
  - 32
  - 16
  blocks:
  - 1
  group_sizes:
  - 8
  expansion: 2
  kernel: 3
  label_dim: 64
  patch: 2
gamma: 0.1
gamma_fall: 10.0
penalty_every: 8
first_beta: 0.9
