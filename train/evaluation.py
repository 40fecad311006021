"""Measuring an agent from Python."""

import json
import os
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..agents import Agent
from ..agents.protocol import abilities, check_agent
from ..core.identity import Identity
from ..core.records import join_tables, label
from ..core.runs import is_task_length
from ..core.secrets import blank
from ..runner.config import EnvConfig
from ..runner.eval_run import label_for
from ..runner.plan import EvaluationPlan, play
from ..runner.snapshot import note_played, snapshot
from ..runner.sources import fingerprints_of_code, fingerprints_of_model, make_for
from ..runner.trained_env import env_for
from ..wrappers.success import check_reported

if TYPE_CHECKING:
    import pandas as pd


def evaluate(
    agent: Agent | str | os.PathLike[str],
    env: str | None = None,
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

    Its last column, ``identity``, holds what is known of the agent and the conditions, so that
    ``analyze`` keeps two agents apart even if they have one name.

    Args:
        agent: An agent, a run folder, or a name for ``longtask.agents.make_agent``.
        env: Any registered id, or ``module:id`` if importing the module registers it. By default
            it is the env that a run folder trained on, or else "LongTask-v0".
        episodes: How many different episodes.
        repeats: How often each is played, with the same content and other luck.
        seed: Picks a block of evaluation seeds, which no training uses.
        noise: A level for ``Noise``, or rates as in "action_failure=0.1,corruption=0.02".
        deadline: A slack for ``Deadline``.
        latency: Seconds for ``Latency``.
        success: A rule for ``AsTask``, for an env that isn't longtask's.
        trust: Let a run folder or a saved model run code: its pickles, and modules that it names.
        **settings: The env's, such as ``length``; also ``tasks``, ``drift`` and ``control`` for
            ``SequentialMemory``, and ``notebook=True``.
    """
    if isinstance(agent, os.PathLike):
        agent = os.fspath(agent)
    given = {
        "env": env,
        "noise": noise,
        "deadline": deadline,
        "latency": latency,
        "success": success,
    }
    given = {name: value for name, value in given.items() if value is not None}
    config = env_for(agent, given | {"settings": settings}, trust)
    plan = EvaluationPlan(episodes, repeats, seed)

    # A named agent is identified by its files, and a live one by a digest of the object.
    facts: dict[str, Any]
    if isinstance(agent, str):
        facts = {
            "model": fingerprints_of_model(agent, trust),
            "code": fingerprints_of_code(agent, config),
        }
        records = _play_all(make_for(agent, config, trust=trust), label_for(agent), config, plan)
    else:
        check_agent(agent, blank(f"{agent!r:.80}"))
        digest = snapshot(agent)
        facts = {"object": digest, "code": fingerprints_of_code("", config)}
        records = _play_all(agent, type(agent).__name__, config, plan)
        note_played(agent, digest)

    check_reported(records["cause"].unique().to_pylist(), config.success)
    identity = Identity.of(facts | {"world": _conditions(config, records)})
    return _with_identity(records, identity).to_pandas()


def _with_identity(records: pa.Table, identity: Identity) -> pa.Table:
    """Add the column ``identity``. Every row has the same JSON, which is stored once."""
    only_value = pa.array([json.dumps(dict(identity.facts))])
    column = pa.DictionaryArray.from_arrays(np.zeros(len(records), np.int8), only_value)
    return records.append_column("identity", column)


def _play_all(agent: Agent, name: str, config: EnvConfig, plan: EvaluationPlan) -> pa.Table:
    """Play the plan. Episodes that the agent's budget had no room for get unscored records."""
    records = play(agent, config, plan, agent=name)
    played = len(records["seed"].unique())
    if played == plan.total:
        return records
    from ..runner.text.episode import unplayed_episode

    config = config.for_agent(abilities(agent))
    first_seed = config.first_seed(plan.first)
    tables = [records]
    for episode in range(played, plan.total):
        task = first_seed + episode // plan.repeats
        unplayed = unplayed_episode(config, first_seed + episode, task, "not started")
        tables.append(label(unplayed.records, agent=name))
    return join_tables(tables)


def _conditions(config: EnvConfig, records: pa.Table) -> dict[str, Any]:
    """The env's description, less its id and its tasks' length, which have columns."""
    world = config.to_json()
    del world["env"]
    if is_task_length(world["settings"].get("length"), records):
        del world["settings"]["length"]
    return world
