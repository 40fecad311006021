"""The environments. Make them by id, with ``gymnasium.make`` or ``gymnasium.make_vec``."""

from .chain.actions import Action, NotebookAction

__all__ = ["Action", "NotebookAction"]
