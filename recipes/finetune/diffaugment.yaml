augment: diffaugment
cutout: true
feature_weight: 0
