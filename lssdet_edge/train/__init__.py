"""Labels, augmentation, losses, metrics and the training loop. `labels` and `metrics` need no torch."""
