"""How hazard falls in training: its halving time, and which curve describes the fall."""

from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...core.errors import LongTaskError
from ..words import figures
from .account import at_risk, untold_steps
from .clusters import effective_count, training_seeds
from .columns import need
from .hazard import StepRate, paired_rates
from .intervals import Estimate, Z, jeffreys, mean, t_critical
from .seeds import shared_checkpoints

_SHARE_OF_FALL = 0.9
_MISS = 1.5
"""A curve fits if it passes within this factor of every checkpoint's interval."""
_WOBBLE = 0.05
"""Training moves log hazard about this much from one checkpoint to the next, whatever its trend."""
_CLEAR = 4.0
"""The lead in Akaike's criterion that tells two curves apart."""
_NAMES = {"halving": "a steady halving", "power law": "a power law", "plateau": "a plateau"}


@dataclass(frozen=True)
class Halving:
    """The fall of hazard with training steps.

    Attributes:
        sentence: The result in words, or why there is none.
        steps: Training steps for each halving, on average from ``first`` to ``last``, or None if
            no fall is shown. It describes the whole run only if ``curve`` is "halving".
        low: The lower end of its 95% interval. It covers the training seed if there are several.
        high: The upper end.
        first: Training steps at the first checkpoint in that average.
        last: Those at the last.
        start_hazard: The hazard at ``first`` on a straight line through their log hazards.
        curve: "halving", "power law" or "plateau", whichever fits best, or None if none fits.
        curve_first: Training steps where the curve starts, at the highest hazard. With t steps
            after that, it is floor + (start − floor) × 0.5^(t / steps), or for the power law
            start × (1 + t / steps)^−power. The other ``curve_`` fields hold those numbers.
    """

    sentence: str
    steps: float | None = None
    low: float | None = None
    high: float | None = None
    first: int | None = None
    last: int | None = None
    start_hazard: float | None = None
    curve: str | None = None
    curve_first: int | None = None
    curve_start: float | None = None
    curve_steps: float | None = None
    curve_power: float | None = None
    curve_floor: float | None = None

    def hazard_at(self, train_steps: ArrayLike) -> np.ndarray:
        """The hazard on ``curve``."""
        if self.curve_first is None or self.curve_start is None or self.curve_steps is None:
            raise LongTaskError(f"no curve was fitted. {self.sentence}")
        elapsed = (np.asarray(train_steps) - self.curve_first) / self.curve_steps
        share = (1 + elapsed) ** -self.curve_power if self.curve_power else 0.5**elapsed
        return (self.curve_floor or 0) * (1 - share) + self.curve_start * share


def halving_time(records: pd.DataFrame) -> Halving:
    """Describe the fall of hazard in the records of a training run, or of several seeds.

    A steady halving, a power law and a halving towards a plateau are fitted to log hazard, up to
    the first checkpoint with no failures. The average halving time is over the checkpoints that
    make 90% of the whole fall, paired by evaluation seed.
    """
    need(records, "train_steps", "success")
    records = shared_checkpoints(records)
    if untold_steps(records) and not StepRate.of(records).has_value:
        return Halving("Tasks were cut off with no progress, so there is no halving time.")
    checkpoints = dict(list(at_risk(records).groupby("train_steps")))
    hazards = map(_checkpoint_hazard, checkpoints.values())
    levels = list(takewhile(lambda level: level.value > 0, hazards))
    if len(levels) < 2:
        return Halving("A halving time needs two checkpoints in a row with failures.")
    steps = np.array(list(checkpoints)[: len(levels)], float)
    logs = np.log(levels)  # A row for each checkpoint: value, low and high.
    log2_hazard = logs[:, 0] / np.log(2)

    # The average is over the checkpoints up to the first that has made most of the whole fall.
    target = log2_hazard[0] - _SHARE_OF_FALL * (log2_hazard[0] - log2_hazard.min())
    used = max(int(np.argmax(log2_hazard <= target)), 1) + 1
    centred = steps[:used] - steps[:used].mean()
    lever = centred / (centred @ centred)  # Least squares' slope is lever @ values.
    fall = float(-lever @ log2_hazard[:used])
    margin = _slope_margin(list(checkpoints.values())[:used], lever)
    if fall <= margin:
        return Halving("The checkpoints show no fall in hazard beyond chance, so no halving time.")

    # Fit the curves from the highest hazard on, and put both results in words.
    time = Estimate(1 / fall, 1 / (fall + margin), 1 / (fall - margin))
    peak = min(int(log2_hazard.argmax()), used - 2)
    found = _best_curve(steps[peak:], logs[peak:])
    sentence = found.sentence + (
        f" On average hazard halved every {time} training steps, over the {used} "
        f"checkpoints from {steps[0]:,.0f} to {steps[used - 1]:,.0f} steps."
    )
    if len(levels) < len(checkpoints):
        sentence += " The fits stop before the first checkpoint with no failures."
    if training_seeds(records) is None:
        sentence += " The interval covers the luck of evaluation, not that of the training seed."
    return replace(
        found,
        sentence=sentence,
        steps=time.value,
        low=time.low,
        high=time.high,
        first=int(steps[0]),
        last=int(steps[used - 1]),
        start_hazard=float(2 ** (log2_hazard[:used].mean() - fall * centred[0])),
    )


