# Trials, by fd-resnet18:
#    8.61  this recipe
#    9.40  penalty_weight 50
#   10.61  lr 1e-3, d_lr_ratio 2, penalty_weight 1
#   11.71  lr 1e-3
method: wgan-gp
data: fashion:train
reference_minutes: 20
batch: 32
z_dim: 32
half_weights: true
licence: apache-2.0
