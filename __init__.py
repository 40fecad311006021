"""How long a task can an agent finish? Importing this package registers its Gymnasium ids."""

from .envs.registration import register_all

__version__ = "0.1.0"

register_all()
