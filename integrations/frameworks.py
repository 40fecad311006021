"""What Inspect and TRL share: each runs the model itself, and hands its tool calls to a session."""

from typing import Any

from ..core.errors import LongTaskError
from ..runner.config import EnvConfig
from ..runner.text.session import TextSession

OVER = "The episode is over. Make no more calls."
STOPPED = "stopped"
"""The ``cause`` of a task that was still open when the framework stopped playing."""


def config_of(env: str, settings: dict[str, Any]) -> EnvConfig:
    """``settings`` are those of ``longtask.train.evaluate``."""
    if isinstance(settings.get("latency"), str):
        raise LongTaskError(
            "latency must be a number of seconds here, as measured latency would count the time "
            "that a call waits in the framework's queue. To measure it, use longtask eval"
        )
    own = dict(settings)
    options = {name: own.pop(name, None) for name in ("noise", "deadline", "latency", "success")}
    config = EnvConfig(env, own, **options)
    config.check_copies()
    return config


def tell(session: TextSession, action: str, tokens: int = 0) -> str:
    """Play an action, and say when to stop: a framework's loop goes on until its model does."""
    if session.over:
        return OVER
    text = session.answer(action, tokens=tokens)
    return f"{text}\n{OVER}" if session.over else text
