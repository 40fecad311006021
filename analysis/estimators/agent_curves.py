"""The curves of success against length that are fitted to one agent, and their horizons."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .account import Account
from .clusters import codes, pairs, rank, training_seeds
from .columns import is_filled, rows_of
from .counts import Counts, Outcomes, family_weights, nested_draws
from .curves import CURVES
from .fits import LEVELS, CurveFit, NoFit, obstacle
from .hazard import half_life
from .intervals import Estimate
from .rates import Rate, units
from .shapes import constant_hazard
from .success import success_by_length
from .survival import Durations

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


class AgentCurves:
    """Call one of the ``fit_`` methods, and then ``summary``.

    ``span`` is the shortest and the longest length, or step, that was seen.
    """

    def __init__(self, settings: FitSettings, span: tuple[float, float]) -> None:
        self.span = span
        self.fits: dict[str, CurveFit | NoFit] = {}
        self.tables: dict[str, pd.DataFrame] = {}
        self.notes: list[str] = []
        self._settings = settings
        self._hazard: Estimate | None = None  # Only for a fit to steps.
        self._outcomes: Outcomes | None = None  # Only for a fit to pass or fail.
        self.fit_none("no run has an outcome")

    def fit_none(self, reason: str) -> None:
        self.fits = dict.fromkeys(CURVES, NoFit(reason))

    def fit_steps(self, tasks: Durations, hazard: Estimate) -> None:
        """Fit the curves to the failing steps, or record why they can't be fitted."""
        self.span = 1, int(tasks.steps.max())
        self._hazard = hazard
        if not tasks.failed.any():
            self.fit_none("there are no failures")
        elif hazard.value == 1:
            self.fit_none("every run fails at its first step")
        else:
            failing_steps = np.unique(tasks.steps[tasks.failed])
            blocked = None
            first_and_last_step = self.span
            if len(failing_steps) == 1 and failing_steps[0] in first_and_last_step:
                blocked = NoFit(f"every failure is at step {failing_steps[0]:,}")
            self._fit(Counts.by_step(tasks), blocked, penalty=0)

    def fit_outcomes(self, runs: pd.DataFrame) -> None:
        """Fit the curves to pass or fail at each length, or record why they can't be fitted."""
        runs = rows_of(runs, runs["length"].notna().to_numpy())
        if not is_filled(runs, "success"):
            self.fit_none("no task has a length")
            return
        played = Account.of(runs)
        if not played.has_value:
            self.fit_none("too many runs were cut off before they ended")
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
        self._fit(Counts.at_lengths(outcomes), blocked, self._settings.penalty)

    def _weighted_outcomes(self, runs: pd.DataFrame, played: Account) -> Outcomes:
        """The runs that ended, weighted for the cut ones and, if asked for, by task and family."""
        weight = played.weight[played.begun]
        runs = rows_of(runs, played.begun)
        task = codes(runs["task_id"])
        ended = weight > 0
        if self._settings.weights == "family":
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

    def summary(self, along: str) -> dict[str, Any]:
        """Each fit, the test for constant hazard, and the best curve by cross-validation.

        ``along`` is how the test's sentence names the direction in which hazard might change.
        """
        found: dict[str, Any] = {name: self._curve_summary(name) for name in CURVES}
        test = constant_hazard(self.fits, along)
        found["weibull"] |= {key: test[key] for key in ("shape_low", "shape_high")}
        scored = [name for name in CURVES if math.isfinite(found[name]["cv_loglik"])]
        best = None
        if len(scored) > 1:
            best = max(scored, key=lambda name: found[name]["cv_loglik"])
        return found | {"constant_hazard": test, "best_curve": best}

    def _curve_summary(self, name: str) -> dict[str, Any]:
        """One curve's entry in the summary: horizons, second parameter and measures of fit."""
        fit = self.fits[name]
        curve = CURVES[name]
        keys = [key for level in LEVELS for key in Estimate().fields(level)]
        if curve.second:
            keys.append(curve.second)
        keys += ["loglik", "aic", "cv_loglik"]
        found: dict[str, Any] = dict.fromkeys(keys, math.nan)
        if self._hazard is not None and name == "exponential":
            found |= constant_horizons(self._hazard)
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
            "outside": self.outside(found),
            "reason": None,
        }

    def outside(self, horizons: dict[str, Any]) -> list[str]:
        """The levels whose horizon lies outside the lengths, or the steps, that were seen."""
        shortest, longest = self.span
        return [level for level in LEVELS if not shortest <= horizons[level] <= longest]

    def _horizons(self, fit: CurveFit) -> dict[str, float]:
        """The fit's horizons, with intervals from the kind of bootstrap in the settings."""
        settings = self._settings
        if settings.resample == "nested" and self._outcomes:
            return fit.horizons(nested_draws(self._outcomes, settings.bootstrap, settings.seed))
        return fit.horizons(fit.counts.draws(settings.bootstrap, settings.seed))


def constant_horizons(hazard: Estimate) -> dict[str, float]:
    """The horizons in closed form, so that analyze and eval print the same half-life."""
    found: dict[str, float] = {}
    for level, success in LEVELS.items():
        found |= half_life(hazard, success).or_nan().fields(level)
    return found
