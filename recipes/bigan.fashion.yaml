# Trials, by fd-resnet18:
#    9.95  this recipe
#   10.06  d_lr_ratio 1
#   15.26  d_lr_ratio 2
#   15.91  d_lr_ratio 1, lr 5e-4
method: bigan
data: fashion:train
reference_minutes: 20
batch: 32
lr: 1.5e-3
d_lr_ratio: 0.5
r1_gamma: 0.3
half_weights: true
licence: apache-2.0
