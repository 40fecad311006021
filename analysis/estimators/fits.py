"""A curve fitted to one agent: horizons with intervals, likelihood and cross-validation."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from . import curves
from .clusters import MAX_GROUPS
from .counts import Counts, Outcomes
from .curves import Array, CurveFamily
from .intervals import Z, t_critical

LEVELS = {"t50": 0.5, "t80": 0.8, "t90": 0.9, "t99": 0.99}
_BOUND_CLUSTERS = 5
"""Five independent results on one side of an even chance happen 1 time in 32."""
_BEYOND = 100.0
"""Log lengths are held within this. An interval that ends near it has no end."""


@dataclass(frozen=True)
class NoFit:
    """Why a curve can't be fitted, and the bounds on T50 that the data still give."""

    reason: str
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class CurveFit:
    """A curve's most likely ``params`` for some counts: its level, and its second parameter."""

    curve: CurveFamily
    counts: Counts
    params: Array
    penalty: float

    @classmethod
    def of(cls, name: str, counts: Counts, penalty: float = 0) -> "CurveFit | NoFit":
        """Fit the curve ``name`` by maximum likelihood, starting from the exponential's fit.

        ``penalty`` is METR's, on the slope for each doubling of length.
        """
        curve = curves.CURVES[name]
        cells = counts.cells
        passed, failed = counts.whole()
        exposure = (passed + failed) @ (cells.end - cells.start)
        guess = np.array([math.log(failed.sum() / exposure[0]), 1])
        start = curves.fit(curves.CURVES["exponential"], cells, passed, failed, guess)
        penalty *= math.log(2) ** 2
        params = curves.fit(curve, cells, passed, failed, start[0], penalty)[0]
        if curve.second and params[1] >= curve.high:
            return NoFit(f"its {curve.second} grows without limit on these runs")
        if curve.low == curves.FLAT and params[1] <= curve.low:
            return NoFit("success doesn't fall as tasks get longer")
        return cls(curve, counts, params, penalty)

    def refit(self, passed: Array, failed: Array) -> Array:
        """The most likely parameters for each row of other counts, starting from this fit's."""
        return curves.fit(self.curve, self.counts.cells, passed, failed, self.params, self.penalty)

    def log_horizon(self, success: float, params: Array | None = None) -> Array:
        """The log length with this chance of success, for the fit or each row of ``params``."""
        level, second = (self.params if params is None else params).T
        return self.curve.log_horizon(level, second, success) + math.log(self.counts.unit)

    def success(self, length: Array) -> Array:
        """The fitted chance of success at each length."""
        level, second = self.params
        risk, _, _ = self.curve.risk(level, second, length / self.counts.unit)
        return np.exp(-risk)

    def redraw(self, passed: Array, failed: Array) -> Array:
        """The parameters of bootstrap draws, spread out as a t interval is for few clusters.

        It is the parameters that are near normal. A horizon is a ratio of them, and stretching
        its interval instead would miss how fast it moves as the slope nears 0.
        """
        clusters = self.counts.effective
        if clusters < 1.5:
            return np.full((len(passed), 2), np.nan)
        widen = t_critical(clusters) / Z * math.sqrt(clusters / (clusters - 1))
        params = self.params + widen * (self.refit(passed, failed) - self.params)
        params[:, 1] = params[:, 1].clip(min=self.curve.low)
        return params

    def horizons(self, draws: Iterable[tuple[Array, Array]]) -> dict[str, float]:
        """T50 to T99, each with ``_low`` and ``_high`` from the bootstrap ``draws``."""
        params = np.concatenate([np.empty((0, 2)), *(self.redraw(*draw) for draw in draws)])
        found = {}
        for name, success in LEVELS.items():
            centre = float(self.log_horizon(success))
            drawn = self.log_horizon(success, params)
            low, high = percentiles(centre, drawn, self.horizon_terms(success))
            for end, value in (("", centre), ("_low", low), ("_high", high)):
                found[name + end] = math.exp(value) if abs(value) < _BEYOND / 2 else math.nan
        return found

    def horizon_terms(self, success: float) -> Array:
        """The jackknife's terms for the log of the horizon at this chance of success."""
        return self.influence(self.log_horizon(success, self.left_out))

    @cached_property
    def loglik(self) -> float:
        passed, failed = self.counts.whole()
        cells = self.counts.cells
        return float(curves.log_likelihood(self.curve, self.params[None], cells, passed, failed)[0])

    @cached_property
    def left_out(self) -> Array:
        """The jackknife's refits: a row of parameters for each group left out."""
        return self.refit(*self.counts.times(1 - np.eye(len(self.counts.groups))))

    @cached_property
    def held_out(self) -> Array:
        """Each group's log-likelihood under the curve fitted to the others."""
        counts = self.counts
        if not np.isfinite(self.left_out).all():
            return np.full(len(counts.groups), np.nan)
        return curves.log_likelihood(
            self.curve, self.left_out, counts.cells, counts.passed, counts.failed
        )

    def influence(self, left_out: Array) -> Array:
        """Jackknife terms of a statistic, placed by group so that two agents' terms line up.

        Their sum of squares is its variance.
        """
        if not np.isfinite(self.left_out).all():
            return np.full(MAX_GROUPS, np.nan)
        terms = np.zeros(MAX_GROUPS)
        terms[self.counts.groups] = (left_out - left_out.mean()) * math.sqrt(1 - 1 / len(left_out))
        return terms

    def independent_variance(self) -> float:
        """The second parameter's variance if runs were independent: the inverse information's."""
        passed, failed = self.counts.whole()
        cells = self.counts.cells
        state = curves.score(self.curve, self.params[None], cells, passed, failed, np.zeros(1))
        *_, h00, h01, h11 = state[0]
        return float(h00 / (h00 * h11 - h01**2))


