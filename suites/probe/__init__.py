"""``longtask probe``."""
