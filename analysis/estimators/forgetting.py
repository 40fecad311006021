"""What an agent forgets: its miss rate by age, by load and by depth, and where it gives way.

A recall is a step that wants a fact. Every rate here is misses over answered recalls. Unlike
hazard, that doesn't fall when a harder setting leaves room for fewer recalls.
"""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import LongTaskError
from ..words import count
from .account import RECALL_SCALES, AskedRecalls, asked_recalls, has_recalls
from .clusters import clusters
from .columns import numbers
from .hazard import StepRate
from .intervals import Estimate, jeffreys
from .recall_counts import GROUPS, RecallCounts, RecallItems
from .twin import against_twin

COLUMNS = (*RECALL_SCALES.values(), "recall_misses", "recall_chance")
CROSSINGS = {"age": "memory_half_life", "load": "memory_capacity", "depth": "memory_depth"}
_DEPTHS_APART = 32
"""Up to this depth, ages and loads are counted for each depth. Past it, for each doubling."""
_NEARLY_ALWAYS = 0.85
_ANY_CHANCE = (0.5, 1.0)
"""The miss rate of a guess between two answers, and among very many."""


def forgetting(records: pd.DataFrame, twin: pd.DataFrame | None = None) -> dict[str, Any]:
    """The measures of memory, under the keys of ``longtask eval --json``.

    ``miss_rate``, ``memory_half_life``, ``memory_capacity`` and ``memory_depth`` each come with
    ``_low`` and ``_high``. ``miss_rate_by_age``, ``miss_rate_by_load`` and ``miss_rate_by_depth``
    are lists. Intervals count episodes and training seeds, not recalls. ``memory_warning`` says
    why a value is withheld, or rests on only some of the recalls.

    Args:
        records: One row a task, with ``recall_ages``, ``recall_misses`` and ``recall_chance``.
        twin: The same agent's records with nothing to remember. They add ``twin_hazard``,
            ``twin_miss_rate``, and ``forgetting_share`` or ``forgetting_share_reason``.
    """
    if not has_recalls(records):
        raise LongTaskError(
            "these records have no recall_ages and recall_misses. Evaluate on an env in which "
            "something must be remembered, such as LongTaskMemoryEasy-v0"
        )
    found = Recalls().add(records).summary()
    if twin is None:
        return found
    own = found | StepRate.of(records).estimate().fields("hazard")
    other = Recalls().add(twin).summary() | StepRate.of(twin).estimate().fields("hazard")
    return found | against_twin(own, other)


