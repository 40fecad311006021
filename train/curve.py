"""The hazard curve of an agent in training: ``longtask train``'s, or that of a user's own loop.

Every file but the records is derived from them, so whatever a kill interrupts can be made again.
"""

import dataclasses
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..agents.protocol import Agent
from ..analysis.estimators.intervals import Estimate
from ..analysis.estimators.summary import summarise
from ..core.errors import CannotPlay, LongTaskError
from ..core.files import write_text
from ..core.records import part_paths, read_part
from ..core.runs import RunFolder
from ..core.trained import stage_spans
from ..runner.config import EnvConfig
from ..runner.plan import EvaluationPlan, play
from ..runner.references import control_of, references, twin_of
from ..runner.store import Store, numbered

EVALUATION_STEPS = 128_000
"""A checkpoint plays about this many task steps: 2,000 tasks of length 64."""
FEWEST_EPISODES = 50
_MOST_TASKS = 8000
_EPISODES_OF_OTHER_ENVS = 100
_HIGH_HAZARD = 0.05
_SHARE_AT_A_HIGH_HAZARD = 1 / 8
_COLUMNS = ["train_steps", "hazard", "hazard_low", "hazard_high", "t50"]
_PASS_OR_FAIL = ["success_rate", "success_rate_low", "success_rate_high"]


def check_trainable(config: EnvConfig) -> None:
    if config.traits.form == "text":
        raise CannotPlay(f"{config.env} is for language agents. Use `longtask eval` on it")
    if config.traits.unfit:
        raise LongTaskError(config.traits.unfit)


def checkpoint_episodes(config: EnvConfig, steps: int = EVALUATION_STEPS) -> int:
    """How many episodes a checkpoint plays, in a run that trains for this many steps."""
    if config.traits.family != "chain" or config.traits.lengths is None:
        return _EPISODES_OF_OTHER_ENVS
    _, longest = config.traits.lengths
    tasks = min(min(EVALUATION_STEPS, steps) // longest, _MOST_TASKS)
    tasks_per_episode = config.career.tasks or 1
    return max(tasks // tasks_per_episode, FEWEST_EPISODES)


class TrainingCurve:
    """The checkpoints of an open run folder. ``rows`` are those of its ``hazard.csv``.

    ``config`` is the run's env. The folder's own account of it has its secrets blanked.
    """

    def __init__(self, run: RunFolder, config: EnvConfig) -> None:
        self.run = run
        self.config = config
        with run.fields():
            self.plan = EvaluationPlan(run.settings["episodes"], seed=run.settings["seed"])
            self._name = run.settings.get("agent") or run.settings["algo"]
        self._stages = stage_spans(run)
        self.rows = [self._row(read_part(path)) for path in part_paths(run.episodes)]

    def add(self, agent: Agent, steps: int, share: float | None = None) -> dict[str, Any]:
        """Play a checkpoint: in full, or at most this share of it."""
        plan = self.plan if share is None else self._smaller_plan(share)
        row = self._row(self._play(agent, steps, self.config, plan, "episodes"))
        self.rows.append(row)
        return row

    def add_control(self, agent: Agent) -> None:
        """Play the last checkpoint again: on a career's control, and on the env's twin."""
        steps = self.rows[-1]["train_steps"]
        for name, config in (("control", control_of(self.config)), ("twin", twin_of(self.config))):
            if config:
                self._play(agent, steps, config, self.plan, name)

    def write_tables(self) -> None:
        table = pd.DataFrame(self.rows) if self.rows else pd.DataFrame(columns=_COLUMNS)
        write_text(self.run.path / "hazard.csv", table.to_csv(index=False, lineterminator="\n"))
        Store(self.run).write_actions()

    def add_references(self) -> None:
        if "references" not in self.run.manifest:
            self.run.update(references=references(self.config, self.plan.seed))

    def _row(self, records: pa.Table) -> dict[str, Any]:
        """A checkpoint's row, with the stage that led to it if the recipe has stages."""
        row = _figures(records)
        for stage in self._stages:
            if row["train_steps"] <= stage.end:
                return row | {"stage": stage.name}
        return row

    def _smaller_plan(self, share: float) -> EvaluationPlan:
        """The plan cut to this share of its episodes, or to less while the hazard is high."""
        # A high hazard shows in few tasks, and a policy that stalls is slow to play to the end.
        if not self.rows or (self.rows[-1]["hazard"] or 0) > _HIGH_HAZARD:
            share = min(share, _SHARE_AT_A_HIGH_HAZARD)
        fewest = min(FEWEST_EPISODES, self.plan.episodes)
        episodes = max(int(self.plan.episodes * share), fewest)
        return dataclasses.replace(self.plan, episodes=episodes)

    def _play(
        self, agent: Agent, steps: int, config: EnvConfig, plan: EvaluationPlan, folder: str
    ) -> pa.Table:
        labels = {"agent": self._name, "train_steps": steps, "train_seed": plan.seed}
        return play(agent, config, plan, Store(self.run), numbered(steps, folder), **labels)


def last_row(folder: Path) -> dict[str, Any]:
    """The figures in the last row of a run's ``hazard.csv``."""
    return _figures(read_part(part_paths(RunFolder.open(folder).episodes)[-1]))


def _figures(records: pa.Table) -> dict[str, Any]:
    """The figures in ``hazard.csv`` for one checkpoint's records."""
    summary = summarise([records]) | {"train_steps": records["train_steps"][0].as_py()}
    has_steps = summary["exposure"] is not None
    columns = _COLUMNS if has_steps else _COLUMNS + _PASS_OR_FAIL
    return {name: summary[name] for name in columns}


def in_words(row: dict[str, Any]) -> str:
    """A checkpoint's hazard or, where only pass or fail is known, its success rate."""
    key = "success_rate" if "success_rate" in row else "hazard"
    return f"{key.replace('_', ' ')} {Estimate.read(row, key)}"
