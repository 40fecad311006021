"""An upper bound on the expected return of any agent in a still world.

It is the optimum of an easier game, in which a player can imitate any real agent and earn as much:

- There is no time limit, and a lost task costs no more time.
- A ``TRY`` reveals all about the step and its kind, even in a blind spot. So it can stand in for a
  question, and the player is paid in advance the most that this could add for each one allowed.
- A step's first ``DO`` reveals the same. So the player knows of a mistake at once.

Only first visits then call for decisions. The state is the steps left, the unbanked steps, the
traps and plain kinds met, and whether a visible mistake is *pending*. Such a mistake costs a
``VERIFY``, a ``ROLLBACK`` and a ``DO``. Until then the player may pass further steps, to do them
twice. That stands for all that an agent can learn by looking ahead, so it is safe from traps. But
nothing ahead tells a plain step's option, so the player pays for that as ``_pending`` explains.
Repairs are charged ahead, which is fair because to finish always pays more than to give up.

Every numerical shortcut errs upwards, as the comments say.
"""

import functools
from typing import NamedTuple

import numpy as np

from ...envs.chain.actions import ACTION_SECONDS, OPTIONS, STEP_REWARD, Action
from ...envs.chain.settings import Settings
from .votes import COST_PER_SECOND, least_loss


def _cost(action: Action) -> float:
    return COST_PER_SECOND * ACTION_SECONDS[action]


_DO = _cost(Action.DO_0)
_TRY = _cost(Action.TRY_0)
_VERIFY = _cost(Action.VERIFY)
_ROLLBACK = _cost(Action.ROLLBACK)
_ASK = _cost(Action.ASK)
_READ = _cost(Action.READ)
_SUBMIT = _cost(Action.SUBMIT)
_REPAIR = _VERIFY + _ROLLBACK + _DO
_PLAIN, _TRAP = range(2)
_CLARITY_BINS = 64
# The grids of ``_loss_table``: what a wrong option loses, and what it costs to dry-run instead.
_LOSSES = np.append(0, 1e-3 * 1.4 ** np.arange(36))
_ESCAPES = _TRY * np.array([0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1])


def upper_bound(settings: Settings, length: int) -> float:
    """A return that no agent exceeds in expectation, on tasks of this length.

    It is the easier game's optimum, by backward induction over the steps left.
    """
    game = _EasierGame(settings)
    # Value is convex in the unbanked steps, as a maximum over policies of what is linear in them.
    # So to interpolate between the counts that are kept overstates it.
    counts = np.unique(np.append(np.arange(4), np.geomspace(4, length + 4, 16).round()))
    unbanked = counts[:, None, None]
    # The values with no mistake pending and with one, working back from the submission.
    clear = np.broadcast_to(STEP_REWARD * unbanked - _SUBMIT, (len(counts), *game.shape))
    pending = clear

    def one_step_on(value: np.ndarray) -> np.ndarray:
        """The values with one more step unbanked."""
        between = value[:-1] + np.diff(value, axis=0) / np.diff(unbanked, axis=0)
        return np.concatenate([between, value[-1:] + STEP_REWARD])  # Its pay is the most it adds.

    share = settings.irreversible_share
    for left in range(1, length + 1):
        # The player is sure to earn this much from the steps that a lost task leaves unpaid.
        stake = (STEP_REWARD - 2 * _DO - _TRY) * left - _REPAIR - _SUBMIT
        banking = game.step(clear[:1] + STEP_REWARD * (unbanked + 1), None, stake)
        reversible = game.step(one_step_on(clear), one_step_on(pending), stake)
        clear, pending = share * banking + (1 - share) * reversible

    at_start = float(clear[0, 0, 0])
    paid_for_questions = min(settings.asks, length) * (_TRY - _ASK - _READ)
    without_any_care = (STEP_REWARD - _DO) * length - _SUBMIT
    return min(at_start + paid_for_questions, without_any_care)


class _SortOfStep(NamedTuple):
    """A step of a kind that is known to be plain, is new, or is known to be a trap."""

    share: np.ndarray
    trap_chance: np.ndarray | float
    is_new: bool = False
    has_known_rule: bool = False


