# Trials, by fd-resnet18:
#   6.32  the defaults
#   6.49  batch 32
#   6.96  batch 32, class_weight 0.05, lr 1e-3, d_lr_ratio 2
#   6.96  width 48, class_weight 0.05, r1_gamma 0.03
method: acgan
data: fashion:train
reference_minutes: 20
half_weights: true
licence: apache-2.0