class Recalls:
    """Counts of recalls and misses. They take a run in batches, and don't grow with it."""

    def __init__(self) -> None:
        self._counts = {scale: RecallCounts() for scale in CROSSINGS}
        # The counts of ages and of loads again, under the most depth that each holds.
        self._by_depth: dict[str, dict[int, RecallCounts]] = {
            "age": defaultdict(RecallCounts),
            "load": defaultdict(RecallCounts),
        }
        self._endings = _Endings()
        self._seen = False
        self._clusters = 0
        self._answered = 0
        self._unanswered = 0
        self._chance_total = 0.0  # NaN once a recall has come with no chance.

    def add(self, records: pd.DataFrame, **above: float) -> "Recalls":
        """Take in records that share no cluster with earlier ones.

        With ``age=N``, ``load=N`` or ``depth=N``, the recalls up to that are left out.
        """
        if not has_recalls(records):
            return self
        self._seen = True
        records = records[records["recall_misses"].notna()]
        chance = numbers(records, "recall_chance")
        if ((chance <= 0) | (chance > 1)).any():
            raise LongTaskError("recall_chance is the miss rate of a guess: above 0, at most 1")

        # Deal the clusters into groups, going on from where the last batch stopped.
        cluster = records["cluster"].to_numpy() if "cluster" in records else clusters(records)
        _, cluster = np.unique(cluster, return_inverse=True)
        group = (self._clusters + cluster) % GROUPS
        self._clusters += int(cluster.max()) + 1

        # Count the recalls of each training seed. The code -1 is for records with none.
        tasks = _RecallsByTask(records, group)
        seed_codes, seeds = pd.factorize(numbers(records, "train_seed"))
        for code in np.unique(seed_codes):
            seed = seeds[code] if code >= 0 else None
            for asked in asked_recalls(records, np.flatnonzero(seed_codes == code)):
                tasks.add(asked)
                wanted = _above(asked, above)
                self._chance_total += chance[wanted.row].sum()
                self._count(seed, wanted, tasks)
        self._endings.add(records, tasks)
        return self

    def _count(self, seed: float | None, asked: AskedRecalls, tasks: "_RecallsByTask") -> None:
        """Add a chunk of one seed's recalls to the counts by each scale, and to those by depth."""
        answered = ~np.isnan(asked.missed)
        self._answered += int(answered.sum())
        self._unanswered += int((~answered).sum())
        # What an outage left unanswered tells nothing of the agent.
        counted = answered | tasks.ended[asked.row]
        if not counted.any():
            return
        asked = asked.where(counted)
        answered = answered[counted]
        group = tasks.group[asked.row]
        items = RecallItems(
            answered=answered,
            missed=np.nan_to_num(asked.missed),
            unanswered=~answered,
            forfeited=np.where(answered, 0, tasks.steps_left[asked.row]),
        )
        for scale, values in asked.scales.items():
            self._counts[scale].add(seed, group, values, items)

        if "depth" not in asked.scales:
            return
        depths = _rounded_up(asked.scales["depth"])
        for depth in np.unique(depths):
            here = depths == depth
            for scale in self._by_depth.keys() & asked.scales.keys():
                counts = self._by_depth[scale][int(depth)]
                counts.add(seed, group[here], asked.scales[scale][here], items.where(here))

    def miss_rate(self) -> Estimate:
        """The share of answered recalls that were wrong."""
        return self._counts["age"].miss_rate(self._clusters, self._endings.show_stalling())

    def summary(self) -> dict[str, Any]:
        """The measures that `forgetting` returns. Empty if there was nothing to remember."""
        if not self._seen:
            return {}
        stalls = self._endings.show_stalling()
        chance = None
        if self._chance_total > 0:
            chance = round(self._chance_total / (self._answered + self._unanswered), 9)
        least, most = _ANY_CHANCE if chance is None else (chance, chance)
        halfway = (least / 2, most / 2)
        found: dict[str, Any] = {
            "recalls": self._answered,
            "unanswered_recalls": self._unanswered,
            "chance_miss_rate": chance,
            **self.miss_rate().fields("miss_rate"),
        }
        followed = self._depth_followed(halfway, stalls)
        for scale, key in CROSSINGS.items():
            found |= self._up_to_depth(scale, followed).crossing(halfway, stalls).fields(key)
        found["memory_warning"] = " ".join(self._warnings(found, stalls, followed)) or None
        for scale, counts in self._counts.items():
            found[f"miss_rate_by_{scale}"] = counts.curve(scale, self._clusters, stalls)
        return found

    def _depth_followed(self, halfway: tuple[float, float], stalls: bool) -> int | None:
        """The greatest depth at which every training seed is clearly short of ``halfway``.

        It is 0 if there is no such depth, and None if no seed's miss rate gets that high at any
        depth.
        """
        seeds = self._counts["depth"].crossing_by_seed(halfway, stalls)
        gave_way = [seed for seed in seeds if seed.value is not None or seed.high is not None]
        return min((int(seed.low or 0) for seed in gave_way), default=None)

    def _up_to_depth(self, scale: str, followed: int | None) -> RecallCounts:
        """The counts by ``scale``, for its crossing, less the recalls deeper than ``followed``.

        Older facts have been through more operations. So an agent that forgets nothing, but loses
        track of operations, would get a half-life from the recalls that are too deep for it.
        """
        if followed is None or scale == "depth":
            return self._counts[scale]
        by_depth = self._by_depth[scale]
        return RecallCounts.joined(by_depth[depth] for depth in by_depth if depth <= followed)

    def _warnings(self, found: dict[str, Any], stalls: bool, followed: int | None) -> list[str]:
        """Sentences on why a measure is withheld, or rests on only some of the recalls."""
        sentences = []
        if stalls:
            sentences.append(
                "Tasks end on an unanswered recall as often as they would if the agent stalled on "
                "what it forgot. So its memory has only bounds, which allow for its missing every "
                "recall from there to the end of the task."
            )
        elif self._endings.on_a_recall:
            sentences.append(
                f"{count(self._endings.on_a_recall.total(), 'task')} ended with a recall "
                "unanswered. That is no miss, but the intervals allow for its being one."
            )
        if not self._answered:
            return sentences
        if found["chance_miss_rate"] is None:
            sentences.append(
                "Some tasks have no recall_chance, so the memory half-life has only bounds, which "
                "hold for a guess that misses half of the time or more."
            )
        if followed is not None:
            sentences.append(
                "Older facts have been through more operations, so the memory half-life and "
                f"capacity leave out the recalls of a depth above {followed:,}. The curves don't."
            )
        if not stalls and Estimate.read(found, CROSSINGS["age"]) == Estimate():
            sentences.append("The recalls are too few to bound the memory half-life.")
        return sentences


