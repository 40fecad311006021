"""Training and evaluation. Only ``SB3VecEnv`` and ``MonitorCallback`` need the ``train`` extra."""

from typing import TYPE_CHECKING, Any

from ..core.errors import require
from .evaluation import evaluate
from .monitor import Monitor

if TYPE_CHECKING:
    from .sb3 import MonitorCallback, SB3VecEnv

__all__ = ["Monitor", "MonitorCallback", "SB3VecEnv", "evaluate"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require("stable_baselines3", "train")
    from . import sb3

    return getattr(sb3, name)
