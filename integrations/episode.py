"""An episode for a framework that runs the model itself, and hands us its tool calls."""

from typing import Any

from ..agents.react.tools import Offer, split_opening
from ..core.errors import LongTaskError
from ..runner.config import EnvConfig
from ..runner.text.episode import TextEpisode
from ..wrappers.text import FOR_EVER_SECONDS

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
    conditions = [own.pop(name, None) for name in ("noise", "deadline", "latency")]
    return EnvConfig(env, own, *conditions)


class ToolEpisode:
    """``opening`` is the first message, which ends in ``request``. ``offer`` has the tools."""

    def __init__(self, config: EnvConfig, seed: int, task: int) -> None:
        self.played = TextEpisode(config, seed, task)
        rules, _, self.request = split_opening(self.played.reset())
        self.offer = Offer(self.played.tools())
        self.opening = f"{rules}{self.offer.notes}\n\n{self.request}"

    @property
    def over(self) -> bool:
        return self.played.over

    @property
    def requests(self) -> tuple[str, ...]:
        """The user's requests that are still open."""
        return tuple(getattr(self.played.env.unwrapped, "open_requests", list)())

    def call(self, name: str, arguments: Any) -> str:
        return self.step(self.offer.action(name, arguments))

    def step(self, action: str) -> str:
        if self.over:
            return OVER
        opens_task = self.played.between_tasks
        observation = self.played.step(action)
        self.offer = Offer(self.played.tools())
        if opens_task:  # The rules and the tools are known already.
            observation = split_opening(observation)[2]
        return f"{observation}\n{OVER}" if self.over else observation

    def finish(self) -> list[dict[str, Any]]:
        """The record of every task. The one in play fails, and those never shown are unscored."""
        played, ended = self.played, len(self.played.rows)
        while not (played.over or played.between_tasks):
            played.env.unwrapped.charge(FOR_EVER_SECONDS)
            played.step("")
        for row in played.rows[ended:]:
            row["cause"] = STOPPED
        return played.rows + ([] if played.over else played.unscored_rows()[len(played.rows) :])