def _above(asked: AskedRecalls, limits: dict[str, float]) -> AskedRecalls:
    """Keep the recalls that are above the limit on every scale that has one."""
    if not limits:
        return asked
    kept = np.all([asked.scales[scale] > limit for scale, limit in limits.items()], axis=0)
    return asked.where(kept)


def _rounded_up(depths: np.ndarray) -> np.ndarray:
    """Round the depths above ``_DEPTHS_APART`` up to a power of two."""
    powers_of_two = 2 ** np.ceil(np.log2(np.maximum(depths, 1)))
    return np.where(depths <= _DEPTHS_APART, depths, powers_of_two)


class _RecallsByTask:
    """How many recalls each task of a batch asked, missed and left unanswered."""

    def __init__(self, records: pd.DataFrame, group: np.ndarray) -> None:
        self.group = group
        self.ended = np.ones(len(records), bool)
        if "success" in records:
            self.ended = records["success"].notna().to_numpy()
        self.steps_left = np.fmax(numbers(records, "length") - numbers(records, "progress"), 1)
        self.asked = np.zeros(len(records))
        self.missed = np.zeros(len(records))
        self.unanswered = np.zeros(len(records))

    def add(self, recalls: AskedRecalls) -> None:
        tasks = len(self.asked)
        self.asked += np.bincount(recalls.row, minlength=tasks)
        self.missed += np.bincount(recalls.row, recalls.missed > 0, tasks)
        self.unanswered += np.bincount(recalls.row, np.isnan(recalls.missed), tasks)


class _Endings:
    """Whether tasks end on a recall by accident, or because the agent stalls there.

    A deadline falls on a recall about as often as steps are recalls. An agent that waits out what
    it forgot nearly always ends on one, and is spared all the recalls that would have followed.
    """

    def __init__(self) -> None:
        self.on_a_recall: Counter[str] = Counter()  # Failures, by cause.
        self._anywhere: Counter[str] = Counter()
        self._recalls = 0.0
        self._steps = 0.0

    def add(self, records: pd.DataFrame, tasks: _RecallsByTask) -> None:
        """Count a batch's failures by cause, and how many of its steps were recalls."""
        success = numbers(records, "success")
        failed = success == 0 if "success" in records else tasks.unanswered > 0
        left_unanswered = failed & (tasks.unanswered > 0)
        cause = records["cause"] if "cause" in records else pd.Series("", records.index)
        self._anywhere.update(cause[failed].astype(str))
        self.on_a_recall.update(cause[left_unanswered].astype(str))

        # Progress stops at a miss, so it counts the steps played only in a task with none.
        steps = numbers(records, "progress") + left_unanswered
        clean = ((success == 1) | left_unanswered) & (tasks.missed == 0) & ~np.isnan(steps)
        self._recalls += tasks.asked[clean].sum()
        self._steps += steps[clean].sum()

    def show_stalling(self) -> bool:
        """Whether, for some cause, failures fall on a recall too often to be accidents.

        The Jeffreys interval of their share must lie above the point halfway from chance to always.
        """
        by_chance = min(self._recalls / self._steps, 1) if self._steps else 0.5
        # Where nearly every step is a recall, nothing clears an agent, and it gets no benefit.
        threshold = min((1 + by_chance) / 2, _NEARLY_ALWAYS)
        for cause, endings in self.on_a_recall.items():
            failures = self._anywhere[cause]
            if jeffreys(endings / failures, failures).low > threshold:
                return True
        return False
