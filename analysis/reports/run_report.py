"""The ``report.html`` of a folder that ``longtask train`` or ``longtask eval`` wrote."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...core.errors import LongTaskError
from ...core.identity import differences
from ...core.records import SCHEMA, join_tables, label, part_paths, read_part, read_parts
from ...core.runs import MANIFEST, RunFolder
from ...core.secrets import blank
from ...core.trained import TRAINED, stage_spans, unfinished
from ..estimators import account, hazard, seeds, summary
from ..estimators.bias_variance import incoherence
from ..estimators.halving import halving_time
from ..estimators.intervals import Estimate
from ..estimators.success import success_by
from ..estimators.survival import Durations, failures_by_cause, hazard_by_step, survival_curve
from ..estimators.twin import against_twin
from ..words import MISSING, SIMULATED, count, cut_notes, estimate
from . import memory
from . import step_plots as plots
from .page import Block, Gallery, Section, Warn, filled, write_page
from .parts import cause_table, errors, graded_steps, readable
from .training import hazard_by_cause, mark_stages, stage_table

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
_MOST_CURVES = 6
_MOST_ACTIONS = 20


def write_run_report(
    folder: str | Path | RunFolder, extra_sections: Iterable[Section] = ()
) -> dict[str, Figure]:
    """Write the folder's ``report.html``, and return its figures by name.

    The names are ``hazard`` or ``success`` (against training), ``survival``, ``hazard_by_step``,
    ``mistakes_by_step``, ``causes``, ``actions``, ``position``, ``forgetting`` and ``incoherence``,
    each where the records allow it. ``extra_sections`` come just before the settings.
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
    finished = [run for run in runs if not unfinished(run)]
    if not finished:
        raise LongTaskError(f"no seed in {folder} has finished training. Go on with --resume")
    first = finished[0]
    for run in finished[1:]:
        found = differences(first.identity(across_seeds=True), run.identity(across_seeds=True))
        if found:
            raise LongTaskError(
                f"{first.path} and {run.path} differ in more than their seed, so they aren't runs "
                f"of one agent: {found[0]}. Move one away, or compare them with longtask analyze"
            )
    left_out = [
        f"{run.path.name} is left out, as it is {unfinished(run)}."
        for run in runs
        if unfinished(run)
    ]
    report = _Report(finished, left_out)
    report.write(Path(folder))
    return " ".join([report.headline(), *left_out])


