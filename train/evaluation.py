"""Measuring an agent from Python."""

import os
from typing import TYPE_CHECKING, Any

from ..agents import Agent
from ..agents.protocol import abilities, check_agent
from ..core.records import join_tables, label
from ..runner.config import EnvConfig
from ..runner.plan import Plan, play
from ..runner.sources import make_for

if TYPE_CHECKING:
    import pandas as pd


def evaluate(
    agent: Agent | str | os.PathLike[str],
    env: str = "LongTask-v0",
    *,
    episodes: int = 1000,
    repeats: int = 1,
    seed: int = 0,
    noise: str | None = None,
    deadline: float | None = None,
    latency: float | str | None = None,
    success: str | None = None,
    trust: bool = False,
    **settings: Any,
) -> "pd.DataFrame":
    """Play episodes to their ends, and return the episode record: one row for each task.

    Args:
        agent: An agent, a run folder, or a name for ``longtask.agents.make_agent``.
        env: Any registered id, or ``module:id`` if importing the module registers it.
        episodes: How many different episodes.
        repeats: How often each is played, with the same content and other luck.
        seed: Picks a block of evaluation seeds, which no training uses.
        noise: A level for ``Noise``.
        deadline: A slack for ``Deadline``.
        latency: Seconds for ``Latency``.
        success: A rule for ``AsTask``, for an env that isn't longtask's.
        trust: Let a run folder or a saved model run code: its pickles, and modules that it names.
        **settings: The env's, such as ``length``; also ``tasks``, ``drift`` and ``control`` for
            ``SequentialMemory``, and ``notebook=True``.
    """
    config = EnvConfig(env, settings, noise, deadline, latency, success)
    plan = Plan(episodes, repeats, seed)
    if isinstance(agent, str | os.PathLike):
        player = make_for(name := os.fspath(agent), config, trust=trust)
    else:
        player, name = check_agent(agent, f"{agent!r:.80}"), type(agent).__name__
    records = play(player, config, plan, agent=name)
    if (done := len(records["seed"].unique())) < plan.total:  # The budget ran out.
        from ..runner.text.episode import unplayed_episode

        config, first = config.for_agent(abilities(player)), plan.first
        rest = (
            unplayed_episode(config, first + x, first + x // plan.repeats, "not started")
            for x in range(done, plan.total)
        )
        records = join_tables([records, *(label(x.records, agent=name) for x in rest)])
    return records.to_pandas()
