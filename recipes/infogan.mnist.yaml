# The seed decides which digits share a category. This one was chosen by its error on training digits.
method: infogan
data: mnist:train
kimg: 1300
seed: 2
half_weights: true
licence: apache-2.0
