# Trials, by fd-resnet18; three of the four are left:
#   14.76  this recipe
method: flow-matching
data: fashion:train
reference_minutes: 20
batch: 32
half_weights: true
licence: apache-2.0
