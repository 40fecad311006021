"""Four curves of success against length, and one solver that fits many resamples at once.

Both kinds of data are counts of passes and failures over a span of a task. Pass or fail at
length t is the span from 0 to t. A known step t is the span from t − 1 to t, tried by all
who got that far. With cumulative hazard H, a span is passed with chance exp(H(start) − H(end)).

Every curve has a level and a second parameter, and lengths are in units of a typical length.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

Array = np.ndarray
FLAT = 1e-3
"""The least slope. At it, success doesn't fall with length."""
STEEP = 50.0
_MOST_STEPS = 300

# The columns of what `score` returns.
_VALUE = 0
_GRADIENT = slice(1, 3)


def _logistic(level: Array, slope: Array, t: Array) -> tuple[Array, Array, Array]:
    """H = log(1 + exp(level) × t^slope), and its derivatives by level and slope."""
    odds = np.exp(np.minimum(level + slope * np.log(t), 600))
    by_level = odds / (1 + odds)
    return np.log1p(odds), by_level, by_level * np.log(t)


def _weibull(level: Array, shape: Array, t: Array) -> tuple[Array, Array, Array]:
    """H = exp(level) × t^shape, and its derivatives by level and shape."""
    total = np.exp(np.minimum(level + shape * np.log(t), 300))
    return total, total, total * np.log(t)


def _mixture(level: Array, variance: Array, t: Array) -> tuple[Array, Array, Array]:
    """H = log(1 + variance × exp(level) × t) / variance, and its derivatives by the two.

    It is that of constant hazards which vary between runs as a gamma distribution, with the mean
    exp(level) and this variance relative to its square.
    """
    plain = np.exp(np.minimum(level, 300)) * t
    spread = variance * plain
    total = np.log1p(spread) / variance
    by_level = plain / (1 + spread)
    # The exact form cancels to nothing as the variance nears 0.
    by_variance = np.where(spread < 1e-5, -plain * plain / 2, (by_level - total) / variance)
    return total, by_level, by_variance


@dataclass(frozen=True)
class CurveFamily:
    """A kind of curve: its formulas, and the range of its second parameter."""

    risk: Callable[[Array, Array, Array], tuple[Array, Array, Array]]
    """Cumulative hazard at t, and its derivatives by the two parameters."""
    log_horizon: Callable[[Array, Array, float], Array]
    """The log length at which success has the given chance."""
    second: str | None
    """The name of the second parameter, if it is free. It lies from ``low`` to ``high``."""
    low: float = FLAT
    high: float = STEEP

    @property
    def parameters(self) -> int:
        return 2 if self.second else 1


def _logistic_horizon(level: Array, slope: Array, success: float) -> Array:
    return (-special.logit(success) - level) / slope


def _weibull_horizon(level: Array, shape: Array, success: float) -> Array:
    return (math.log(-math.log(success)) - level) / shape


def _mixture_horizon(level: Array, variance: Array, success: float) -> Array:
    return np.log(np.expm1(-variance * math.log(success)) / variance) - level


CURVES = {
    "logistic": CurveFamily(_logistic, _logistic_horizon, "slope"),
    "exponential": CurveFamily(_weibull, _weibull_horizon, None, low=1, high=1),
    "weibull": CurveFamily(_weibull, _weibull_horizon, "shape"),
    "mixture": CurveFamily(_mixture, _mixture_horizon, "variance", low=1e-9, high=100),
}


@dataclass(frozen=True)
class Spans:
    """Stretches of a task, each from its ``start`` to its ``end``."""

    start: Array
    end: Array

    def risk(self, curve: CurveFamily, params: Array) -> tuple[Array, Array, Array]:
        """Hazard summed over each span, for each row of ``params``, with derivatives."""
        level = params[:, :1]
        second = params[:, 1:]
        risk, by_level, by_second = curve.risk(level, second, self.end)
        later = self.start > 0
        if later.any():
            start = np.where(later, self.start, 1)  # 1 stands in for 0, which has no logarithm.
            start_risk, start_by_level, start_by_second = curve.risk(level, second, start)
            risk = np.where(later, risk - start_risk, risk)
            by_level = np.where(later, by_level - start_by_level, by_level)
            by_second = np.where(later, by_second - start_by_second, by_second)
        return np.maximum(risk, 1e-300), by_level, by_second


def log_likelihood(
    curve: CurveFamily, params: Array, cells: Spans, passed: Array, failed: Array
) -> Array:
    """For each row: the sum over spans of failed × log(1 − exp(−risk)) − passed × risk."""
    risk, _, _ = cells.risk(curve, params)
    return (failed * np.log(-np.expm1(-risk)) - passed * risk).sum(1)


