"""What the formulas of a sweep measure, each as its estimate followed by bootstrap draws.

Every cell of an experiment plays the same tasks, and each draw gives a task one random weight in
all of them. So any arithmetic on measures is paired, and repeats and careers stay together.
"""

import math
import zlib
from collections.abc import Sequence
from functools import partialmethod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...core.errors import LongTaskError
from .account import Account, at_risk, exposure, has_steps, untold_steps
from .bias_variance import WORST_ERROR, repeated_answers, split_errors
from .hazard import StepRate
from .intervals import TRIM, Estimate, Z, mean, t_critical
from .marks import StepMarks, goes_on, with_known_failures

Point = dict[str, Any]
DRAWS = 2000
MAX_GROUPS = 250
_BY_STEP = ("hazard", "horizon")
_HIGHEST = {
    "horizon": math.inf,
    "bias": WORST_ERROR[""],
    "kl_bias": WORST_ERROR["kl_"],
    "kl_variance": WORST_ERROR["kl_"],
}
"""The most that a measure can be. The others are shares."""


class Sample:
    """An experiment's records, by cell. Their ``task`` column counts the tasks from 0.

    ``seeds`` are the values of the variable ``seed``, if those are training seeds.
    """

    def __init__(
        self, cells: Sequence[tuple[Point, pd.DataFrame]], tasks: int, seeds: Sequence[int] = ()
    ) -> None:
        self._seeds = seeds
        self._cells = cells
        self._groups = min(tasks, MAX_GROUPS)
        # The Bayesian bootstrap: a row of weights for each draw, after one of 1s for the estimate.
        self._weights = np.random.default_rng(0).exponential(size=(1 + DRAWS, self._groups))
        self._weights[0] = 1
        self._known: dict[str, np.ndarray] = {}

    def estimate(self, result: np.ndarray) -> Estimate:
        """The value and percentile interval of a measure, or of arithmetic on measures."""
        value = result[0]
        draws = result[1:]
        # A draw that has no value counts against both ends.
        unknown = np.isnan(draws)
        low = np.quantile(np.where(unknown, -np.inf, draws), 0.025, method="nearest")
        high = np.quantile(np.where(unknown, np.inf, draws), 0.975, method="nearest")
        if math.isfinite(value):  # Widened as a t interval is, for the few groups behind it.
            count = self._groups
            widen = t_critical(count) / Z * math.sqrt((count + 1) / (count - 1))
            low = value - widen * max(value - low, 0)
            high = value + widen * max(high - value, 0)
            if np.nanmin(draws, initial=np.inf) >= 0:
                low = max(low, 0)
        return Estimate(*(float(end) if math.isfinite(end) else None for end in (value, low, high)))

    def measure(self, name: str, numbers: tuple[float, ...], chosen: Point) -> np.ndarray:
        """The measure ``name(*numbers)`` in the cells that agree with ``chosen``.

        The method ``_name`` below works it out. Unless ``chosen`` picks a training seed, it is the
        interquartile mean over them.
        """
        key = repr((name, numbers, chosen))
        rng = np.random.default_rng(zlib.crc32(key.encode()))
        if len(self._seeds) > 1 and "seed" not in chosen:
            each = [self.measure(name, numbers, chosen | {"seed": seed}) for seed in self._seeds]
            return np.minimum(_over_seeds(np.array(each), rng), _HIGHEST.get(name, 1))
        if key not in self._known:
            records = self._select(chosen)
            tasks = _steps_at_risk(records, name) if name in _BY_STEP else _weighted(records)
            self._rng = rng
            found = getattr(self, f"_{name}")(tasks, *numbers) if len(tasks) else np.nan
            self._known[key] = np.broadcast_to(found, 1 + DRAWS)
        return self._known[key]

    def _select(self, chosen: Point) -> pd.DataFrame:
        """The records that agree with ``chosen``, each with the index of its ``cell``."""
        frames = []
        for index, (point, records) in enumerate(self._cells):
            if all(chosen.get(key, value) == value for key, value in point.items()):
                frames.append(records.assign(cell=index))
        tasks = pd.concat(frames, ignore_index=True)
        for column in ("position", "checkpoint"):
            if column in chosen:
                tasks = tasks[tasks[column] == chosen[column]]
        return tasks

    def _totals(self, task: pd.Series, amounts: ArrayLike) -> np.ndarray:
        """The sum of the amounts, and then their weighted sum in each draw."""
        return self._weights @ np.bincount(task % self._groups, amounts, self._groups)

    def _rate(
        self, task: pd.Series, events: ArrayLike, trials: ArrayLike, heaviest: float = 1
    ) -> np.ndarray:
        """Events over trials, and then the same in each draw.

        The draws have Jeffreys' half an event on each side, so a rate of 0 isn't certain. That
        event is one in every play of a task, since a task not yet met may always go one way.
        ``heaviest`` is the most tasks that one play stands for.
        """
        hits = self._totals(task, events)
        misses = self._totals(task, np.subtract(trials, events))
        if hits[0] + misses[0] == 0:
            return np.full(1 + DRAWS, np.nan)
        plays = len(task) / task.nunique()
        extra = heaviest * plays * self._rng.gamma(0.5, size=(2, 1 + DRAWS))
        extra[:, 0] = 0
        return (hits + extra[0]) / (hits + misses + extra.sum(0))

    def _share(self, tasks: pd.DataFrame, counted: pd.Series) -> np.ndarray:
        """The weighted mean of ``counted``, which is from 0 to 1 for each task."""
        weight = tasks["weight"]
        return self._rate(tasks["task"], weight * counted.astype(float), weight, weight.max())

    def _success(self, tasks: pd.DataFrame) -> np.ndarray:
        return self._share(tasks, tasks["success"])

    def _solved(self, tasks: pd.DataFrame, minutes: float) -> np.ndarray:
        """The share of tasks that succeed within this many minutes of world time."""
        in_time = tasks["world_seconds"] <= 60 * minutes
        return self._share(tasks, tasks["success"].where(in_time, 0))

    def _hazard(self, tasks: pd.DataFrame, first: float = 1, last: float = math.inf) -> np.ndarray:
        """Failures over steps at risk, counting only the steps from ``first`` to ``last``."""
        if goes_on(tasks):
            marks = StepMarks.of(tasks)
            within = (marks.step >= first) & (marks.step <= last)
            mistakes = marks.by_task(within & marks.wrong)
            return self._rate(tasks["task"], mistakes, marks.by_task(within))
        steps, failed = exposure(tasks)
        exposed = np.maximum(np.minimum(steps, np.floor(last)) - np.ceil(first) + 1, 0)
        failed_within = failed & (exposed > 0) & (steps <= last)
        return self._rate(tasks["task"], failed_within.astype(float), exposed)

    def _horizon(self, tasks: pd.DataFrame, level: float) -> np.ndarray:
        """Where the Kaplan–Meier curve falls to ``level``, with constant hazard within a step."""
        steps, failed = exposure(tasks)

        # A life table with a row for each group, and a column for each step at which a task ended.
        group = tasks["task"].to_numpy() % self._groups
        times, column = np.unique(steps, return_inverse=True)
        ended, failures = np.zeros((2, self._groups, len(times)))
        np.add.at(ended, (group, column), 1)
        np.add.at(failures, (group, column), failed)
        alive = ended[:, ::-1].cumsum(1)[:, ::-1]

        # In each draw, find the step that takes the cumulative hazard past that at the horizon.
        wanted = -math.log(level)
        found = []
        for weights in np.array_split(self._weights, 1 + len(times) // 2000):
            risk = -np.log1p(-np.minimum((weights @ failures) / (weights @ alive), 1))
            total = risk.cumsum(1)
            rows = np.arange(len(total))
            index = (total >= wanted).argmax(1)
            before = np.where(index > 0, total[rows, index - 1], 0)
            within = (wanted - before) / risk[rows, index]
            found.append(np.where(total[:, -1] >= wanted, times[index] - 1 + within, np.nan))
        return np.concatenate(found)

    def _variance(self, tasks: pd.DataFrame, form: str = "") -> np.ndarray:
        """The mean over tasks of the variance part of the error: Brier's, or that of a ``form``."""
        split = _split_error(tasks)
        most = _HIGHEST.get(f"{form}variance", 1)
        return most * self._rate(split["task"], split[f"{form}variance"] / most, 1)

    def _bias(self, tasks: pd.DataFrame, form: str = "") -> np.ndarray:
        """The mean over tasks of the error less its variance."""
        split = _split_error(tasks)
        most = _HIGHEST[f"{form}bias"]
        bias = split[f"{form}error"] - split[f"{form}variance"]
        return most * self._rate(split["task"], bias / most, 1)

    def _incoherence(self, tasks: pd.DataFrame, form: str = "") -> np.ndarray:
        """The share of the error that is variance."""
        split = _split_error(tasks)
        unit = WORST_ERROR[form] / WORST_ERROR[""]  # So that the prior weighs alike in each form.
        variance = split[f"{form}variance"] / unit
        return self._rate(split["task"], variance, split[f"{form}error"] / unit)

    _kl_variance = partialmethod(_variance, form="kl_")
    _kl_bias = partialmethod(_bias, form="kl_")
    _kl_incoherence = partialmethod(_incoherence, form="kl_")


def _steps_at_risk(records: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The tasks with steps at risk, for ``measure``. Empty if the hazard has only bounds."""
    tasks = at_risk(records)
    if len(tasks) and not has_steps(tasks):
        raise LongTaskError(
            f"{measure}() needs the step at which a task fails, and this env reports "
            "only pass or fail. Use success()"
        )
    if untold_steps(records) and not StepRate.of(records).has_value:
        return tasks[:0]
    return tasks


def _weighted(records: pd.DataFrame) -> pd.DataFrame:
    """The tasks that ended, each with its ``weight``. Empty if a cell's rates have no value."""
    weight = np.zeros(len(records))
    keys = [name for name in ("cell", "checkpoint") if name in records]
    for rows in records.groupby(keys, dropna=False).indices.values():
        account = Account.of(records.iloc[rows])
        if not account.has_value:
            return records[:0]
        weight[rows] = account.weight
    return with_known_failures(records).assign(weight=weight)[weight > 0]


def _over_seeds(each: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The interquartile mean of a measure over training seeds. ``each`` has a row for each seed.

    To cover the choice of seeds, each draw is scaled by exp(a Student's t draw × the mean's
    relative standard error).
    """
    trimmed = int(TRIM * len(each))
    middle = np.sort(each, axis=0)[trimmed : len(each) - trimmed]
    # A seed with no value, such as a horizon past the task's end, leaves the mean without one.
    centre = np.where(np.isfinite(each).all(0), middle.mean(0), np.nan)
    value, _, high = mean(each[:, 0], TRIM)
    spread = (high - value) / value if value else 0
    luck = np.append(0, rng.standard_t(len(middle) - 1, DRAWS)) / t_critical(len(middle))
    return centre * np.exp(np.clip(luck * spread, -50, 50))


def _split_error(tasks: pd.DataFrame) -> pd.DataFrame:
    """The rows of `split_errors` for the tasks that have two answers or more, with the ``task``."""
    same_task = tasks.groupby(["cell", "checkpoint", "position", "task"], dropna=False).ngroup()
    answers = repeated_answers(tasks, same_task.to_numpy(), tasks["weight"].to_numpy())
    first_rows = answers.groupby("question")["row"].first()
    return split_errors(answers).assign(task=tasks["task"].to_numpy()[first_rows])
