# Trials, by fd-resnet18:
#   4.98  this recipe
#   5.45  width 48
#   5.51  r1_gamma 0.1
#   6.31  the defaults
method: cgan
data: fashion:train
reference_minutes: 20
batch: 32
z_dim: 32
r1_gamma: 0.3
half_weights: true
licence: apache-2.0
