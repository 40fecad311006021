"""The ``report.html`` of a folder that ``longtask train`` or ``longtask eval`` wrote."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...core.errors import LongTaskError
from ...core.identity import differences
from ...core.runs import MANIFEST, RunFolder
from ...core.secrets import blank
from ...core.trained import TRAINED, stage_spans, unfinished
from ..estimators import account, seeds, summary
from ..estimators.bias_variance import incoherence
from ..estimators.halving import halving_time
from ..estimators.survival import Durations, failures_by_cause, hazard_by_step, survival_curve
from ..estimators.twin import against_twin
from . import memory
from . import step_plots as plots
from .page import Block, Gallery, Section, filled, write_page
from .parts import cause_table, errors, graded_steps, readable
from .run_records import RunRecords
from .run_result import headline, ratio_sentence, result
from .training import hazard_by_cause, mark_stages, stage_table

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
    report = _Report(RunRecords([run]))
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
    data = RunRecords(finished)
    _Report(data, left_out).write(Path(folder))
    return " ".join([headline(data), *left_out])


class _Report:
    """The page's sections, and the ``figures`` that they draw."""

    def __init__(self, data: RunRecords, warnings: Sequence[str] = ()) -> None:
        self.data = data
        self.warnings = warnings
        self.figures = Gallery()

    def write(self, folder: Path, extra_sections: Iterable[Section] = ()) -> None:
        data = self.data
        sections = [*self.sections(), *extra_sections, settings_section(data.runs)]
        subtitle = f"longtask {data.run.manifest['command']}. Ranges in brackets are 95% intervals."
        write_page(folder / "report.html", data.title, sections, subtitle)

    def sections(self) -> list[Section]:
        data = self.data
        parts = {"Result": result(data, self.warnings)}
        if not data.has_results():
            return filled(parts | {"Forgetting": self.forgetting()})
        parts[f"{'Hazard' if data.by_step else 'Success'} over training"] = self.training()
        parts["Forgetting"] = self.forgetting()
        parts["Memory across tasks"] = self.career()
        has_only_bounds = data.summary["hazard"] is None and data.summary["hazard_low"]
        if data.goes_on:
            parts["Wrong steps"] = graded_steps(self.figures, {data.agent: data.summary})
        elif data.by_step and not has_only_bounds and len(account.at_risk(data.latest)):
            tasks = Durations.of(data.latest)
            parts["Survival"] = self.survival(tasks)
            parts["Failures by cause"] = self.causes(tasks)
        parts["Actions"] = self.actions()
        parts["Bias and variance"] = self.repeats()
        return filled(parts)

    def training(self) -> Iterator[Block]:
        data = self.data
        if not data.checkpoints:
            return
        table = data.rates_by(seeds.shared_checkpoints(data.tasks), "train_steps")
        caption = "Checkpoints play tasks that training never sees. Bands are 95% intervals"
        caption += " over the training seeds." if len(data.runs) > 1 else "."
        stages = stage_spans(data.run)
        if data.by_step:
            fit = halving_time(data.tasks)
            each_seed = data.tasks.groupby("train_seed") if len(data.runs) > 1 else []
            lines = [data.rates_by(records, "train_steps") for _, records in each_seed]
            figure = plots.training({data.agent: (table, fit)}, data.references, lines)
            mark_stages(figure, stages)
            yield self.figures.picture("hazard", figure, f"{caption} A triangle is a bound.")
            yield fit.sentence
        else:
            figure = plots.success_in_training({data.agent: table})
            mark_stages(figure, stages)
            yield self.figures.picture("success", figure, caption)
        if stages:
            yield "Every checkpoint plays the scored env, whichever envs its stage trains on."
            yield stage_table(stages)
        yield Section("Every checkpoint", [readable(table)], folded=True)

    def forgetting(self) -> Iterator[Block]:
        data = self.data
        found = data.summary
        if "miss_rate" not in found:
            return
        twin = summary.summarise_frames(data.twin_frames())
        if twin["episodes"]:
            found = found | against_twin(found, twin)
        found = found | {key: data.run.manifest.get(key) for key in TRAINED.values()}
        yield from memory.blocks(self.figures, {data.agent: found})

    def career(self) -> Iterator[Block]:
        """The section on memory across tasks: rates by position, against the control's."""
        data = self.data
        records = data.latest[data.latest["position"].notna()]
        if records.empty:
            return
        control = data.load("control")
        if data.checkpoints and control["train_steps"].notna().any():
            control = seeds.last_checkpoints(control)
        tables = {"career": data.rates_by(records, "position")}
        if len(control):
            tables["control"] = data.rates_by(control, "position")
        measure = "hazard" if data.by_step else "success_rate"
        caption = f"{plots.LABELS[measure]}, by position in the career{data.when}."
        yield self.figures.picture("position", plots.by_position(tables, measure), caption)

        last = records["position"].max()
        final = records[records["position"] == last]
        if last > 0 and data.by_step:
            first = records[records["position"] == 0]
            yield ratio_sentence("hazard on the last task", final, "that on the first", first)
        if len(control):
            yield (
                "The control is the same agent on the same seeds, where no task has anything to "
                "learn from those before it. What the career does better is a gain from memory."
            )
        if len(control) and data.by_step:
            final_control = control[control["position"] == last]
            yield [
                ratio_sentence("hazard over the career", records, "the control's", control),
                ratio_sentence("hazard on the last task", final, "the control's", final_control),
            ]
        for name, table in tables.items():
            yield Section(f"Every position: {name}", [readable(table)], folded=True)

    def survival(self, tasks: Durations) -> Iterator[Block]:
        data = self.data
        if data.checkpoints:
            figure = plots.survival(self.survival_over_training(), "Training steps")
        else:
            figure = plots.survival({data.agent: survival_curve(tasks)})
        yield self.figures.picture(
            "survival",
            figure,
            "Kaplan–Meier curves with pointwise 95% bands. A task fails at its first mistake that "
            "was never repaired; a success is censored at its length.",
        )
        if tasks.failed.any() and tasks.steps.max() > 1:
            yield self.figures.picture(
                "hazard_by_step",
                plots.by_step({data.agent: hazard_by_step(tasks)}),
                f"Hazard along the task{data.when}. One half-life describes the agent only if this "
                "is flat; longtask analyze tests that. A triangle is a bound.",
            )

    def survival_over_training(self) -> dict[str, pd.DataFrame]:
        """The curves of a few checkpoints, evenly spread."""
        played = [
            steps for steps, part in self.data.checkpoints.items() if len(account.at_risk(part))
        ]
        spots = np.unique(np.linspace(0, len(played) - 1, _MOST_CURVES).round().astype(int))
        chosen = [played[spot] for spot in spots]
        return {
            f"{steps:,.0f}": survival_curve(Durations.of(self.data.checkpoints[steps]))
            for steps in chosen
        }

    def causes(self, tasks: Durations) -> Iterator[Block]:
        data = self.data
        failed = data.tasks[data.tasks["success"].eq(False)]
        if failed.empty:
            return
        table, curves = failures_by_cause(tasks, account.at_risk(data.latest)["cause"])
        if len(data.checkpoints) > 1:
            yield from hazard_by_cause(self.figures, data.checkpoints, stage_spans(data.run))
        elif len(table):
            caption = "Causes as competing risks: the chance of having failed from each, by step."
            yield self.figures.picture("causes", plots.incidence(curves), caption)
        if len(table):
            yield f"Each cause's part of the hazard{data.when}:"
            yield cause_table(table)

    def actions(self) -> Iterator[Block]:
        """A plot of how often each kind of action was taken, from the runs' ``actions.csv``."""
        paths = [run.path / "actions.csv" for run in self.data.runs]
        tables = [_read_actions(path) for path in paths if path.exists()]
        if not tables:
            return
        counts = pd.concat(tables).groupby(level=0, dropna=False).sum()
        # DO_0 to DO_3 are one kind of action.
        kinds = counts.T.groupby(lambda name: re.sub(r"_\d+$", "", name), sort=False).sum().T
        if kinds.shape[1] > 1:
            counts = kinds
        played = counts.loc[:, counts.any()]
        if 1 < played.shape[1] <= _MOST_ACTIONS:  # One kind of action has no mix to show.
            figure = plots.shares(played, "Share of actions")
            yield self.figures.picture("actions", figure, "The mix of actions in evaluation.")

    def repeats(self) -> Iterator[Block]:
        """The section on bias and variance, if tasks were played more than once."""
        data = self.data
        whole = incoherence(data.latest)
        if len(whole):
            known = [by for by in ("length", "thoughts") if data.latest[by].notna().any()]
            splits = {by: {data.agent: incoherence(data.latest, by)} for by in known}
            yield from errors(self.figures, whole, splits)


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
