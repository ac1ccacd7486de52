# Trials, by fd-resnet18:
#   7.76  this recipe
#   7.80  z_dim 64
#   8.57  z_dim 64, r1_gamma 1, d_width 48
#   9.80  lr 4e-3
method: nsgan
data: fashion:train
reference_minutes: 20
batch: 32
z_dim: 32
r1_gamma: 0.3
half_weights: true
licence: apache-2.0
