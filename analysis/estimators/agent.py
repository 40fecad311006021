"""Everything that is estimated for one agent."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import LongTaskError
from ...core.trained import TRAINED
from ..words import cut_notes
from . import account, forgetting, graded, marks, repeats, seeds, survival
from .account import Account
from .bias_variance import incoherence
from .clusters import codes, pairs, rank, training_seeds
from .columns import is_filled, numbers, rows_of
from .counts import Counts, Outcomes, family_weights, nested_draws
from .curves import CURVES
from .fits import LEVELS, CurveFit, NoFit, obstacle
from .halving import Halving, halving_time
from .hazard import StepRate, half_life, hazard_by, without_zeros
from .intervals import Estimate
from .paired import TaskMeans, task_means
from .rates import Rate, Tally, units
from .shapes import constant_hazard
from .success import TaskRate, budget_curve, solve_seconds, success_by, success_by_length

_ACCOUNT_COLUMNS = (
    *("task_id", "seed", "length", "success", "progress"),
    *("cause", "actions", "train_seed", "step_mistakes"),
)
_FEW_CLUSTERS = 10


@dataclass(frozen=True)
class FitSettings:
    """The keywords of `analyze` that shape a fit."""

    weights: str
    bootstrap: int
    resample: str
    penalty: float
    seed: int
    pass_fail: bool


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
        self.fits = _no_fits("no run has an outcome")
        self._outcomes: Outcomes | None = None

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
        if self.goes_on:
            self._measure_graded_steps(account.at_risk(runs))
            return
        if self.by_step:
            self._fit_steps(account.at_risk(runs))
        elif counts["episodes"]:
            self._fit_outcomes(runs)
        self._compare_curves()
        self._outcomes = None  # It is as large as the runs.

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

    def _measure_graded_steps(self, runs: pd.DataFrame) -> None:
        """For tasks that go on after a mistake, add the share of wrong steps and its tests.

        No survival curve is fitted. The exponential's horizons follow from the share alone.
        """
        self.graded_tasks = runs.filter(_ACCOUNT_COLUMNS)
        steps = marks.StepMarks.of(runs)
        self.hazard = without_zeros(StepRate.of(runs).estimate())
        self.span = 1, int(steps.step.max())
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

        self.fits = _no_fits("its tasks go on after a mistake, so they give no survival curve")
        self._compare_curves()
        self.summary["constant_hazard"] |= found.pop("constant_hazard")
        self.summary |= found
        exponential = self.summary["exponential"]
        if found["t50_withheld"]:
            exponential["reason"] = found["t50_withheld"]
            self.notes.append(graded.withheld_sentence(found["t50_withheld"]))
        else:
            exponential |= self._constant_horizons()
            exponential |= {"outside": self._outside(exponential), "reason": None}

    def _fit_steps(self, runs: pd.DataFrame) -> None:
        """From the steps at risk, add the hazard and the survival tables, and fit the curves."""
        cluster = runs["cluster"].to_numpy()
        tasks = self.durations = survival.Durations.of(runs, cluster)
        pooled = Tally.of(runs, tasks.failed, tasks.steps, cluster)
        self.hazard = without_zeros(pooled.estimate())
        self.span = 1, int(tasks.steps.max())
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

        if not tasks.failed.any():
            self.fits = _no_fits("there are no failures")
        elif pooled.value == 1:
            self.fits = _no_fits("every run fails at its first step")
        else:
            failing_steps = np.unique(tasks.steps[tasks.failed])
            blocked = None
            first_and_last_step = self.span
            if len(failing_steps) == 1 and failing_steps[0] in first_and_last_step:
                blocked = NoFit(f"every failure is at step {failing_steps[0]:,}")
            self._fit(Counts.by_step(tasks), blocked, penalty=0)

    def _fit_outcomes(self, runs: pd.DataFrame) -> None:
        """Fit the curves to pass or fail at each length, or record why they can't be fitted."""
        runs = rows_of(runs, runs["length"].notna().to_numpy())
        if not is_filled(runs, "success"):
            self.fits = _no_fits("no task has a length")
            return
        played = Account.of(runs)
        if not played.has_value:
            self.fits = _no_fits("too many runs were cut off before they ended")
            return
        outcomes = self._outcomes = self._weighted_outcomes(runs, played)
        self.tables["success_by_length"] = success_by_length(outcomes)
        blocked = obstacle(outcomes)
        all_passed = outcomes.success.min() == 1
        if blocked and (all_passed or outcomes.success.max() == 0):
            self.fits = dict.fromkeys(CURVES, blocked)
            if all_passed:
                # With no failure in n trials, hazard < −ln(0.05) / n. T50 is ln 2 / hazard.
                no_failures = np.zeros(len(outcomes.length))
                rate = Rate.of(no_failures, outcomes.length, rank(outcomes.cluster))
                bound = math.log(2) * rate.effective_trials() / -math.log(0.05)
                self.fits["exponential"] = NoFit(blocked.reason, low=bound)
            return
        self._fit(Counts.at_lengths(outcomes), blocked, self.settings.penalty)

    def _weighted_outcomes(self, runs: pd.DataFrame, played: Account) -> Outcomes:
        """The runs that ended, weighted for the cut ones and, if asked for, by task and family."""
        weight = played.weight[played.begun]
        runs = rows_of(runs, played.begun)
        task = codes(runs["task_id"])
        ended = weight > 0
        if self.settings.weights == "family":
            family = task
            if "family" in runs:  # A task with no family is one of its own.
                family = np.where(runs["family"].isna(), task, codes(runs["family"]) + len(runs))
            weight *= family_weights(task, family)

        runs = rows_of(runs, ended)
        task = task[ended]
        success = played.likely.success[played.begun][ended]
        cluster = units(runs, success, None, runs["cluster"].to_numpy())
        if training_seeds(runs) is not None:
            task = pairs(task, cluster)  # Nested draws need each task to lie in one cluster.
        return Outcomes(runs["length"].to_numpy(), success, weight[ended], task, cluster)

    def _fit(self, counts: Counts, blocked: NoFit | None, penalty: float) -> None:
        """Fit each curve. If ``blocked`` is given, it stands for those with a second parameter."""
        for name, curve in CURVES.items():
            if blocked and curve.second:
                self.fits[name] = blocked
            else:
                self.fits[name] = CurveFit.of(name, counts, penalty if name == "logistic" else 0)
        weibull = self.fits["weibull"]
        if isinstance(weibull, NoFit):
            self.fits["mixture"] = weibull
            self.notes.append(
                f"The exponential assumes a constant hazard, unchecked here: {weibull.reason}."
            )
        if counts.effective < _FEW_CLUSTERS:
            self.notes.append(
                f"The runs are worth only {counts.effective:.0f} independent clusters, so the "
                "intervals are rough."
            )

    def _compare_curves(self) -> None:
        """Summarise each fit, test for constant hazard, and name the best by cross-validation."""
        self.summary |= {name: self._curve_summary(name) for name in CURVES}
        along = "along the task" if self.by_step else "as tasks get longer"
        test = constant_hazard(self.fits, along)
        self.summary["constant_hazard"] = test
        self.summary["weibull"] |= {key: test[key] for key in ("shape_low", "shape_high")}
        scored = [name for name in CURVES if math.isfinite(self.summary[name]["cv_loglik"])]
        best = None
        if len(scored) > 1:
            best = max(scored, key=lambda name: self.summary[name]["cv_loglik"])
        self.summary["best_curve"] = best

    def _curve_summary(self, name: str) -> dict[str, Any]:
        """One curve's entry in the summary: horizons, second parameter and measures of fit."""
        fit = self.fits[name]
        curve = CURVES[name]
        keys = [key for level in LEVELS for key in Estimate().fields(level)]
        if curve.second:
            keys.append(curve.second)
        keys += ["loglik", "aic", "cv_loglik"]
        found: dict[str, Any] = dict.fromkeys(keys, math.nan)
        if self.durations is not None and name == "exponential":
            found |= self._constant_horizons()
        elif isinstance(fit, NoFit):
            found |= {"t50_low": fit.low, "t50_high": fit.high}
        else:
            found |= self._horizons(fit)
        if isinstance(fit, NoFit):
            return found | {"outside": [], "reason": fit.reason}

        if curve.second:
            _, second = fit.params
            found[curve.second] = float(second) if second > curve.low else 0.0
        return found | {
            "loglik": fit.loglik,
            "aic": 2 * curve.parameters - 2 * fit.loglik,
            "cv_loglik": float(fit.held_out.sum()),
            "outside": self._outside(found),
            "reason": None,
        }

    def _constant_horizons(self) -> dict[str, float]:
        """The horizons in closed form, so that analyze and eval print the same half-life."""
        found: dict[str, float] = {}
        for level, success in LEVELS.items():
            found |= half_life(self.hazard, success).or_nan().fields(level)
        return found

    def _outside(self, horizons: dict[str, Any]) -> list[str]:
        """The levels whose horizon lies outside the lengths, or the steps, that were seen."""
        shortest, longest = self.span
        return [level for level in LEVELS if not shortest <= horizons[level] <= longest]

    def _horizons(self, fit: CurveFit) -> dict[str, float]:
        """The fit's horizons, with intervals from the kind of bootstrap in the settings."""
        settings = self.settings
        if settings.resample == "nested" and self._outcomes:
            return fit.horizons(nested_draws(self._outcomes, settings.bootstrap, settings.seed))
        return fit.horizons(fit.counts.draws(settings.bootstrap, settings.seed))


def _no_fits(reason: str) -> dict[str, CurveFit | NoFit]:
    return dict.fromkeys(CURVES, NoFit(reason))
