method: lsgan
data: fashion:train
minutes: 2
lr: 1e-3
