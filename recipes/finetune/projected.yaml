# A second discriminator reads the features of ResNet-18, which is downloaded once.
feature_weight: 1
feature_start: 0
augment: diffaugment
cutout: false
