"""Labels from the model's own rollouts, and the training of a profile on them."""
