# Nothing is added: for many pictures, or for a machine with no network.
augment: none
feature_weight: 0
