"""The wrappers for the compiled batch, with the same arguments and trajectories."""

from .twins import Deadline, Latency, Noise, Notebook, RecordEpisodes, SequentialMemory

__all__ = ["Deadline", "Latency", "Noise", "Notebook", "RecordEpisodes", "SequentialMemory"]
