"""The hazard curve of an agent in training: ``longtask train``'s, or that of a user's own loop.

Every file but the records is derived from them, so whatever a kill interrupts can be made again.
"""

import dataclasses
from typing import Any

import pandas as pd

from ..agents.protocol import Agent
from ..analysis.estimators.intervals import Estimate
from ..analysis.estimators.summary import summarise
from ..core.errors import CannotPlay, LongTaskError
from ..core.files import write_text
from ..core.records import part_paths, read_part
from ..core.runs import RunFolder
from ..core.traits import traits_of
from ..runner.config import EnvConfig
from ..runner.plan import Plan, play
from ..runner.references import control_of, references, twin_of
from ..runner.store import Store, numbered

EVALUATION_STEPS = 128_000
"""A checkpoint plays about this many task steps: 2,000 tasks of length 64."""
FEWEST_EPISODES, _MOST_TASKS, _PLAIN_EPISODES = 50, 8000, 100
_HIGH_HAZARD = 0.05
_COLUMNS = ["train_steps", "hazard", "hazard_low", "hazard_high", "t50"]
_PASS_OR_FAIL = ["success_rate", "success_rate_low", "success_rate_high"]


def check_trainable(config: EnvConfig) -> None:
    traits = traits_of(config.make())
    if traits.form == "text":
        raise CannotPlay(f"{config.env} is for language agents. Use `longtask eval` on it")
    if traits.unfit:
        raise LongTaskError(traits.unfit)


def checkpoint_episodes(config: EnvConfig, steps: int = EVALUATION_STEPS) -> int:
    """How many episodes a checkpoint plays, in a run that trains for this many steps."""
    env: Any = config.make().unwrapped
    if not hasattr(env, "observation_names"):
        return _PLAIN_EPISODES
    tasks = min(min(EVALUATION_STEPS, steps) // env.settings.length[1], _MOST_TASKS)
    return max(tasks // (env.conditions.tasks or 1), FEWEST_EPISODES)


class Curve:
    """The checkpoints of an open run folder. ``rows`` are those of its ``hazard.csv``."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        with run.fields():
            self.config = EnvConfig(**run.settings["world"])
            self.plan = Plan(run.settings["episodes"], seed=run.settings["seed"])
            self._name = run.settings.get("agent") or run.settings["algo"]
        self.rows = [_row(read_part(path)) for path in part_paths(run.episodes)]

    def add(self, agent: Agent, steps: int, share: float | None = None) -> dict[str, Any]:
        """Play a checkpoint: in full, or at most this share of it."""
        # A high hazard shows in few tasks, and a policy that stalls is slow to play to the end.
        plan = self.plan
        if share is not None:
            if not self.rows or (self.rows[-1]["hazard"] or 0) > _HIGH_HAZARD:
                share = min(share, 1 / 8)
            fewer = max(int(plan.episodes * share), min(FEWEST_EPISODES, plan.episodes))
            plan = dataclasses.replace(plan, episodes=fewer)
        self.rows.append(_row(self._play(agent, steps, self.config, plan, "episodes")))
        return self.rows[-1]

    def add_control(self, agent: Agent) -> None:
        """Play the last checkpoint again: on a career's control, and on the env's twin."""
        for name, config in (("control", control_of(self.config)), ("twin", twin_of(self.config))):
            if config:
                self._play(agent, self.rows[-1]["train_steps"], config, self.plan, name)

    def write_tables(self) -> None:
        table = pd.DataFrame(self.rows) if self.rows else pd.DataFrame(columns=_COLUMNS)
        write_text(self.run.path / "hazard.csv", table.to_csv(index=False, lineterminator="\n"))
        Store(self.run).write_actions()

    def add_references(self) -> None:
        if "references" not in self.run.manifest:
            self.run.update(references=references(self.config, self.plan.seed))

    def _play(self, agent: Agent, steps: int, config: EnvConfig, plan: Plan, folder: str) -> Any:
        labels = {"agent": self._name, "train_steps": steps, "train_seed": plan.seed}
        return play(agent, config, plan, Store(self.run), numbered(steps, folder), **labels)


def _row(records: Any) -> dict[str, Any]:
    found = summarise([records]) | {"train_steps": records["train_steps"][0].as_py()}
    return {key: found[key] for key in _COLUMNS + _PASS_OR_FAIL * (found["exposure"] is None)}


def in_words(row: dict[str, Any]) -> str:
    """A checkpoint's hazard or, where only pass or fail is known, its success rate."""
    key = "success_rate" if "success_rate" in row else "hazard"
    return f"{key.replace('_', ' ')} {Estimate.read(row, key)}"
