# Trials, by fd-resnet18:
#   7.61  this recipe
#   7.62  lr 1.5e-3
#   8.80  category_weight 0.3
#   9.25  category_weight 0.3, category_scale 10, continuous_scale 2
method: infogan
data: fashion:train
reference_minutes: 20
batch: 32
z_dim: 44
r1_gamma: 0.3
category_weight: 0.1
category_scale: 4
continuous_scale: 1
half_weights: true
licence: apache-2.0
