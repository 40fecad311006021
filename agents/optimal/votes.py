"""What thinking buys: the expected votes and the chance of error of each way to stop.

Votes are independent given the favoured option, so all that they say is in the gaps by which
three options trail the leader. The chance that an option is favoured is proportional to
``odds ** -gap``, where ``odds`` is 3 clarity / (1 - clarity).
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from ...core.jit import kernel, rule
from ...envs.chain.actions import ACTION_SECONDS, COST_PER_MINUTE, OPTIONS, REPLY_SECONDS, Action
from ...envs.chain.layout import MAX_LEAD
from .policy import CARES, CLARITY_BINS

COST_PER_SECOND = COST_PER_MINUTE / 60
VOTE_SECONDS = ACTION_SECONDS[Action.THINK]
LOSSES = 1e-3 * 1.6 ** np.arange(CARES)
"""By level of care, what a wrong leader is taken to cost. The last suits a million steps."""

_WIDEST_GAP = 24  # At the lowest clarity allowed, the favoured option trails so far once in 1e9.
_MOST_VOTES = 2000
_NEGLIGIBLE = 1e-20


class Thinking(NamedTuple):
    """Thinking until one option leads, by level of care and bin of clarity."""

    lead: np.ndarray
    seconds: np.ndarray
    error: np.ndarray
    """The chance that the leader isn't the favoured option."""
    reply_seconds: np.ndarray
    """The time from the start of an ``ASK`` until both the thinking and the reply are there."""


@functools.lru_cache(16)
def thinking(low: float, high: float) -> Thinking:
    """The best lead for each of ``LOSSES`` when clarity is uniform from ``low`` to ``high``."""
    gaps, moves = _lattice(_WIDEST_GAP)

    # By number of votes, the mean of max(busy, reply), for a reply at a uniformly random time.
    votes = np.arange(_MOST_VOTES)
    busy = ACTION_SECONDS[Action.ASK] + VOTE_SECONDS * votes
    soonest, latest = REPLY_SECONDS
    overrun = (np.clip(busy, soonest, latest) - soonest) ** 2 / (2 * (latest - soonest))
    reply_seconds = np.maximum(busy, (soonest + latest) / 2 + overrun)

    # The mean seconds, error and reply seconds, each by lead and bin of clarity. A bin is averaged
    # by Gauss-Legendre quadrature with two nodes.
    means = np.zeros((3, MAX_LEAD, CLARITY_BINS))
    roots, _ = np.polynomial.legendre.leggauss(2)
    nodes = (1 + roots) / 2
    for band, node in itertools.product(range(CLARITY_BINS), nodes):
        posterior, chances = _beliefs(gaps, low + (high - low) * (band + node) / CLARITY_BINS)
        doubt = posterior[:, 1:].sum(1)
        for lead in range(1, MAX_LEAD + 1):
            stops = np.zeros(_MOST_VOTES)
            scratch = np.zeros((2, len(gaps)))
            error = _spread(gaps, moves, chances, doubt, lead, stops, scratch)
            at_node = np.array([VOTE_SECONDS * stops @ votes, error, stops @ reply_seconds])
            means[:, lead - 1, band] += at_node / len(nodes)

    # For each care and bin, the lead with the least cost of time plus expected loss.
    seconds, errors, _ = means
    costs = COST_PER_SECOND * seconds + LOSSES[:, None, None] * errors
    best = costs.argmin(1)
    means_at_best = means[:, best, np.arange(CLARITY_BINS)]
    return Thinking(best + 1, *means_at_best)


def least_loss(clarity: float, losses: np.ndarray, escapes: np.ndarray) -> np.ndarray:
    """A lower bound on the cost of thinking plus that of stopping, under any rule for stopping.

    Stopping costs ``loss`` times the chance of error, or ``escape`` if that is less. The result
    has a value for each pair. Two shortcuts can only lower it: the iteration rises from zero, and
    an option that falls far behind is dropped, with all that it would have cost.
    """
    odds = _odds(clarity)
    # An option is dropped at the gap where it is 1e7 times less likely than the leader.
    widest = int(np.clip(np.ceil(np.log(1e7) / np.log(odds)), 2, _WIDEST_GAP))
    gaps, moves = _lattice(widest)

    # Weights are likelihoods relative to the leader's, so a dropped option takes only its share.
    weights = np.where(gaps < widest, odds ** -gaps.astype(float), 0)
    astray = (1 - clarity) / (OPTIONS - 1)
    rescale = np.where(gaps == 0, clarity, astray)
    total = weights.sum(1)
    doubt = weights[:, 1:].sum(1)

    # Solve the stopping problem. It has a row for each row of gaps, and a column for each pair.
    loss_grid, escape_grid = np.meshgrid(losses, escapes, indexing="ij")
    stop = np.minimum(np.outer(doubt, loss_grid.ravel()), np.outer(total, escape_grid.ravel()))
    costs = np.zeros_like(stop)
    _iterate(moves, rescale, COST_PER_SECOND * VOTE_SECONDS * total, stop, costs)
    after_free_vote = moves[0, 0]
    return (clarity * costs[after_free_vote]).reshape(len(losses), len(escapes))


