"""Wrappers for any longtask env. ``longtask.wrappers.vector`` has the same for a batch."""

from . import vector
from .conditions import Deadline, Latency, Noise, Notebook, SequentialMemory
from .record import RecordEpisodes

__all__ = [
    "Deadline",
    "Latency",
    "Noise",
    "Notebook",
    "RecordEpisodes",
    "SequentialMemory",
    "vector",
]
