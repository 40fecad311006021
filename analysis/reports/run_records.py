"""The records of a run folder, or of an agent's training seeds, as its report reads them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from ...core.records import SCHEMA, join_tables, label, part_paths, read_part, read_parts
from ...core.runs import RunFolder
from ...core.secrets import blank
from ..estimators import hazard, seeds, summary
from ..estimators.success import success_by

_COLUMNS = (
    *summary.COLUMNS,
    "agent",
    "env",
    "thoughts",
    "train_steps",
    "train_seed",
    "answer",
    "target",
)


class RunRecords:
    """One run, or the training seeds of one agent.

    Attributes:
        tasks: The records of all the checkpoints, or of an evaluation's first tasks.
        latest: Those of the last checkpoint.
        checkpoints: The records at each number of training steps that every seed has.
        by_step: Whether failing steps are known, and so there is a hazard.
        goes_on: Whether tasks go on after a mistake, so that it is the share of wrong steps.
    """

    def __init__(self, runs: Sequence[RunFolder]) -> None:
        self.runs = runs
        self.run = runs[0]
        self.trained = self.run.manifest["command"] == "train"

        self.tasks = self.load("episodes")
        self.latest = self.tasks
        self.checkpoints: dict[float, pd.DataFrame] = {}
        if self.trained and self.tasks["train_steps"].notna().any():
            self.latest = seeds.last_checkpoints(self.tasks)
            shared = seeds.shared_checkpoints(self.tasks)
            self.checkpoints = dict(list(shared.groupby("train_steps")))
        frames = [self.latest] if self.trained else _batches(self.run.episodes, summary.COLUMNS)
        self.summary = summary.summarise_frames(frames)
        self.by_step = self.summary["exposure"] is not None
        self.goes_on = "mistakes" in self.summary

        self.agent = self.names_in("agent") or "agent"
        if self.run.manifest.get("simulated"):
            self.agent += " (simulated)"
        env = self.names_in("env")
        self.title = f"{self.agent} on {env}" if env else "A longtask run"
        self.when = " at the last checkpoint" if self.checkpoints else ""
        given = self.run.manifest.get("references") or {}
        self.references = {name: level for name, level in given.items() if level}

    def load(self, name: str) -> pd.DataFrame:
        """Read the records in the subfolder ``name``: ``episodes``, ``twin`` or ``control``.

        Training gives all its checkpoints. An evaluation gives its first batch of tasks, which is a
        fair sample of it.
        """
        if not self.trained:
            return next(_batches(self.run.path / name, _COLUMNS), SCHEMA.empty_table().to_pandas())
        tables = []
        for run in self.runs:
            table = read_parts(run.path / name, _COLUMNS)
            if len(self.runs) > 1:
                table = label(table, train_seed=run.settings["seed"])
            tables.append(table)
        return summary.as_frame(join_tables(tables))

    def names_in(self, column: str) -> str:
        """The column's distinct names, less any API key that an earlier format stored in one."""
        return ", ".join(map(blank, self.latest[column].dropna().unique()))

    def rates_by(self, records: pd.DataFrame, column: str) -> pd.DataFrame:
        """The hazard, or else the success rate, for each value of ``column``."""
        if self.by_step:
            return hazard.hazard_by(records, column)
        return success_by(records, column)

    def has_results(self) -> bool:
        return bool(self.summary["episodes"] or self.summary["exposure"])

    def twin_frames(self) -> Iterable[pd.DataFrame]:
        """The twin's records in batches: all of an evaluation's, or the last checkpoint's."""
        if not self.trained:
            return _batches(self.run.path / "twin", summary.COLUMNS)
        twin = self.load("twin")
        return [seeds.last_checkpoints(twin)] if len(twin) else []


def _batches(folder: Path, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
    return summary.batches((read_part(path, columns) for path in part_paths(folder)), columns)
