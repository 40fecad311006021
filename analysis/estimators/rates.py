"""Events over trials, with a 95% interval that allows for clusters.

A further event never lowers the upper end of a plain `Rate`'s interval.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from .clusters import clusters, effective_count, rank, training_seeds
from .intervals import TRIM, Estimate, Z, jeffreys, mean, t_critical

_PRIOR_CLUSTERS = 5
_FEW_CLUSTERS = 300
"""Past this many, one cluster's events hardly move the variance."""
_SEARCH_POINTS = 33
_HAZARD_RISE = 0.5
"""A failure also takes steps from its cluster, which can shrink the variance. This outweighs it."""


@dataclass(frozen=True)
class Rate:
    """Events over trials, kept by cluster.

    ``events`` and ``trials`` hold one total for each cluster, and ``runs`` its size.
    Where many clusters were dealt into fewer groups, ``dealt_from`` is their `least_trials`.
    """

    events: np.ndarray
    trials: np.ndarray
    runs: np.ndarray
    dealt_from: float | None = None

    @classmethod
    def of(
        cls, events: np.ndarray, trials: np.ndarray | None, cluster: np.ndarray, size: int = 0
    ) -> Self:
        """Add up runs by cluster. Without ``trials``, each run is one."""
        runs = np.bincount(cluster, minlength=size)
        totals = runs if trials is None else np.bincount(cluster, trials, size)
        return cls(np.bincount(cluster, events, size), totals, runs)

    @property
    def value(self) -> float:
        return float(self.events.sum() / self.trials.sum())

    def influence(self) -> np.ndarray:
        """How far the rate falls when each cluster is left out, times √((n − 1) / n) for n of them.

        The fall is (its events − rate × its trials) / the other clusters' trials. The squares add
        up to the jackknife's variance.
        """
        count = np.count_nonzero(self.runs)
        if count < 2:
            return np.zeros(len(self.runs))
        moves = self.events - self.value * self.trials
        moves /= self.trials.sum() - self.trials
        moves *= np.sqrt((count - 1) / count)
        return moves

    def least_trials(self) -> float:
        """The effective sample size if a cluster's runs are all alike: Σ its trials / its runs."""
        if self.dealt_from is not None:
            return self.dealt_from
        return float((self.trials / np.maximum(self.runs, 1)).sum())

    def effective_trials(self) -> float:
        """How many independent trials would give this much precision."""
        if self.value in (0, 1):  # Nothing shows how alike the runs of a cluster are.
            return self.least_trials()
        variance = np.square(self.influence()).sum()
        return float(_effective_trials(self.value, variance, self._clusters_seen(), self.trials))

    def _clusters_seen(self) -> int:
        """How many clusters show the rarer outcome."""
        return int(min(np.count_nonzero(self.events), np.count_nonzero(self.trials - self.events)))

    def tally(self) -> "Tally":
        return Tally(
            value=self.value,
            trials=float(self.trials.sum()),
            effective=self.effective_trials(),
            least=self.least_trials(),
            interval=self._own_interval(),
        )

    def estimate(self) -> Estimate:
        return self.tally().estimate()

    def _own_interval(self) -> Estimate | None:
        """An interval from `_highest_bound`, or None where Jeffreys' will do.

        It is for whole counts in few clusters, where a further event can shrink the variance a lot.
        """
        used = self.runs > 0
        are_few = self.dealt_from is None and 2 <= used.sum() <= _FEW_CLUSTERS
        if not are_few or self.runs.max() == 1 or self.value in (0, 1):
            return None
        events = self.events[used]
        trials = self.trials[used]
        if (events % 1).any() or (trials % 1).any():
            return None
        if (trials == self.runs[used]).all():  # One trial a run: bound the non-events likewise.
            low = 1 - _highest_bound(trials - events, trials)
            high = _highest_bound(events, trials)
        else:  # Several trials a run, such as the steps of a hazard.
            low = jeffreys(self.value, self.effective_trials()).low
            high = _highest_bound(events, trials, _HAZARD_RISE)
        return Estimate(self.value, min(low, self.value), min(high, 1.0))


