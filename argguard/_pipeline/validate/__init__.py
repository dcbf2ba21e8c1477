"""Stage 4, validate: whether the data fits the target, and the value that it stands for."""