def score(
    curve: CurveFamily, params: Array, cells: Spans, passed: Array, failed: Array, penalty: Array
) -> Array:
    """What a Newton step needs, in six columns with a row for each row of ``params``.

    They are the penalised log-likelihood, its derivatives by the level and by the second parameter,
    and the entries 00, 01 and 11 of the information matrix. The information is Gauss–Newton's in
    log risk, so it is never indefinite.
    """
    risk, by_level, by_second = cells.risk(curve, params)
    fail = -np.expm1(-risk)
    # The derivatives of log risk by the parameters.
    by_level = by_level / risk
    by_second = by_second / risk
    # What the passes and the failures add to the log-likelihood's derivative by log risk.
    ratio = risk * (1 - fail) / fail
    of_passes = passed * risk
    of_failures = failed * ratio
    slope = of_failures - of_passes
    curvature = of_passes + of_failures * np.maximum(risk + ratio - 1, 0)
    level_curvature = curvature * by_level
    second = params[:, 1]
    return np.stack(
        [
            np.vecdot(failed, np.log(fail)) - of_passes.sum(1) - penalty * second**2 / 2,
            np.vecdot(slope, by_level),
            np.vecdot(slope, by_second) - penalty * second,
            np.vecdot(level_curvature, by_level),
            np.vecdot(level_curvature, by_second),
            np.vecdot(curvature * by_second, by_second) + penalty,
        ],
        axis=1,
    )


@np.errstate(all="ignore")  # A wild trial step overflows, and is then refused like any bad step.
def fit(
    curve: CurveFamily, cells: Spans, passed: Array, failed: Array, start: Array, penalty: float = 0
) -> Array:
    """The most likely parameters for each row of counts, by Newton's method with step halving.

    ``penalty`` is on the square of the second parameter, for each unit of a row's weight. A row
    with no failures gets the level −inf, one with no passes +inf, and an empty one NaN.
    """
    wins = passed.sum(1)
    losses = failed.sum(1)
    params = np.tile(np.asarray(start, float), (len(passed), 1))
    ridge = penalty * (wins + losses)
    # The rows that are still being fitted, each with its score and the share of a step to try.
    rows = np.flatnonzero((wins > 0) & (losses > 0))
    state = score(curve, params[rows], cells, passed[rows], failed[rows], ridge[rows])
    pace = np.ones(len(rows))
    for _ in range(_MOST_STEPS):
        step = _newton_step(curve, params[rows, 1], state)
        gain = np.vecdot(step, state[:, _GRADIENT])
        going = (gain > 1e-13 * np.minimum(wins, losses)[rows]) & (pace > 1e-9)
        if not going.any():
            break
        rows, state, pace, step, gain = (part[going] for part in (rows, state, pace, step, gain))

        excess = np.maximum(np.abs(step).max(1) / 4, 1)  # No parameter moves by more than 4.
        trial = params[rows] + step * (pace / excess)[:, None]
        trial[:, 1] = trial[:, 1].clip(curve.low, curve.high)
        tried = score(curve, trial, cells, passed[rows], failed[rows], ridge[rows])
        # Armijo's rule: asking for a share of the promised gain stops steps that overshoot.
        promised = np.vecdot(trial - params[rows], state[:, _GRADIENT])
        better = tried[:, _VALUE] - state[:, _VALUE] > np.maximum(promised / 5, 0)
        params[rows[better]] = trial[better]
        state[better] = tried[better]
        pace = np.where(better, np.minimum(2 * pace, 1), pace / 2)
        pace[~better & (gain <= 1e-9)] = 0  # What is left to gain is lost in rounding.

    params[losses == 0, 0] = -np.inf
    params[wins == 0, 0] = np.inf
    params[wins + losses == 0, 0] = np.nan
    return params


def _newton_step(curve: CurveFamily, second: Array, state: Array) -> Array:
    """Solve information × step = gradient, for each row of a ``state`` from `score`.

    The second parameter moves only as far as its range allows, and the level follows it.
    """
    _, by_level, by_second, h00, h01, h11 = state.T
    # A slightly larger diagonal keeps the information from being singular.
    h00 = h00 * (1 + 1e-10) + 1e-300
    h11 = h11 * (1 + 1e-10) + 1e-300
    move = (by_second - by_level * h01 / h00) / (h11 - h01**2 / h00)
    move = (second + np.nan_to_num(move)).clip(curve.low, curve.high) - second
    return np.stack([(by_level - h01 * move) / h00, move], axis=1)
