# A second discriminator reads the features of ResNet-18, which is downloaded once.
feature_weight: 1
augment: diffaugment
cutout: false
