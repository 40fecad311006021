"""``longtask sweep memory-models``: memory models, trained alike and compared on six levels."""