class BunchedRate(Rate):
    """A rate whose events may come in bunches, as mistakes do in a task that goes on after one.

    A few long runs of events then make up most of the count, and tell little of their own spread.
    """

    def effective_trials(self) -> float:
        """As `Rate`'s, with Satterthwaite's degrees of freedom where those are fewer.

        The variance above the binomial's is known only from the clusters with the rarer outcome.
        """
        effective = super().effective_trials()
        if self.value in (0, 1):
            return effective
        binomial = self.value * (1 - self.value) / self.trials.sum()
        variance = np.square(self.influence()).sum()
        if variance <= binomial:
            return effective
        freedom = self._clusters_seen() * (variance / (variance - binomial)) ** 2
        widening = t_critical(freedom + 1) / t_critical(effective_count(self.trials))
        return effective / max(widening, 1) ** 2

    def _own_interval(self) -> Estimate | None:
        """The wider, at each end, of Jeffreys' interval and Wald's for the log odds.

        A count of bunches is more skewed than a binomial one, which Jeffreys' alone misses.
        """
        if self.value in (0, 1):
            return None
        trials = self.effective_trials()
        margin = Z / math.sqrt(trials * self.value * (1 - self.value))
        low, high = special.expit(special.logit(self.value) + np.array([-margin, margin])).tolist()
        binomial = jeffreys(self.value, trials)
        return Estimate(self.value, min(low, binomial.low), max(high, binomial.high))


def _effective_trials(
    rate: float | np.ndarray,
    variance: float | np.ndarray,
    seen: int | np.ndarray,
    trials: np.ndarray,
) -> np.ndarray:
    """The effective sample size of a rate with this variance, after Korn and Graubard.

    It is the trials over the design effect, times (z / t)² for the few clusters. The design effect
    is the variance over the binomial's, and one below 1 is shrunk towards 1. ``seen`` counts the
    clusters that show the rarer outcome, and ``trials`` has a total for each cluster.
    """
    total = trials.sum()
    effect = variance / (rate * (1 - rate) / total)
    # A few events can look steadier than chance by luck. Only many are believed.
    shrunk = (seen * effect + _PRIOR_CLUSTERS) / (seen + _PRIOR_CLUSTERS)
    return total / np.maximum(effect, shrunk) * (Z / t_critical(effective_count(trials))) ** 2


def _highest_bound(events: np.ndarray, trials: np.ndarray, rise: float = 0) -> float:
    """The highest upper end that these counts give, or would give with some events taken away.

    Events that are bunched in one cluster leave more doubt than the same and a few more that are
    spread out. Taking the highest is what keeps those further events from lowering the end.
    Each end is Jeffreys', raised by ``rise`` / all trials for each event that was taken away.
    """
    fewest = 1
    most = int(events.sum())
    highest = most / trials.sum()
    # Try a grid of numbers of events to keep. Narrow it round the best until it skips none.
    while True:
        kept = np.unique(np.linspace(fewest, most, _SEARCH_POINTS).round())
        rate = kept / trials.sum()
        seen = np.minimum(np.minimum(kept, trials.sum() - kept), len(trials))
        effective = _effective_trials(rate, _largest_variance(events, trials, kept), seen, trials)
        bounds = special.betaincinv(rate * effective + 0.5, (1 - rate) * effective + 0.5, 0.975)
        bounds += rise * (events.sum() - kept) / trials.sum()
        highest = max(highest, float(bounds.max()))
        if len(kept) == most - fewest + 1:
            return highest
        best = int(bounds.argmax())
        fewest = int(kept[max(best - 1, 0)])
        most = int(kept[min(best + 1, len(kept) - 1)])


