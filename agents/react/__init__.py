"""A language model as an agent: the loop, its endpoint, its context, its memory and its bill."""

from .agent import React
from .memory import Memory, Retrieval

__all__ = ["Memory", "React", "Retrieval"]
