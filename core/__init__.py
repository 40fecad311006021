"""What every part shares: the episode record, run folders, seeds and time. Internal."""
