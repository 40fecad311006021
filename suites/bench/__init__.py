"""``longtask bench``: a fixed protocol that scores any agent on each axis."""
