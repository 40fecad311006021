"""Episodes that are played as text, by an agent or through tool calls."""
