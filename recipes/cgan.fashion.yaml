method: cgan
data: fashion:train
minutes: 10
licence: apache-2.0
width: 40
d_width: 40
