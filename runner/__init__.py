"""Playing episodes and storing them, for every command and for the checkpoints of training."""
