method: lapgan
data: cifar10:train
minutes: 20
half_weights: true
licence: apache-2.0
width: 48
r1_gamma: 0.02
