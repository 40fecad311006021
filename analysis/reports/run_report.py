"""The ``report.html`` of a folder that ``longtask train`` or ``longtask eval`` wrote."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...core.errors import LongTaskError
from ...core.records import SCHEMA, join_tables, label, part_paths, read_part, read_parts
from ...core.runs import MANIFEST, RunFolder
from ..estimators import account, hazard, seeds, summary
from ..estimators.halving import halving_time
from ..estimators.intervals import Estimate
from ..estimators.repeats import incoherence
from ..estimators.success import success_by
from ..estimators.survival import Durations, failures_by_cause, hazard_by_step, survival_curve
from ..estimators.twin import against_twin
from ..words import MISSING, SIMULATED, count, cut_notes, estimate
from . import memory
from . import step_plots as plots
from .page import Block, Gallery, Section, Warn, filled, write_page
from .parts import cause_table, errors, readable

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
_CURVES, _ACTIONS = 6, 20


def write_run_report(
    folder: str | Path | RunFolder, extra_sections: Iterable[Section] = ()
) -> dict[str, Figure]:
    """Write the folder's ``report.html``, and return its figures by name.

    The names are ``hazard`` or ``success`` (against training), ``survival``, ``hazard_by_step``,
    ``causes``, ``actions``, ``position``, ``forgetting`` and ``incoherence``, each where the
    records allow it. ``extra_sections`` come just before the settings.
    """
    run = folder if isinstance(folder, RunFolder) else RunFolder.open(folder)
    report = _Report([run])
    report.write(run.path, extra_sections)
    return report.figures


def write_seeds_report(folder: str | Path) -> str:
    """Write one ``report.html`` for the runs ``seed-N`` in a folder. Returns its result."""
    paths = sorted(path.parent for path in Path(folder).glob(f"seed-*/{MANIFEST}"))
    if not paths:
        raise LongTaskError(f"{folder} holds no run folder seed-N. Train with --seed 0 1 2")
    runs = [RunFolder.open(path) for path in paths]
    for run in runs:
        if run.settings | {"seed": 0} != runs[0].settings | {"seed": 0}:
            raise LongTaskError(
                f"{run.path} and {paths[0]} differ in more than their seed, so they aren't runs of "
                "one agent. Move one away, or compare them with longtask analyze"
            )
    report = _Report(runs)
    report.write(Path(folder))
    return report.headline()


class _Report:
    """One run, or the training seeds of one agent."""

    def __init__(self, runs: Sequence[RunFolder]) -> None:
        self.runs, self.run, self.figures = runs, (run := runs[0]), Gallery()
        self.picture = self.figures.picture
        self.trained = run.manifest["command"] == "train"
        self.records = self.latest = self.load("episodes")
        self.checkpoints: dict[Any, pd.DataFrame] = {}
        if self.trained and self.records["train_steps"].notna().any():
            self.latest = seeds.last_checkpoints(self.records)
            self.checkpoints = dict(
                list(seeds.shared_checkpoints(self.records).groupby("train_steps"))
            )
        frames = [self.latest] if self.trained else _batches(run.episodes, summary.COLUMNS)
        self.summary = summary.summarise_frames(frames)
        self.by_step = self.summary["exposure"] is not None
        self.by = hazard.hazard_by if self.by_step else success_by
        agents, envs = (", ".join(self.latest[name].dropna().unique()) for name in ("agent", "env"))
        self.agent = (agents or "agent") + " (simulated)" * bool(run.manifest.get("simulated"))
        self.title = f"{self.agent} on {envs}" if envs else "A longtask run"
        self.when = " at the last checkpoint" if self.checkpoints else ""
        given = run.manifest.get("references") or {}
        self.references = {name: level for name, level in given.items() if level}

    def load(self, name: str) -> pd.DataFrame:
        """All the checkpoints, or an evaluation's first tasks, which are a fair sample of it."""
        if not self.trained:
            return next(_batches(self.run.path / name, _COLUMNS), SCHEMA.empty_table().to_pandas())
        tables = [read_parts(run.path / name, _COLUMNS) for run in self.runs]
        if len(tables) > 1:
            tables = [
                label(x, train_seed=run.settings["seed"])
                for x, run in zip(tables, self.runs, strict=True)
            ]
        return summary.as_frame(join_tables(tables))

    def write(self, folder: Path, extra_sections: Iterable[Section] = ()) -> None:
        sections = [*self.sections(), *extra_sections, _settings(self.runs)]
        subtitle = f"longtask {self.run.manifest['command']}. Ranges in brackets are 95% intervals."
        write_page(folder / "report.html", self.title, sections, subtitle)

    def sections(self) -> list[Section]:
        parts = {"Result": self.result()}
        if self.summary["episodes"] or self.summary["exposure"]:
            parts[f"{'Hazard' if self.by_step else 'Success'} over training"] = self.training()
            parts["Forgetting"] = self.forgetting()
            parts["Memory across tasks"] = self.career()
            if self.by_step and len(account.at_risk(self.latest)):
                tasks = Durations.of(self.latest)
                parts |= {"Survival": self.survival(tasks), "Failures by cause": self.causes(tasks)}
            parts |= {"Actions": self.actions(), "Bias and variance": self.repeats()}
        return filled(parts)

    def result(self) -> Iterator[Block]:
        now = self.summary
        counts = account.count(self.records) if self.trained else now
        total = sum(counts[key] for key in ("episodes", "unscored", "censored"))
        if self.run.manifest.get("simulated"):
            yield Warn(SIMULATED)
        yield from map(Warn, cut_notes(counts))
        if not (now["episodes"] or now["exposure"]):
            yield "No task has been scored yet, so there is nothing to estimate."
            return
        lengths = self.latest["length"].dropna()
        span = " to ".join(f"{x:,.0f}" for x in lengths.agg(["min", "max"]).dropna().unique())
        yield (
            f"{self.headline()} Of {count(now['episodes'], 'task')}{span and ' of length '}{span}, "
            f"{now['failures']:,} failed"
            + (f", in {count(now['exposure'], 'step')} at risk." if self.by_step else ".")
        )
        if len(self.runs) > 1:
            yield from map(Warn, filter(None, [seeds.unequal_training(self.latest)]))
            yield seeds.SEEDS.format(len(each := seeds.by_seed(self.latest, self.by_step)))
            yield readable(each)
        if total > len(self.records):
            yield f"The sections below use the first {len(self.records):,} of these tasks."
        if not self.by_step:
            plain = "This env reports only pass or fail, so there is no hazard per step."
            yield now["hazard_warning"] or plain
            return
        if now["hazard_warning"]:
            yield Warn(now["hazard_warning"])
        if not now["failures"]:
            yield "With no failures, these are one-sided 95% bounds. Longer tasks would say more."
        if (now["t50"] or now["t50_low"] or 0) > self.latest[["length", "progress"]].max().max():
            yield (
                "The half-life is longer than any task that was run. It holds only if hazard "
                "stays the same on longer tasks."
            )
        if len(self.checkpoints) > 1:
            first = min(self.checkpoints)
            name = f"the hazard at {first:,.0f} steps" if first else "the untrained hazard"
            yield _ratio(name, self.checkpoints[first], "the last", self.latest)
        if self.references:
            levels = sorted(self.references.items(), key=lambda item: -item[1])
            rows = [(name, level, hazard.horizon(level)) for name, level in levels]
            yield pd.DataFrame(rows, columns=["Reference", "Hazard", "Half-life (steps)"])

    def headline(self) -> str:
        level, t50, success = (
            Estimate.read(self.summary, x) for x in ("hazard", "t50", "success_rate")
        )
        text = f"hazard is {level} per step, the half-life is {t50} steps, and " * self.by_step
        text += f"the success rate is {success}."
        if not self.checkpoints:
            return text.capitalize()
        if len(self.runs) > 1:
            over = count(self.latest["train_seed"].nunique(), "seed")
            text = f"as interquartile means over {over}, {text}"
        return f"After {self.latest['train_steps'].max():,.0f} training steps, {text}"

    def training(self) -> Iterator[Block]:
        if not self.checkpoints:
            return
        table = self.by(seeds.shared_checkpoints(self.records), "train_steps")
        caption = "Checkpoints play tasks that training never sees. Bands are 95% intervals"
        caption += " over the training seeds." if len(self.runs) > 1 else "."
        if self.by_step:
            fit = halving_time(self.records)
            each = self.records.groupby("train_seed") if len(self.runs) > 1 else []
            lines = [self.by(records, "train_steps") for _, records in each]
            figure = plots.training({self.agent: (table, fit)}, self.references, lines)
            yield self.picture("hazard", figure, f"{caption} A triangle is a bound.")
            yield fit.sentence
        else:
            yield self.picture("success", plots.success_in_training({self.agent: table}), caption)
        yield Section("Every checkpoint", [readable(table)], folded=True)

    def forgetting(self) -> Iterator[Block]:
        if "miss_rate" not in (found := self.summary):
            return
        frames: Any = _batches(self.run.path / "twin", summary.COLUMNS)
        if self.trained:
            twin = self.load("twin")
            frames = [seeds.last_checkpoints(twin)] if len(twin) else []
        if (twin := summary.summarise_frames(frames))["episodes"]:
            found = found | against_twin(found, twin)
        yield from memory.blocks(self.figures, {self.agent: found})

    def career(self) -> Iterator[Block]:
        records = self.latest[self.latest["position"].notna()]
        if records.empty:
            return
        control = self.load("control")
        if self.checkpoints and control["train_steps"].notna().any():
            control = seeds.last_checkpoints(control)
        sides = {"career": records, "control": control}
        tables = {name: self.by(side, "position") for name, side in sides.items() if len(side)}
        y = "hazard" if self.by_step else "success_rate"
        caption = f"{plots.LABELS[y]}, by position in the career{self.when}."
        yield self.picture("position", plots.by_position(tables, y), caption)
        last = records["position"].max()
        first, final = (records[records["position"] == x] for x in (0, last))
        if last > 0 and self.by_step:
            yield _ratio("hazard on the last task", final, "that on the first", first)
        if len(control):
            yield (
                "The control is the same agent on the same seeds, where no task has anything to "
                "learn from those before it. What the career does better is a gain from memory."
            )
        if len(control) and self.by_step:
            on_last = control[control["position"] == last]
            yield [
                _ratio("hazard over the career", records, "the control's", control),
                _ratio("hazard on the last task", final, "the control's", on_last),
            ]
        for name, table in tables.items():
            yield Section(f"Every position: {name}", [readable(table)], folded=True)

    def survival(self, tasks: Durations) -> Iterator[Block]:
        if self.checkpoints:
            steps = [key for key, part in self.checkpoints.items() if part["success"].notna().any()]
            spots = np.linspace(0, len(steps) - 1, _CURVES).round().astype(int)
            chosen = [steps[i] for i in np.unique(spots)]
            curves = {
                f"{s:,.0f}": survival_curve(Durations.of(self.checkpoints[s])) for s in chosen
            }
            figure = plots.survival(curves, "Training steps")
        else:
            figure = plots.survival({self.agent: survival_curve(tasks)})
        yield self.picture(
            "survival",
            figure,
            "Kaplan–Meier curves with pointwise 95% bands. A task fails at its first mistake that "
            "was never repaired; a success is censored at its length.",
        )
        if tasks.failed.any() and tasks.steps.max() > 1:
            yield self.picture(
                "hazard_by_step",
                plots.by_step({self.agent: hazard_by_step(tasks)}),
                f"Hazard along the task{self.when}. One half-life describes the agent only if this "
                "is flat; longtask analyze tests that.",
            )

    def causes(self, tasks: Durations) -> Iterator[Block]:
        failed = self.records[self.records["success"].eq(False)]
        if failed.empty:
            return
        table, curves = failures_by_cause(tasks, account.at_risk(self.latest)["cause"])
        if len(self.checkpoints) > 1:
            counts = pd.crosstab(failed["train_steps"], failed["cause"].astype(str))
            figure = plots.shares(counts, "Share of failures")
            yield self.picture("causes", figure, "What the failures at each checkpoint came from.")
        elif len(table):
            caption = "Causes as competing risks: the chance of having failed from each, by step."
            yield self.picture("causes", plots.incidence(curves), caption)
        if len(table):
            yield f"Each cause's part of the hazard{self.when}:"
            yield cause_table(table)

    def actions(self) -> Iterator[Block]:
        tables = []
        for path in filter(Path.exists, (run.path / "actions.csv" for run in self.runs)):
            try:
                tables.append(pd.read_csv(path, index_col="train_steps").astype(float))
            except ValueError as error:
                raise LongTaskError(
                    f"{path} is damaged ({error}). Restore it from a copy, or delete it"
                ) from error
        if not tables:
            return
        counts = pd.concat(tables).groupby(level=0, dropna=False).sum()
        kinds = counts.T.groupby(lambda name: re.sub(r"_\d+$", "", name), sort=False).sum().T
        counts = kinds if kinds.shape[1] > 1 else counts
        if counts.to_numpy().any() and counts.any().sum() <= _ACTIONS:
            figure = plots.shares(counts.loc[:, counts.any()], "Share of actions")
            yield self.picture("actions", figure, "The mix of actions in evaluation.")

    def repeats(self) -> Iterator[Block]:
        if len(whole := incoherence(self.latest)):
            known = [by for by in ("length", "thoughts") if self.latest[by].notna().any()]
            splits = {by: {self.agent: incoherence(self.latest, by)} for by in known}
            yield from errors(self.figures, whole, splits)


def _ratio(top: str, a: pd.DataFrame, bottom: str, b: pd.DataFrame) -> str:
    ratio = hazard.hazard_ratio(a, b)
    if (value := estimate(ratio.ratio, ratio.low, ratio.high)) == MISSING:
        return f"There are no failures to compare {top} with {bottom}."
    paired = ", paired by seed" if ratio.paired and ratio.ratio else ""
    return f"{top.capitalize()} is {value} times {bottom}{paired}."


def _batches(folder: Path, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
    return summary.batches((read_part(path, columns) for path in part_paths(folder)), columns)


def _settings(runs: Sequence[RunFolder]) -> Section:
    blocks: list[Block] = []
    for name in ("settings", "seeds", "versions"):
        entries = pd.DataFrame(
            {k: v if isinstance(v, str) else json.dumps(v) for k, v in given.items()}
            for given in (run.manifest.get(name) or {} for run in runs)
        )
        rows = [(key, "; ".join(values.dropna().unique())) for key, values in entries.items()]
        blocks.append(pd.DataFrame(rows, columns=[name.capitalize(), ""]))
    return Section("Settings, seeds and versions", blocks)
