"""Training and evaluation. ``evaluate`` and ``Monitor`` work without the ``train`` extra."""

from typing import TYPE_CHECKING, Any

from ..core.errors import require
from .evaluation import evaluate
from .monitor import Monitor

if TYPE_CHECKING:
    from ..agents.memory import memory_size
    from .sb3 import MonitorCallback, SB3VecEnv

__all__ = ["Monitor", "MonitorCallback", "SB3VecEnv", "evaluate", "memory_size"]


def __getattr__(name: str) -> Any:
    """Import what needs torch or Stable-Baselines3 only when it is asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "memory_size":
        require("torch", "train")
        from ..agents.memory import memory_size

        return memory_size
    require("stable_baselines3", "train")
    from . import sb3

    return getattr(sb3, name)
