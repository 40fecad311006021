"""How long a task can an agent finish? Importing this package registers its Gymnasium ids."""

from .core.env_checker import check_env
from .envs.registration import register_all

__all__ = ["check_env"]
__version__ = "0.1.0"

register_all()