class _Report:
    """One run, or the training seeds of one agent.

    Attributes:
        records: All the checkpoints, or an evaluation's first tasks.
        latest: Those of the last checkpoint.
        checkpoints: The records at each number of training steps that every seed has.
        by_step: Whether failing steps are known, and so there is a hazard.
        goes_on: Whether tasks go on after a mistake, so that it is the share of wrong steps.
    """

    def __init__(self, runs: Sequence[RunFolder], warnings: Sequence[str] = ()) -> None:
        self.runs = runs
        self.run = runs[0]
        self.warnings = warnings
        self.figures = Gallery()
        self.trained = self.run.manifest["command"] == "train"

        self.records = self.load("episodes")
        self.latest = self.records
        self.checkpoints: dict[float, pd.DataFrame] = {}
        if self.trained and self.records["train_steps"].notna().any():
            self.latest = seeds.last_checkpoints(self.records)
            shared = seeds.shared_checkpoints(self.records)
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

    def write(self, folder: Path, extra_sections: Iterable[Section] = ()) -> None:
        sections = [*self.sections(), *extra_sections, settings_section(self.runs)]
        subtitle = f"longtask {self.run.manifest['command']}. Ranges in brackets are 95% intervals."
        write_page(folder / "report.html", self.title, sections, subtitle)

    def has_results(self) -> bool:
        return bool(self.summary["episodes"] or self.summary["exposure"])

    def sections(self) -> list[Section]:
        parts = {"Result": self.result()}
        if not self.has_results():
            return filled(parts | {"Forgetting": self.forgetting()})
        parts[f"{'Hazard' if self.by_step else 'Success'} over training"] = self.training()
        parts["Forgetting"] = self.forgetting()
        parts["Memory across tasks"] = self.career()
        has_only_bounds = self.summary["hazard"] is None and self.summary["hazard_low"]
        if self.goes_on:
            parts["Wrong steps"] = graded_steps(self.figures, {self.agent: self.summary})
        elif self.by_step and not has_only_bounds and len(account.at_risk(self.latest)):
            tasks = Durations.of(self.latest)
            parts["Survival"] = self.survival(tasks)
            parts["Failures by cause"] = self.causes(tasks)
        parts["Actions"] = self.actions()
        parts["Bias and variance"] = self.repeats()
        return filled(parts)

    def result(self) -> Iterator[Block]:
        """The first section: warnings, the main figures, and what they rest on."""
        counts = account.count(self.records) if self.trained else self.summary
        yield from map(Warn, [*self.caveats(), *cut_notes(counts)])
        if not self.has_results():
            yield "No task has been scored yet, so there is nothing to estimate."
            return
        yield f"{self.headline()} {self.tally()}"
        if len(self.runs) > 1:
            each = seeds.by_seed(self.latest, self.by_step)
            yield seeds.SEEDS.format(len(each))
            yield readable(each)
        if counts["episodes"] + counts["unscored"] + counts["censored"] > len(self.records):
            yield f"The sections below use the first {len(self.records):,} of these tasks."
        if self.by_step:
            yield from self.about_hazard()
        else:
            plain = "This env reports only pass or fail, so there is no hazard per step."
            yield self.summary["hazard_warning"] or plain

    def caveats(self) -> Iterator[str]:
        yield from self.warnings
        if self.run.manifest.get("simulated"):
            yield SIMULATED
        stopped_short = unfinished(self.run)
        if stopped_short:
            yield f"The training is {stopped_short}."
        if self.summary.get("restarts"):
            yield f"A client began a task again {count(self.summary['restarts'], 'time')}."

    def headline(self) -> str:
        """One sentence with the success rate and, where known, the hazard and the half-life."""
        text = f"the success rate is {Estimate.read(self.summary, 'success_rate')}."
        if self.by_step:
            level = Estimate.read(self.summary, "hazard")
            half_life = f"{Estimate.read(self.summary, 't50')} steps"
            if self.summary.get("t50_withheld"):
                half_life = "withheld"
            text = f"hazard is {level} per step, the half-life is {half_life}, and {text}"
        if not self.checkpoints:
            return text.capitalize()
        if len(self.runs) > 1:
            over = count(self.latest["train_seed"].nunique(), "seed")
            text = f"as interquartile means over {over}, {text}"
        return f"After {self.latest['train_steps'].max():,.0f} training steps, {text}"

    def tally(self) -> str:
        """One sentence that counts the tasks, the failures and the steps at risk."""
        tasks = count(self.summary["episodes"], "task")
        extremes = self.latest["length"].dropna().agg(["min", "max"]).dropna().unique()
        if len(extremes):
            tasks += " of length " + " to ".join(f"{length:,.0f}" for length in extremes)
        text = f"Of {tasks}, {self.summary['failures']:,} failed"
        if self.goes_on:
            steps = count(self.summary["exposure"], "step")
            text += f". Of their {steps}, {self.summary['mistakes']:,} went wrong"
        elif self.by_step:
            text += f", in {count(self.summary['exposure'], 'step')} at risk"
        return f"{text}."

    def about_hazard(self) -> Iterator[Block]:
        """Cautions on the half-life, the gain from training, and the reference levels."""
        found = self.summary
        if found["hazard_warning"]:
            yield Warn(found["hazard_warning"])
        if not (found["failures"] or found.get("mistakes")):
            yield "With no failures, these are one-sided 95% bounds. Longer tasks would say more."
        longest = self.latest[["length", "progress"]].max().max()
        if (found["t50"] or found["t50_low"] or 0) > longest:
            yield (
                "The half-life is longer than any task that was run. It holds only if hazard "
                "stays the same on longer tasks."
            )
        if len(self.checkpoints) > 1:
            first = min(self.checkpoints)
            name = f"the hazard at {first:,.0f} steps" if first else "the untrained hazard"
            yield _ratio_sentence(name, self.checkpoints[first], "the last", self.latest)
        if self.references:
            levels = sorted(self.references.items(), key=itemgetter(1), reverse=True)
            rows = [(name, level, hazard.horizon(level)) for name, level in levels]
            yield pd.DataFrame(rows, columns=["Reference", "Hazard", "Half-life (steps)"])

    def training(self) -> Iterator[Block]:
        if not self.checkpoints:
            return
        table = self.rates_by(seeds.shared_checkpoints(self.records), "train_steps")
        caption = "Checkpoints play tasks that training never sees. Bands are 95% intervals"
        caption += " over the training seeds." if len(self.runs) > 1 else "."
        stages = stage_spans(self.run)
        if self.by_step:
            fit = halving_time(self.records)
            each_seed = self.records.groupby("train_seed") if len(self.runs) > 1 else []
            lines = [self.rates_by(records, "train_steps") for _, records in each_seed]
            figure = plots.training({self.agent: (table, fit)}, self.references, lines)
            mark_stages(figure, stages)
            yield self.figures.picture("hazard", figure, f"{caption} A triangle is a bound.")
            yield fit.sentence
        else:
            figure = plots.success_in_training({self.agent: table})
            mark_stages(figure, stages)
            yield self.figures.picture("success", figure, caption)
        if stages:
            yield "Every checkpoint plays the scored env, whichever envs its stage trains on."
            yield stage_table(stages)
        yield Section("Every checkpoint", [readable(table)], folded=True)

    def forgetting(self) -> Iterator[Block]:
        found = self.summary
        if "miss_rate" not in found:
            return
        twin = summary.summarise_frames(self.twin_frames())
        if twin["episodes"]:
            found = found | against_twin(found, twin)
        found = found | {key: self.run.manifest.get(key) for key in TRAINED.values()}
        yield from memory.blocks(self.figures, {self.agent: found})

    def twin_frames(self) -> Iterable[pd.DataFrame]:
        """The twin's records in batches: all of an evaluation's, or the last checkpoint's."""
        if not self.trained:
            return _batches(self.run.path / "twin", summary.COLUMNS)
        twin = self.load("twin")
        return [seeds.last_checkpoints(twin)] if len(twin) else []

    def career(self) -> Iterator[Block]:
        """The section on memory across tasks: rates by position, against the control's."""
        records = self.latest[self.latest["position"].notna()]
        if records.empty:
            return
        control = self.load("control")
        if self.checkpoints and control["train_steps"].notna().any():
            control = seeds.last_checkpoints(control)
        tables = {"career": self.rates_by(records, "position")}
        if len(control):
            tables["control"] = self.rates_by(control, "position")
        measure = "hazard" if self.by_step else "success_rate"
        caption = f"{plots.LABELS[measure]}, by position in the career{self.when}."
        yield self.figures.picture("position", plots.by_position(tables, measure), caption)

        last = records["position"].max()
        final = records[records["position"] == last]
        if last > 0 and self.by_step:
            first = records[records["position"] == 0]
            yield _ratio_sentence("hazard on the last task", final, "that on the first", first)
        if len(control):
            yield (
                "The control is the same agent on the same seeds, where no task has anything to "
                "learn from those before it. What the career does better is a gain from memory."
            )
        if len(control) and self.by_step:
            final_control = control[control["position"] == last]
            yield [
                _ratio_sentence("hazard over the career", records, "the control's", control),
                _ratio_sentence("hazard on the last task", final, "the control's", final_control),
            ]
        for name, table in tables.items():
            yield Section(f"Every position: {name}", [readable(table)], folded=True)

    def survival(self, tasks: Durations) -> Iterator[Block]:
        if self.checkpoints:
            figure = plots.survival(self.survival_over_training(), "Training steps")
        else:
            figure = plots.survival({self.agent: survival_curve(tasks)})
        yield self.figures.picture(
            "survival",
            figure,
            "Kaplan–Meier curves with pointwise 95% bands. A task fails at its first mistake that "
            "was never repaired; a success is censored at its length.",
        )
        if tasks.failed.any() and tasks.steps.max() > 1:
            yield self.figures.picture(
                "hazard_by_step",
                plots.by_step({self.agent: hazard_by_step(tasks)}),
                f"Hazard along the task{self.when}. One half-life describes the agent only if this "
                "is flat; longtask analyze tests that.",
            )

    def survival_over_training(self) -> dict[str, pd.DataFrame]:
        """The curves of a few checkpoints, evenly spread."""
        played = [steps for steps, part in self.checkpoints.items() if len(account.at_risk(part))]
        spots = np.unique(np.linspace(0, len(played) - 1, _MOST_CURVES).round().astype(int))
        chosen = [played[spot] for spot in spots]
        return {
            f"{steps:,.0f}": survival_curve(Durations.of(self.checkpoints[steps]))
            for steps in chosen
        }

    def causes(self, tasks: Durations) -> Iterator[Block]:
        failed = self.records[self.records["success"].eq(False)]
        if failed.empty:
            return
        table, curves = failures_by_cause(tasks, account.at_risk(self.latest)["cause"])
        if len(self.checkpoints) > 1:
            yield from hazard_by_cause(self.figures, self.checkpoints, stage_spans(self.run))
        elif len(table):
            caption = "Causes as competing risks: the chance of having failed from each, by step."
            yield self.figures.picture("causes", plots.incidence(curves), caption)
        if len(table):
            yield f"Each cause's part of the hazard{self.when}:"
            yield cause_table(table)

    def actions(self) -> Iterator[Block]:
        """A plot of how often each kind of action was taken, from the runs' ``actions.csv``."""
        paths = [run.path / "actions.csv" for run in self.runs]
        tables = [_read_actions(path) for path in paths if path.exists()]
        if not tables:
            return
        counts = pd.concat(tables).groupby(level=0, dropna=False).sum()
        # DO_0 to DO_3 are one kind of action.
        kinds = counts.T.groupby(lambda name: re.sub(r"_\d+$", "", name), sort=False).sum().T
        if kinds.shape[1] > 1:
            counts = kinds
        played = counts.loc[:, counts.any()]
        if 0 < played.shape[1] <= _MOST_ACTIONS:
            figure = plots.shares(played, "Share of actions")
            yield self.figures.picture("actions", figure, "The mix of actions in evaluation.")

    def repeats(self) -> Iterator[Block]:
        """The section on bias and variance, if tasks were played more than once."""
        whole = incoherence(self.latest)
        if len(whole):
            known = [by for by in ("length", "thoughts") if self.latest[by].notna().any()]
            splits = {by: {self.agent: incoherence(self.latest, by)} for by in known}
            yield from errors(self.figures, whole, splits)


