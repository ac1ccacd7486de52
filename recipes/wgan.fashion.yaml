# Trials, by fd-resnet18. The wider critic comes close on two thirds of the pictures, so it should gain more from time.
#   13.15  batch 32
#   14.63  this recipe
#   25.41  batch 32, n_critic 3, lr 4e-3, d_lr_ratio 0.03
#   30.34  batch 32, lr 6e-4, d_lr_ratio 1
method: wgan
data: fashion:train
reference_minutes: 20
batch: 32
d_width: 48
d_lr_ratio: 0.035
half_weights: true
licence: apache-2.0
