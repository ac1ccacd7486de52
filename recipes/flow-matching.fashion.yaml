# Trials, by fd-resnet18. This recipe joins the first two.
#   13.17  width 32
#   14.34  heun with 16 steps
#   14.76  heun with 16 steps, width 32
#   16.53  heun with 16 steps, width 32, lr 6e-3
method: flow-matching
data: fashion:train
reference_minutes: 20
batch: 32
width: 48
sampler: ancestral
steps: 32
half_weights: true
licence: apache-2.0