def _largest_variance(events: np.ndarray, trials: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """For each number of events kept, the most that the jackknife's variance can be.

    That variance is Σ scale × (events − expected)² over clusters, as in `Rate.influence`. A term is
    convex in the events that its cluster loses, so the chord from losing none to losing all bounds
    it. The events then go from the clusters whose chord is steepest.
    """
    count = len(trials)
    scale = (count - 1) / count / (trials.sum() - trials) ** 2
    # From here on, arrays have a row for each number kept and a column for each cluster.
    expected = np.outer(kept / trials.sum(), trials)
    slope = scale * (2 * expected - events)
    # Empty the clusters in order of slope, until only the kept events are left.
    order = np.argsort(-slope, axis=1)
    available = events[order]
    earlier = available.cumsum(axis=1) - available
    taken = np.clip((events.sum() - kept)[:, None] - earlier, 0, available)
    gain = (taken * np.take_along_axis(slope, order, axis=1)).sum(axis=1)
    return np.maximum(np.square(events - expected) @ scale + gain, 0)


class Tally(NamedTuple):
    """What is kept of a `Rate`, so that batches can be joined.

    Attributes:
        effective: How many independent trials the trials are worth.
        least: What they would be worth at a rate of 0 or 1.
        interval: One that takes the place of Jeffreys' for ``effective`` trials.
    """

    value: float = 0
    trials: float = 0
    effective: float = 0
    least: float = 0
    interval: Estimate | None = None

    @classmethod
    def of(
        cls,
        runs: pd.DataFrame,
        events: np.ndarray,
        trials: np.ndarray | None = None,
        cluster: np.ndarray | None = None,
        kind: type[Rate] = Rate,
    ) -> "Tally":
        """Tally ``events`` over ``trials``, given by run. Without ``trials``, a run is one."""
        if not len(runs):
            return cls()
        cluster = clusters(runs) if cluster is None else rank(cluster)
        return cls.in_clusters(events, trials, cluster, training_seeds(runs), kind)

    @classmethod
    def in_clusters(
        cls,
        events: np.ndarray,
        trials: np.ndarray | None,
        cluster: np.ndarray,
        seed: np.ndarray | None,
        kind: type[Rate] = Rate,
    ) -> "Tally":
        """Tally runs whose clusters are numbered. With several seeds, it is as `over_seeds` says.

        ``seed`` numbers each run's training seed, if there are several.
        """
        pooled = kind.of(events, trials, cluster).tally()
        if seed is None or seed.min() == seed.max():
            return pooled
        by_seed = Rate.of(events, trials, rank(seed))
        return pooled.over_seeds(by_seed.events / by_seed.trials)

    @classmethod
    def pool(cls, parts: Sequence["Tally"]) -> "Tally":
        """Join the tallies of batches that share no cluster."""
        parts = [part for part in parts if part.trials]
        if len(parts) < 2:
            return parts[0] if parts else cls()
        trials = sum(part.trials for part in parts)
        return cls(
            value=sum(part.value * part.trials for part in parts) / trials,
            trials=trials,
            effective=sum(part.effective for part in parts),
            least=sum(part.least for part in parts),
        )

    def over_seeds(self, rates: np.ndarray) -> "Tally":
        """The interquartile mean of training seeds' rates, with their error and that of tasks.

        The two variances add. At a rate p, n trials have the variance p(1 − p) / n, so the new
        effective size is given by 1 / n = 1 / (the tasks' n) + the seeds' variance / (p(1 − p)).
        """
        value, _, high = mean(rates, TRIM)
        effective = self.effective
        if 0 < value < 1:
            seed_variance = ((high - value) / Z) ** 2
            effective = 1 / (1 / effective + seed_variance / (value * (1 - value)))
        return Tally(value, self.trials, effective, self.least)

    def thinned(self, share: float) -> "Tally":
        """The same rate, with its effective sample sizes capped at ``share`` × its trials."""
        if share >= 1:
            return self
        most = share * self.trials
        return Tally(self.value, self.trials, min(self.effective, most), min(self.least, most))

    def estimate(self) -> Estimate:
        """The rate with its 95% interval: ``interval``, or else Jeffreys'.

        The upper end is never below what no events would give, nor the lower end above what an
        event in every trial would.
        """
        if not self.trials:
            return Estimate()
        value, low, high = self.interval or jeffreys(self.value, self.effective)
        low = min(low, jeffreys(1, self.least).low)
        high = max(high, jeffreys(0, self.least).high)
        return Estimate(value, low, high)


def units(
    runs: pd.DataFrame,
    events: np.ndarray,
    trials: np.ndarray | None = None,
    cluster: np.ndarray | None = None,
) -> np.ndarray:
    """Number the runs by the unit that a curve's interval should take as independent.

    That is the training seed or the cluster of tasks, whichever gives fewer effective trials.
    """
    tasks = clusters(runs) if cluster is None else cluster
    seeds = training_seeds(runs)
    if seeds is None:
        return tasks
    return min(seeds, tasks, key=lambda unit: Rate.of(events, trials, unit).effective_trials())