def percentiles(centre: float, draws: Array, terms: Array) -> tuple[float, float]:
    """Efron's BCa 95% interval, from bootstrap draws and the jackknife's terms."""
    if len(draws) < 2 or np.isnan(draws).all():
        return math.nan, math.nan
    # Fitted slopes run steep in small samples, and plain percentiles would double that bias.
    below_less_above = np.sign(centre - draws[~np.isnan(draws)]).sum()
    share_below = (1 + below_less_above / (len(draws) + 1)) / 2
    bias = special.ndtri(share_below)
    # A horizon that comes out long also looks more certain. The acceleration allows for that.
    size = np.linalg.norm(terms)
    acceleration = -np.sum((terms / size) ** 3) / 6 if size > 1e-6 else 0.0
    z = bias + np.array([-Z, Z])
    shares = special.ndtr(bias + z / np.maximum(1 - acceleration * z, 1e-9))
    # A draw that gives no estimate counts against both ends.
    draws = np.clip(draws, -_BEYOND, _BEYOND)
    low = float(np.quantile(np.nan_to_num(draws, nan=-_BEYOND), shares[0]))
    high = float(np.quantile(np.nan_to_num(draws, nan=_BEYOND), shares[1]))
    return min(low, centre), max(high, centre)


def obstacle(runs: Outcomes) -> NoFit | None:
    """What keeps a curve with a free slope from being fitted to passes and failures, if anything.

    The bounds assume only that success doesn't rise with length.
    """
    wins = runs.success > 0
    losses = runs.success < 1
    if not wins.any():
        reason = "there are no successes"
    elif not losses.any():
        reason = "there are no failures"
    elif runs.length.min() == runs.length.max():
        return NoFit("all tasks have one length")
    elif runs.length[wins].max() <= runs.length[losses].min():
        reason = "passes and failures are separated by length, so the slope has no estimate"
    else:
        return None
    below_every_loss = runs.length < runs.length[losses].min() if losses.any() else wins
    above_every_win = runs.length > runs.length[wins].max() if wins.any() else losses
    low = _bound(runs, below_every_loss, direction=-1)
    high = _bound(runs, above_every_win, direction=1)
    return NoFit(reason, low, high)


def _bound(runs: Outcomes, chosen: Array, direction: int) -> float | None:
    """A bound on T50: the length at which the chosen runs have shown five clusters, or None.

    They are taken from the shortest up if ``direction`` is 1, and from the longest down if it is
    -1.
    """
    first = np.full(runs.cluster.max() + 1, np.inf)
    np.minimum.at(first, runs.cluster[chosen], direction * runs.length[chosen].astype(float))
    met = np.sort(first[np.isfinite(first)])
    return float(direction * met[_BOUND_CLUSTERS - 1]) if len(met) >= _BOUND_CLUSTERS else None
