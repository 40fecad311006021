"""``LongTask-v0`` and its presets: a chain of steps in a moving world."""
