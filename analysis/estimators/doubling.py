"""How long T50 takes to double, over the agents that led when they were released."""

import datetime as dt
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .counts import draw_groups
from .fits import CurveFit, percentiles
from .intervals import Estimate

_MOST_DOUBLINGS = 50
"""An interval that reaches this has met the limit on horizons, and has no end."""


def doubling_time(
    fits: Mapping[str, CurveFit], dates: Mapping[str, dt.date], draws: int, seed: int
) -> dict[str, Any]:
    """The days in which T50 doubles, with a BCa interval, the agents used and a sentence.

    It is from least squares of log T50 on release date, over the agents that beat all earlier ones.
    All agents share each bootstrap draw's clusters.
    """
    log_t50 = {name: float(fit.log_horizon(0.5)) for name, fit in fits.items() if name in dates}
    leaders: list[str] = []
    for name in sorted(log_t50, key=lambda name: (dates[name], -log_t50[name])):
        if not leaders or log_t50[name] > log_t50[leaders[-1]]:
            leaders.append(name)
    if len(leaders) < 2:
        reason = "A doubling time needs two agents with a T50 and a date, the later one better."
        return {**Estimate().fields("doubling_days"), "agents": leaders, "sentence": reason}

    days = np.array([dates[name].toordinal() for name in leaders], float)
    centred = days - days.mean()
    # Least squares' slope is lever @ log T50. It is in doublings over the whole span, a scale at
    # which any sane slope is far from the limits.
    span = days[-1] - days[0]
    lever = centred / (centred @ centred) * span / math.log(2)
    slope = float(lever @ [log_t50[name] for name in leaders])
    chosen = [fits[name] for name in leaders]
    terms = lever @ [fit.horizon_terms(0.5) for fit in chosen]
    slow, fast = percentiles(slope, _drawn_slopes(chosen, lever, draws, seed), terms)
    time = Estimate(
        value=span / slope,
        low=span / fast if fast < _MOST_DOUBLINGS else None,
        high=span / slow if slow > 0 else None,
    )

    sentence = (
        f"The logistic T50 doubled every {time} days, over the {len(leaders)} agents "
        f"that led when released, from {dates[leaders[0]]} to {dates[leaders[-1]]}."
    )
    if time.low or time.high:
        sentence += (
            " The interval covers the choice of tasks, not which agents happened to be released."
        )
    return {**time.fields("doubling_days"), "agents": leaders, "sentence": sentence}


def _drawn_slopes(fits: list[CurveFit], lever: np.ndarray, draws: int, seed: int) -> np.ndarray:
    """The trend's slope in each bootstrap draw, with every agent refitted to the same groups."""
    groups = np.unique(np.concatenate([fit.counts.groups for fit in fits]))
    slopes = [np.empty(0)]
    for multiples in draw_groups(len(groups), draws, seed):
        horizons = []
        for fit in fits:
            own = multiples[:, np.searchsorted(groups, fit.counts.groups)]
            horizons.append(fit.log_horizon(0.5, fit.redraw(*fit.counts.times(own))))
        slopes.append(lever @ np.clip(horizons, -700, 700))
    return np.concatenate(slopes)
