"""``longtask probe``: a forgetting curve for any memory system, with no model."""

from .run import ProbeResults, probe

__all__ = ["ProbeResults", "probe"]
