method: mocogan
data: moving-mnist:train
minutes: 16
batch: 32
half_weights: true
licence: apache-2.0
