"""Everything that is estimated for one agent. Its curves are fitted in ``agent_curves``."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import LongTaskError
from ...core.trained import TRAINED
from ..words import cut_notes
from . import account, forgetting, graded, marks, repeats, seeds, survival
from .agent_curves import AgentCurves, FitSettings, constant_horizons
from .bias_variance import incoherence
from .clusters import codes, rank, training_seeds
from .columns import is_filled, numbers
from .halving import Halving, halving_time
from .hazard import StepRate, hazard_by, without_zeros
from .paired import TaskMeans, task_means
from .rates import Tally, units
from .success import TaskRate, budget_curve, solve_seconds, success_by

_ACCOUNT_COLUMNS = (
    *("task_id", "seed", "length", "success", "progress"),
    *("cause", "actions", "train_seed", "step_mistakes"),
)


class AgentAnalysis:
    """All the estimates for one agent, worked out when it is made.

    ``summary`` is the agent's entry in the JSON, and ``tables`` its rows of the longer tables.

    ``runs`` has numbers in ``task_id``, and in ``cluster`` numbers that all agents share.
    """

    def __init__(self, name: str, runs: pd.DataFrame, settings: FitSettings) -> None:
        self.name = name
        self.settings = settings
        self.notes: list[str] = []
        self.tables: dict[str, pd.DataFrame] = {}
        self.durations: survival.Durations | None = None
        self.graded_tasks: pd.DataFrame | None = None  # Only if they go on after a mistake.
        self.halving: Halving | None = None
        self.task_means: TaskMeans | None = None
        self.span = (math.nan, math.nan)  # The shortest and the longest length, or step, seen.

        # Choose the runs, count them, and see whether their failing steps are known.
        runs = self._last_checkpoint(runs)
        counts = account.count(runs)
        self.notes += cut_notes(counts, "run")
        self.by_step = self._steps_known(runs)
        self.goes_on = self.by_step and marks.goes_on(runs)
        self.summary: dict[str, Any] = {
            "runs": counts["episodes"],
            "unscored": counts["unscored"],
            "censored": counts["censored"],
            "likelihood": "steps" if self.by_step else "pass_fail",
        }

        # Estimate what needs no curve.
        if training_seeds(runs) is not None:
            self.tables["training_seeds"] = seeds.by_seed(runs, self.by_step)
            self.notes.append(seeds.SEEDS.format(len(self.tables["training_seeds"])))
        elif not self.by_step:  # With seeds, pairing by task would leave out the luck of training.
            self.task_means = task_means(runs)
        self._measure_memory(runs)
        success = TaskRate.of(runs, runs["cluster"].to_numpy())
        self.summary |= success.estimate().fields("success_rate")
        if counts["episodes"]:
            self._describe(runs)
            self._measure_repeats(runs)

        # Fit the curves.
        curves = AgentCurves(settings, self.span)
        if self.goes_on:
            self._measure_graded_steps(account.at_risk(runs), curves)
        elif self.by_step:
            self._measure_steps(account.at_risk(runs), curves)
        else:
            if counts["episodes"]:
                curves.fit_outcomes(runs)
            self.summary |= curves.summary("as tasks get longer")
        self.fits = curves.fits
        self.span = curves.span
        self.tables |= curves.tables
        self.notes += curves.notes

    def _last_checkpoint(self, runs: pd.DataFrame) -> pd.DataFrame:
        """Return the last checkpoint's runs, and make the learning curve from all checkpoints."""
        if "train_steps" not in runs or runs["train_steps"].nunique(dropna=False) < 2:
            return runs
        last = seeds.last_checkpoints(runs)
        note = seeds.unequal_training(last)
        if note:
            self.notes.append(note)
        shared = seeds.shared_checkpoints(runs.filter([*_ACCOUNT_COLUMNS, "train_steps"]))
        if account.has_steps(runs):
            self.halving = halving_time(shared)
            self.tables["training"] = hazard_by(shared, "train_steps")
        else:
            self.tables["training_success"] = success_by(shared, "train_steps")
        self.notes.append(
            f"The fits are of the last checkpoint, at {last['train_steps'].max():,.0f} training "
            f"steps. The other {len(runs) - len(last):,} runs are used only for the learning curve."
        )
        return last

    def _steps_known(self, runs: pd.DataFrame) -> bool:
        """Whether to fit to failing steps, and not to pass or fail. Notes any gaps that bar it."""
        if self.settings.pass_fail:
            return False
        if marks.is_mixed([runs]):
            raise LongTaskError(
                f"{self.name}: {marks.MIXED}. Give the two kinds of run different agent names, or "
                "use only pass or fail, with --pass-fail"
            )
        if marks.goes_on(runs):
            return not account.at_risk(runs).empty
        if not is_filled(runs, "progress"):
            return False
        gaps = int((runs["progress"].isna() & (runs["success"] < 1)).sum())
        if gaps:
            self.notes.append(f"{gaps:,} failures have no progress, so only pass or fail is used.")
        if not account.has_steps(runs) or account.at_risk(runs).empty:
            return False
        if account.untold_steps(runs) and not StepRate.of(runs).has_value:
            self.notes.append("Runs were cut off with no progress, so only pass or fail is used.")
            return False
        return True

    def _measure_memory(self, runs: pd.DataFrame) -> None:
        """Add the measures of forgetting: curves to ``tables``, and the rest to ``summary``."""
        for key, found in forgetting.Recalls().add(runs).summary().items():
            if not isinstance(found, list):
                self.summary[key] = found
            elif found:
                self.tables[key] = pd.DataFrame(found)
        if self.summary.get("memory_warning"):
            self.notes.append(self.summary["memory_warning"])
        for key in TRAINED.values():
            if key in runs and not runs[key].hasnans:
                self.summary[key] = int(runs[key].max())

    def _describe(self, runs: pd.DataFrame) -> None:
        """Add the figures that need no curve: counts, rates, times and budgets."""
        ended = account.scored(runs)
        cluster = units(ended, numbers(ended, "success"), None, ended["cluster"].to_numpy())
        self.span = float(ended["length"].min()), float(ended["length"].max())
        self.summary |= {
            "tasks": int(codes(ended["task_id"]).max()) + 1,
            "clusters": int(rank(cluster).max()) + 1,
            "shortest": self.span[0],
            "longest": self.span[1],
        }
        if "interventions" in runs:
            interventions = numbers(runs, "interventions")
            unaided = np.where(np.isnan(interventions), np.nan, interventions == 0)
            self._add_rate("unaided_rate", runs, lambda success: success * unaided)
        if is_filled(ended, "progress") and self.span[0] > 0:
            share_done = numbers(runs, "progress") / numbers(runs, "length")
            self._add_rate("progress", runs, lambda success: np.where(success == 1, 1, share_done))
        if "world_seconds" in runs:
            self.summary |= solve_seconds(runs)
        if is_filled(ended, "cost"):
            self.tables["budget"] = budget_curve(runs, runs["cluster"].to_numpy())
            unpriced = int((ended["cost"].isna() & (ended["success"] > 0)).sum())
            if unpriced:
                self.notes.append(f"{unpriced:,} successes have no cost, so fit within no budget.")

    def _add_rate(
        self, name: str, runs: pd.DataFrame, score: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        """Add a mean over tasks to the summary, and note the runs that it has to leave out.

        ``score`` turns the runs' successes into the values to average, with NaN for unknown.
        """
        success = numbers(runs, "success")
        lacking = np.isnan(score(success))[~np.isnan(success)]
        if lacking.all():
            return
        if lacking.any():
            self.notes.append(f"{lacking.sum():,} runs lack what {name} needs, and aren't in it.")
        self.summary |= TaskRate.of(runs, runs["cluster"].to_numpy(), score).estimate().fields(name)

    def _measure_repeats(self, runs: pd.DataFrame) -> None:
        """If tasks were run more than once, add the tables of pass@k and of incoherence."""
        ended = self.summary["runs"]
        if self.summary["tasks"] == ended:
            return
        success = numbers(runs, "success")
        partial = int(((success > 0) & (success < 1)).sum())
        if partial:
            self.notes.append(
                f"{partial:,} of {ended:,} runs have a score between 0 and 1, so there is no "
                "pass@k or pass^k. Round the scores to get them."
            )
        else:
            self.tables["pass_at_k"] = repeats.pass_at_k(runs)
        if "answer" not in runs or "target" not in runs:
            return
        whole = incoherence(runs)
        if len(whole):
            self.tables["incoherence"] = whole
            for by in ("length", "thoughts"):
                if is_filled(runs, by):
                    self.tables[f"incoherence_by_{by}"] = incoherence(runs, by)

    def _measure_graded_steps(self, runs: pd.DataFrame, curves: AgentCurves) -> None:
        """For tasks that go on after a mistake, add the share of wrong steps and its tests.

        No survival curve is fitted. The exponential's horizons follow from the share alone.
        """
        self.graded_tasks = runs.filter(_ACCOUNT_COLUMNS)
        steps = marks.StepMarks.of(runs)
        self.hazard = without_zeros(StepRate.of(runs).estimate())
        found = graded.describe(steps)
        self.tables["hazard_by_step"] = pd.DataFrame(found.pop("hazard_by_step")).astype(
            dict.fromkeys(("hazard", "low", "high"), float)
        )
        if "position" in runs and runs["position"].nunique() > 1:
            self.tables["position"] = hazard_by(runs, "position")
        self.summary |= {
            "likelihood": graded.LIKELIHOOD,
            "failures": int((runs["success"] == 0).sum()),
            "mistakes": int(steps.wrong.sum()),
            "exposure": len(steps.wrong),
            **self.hazard.fields("hazard"),
            "mistakes_by_cause": steps.causes(),
        }

        curves.span = 1, int(steps.step.max())
        curves.fit_none("its tasks go on after a mistake, so they give no survival curve")
        self.summary |= curves.summary("along the task")
        self.summary["constant_hazard"] |= found.pop("constant_hazard")
        self.summary |= found
        exponential = self.summary["exponential"]
        if found["t50_withheld"]:
            exponential["reason"] = found["t50_withheld"]
            self.notes.append(graded.withheld_sentence(found["t50_withheld"]))
        else:
            exponential |= constant_horizons(self.hazard)
            exponential |= {"outside": curves.outside(exponential), "reason": None}

    def _measure_steps(self, runs: pd.DataFrame, curves: AgentCurves) -> None:
        """From the steps at risk, add the hazard and the survival tables, and fit the curves."""
        cluster = runs["cluster"].to_numpy()
        tasks = self.durations = survival.Durations.of(runs, cluster)
        pooled = Tally.of(runs, tasks.failed, tasks.steps, cluster)
        self.hazard = without_zeros(pooled.estimate())
        self.tables["survival"] = survival.survival_curve(tasks)
        self.tables["hazard_by_step"] = survival.hazard_by_step(tasks)
        self.summary |= {
            "failures": int(tasks.failed.sum()),
            "exposure": int(pooled.trials),
            **self.hazard.fields("hazard"),
            "median_step": survival.median_step(self.tables["survival"]),
        }
        if "cause" in runs and tasks.failed.any():
            self.tables["causes"], self.incidence = survival.failures_by_cause(tasks, runs["cause"])
        if "position" in runs and runs["position"].nunique() > 1:
            needed = runs.filter([*_ACCOUNT_COLUMNS, "position"])
            self.tables["position"] = hazard_by(needed, "position")
            self.notes.append("The fits pool all positions in the career.")
        curves.fit_steps(tasks, self.hazard)
        self.summary |= curves.summary("along the task")
