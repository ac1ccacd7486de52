# Trials, by fd-resnet18:
#   7.29  this recipe
#   7.54  r1_gamma 1
#   8.29  the defaults
#   8.58  width 48, lr 1e-3, d_lr_ratio 2
method: gan
data: fashion:train
reference_minutes: 20
batch: 32
r1_gamma: 0.3
half_weights: true
licence: apache-2.0
