# Trials, by fd-resnet18. The last saturated its tanh, so the long run has half the rate of the best, and checks.
#    16.19  this recipe at lr 2e-3
#    21.73  no patch or tanh, widths [128, 48, 16, 8] and [64, 32, 16, 4] in groups of 16, gamma 0.3
#    21.99  no patch or tanh, widths [128, 64, 32, 8] and [96, 48, 16, 8] in groups of 16, expansion 1, gamma 0.05
#   188.9   lr 5e-3 with a warm-up, first_beta 0.99, batch 32, a wider discriminator
# Its recall is low: in the shipped weights, the first layer passes on only about five of the 64 directions of z.
method: r3gan
data: fashion:train
reference_minutes: 20
batch: 16
lr: 1e-3
gamma: 0.1
penalty_every: 8
layout: {widths: [96, 48, 32], group_sizes: 8, patch: 2, bounded: true}
d_layout: {widths: [64, 32, 16], group_sizes: 8, patch: 2}
checks: 10
half_weights: true
licence: apache-2.0
