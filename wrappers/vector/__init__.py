"""The wrappers for ``gymnasium.make_vec``'s compiled batch. Arguments and trajectories are the same."""

from .twins import Deadline, Latency, Noise, Notebook, RecordEpisodes, SequentialMemory

__all__ = ["Deadline", "Latency", "Noise", "Notebook", "RecordEpisodes", "SequentialMemory"]
