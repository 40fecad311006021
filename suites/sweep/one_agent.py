"""A sweep of one agent that the user names, which measures hazard at each point and draws a line.

`ThinkingSweep` and `PlantedSweep` say what is varied, and what is concluded.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...analysis.estimators import marks
from ...analysis.estimators.account import at_risk, has_steps
from ...analysis.estimators.bias_variance import incoherence
from ...analysis.estimators.hazard import Hazard, hazard
from ...analysis.estimators.intervals import Estimate
from ...analysis.reports import summaries, tables
from ...analysis.reports.page import Block, Picture, Section, Warn, figure_bytes, write_page
from ...core.errors import LongTaskError, whole_number
from ...core.files import whole_file, write_text
from ...core.runs import RunFolder
from ...core.secrets import blank
from ...runner.config import EnvConfig
from ...runner.engines import Engine
from ...runner.eval_run import lasting_name
from ..losses import has_lost_episodes
from .definition import Experiment, Sweep, describe
from .formulas import Point
from .report import warnings_on
from .run import PlayedExperiment, run_sweep

DEFAULT_ENV = "LongTaskLedger-v0"
EPISODES = 20
QUICK_EPISODES = 5
MAX_VALUES = 32
_RULE = "Ranges are 95% intervals. Every point plays the same tasks."
Results = dict[str, Any]


class Cell(NamedTuple):
    """One combination that was played. ``records`` is empty if nothing is measured of it."""

    point: Point
    records: pd.DataFrame
    level: Hazard

    @property
    def is_measured(self) -> bool:
        return self.level.exposure > 0

    @property
    def hazard(self) -> Estimate:
        return Estimate(self.level.hazard, self.level.low, self.level.high)

    @property
    def share_wrong(self) -> float:
        """The hazard as a number, which is 0 where no step went wrong."""
        return self.level.hazard or 0.0


class OneAgentSweep(ABC):
    """What such sweeps share. It is checked in full when it is made.

    Args:
        agent: As for ``--agent``. ``{KEY}`` in it takes a varied value, in place of the env.
        env_fields: Those of `EnvConfig`. Without an ``env``, the ledger is played.
        values: Of the setting that the sweep is about.
        episodes: The tasks at each point.
        repeats: The plays of each. With two or more, each point has its bias and variance.
        seed: Chooses the tasks.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    caption: ClassVar[str]
    default_agent: ClassVar[str]
    ledger_settings: ClassVar[dict[str, Any]]
    """The ledger's settings, where the user gives no others."""

    def __init__(
        self,
        agent: str | None = None,
        env_fields: dict[str, Any] | None = None,
        values: Sequence[Any] | None = None,
        *,
        episodes: int | None = None,
        repeats: int = 1,
        seed: int = 0,
        quick: bool = False,
    ) -> None:
        self.agent = agent or self.default_agent
        self.quick = quick
        world = EnvConfig(**{"env": DEFAULT_ENV, **(env_fields or {})})
        if world.spec.id == DEFAULT_ENV:
            world = replace(world, settings=self.ledger_settings | world.settings)
        if values and len(values) > MAX_VALUES:
            raise LongTaskError(f"a sweep takes up to {MAX_VALUES} values; got {len(values)}")
        vary = self.vary(world, values)
        fixed = {key: value for key, value in world.settings.items() if key not in vary}
        self.world = replace(world, settings=fixed)
        self._check_values(vary)

        if episodes is None:
            episodes = QUICK_EPISODES if quick else EPISODES
        plan: dict[str, Any] = {
            "episodes": whole_number("episodes", episodes, 2, 10**6),
            "repeats": whole_number("repeats", repeats, 1, 1000),
        }
        described = self.world.fields()
        described |= described.pop("settings")
        experiment = Experiment.model_construct(
            name=self.name, agent=self.agent, world=described, vary=vary, **plan
        )
        experiment.check_grid()
        seed = whole_number("seed", seed, 0, 10**6)
        source = {
            "agent": lasting_name(self.agent),
            "world": self.world.to_json(),
            "vary": vary,
            **plan,
            "seed": seed,
        }
        self.definition = Sweep(self.name, self.title, [experiment], source, seed)

    @abstractmethod
    def vary(self, world: EnvConfig, values: Sequence[Any] | None) -> dict[str, list]:
        """The values of each setting that is varied."""

    @abstractmethod
    def findings(self, cells: list[Cell]) -> Results:
        """The results' ``points``, from `measured`, their ``sentences``, and keys of its own."""

    @abstractmethod
    def table(self, results: Results) -> pd.DataFrame:
        """The points as people read them."""

    @abstractmethod
    def draw(self, results: Results) -> Figure: ...

    def run(
        self,
        engine: Engine,
        out: Path,
        *,
        resume: bool = False,
        timeout: float | None = None,
        budget: float | None = None,
        trust: bool = False,
    ) -> Results:
        """Write the folder and return the results."""
        return run_sweep(
            self.definition,
            engine,
            out,
            quick=self.quick,
            resume=resume,
            timeout=timeout,
            budget=budget,
            trust=trust,
            conclude=self._conclude,
        )

    def terminal(self, results: Results) -> str:
        heading = [self.title, _subject(results), *warnings_on(results)]
        parts = ["\n".join(map(tables.printable, heading))]
        parts += map(tables.plain, self._tables(results))
        parts.append("\n".join(map(tables.printable, [*results["sentences"], _RULE])))
        return "\n\n".join(parts)

    def refusal(self, world: EnvConfig, key: str, value: Any) -> LongTaskError | None:
        """Why neither the agent nor the env takes this value of a setting, if neither does."""
        if f"{{{key}}}" in self.agent:
            return None
        try:
            world.with_settings(**{key: value}).make().close()
        except LongTaskError as error:
            return LongTaskError(
                f"{error}. If {key} is for the agent, mark its place in --agent, as in "
                f"NAME:SETTING={{{key}}}"
            )
        return None

    def _check_values(self, vary: dict[str, list]) -> None:
        self.world.make().close()  # So that a fault in the other settings isn't blamed on these.
        for key, values in vary.items():
            if len(set(values)) < len(values):
                raise LongTaskError(f"a value of {key} is given twice. Drop one")
            for value in values:
                error = self.refusal(self.world, key, value)
                if error:
                    raise error

    def _conclude(
        self, run: RunFolder, sweep: Sweep, played: list[PlayedExperiment], quick: bool
    ) -> Results:
        (experiment,) = sweep.experiments
        ((all_records, about),) = played
        cells = [
            _cell(combination.point, records, run.path)
            for combination, records in zip(experiment.combinations, all_records, strict=True)
        ]
        source = {key: value for key, value in sweep.source.items() if key != "vary"}
        results = blank({"sweep": self.name, "quick": quick} | source | about)
        results |= self.findings(cells)
        self._write_report(run.path, results)
        return results

    def _tables(self, results: Results) -> list[pd.DataFrame]:
        """The table of points and then, with repeats, that of bias and variance."""
        varied = self.definition.experiments[0].vary
        errors = [
            {"agent": describe({key: point[key] for key in varied}), **row}
            for point in results["points"]
            for row in point["incoherence"]
        ]
        if not errors:
            return [self.table(results)]
        shown = summaries.errors(pd.DataFrame(errors)).rename(columns={"Agent": "Point"})
        return [self.table(results), shown]

    def _write_report(self, folder: Path, results: Results) -> None:
        """``report.html``, ``verdicts.md`` and ``plot-1.png``, as other sweeps have them."""
        figure = self.draw(results)
        with whole_file(folder / "plot-1.png") as draft:
            draft.write_bytes(figure_bytes(figure, "png"))
        warnings = list(warnings_on(results))
        shown = self._tables(results)
        blocks: list[Block] = [*map(Warn, warnings), _subject(results), results["sentences"]]
        blocks += [Picture(figure, self.caption), *shown]
        write_page(folder / "report.html", self.title, [Section("Result", blocks)], _RULE)

        paragraphs = [_subject(results), *warnings, *results["sentences"]]
        markdown = [f"### {self.title}", *map(tables.markdown_text, paragraphs)]
        markdown += [*map(tables.markdown, shown), f"![{self.caption}](plot-1.png)", _RULE]
        write_text(folder / "verdicts.md", "\n\n".join(markdown) + "\n")


