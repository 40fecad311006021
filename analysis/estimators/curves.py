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
FLAT, STEEP = 1e-3, 50.0
"""The range of slopes. At the low end, success doesn't fall with length."""


def _logistic(level: Array, slope: Array, t: Array) -> tuple[Array, Array, Array]:
    odds = np.exp(np.minimum(level + slope * np.log(t), 600))
    change = odds / (1 + odds)
    return np.log1p(odds), change, change * np.log(t)


def _weibull(level: Array, shape: Array, t: Array) -> tuple[Array, Array, Array]:
    total = np.exp(np.minimum(level + shape * np.log(t), 300))
    return total, total, total * np.log(t)


def _mixture(level: Array, variance: Array, t: Array) -> tuple[Array, Array, Array]:
    """Constant hazards that vary between runs as a gamma distribution with this variance."""
    plain = np.exp(np.minimum(level, 300)) * t
    u = variance * plain
    total, change = np.log1p(u) / variance, plain / (1 + u)
    # The exact form cancels to nothing as the variance nears 0.
    return total, change, np.where(u < 1e-5, -plain * plain / 2, (change - total) / variance)


@dataclass(frozen=True)
class CurveFamily:
    risk: Callable[[Array, Array, Array], tuple[Array, Array, Array]]
    """Cumulative hazard at t, and its derivatives by the two parameters."""
    log_horizon: Callable[[Array, Array, float], Array]
    """The log length at which success has the given chance."""
    second: str | None
    low: float = FLAT
    high: float = STEEP

    @property
    def parameters(self) -> int:
        return 1 + (self.second is not None)


def _weibull_horizon(level: Array, shape: Array, p: float) -> Array:
    return (math.log(-math.log(p)) - level) / shape


def _mixture_horizon(level: Array, variance: Array, p: float) -> Array:
    return np.log(np.expm1(-variance * math.log(p)) / variance) - level


CURVES = {
    "logistic": CurveFamily(_logistic, lambda a, b, p: (-special.logit(p) - a) / b, "slope"),
    "exponential": CurveFamily(_weibull, _weibull_horizon, None, 1, 1),
    "weibull": CurveFamily(_weibull, _weibull_horizon, "shape"),
    "mixture": CurveFamily(_mixture, _mixture_horizon, "variance", 1e-9, 100),
}


@dataclass(frozen=True)
class Spans:
    start: Array
    end: Array

    def risk(self, curve: CurveFamily, params: Array) -> tuple[Array, Array, Array]:
        """Hazard summed over each span, for each row of ``params``, with derivatives."""
        level, second = params[:, :1], params[:, 1:]
        risk, by_level, by_second = curve.risk(level, second, self.end)
        if (later := self.start > 0).any():
            before = curve.risk(level, second, np.where(later, self.start, 1))
            risk, by_level, by_second = (
                now - later * then
                for now, then in zip((risk, by_level, by_second), before, strict=True)
            )
        return np.maximum(risk, 1e-300), by_level, by_second


def log_likelihood(
    curve: CurveFamily, params: Array, cells: Spans, passed: Array, failed: Array
) -> Array:
    risk = cells.risk(curve, params)[0]
    return (failed * np.log(-np.expm1(-risk)) - passed * risk).sum(1)


def score(
    curve: CurveFamily, params: Array, cells: Spans, passed: Array, failed: Array, penalty: Array
) -> Array:
    """For each row: the penalised log-likelihood, its two derivatives, and the information's
    entries 00, 01 and 11. The information is Gauss–Newton's in log risk, so never indefinite."""
    risk, u, v = cells.risk(curve, params)
    fail = -np.expm1(-risk)
    u, v, ratio = u / risk, v / risk, risk * (1 - fail) / fail
    lost, won = passed * risk, failed * ratio
    slope, weight = won - lost, lost + won * np.maximum(risk + ratio - 1, 0)
    second, weighted = params[:, 1], weight * u
    return np.stack(
        [
            np.vecdot(failed, np.log(fail)) - lost.sum(1) - penalty * second**2 / 2,
            np.vecdot(slope, u),
            np.vecdot(slope, v) - penalty * second,
            np.vecdot(weighted, u),
            np.vecdot(weighted, v),
            np.vecdot(weight * v, v) + penalty,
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
    wins, losses = passed.sum(1), failed.sum(1)
    params = np.tile(np.asarray(start, float), (len(passed), 1))
    ridge = penalty * (wins + losses)
    rows = np.flatnonzero((wins > 0) & (losses > 0))
    state = score(curve, params[rows], cells, passed[rows], failed[rows], ridge[rows])
    pace = np.ones(len(rows))
    for _ in range(300):
        step = _newton_step(curve, params[rows, 1], state)
        gain = np.vecdot(step, state[:, 1:3])
        going = (gain > 1e-13 * np.minimum(wins, losses)[rows]) & (pace > 1e-9)
        if not going.any():
            break
        rows, state, pace, step = rows[going], state[going], pace[going], step[going]
        longest = np.maximum(np.abs(step).max(1) / 4, 1)
        trial = params[rows] + step * (pace / longest)[:, None]
        trial[:, 1] = trial[:, 1].clip(curve.low, curve.high)
        tried = score(curve, trial, cells, passed[rows], failed[rows], ridge[rows])
        # Asking for a share of the promised gain stops steps that overshoot from side to side.
        promised = np.vecdot(trial - params[rows], state[:, 1:3])
        better = tried[:, 0] - state[:, 0] > np.maximum(promised / 5, 0)
        params[rows[better]], state[better] = trial[better], tried[better]
        pace = np.where(better, np.minimum(2 * pace, 1), pace / 2) * (better | (gain[going] > 1e-9))
    params[losses == 0, 0], params[wins == 0, 0] = -np.inf, np.inf
    params[wins + losses == 0, 0] = np.nan
    return params


def _newton_step(curve: CurveFamily, second: Array, state: Array) -> Array:
    _, g0, g1, h00, h01, h11 = state.T
    h00, h11 = h00 * (1 + 1e-10) + 1e-300, h11 * (1 + 1e-10) + 1e-300
    move = (g1 - g0 * h01 / h00) / (h11 - h01**2 / h00)
    move = (second + np.nan_to_num(move)).clip(curve.low, curve.high) - second
    return np.stack([(g0 - h01 * move) / h00, move], axis=1)
