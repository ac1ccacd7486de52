method: bigan
data: mnist:train
minutes: 18
half_weights: true
licence: apache-2.0
