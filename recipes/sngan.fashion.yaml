# Trials, by fd-resnet18. The wider discriminator ties on two thirds of the pictures, so it should gain more from time.
#    9.97  the defaults
#   10.13  d_width 48, lr 4e-3
#   10.87  batch 32, lr 1e-3, d_lr_ratio 4
#   12.70  d_lr_ratio 0.25
method: sngan
data: fashion:train
reference_minutes: 20
d_width: 48
lr: 4e-3
half_weights: true
licence: apache-2.0