def measured(cell: Cell) -> Results:
    """A point of the results: its settings, its hazard, and what a step of it cost."""
    level = cell.level
    records = cell.records
    causes = _causes(records) if cell.is_measured else {}
    errors = incoherence(records).replace(np.nan, None) if cell.is_measured else pd.DataFrame()

    def total(column: str) -> float | None:
        """The sum over the tasks that began. None if one of them doesn't tell."""
        amounts = records.loc[records["actions"] > 0, column]
        return None if amounts.empty or amounts.hasnans else float(amounts.sum())

    def per_step(column: str) -> float | None:
        amount = total(column)
        return amount / level.exposure if amount is not None and level.exposure else None

    return {
        **blank(cell.point),
        "tasks": level.episodes,
        "exposure": level.exposure,
        "mistakes": sum(causes.values()),
        "mistakes_by_cause": causes,
        **cell.hazard.fields("hazard"),
        **Estimate(level.t50, level.t50_low, level.t50_high).fields("t50"),
        "t50_withheld": level.t50_withheld,
        "thoughts_per_step": per_step("thoughts"),
        "seconds_per_step": per_step("world_seconds"),
        "cost_per_step": per_step("cost"),
        "cost": total("cost"),
        "incoherence": errors.to_dict("records"),
    }


def _cell(point: Point, records: pd.DataFrame, folder: Path) -> Cell:
    records = records.assign(task_id=records["task"])
    if has_lost_episodes(records):
        records = records[:0]
    tasks = at_risk(records)
    if len(tasks) and not has_steps(tasks):
        raise LongTaskError(
            "this sweep needs the step at which a task fails, and the env reports only pass or "
            f"fail. For each point's success rate, run: longtask analyze {folder}"
        )
    return Cell(point, records, hazard(records))


def _causes(records: pd.DataFrame) -> dict[str, int]:
    """How many of the steps that went wrong had each cause, the commonest first."""
    tasks = at_risk(records)
    if marks.goes_on(tasks):
        return marks.StepMarks.of(tasks).causes()
    counts = tasks.loc[tasks["success"] == 0, "cause"].value_counts()
    return {str(cause): int(count) for cause, count in counts.items()}


def _subject(results: Results) -> str:
    """A sentence on what was played."""
    world = dict(results["world"])
    env = world.pop("env")
    own_settings = world.pop("settings")
    wrappers = {key: value for key, value in world.items() if value is not None}
    described = describe(own_settings | wrappers)
    settings = f" ({described})" if described else ""
    times = f", {results['repeats']} times each" if results["repeats"] > 1 else ""
    return f"{results['agent']} on {env}{settings}: {results['episodes']:,} tasks a point{times}."
