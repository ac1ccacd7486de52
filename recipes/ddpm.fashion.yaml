# Trials, by fd-resnet18:
#   11.69  this recipe
#   11.80  blocks 1, steps 64
#   12.37  blocks 1
#   15.18  blocks 1, ddim
method: ddpm
data: fashion:train
reference_minutes: 20
batch: 32
blocks: 2
sampler: ancestral
half_weights: true
licence: apache-2.0
