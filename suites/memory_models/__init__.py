"""``longtask sweep memory-models``: memory models, tuned alike and compared on five kinds."""