@functools.cache
def _lattice(widest: int) -> tuple[np.ndarray, np.ndarray]:
    """The states of a vote: every sorted row of gaps, and the moves between them.

    ``moves[row, option]`` is the number of the row after a vote for that option. An option that is
    ``widest`` behind stays there.
    """
    trailing = itertools.combinations_with_replacement(range(widest + 1), OPTIONS - 1)
    gaps = np.array([(0, *row) for row in trailing])
    row_by_gaps = np.zeros((widest + 1,) * (OPTIONS - 1), np.int64)
    row_by_gaps[tuple(gaps[:, 1:].T)] = np.arange(len(gaps))

    # A vote takes 1 off its option's gap. Then the gaps are measured from the leader again.
    after = gaps[:, None] - np.eye(OPTIONS, dtype=int)
    after = np.where(gaps[:, None] == widest, widest, after - after.min(2, keepdims=True))
    after.sort(2)
    moves = row_by_gaps[after[..., 1], after[..., 2], after[..., 3]]
    return gaps, moves


def _odds(clarity: float) -> float:
    """The likelihood ratio of one vote: its chance for the favoured option, over another's."""
    return (OPTIONS - 1) * clarity / max(1 - clarity, 1e-300)


def _beliefs(gaps: np.ndarray, clarity: float) -> tuple[np.ndarray, np.ndarray]:
    """For each option, the chance that it is favoured, and that it gets the next vote."""
    posterior = _odds(clarity) ** -gaps.astype(float)
    posterior /= posterior.sum(1, keepdims=True)
    return posterior, posterior * clarity + (1 - posterior) * (1 - clarity) / (OPTIONS - 1)


@kernel
def _spread(
    gaps: np.ndarray,
    moves: np.ndarray,
    chances: np.ndarray,
    doubt: np.ndarray,
    lead: int,
    stops: np.ndarray,
    scratch: np.ndarray,
) -> float:
    """Follow the distribution of the gaps, vote by vote, until an option has this lead.

    Write into ``stops`` the chance of stopping after each number of paid votes. Return the chance
    that the leader is then wrong.
    """
    error = 0.0
    scratch[0, moves[0, 0]] = 1  # The free vote.
    for votes in range(len(stops)):
        now = scratch[votes % 2]  # The chance of each row of gaps, with thinking going on.
        after_vote = scratch[1 - votes % 2]
        still_thinking = 0.0
        for row in range(len(gaps)):
            mass = now[row]
            now[row] = 0
            if gaps[row, 1] >= lead:
                stops[votes] += mass
                error += mass * doubt[row]
            elif mass > _NEGLIGIBLE:
                still_thinking += mass
                for option in range(OPTIONS):
                    after_vote[moves[row, option]] += mass * chances[row, option]
        if still_thinking < 1e-12:
            break
    return error


@rule
def _back_up(
    row: int,
    moves: np.ndarray,
    rescale: np.ndarray,
    fee: float,
    stop: np.ndarray,
    costs: np.ndarray,
) -> float:
    """Set a row's costs to the lesser of stopping and one more vote. Return their largest rise."""
    rise = 0.0
    for column in range(stop.shape[1]):
        onward = fee
        for option in range(OPTIONS):
            onward += rescale[row, option] * costs[moves[row, option], column]
        cost = min(onward, stop[row, column])
        rise = max(rise, cost - costs[row, column])
        costs[row, column] = cost
    return rise


@kernel
def _iterate(
    moves: np.ndarray, rescale: np.ndarray, fees: np.ndarray, stop: np.ndarray, costs: np.ndarray
) -> None:
    """Value iteration, in place, until the costs settle."""
    rise = 1.0
    while rise > 1e-7:
        rise = 0.0
        for row in range(len(moves) - 1, -1, -1):  # Gaps tend to widen, so the wide ones go first.
            rise = max(rise, _back_up(row, moves, rescale, fees[row], stop, costs))
