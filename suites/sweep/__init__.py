"""``longtask sweep``: experiments and their claims, from a short definition."""
