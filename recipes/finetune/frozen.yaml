# FreezeD: Mo et al. 2020, arXiv:2002.10964.
freeze: 2
augment: diffaugment
cutout: true
feature_weight: 0
