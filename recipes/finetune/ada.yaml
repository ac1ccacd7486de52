augment: ada
ada_kimg: 20
feature_weight: 0