class _EasierGame:
    """The game of this module. Its values are arrays by unbanked steps, traps and plain kinds."""

    def __init__(self, settings: Settings) -> None:
        kinds = settings.kinds
        traps = settings.trap_kinds
        self.shape = traps + 1, kinds - traps + 1
        found, plain = np.ogrid[: self.shape[0], : self.shape[1]]
        new = kinds - found - plain
        self.sorts = (
            _SortOfStep(plain / kinds, 0.0),
            _SortOfStep(new / kinds, (traps - found) / np.maximum(new, 1), is_new=True),
            _SortOfStep(found / kinds, 1.0, has_known_rule=True),
        )
        self.blind = settings.blind_share
        self.table = _loss_table(*settings.clarity)

    def step(self, clear: np.ndarray, pending: np.ndarray | None, stake: float) -> np.ndarray:
        """The values on arriving with no mistake pending and with one, from those after the step.

        ``pending`` is None for an irreversible step, before which any repair has to be made.
        """
        values = np.zeros((2, *clear.shape))
        when_clear, when_pending = values  # Views, which are summed into.
        for sort in self.sorts:
            trap = sort.trap_chance
            # Each of these is a pair: the value if the step is plain, and if it is a trap. It is
            # done right, passed and done again later, repaired, or done wrong (perhaps unseen).
            right = _learn(clear, sort.is_new)
            twice = np.zeros_like(right) if pending is None else _learn(pending, sort.is_new) - _DO
            repaired = np.maximum(twice - _VERIFY - _ROLLBACK, 0)
            wrong = (1 - self.blind) * repaired

            # The values of doing the favoured option (led), and another one (misled).
            if sort.has_known_rule:  # It needs no thought.
                led = np.maximum(right[_TRAP], wrong[_TRAP])
                misled = led
            else:
                led = _mix(trap, right[_PLAIN], wrong[_TRAP])
                astray_at_trap = (right[_TRAP] + 2 * wrong[_TRAP]) / (OPTIONS - 1)
                misled = _mix(trap, wrong[_PLAIN], astray_at_trap)

            # With no mistake pending: the best move, less the thought that it takes.
            tried = _mix(trap, *np.maximum(right, repaired)) - _TRY  # It may err on purpose.
            best = np.maximum(np.maximum(led, misled), tried)
            loss = np.maximum(led - misled, 0)
            value = best - self._thought(loss, best - tried) - _DO
            when_clear += sort.share * value

            # With one pending, the player may also pass the step.
            if pending is not None:
                tried = _mix(trap, *np.maximum(right, twice)) - _TRY
                best = np.maximum(best, np.maximum(_mix(trap, *twice), tried))
                value = best - (1 - trap) * self._pending(loss, best - tried, stake) - _DO
            when_pending += sort.share * value
        return values

    def _pending(self, loss: np.ndarray, escape: np.ndarray, stake: float) -> np.ndarray:
        """The least that a plain step's option costs when the player may pass the step.

        A real agent settles it on this visit or a later one. If it then slips, it needs another
        repair or, in a blind spot, loses the task; the player pays that and goes on.
        """
        later = self.blind * stake + (1 - self.blind) * _REPAIR
        return self._thought(np.minimum(loss, later), escape)

    def _thought(self, loss: np.ndarray, escape: np.ndarray) -> np.ndarray:
        """The least cost of thinking and then stopping, by bilinear interpolation in the table.

        ``least_loss`` is concave and rising in both, so interpolating and clipping lower it.
        """
        row, down = _locate(_LOSSES, loss)
        column, across = _locate(_ESCAPES, escape)
        near = _mix(across, self.table[row, column], self.table[row, column + 1])
        far = _mix(across, self.table[row + 1, column], self.table[row + 1, column + 1])
        return _mix(down, near, far)


@functools.lru_cache(16)
def _loss_table(low: float, high: float) -> np.ndarray:
    """``least_loss`` by loss and escape, averaged over clarities from ``low`` to ``high``.

    A step gets the top clarity of its bin: clearer votes can be blurred into the real ones.
    """
    tops = np.unique(np.linspace(low, high, _CLARITY_BINS + 1)[1:])
    return np.mean([least_loss(top, _LOSSES, _ESCAPES) for top in tops], 0)


def _mix(weight: np.ndarray | float, at_zero: np.ndarray, at_one: np.ndarray) -> np.ndarray:
    return (1 - weight) * at_zero + weight * at_one


def _locate(grid: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each value, the point of the grid before it, and how far it is towards the next."""
    place = np.interp(values, grid, np.arange(len(grid)))
    index = np.minimum(place.astype(int), len(grid) - 2)
    return index, place - index


def _learn(value: np.ndarray, is_new: bool) -> np.ndarray:
    """The value after a plain step and after a trap. A new kind adds one to those met."""
    if not is_new:
        return np.stack([value, value])
    after_plain = value.take(np.arange(value.shape[2]) + 1, 2, mode="clip")
    after_trap = value.take(np.arange(value.shape[1]) + 1, 1, mode="clip")
    return np.stack([after_plain, after_trap])