def _checkpoint_hazard(records: pd.DataFrame) -> Estimate:
    """A checkpoint's hazard, with an interval for the luck of evaluation alone.

    The luck of training seeds is left out, since any curve would fit so wide a band.
    """
    pooled = StepRate.of(records.drop(columns="train_seed", errors="ignore")).known
    return jeffreys(StepRate.of(records).known.value, pooled.effective)


def _slope_margin(checkpoints: list[pd.DataFrame], lever: np.ndarray) -> float:
    """The half-width of the 95% interval for the slope, which is ``lever`` @ log2 hazards.

    It is a jackknife over the clusters that the checkpoints share. With several training seeds,
    Student's error of their slopes is added in quadrature.
    """
    rates = paired_rates(checkpoints)
    clusters = min(effective_count(rate.runs) for rate in rates)
    if clusters < 2:
        return np.inf
    moves = lever @ [rate.influence() / rate.value for rate in rates]
    margin = t_critical(clusters) * float(np.linalg.norm(moves) / np.log(2))
    if training_seeds(checkpoints[0]) is None:
        return margin
    logs = pd.DataFrame(map(_log2_hazard_by_seed, checkpoints))
    slope = mean(lever @ logs.dropna(axis=1).to_numpy(), margin=margin)
    return slope.high - slope.value


def _log2_hazard_by_seed(checkpoint: pd.DataFrame) -> list[float]:
    logs = []
    for _, records in checkpoint.groupby("train_seed", dropna=False):
        level = StepRate.of(records).known
        # Half a failure stands in for none, which has no logarithm.
        logs.append(np.log2(level.value or 0.5 / level.trials))
    return logs


def _best_curve(steps: np.ndarray, logs: np.ndarray) -> Halving:
    """Fit the three curves, and choose by Akaike's criterion among those that pass near enough.

    ``logs`` has a row for each checkpoint: the logs of its hazard and of its interval's ends.
    """
    span = f"from {steps[0]:,.0f} to {steps[-1]:,.0f} steps"
    if len(steps) < 4:
        return Halving(
            f"The {len(steps)} checkpoints {span} are too few to show the shape of the fall."
        )
    log_hazard, low, high = logs.T
    error = np.hypot((high - low) / (2 * Z), _WOBBLE)
    fits = {name: _fit(name, steps, log_hazard, error) for name in _NAMES}
    worst_miss = {}
    squares = {}
    for name, fit in fits.items():
        line = np.log(fit.hazard_at(steps))
        worst_miss[name] = np.exp(np.maximum(low - line, line - high).max())
        squares[name] = np.square((line - log_hazard) / error).sum()

    # Scatter that no curve explains makes each checkpoint count for less.
    scatter = max(min(squares.values()) / (len(steps) - 3), 1)
    # The steady halving is a limit of both others, and stands unless one is clearly better.
    cost = {name: squares[name] / scatter + 2 + _CLEAR for name in _NAMES}
    cost["halving"] = squares["halving"] / scatter
    good = [name for name in _NAMES if worst_miss[name] <= _MISS]
    if not good:
        misses = (f"{_NAMES[name]} {figures(round(worst_miss[name], 1))}" for name in _NAMES)
        return Halving(
            f"No one halving time describes this run, and no curve is drawn: {span}, each misses "
            f"a checkpoint by a factor of more than {_MISS} ({', '.join(misses)})."
        )

    best, *others = sorted(good, key=lambda name: cost[name])
    sentence = f"The run supports {_NAMES[best]} {span}: {_shape_in_words(fits[best])}."
    if best != "halving":
        for name in others:
            if name != "halving" and cost[name] - cost[best] < _CLEAR:
                sentence += f" {_NAMES[name].capitalize()} fits about as well."
        sentence += " The fall slows, so no one halving time describes the run."
    return replace(fits[best], sentence=sentence)


def _shape_in_words(fit: Halving) -> str:
    if fit.curve == "power law":
        return f"in the end, hazard falls as steps to the power −{figures(fit.curve_power)}"
    if fit.curve == "plateau":
        steps = figures(float(f"{fit.curve_steps:.3g}"))
        floor = figures(fit.curve_floor)
        return f"hazard levels off at {floor}, and the excess halves every {steps} steps"
    return "log hazard falls in a straight line"


def _fit(name: str, steps: np.ndarray, log_hazard: np.ndarray, error: np.ndarray) -> Halving:
    """Fit the curve ``name`` to log hazard by weighted least squares, from three starts.

    The search is over the logarithms of its parameters: the starting hazard, the scale in steps
    and, as a third, the power law's power or the plateau's floor.
    """
    from scipy import optimize  # Slow to import, and eval doesn't need it.

    def curve(log_params: np.ndarray) -> Halving:
        start, scale, *third = np.exp(log_params).tolist()
        return Halving(
            "",
            curve=name,
            curve_first=int(steps[0]),
            curve_start=start,
            curve_steps=scale,
            curve_power=third[0] if name == "power law" else None,
            curve_floor=third[0] if name == "plateau" else None,
        )

    def residuals(log_params: np.ndarray) -> np.ndarray:
        return (np.log(np.maximum(curve(log_params).hazard_at(steps), 1e-300)) - log_hazard) / error

    third = {"halving": [], "power law": [0], "plateau": [log_hazard.min()]}[name]
    starts = ([log_hazard[0], np.log(np.ptp(steps) * share), *third] for share in (0.01, 0.1, 1))
    results = (optimize.least_squares(residuals, start, bounds=(-50, 50)) for start in starts)
    return curve(min(results, key=lambda result: result.cost).x)