def _ratio_sentence(
    top_name: str, top_records: pd.DataFrame, bottom_name: str, bottom_records: pd.DataFrame
) -> str:
    """Say how many times the hazard in one set of records is that in another."""
    ratio = hazard.hazard_ratio(top_records, bottom_records)
    value = estimate(ratio.ratio, ratio.low, ratio.high)
    if value == MISSING:
        return f"There are no failures to compare {top_name} with {bottom_name}."
    paired = ", paired by seed" if ratio.paired and ratio.ratio else ""
    return f"{top_name.capitalize()} is {value} times {bottom_name}{paired}."


def _batches(folder: Path, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
    return summary.batches((read_part(path, columns) for path in part_paths(folder)), columns)


def _read_actions(path: Path) -> pd.DataFrame:
    try:
        with path.open("rb") as file:  # pandas would take a path with a colon for a URL.
            return pd.read_csv(file, index_col="train_steps").astype(float)
    except ValueError as error:
        raise LongTaskError(
            f"{path} is damaged ({error}). Restore it from a copy, or delete it"
        ) from error


def settings_section(runs: Sequence[RunFolder]) -> Section:
    """Tables of the runs' settings, seeds and versions. Values that differ share a cell."""
    blocks: list[Block] = []
    for name in ("settings", "seeds", "versions"):
        values: dict[str, list[str]] = defaultdict(list)
        for run in runs:
            for key, value in blank(run.manifest.get(name) or {}).items():
                values[key].append(value if isinstance(value, str) else json.dumps(value))
        rows = [(key, "; ".join(dict.fromkeys(texts))) for key, texts in values.items()]
        blocks.append(pd.DataFrame(rows, columns=[name.capitalize(), ""]))
    return Section("Settings, seeds and versions", blocks)
