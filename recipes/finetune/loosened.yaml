# For a small model and quite other photographs: `projected`, with weights that move as fast as new ones.
loosen: true
feature_weight: 3
feature_start: 0
augment: diffaugment
cutout: false
decay_share: 0.8
