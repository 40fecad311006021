"""Rows of the episode record as dicts, which is how a text episode collects its few."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import pyarrow as pa

from ...core.records import ERROR, make_table
from ...core.secrets import redact
from ...core.traits import traits_of
from ...wrappers.base import conditions_of
from ..config import EnvConfig

Row = dict[str, Any]
_FREE_TEXT = ("answer", "target")
_OUTCOME = ("success", "cause", "length", "progress")


def make_rows(columns: Mapping[str, Any], env_id: str) -> list[Row]:
    """Whole rows, with the record's types and no secret in their texts."""
    rows = make_table(columns, env=env_id).to_pylist()
    for row in rows:
        for name in _FREE_TEXT:
            if row[name]:
                row[name] = redact(row[name])
    return rows


def as_records(rows: list[Row]) -> pa.Table:
    names = {"length"}.union(*rows)
    return make_table({name: [row.get(name) for row in rows] for name in names})


def failed(row: Row, cause: str) -> Row:
    """The row, failed at its step in play. Where a task goes on, its cause is the first one."""
    if not row.get("step_mistakes"):
        return row | {"success": False, "cause": cause}
    mistakes = [*row["step_mistakes"], True]
    causes = [*row["step_causes"], cause]
    return row | {
        "success": False,
        "cause": causes[mistakes.index(True)],
        "step_mistakes": mistakes,
        "step_causes": causes,
        "step_planted": [*row["step_planted"], 0],
    }


def outcomes(rows: list[Row]) -> list[Row]:
    return [{name: row[name] for name in _OUTCOME} for row in rows]


def positions_in(env: gym.Env) -> range:
    """The places of an episode's tasks."""
    return range(conditions_of(env).tasks or 1)


def never_begun(config: EnvConfig, env: gym.Env, seed: int, positions: Sequence[int]) -> list[Row]:
    """An unscored row for each of these tasks. A length is known only if all tasks have it."""
    shortest, longest = traits_of(env).lengths or (None, None)
    columns: dict[str, Any] = {
        "length": [longest if shortest == longest else None] * len(positions)
    }
    if conditions_of(env).tasks:
        columns["position"] = list(positions)
    return make_table(columns, env=config.env, seed=seed, cause=ERROR).to_pylist()
