"""An upper bound on the expected return of any agent in a still world.

It is the optimum of an easier game, in which an agent can do all that it can in the real one:

- There is no time limit, and a task that is lost costs no more time.
- The first ``DO`` or ``TRY`` of a step, or the reply about it, reveals all about the step and its
  kind. So the agent knows of each mistake at once, and repeats a step without thought or risk.
- ``ASK`` tells when the reply will come, and which option thoughts favour.

Only first visits then call for decisions. The state is the steps left, the unbanked steps, the
questions left, the traps and plain kinds met, and whether a visible mistake is *pending*. That
costs a ``VERIFY``, a ``ROLLBACK`` and a ``DO``, and makes each further step safe at the price of
doing it twice. Both are charged ahead, which is fair: to finish always pays more than to give up.

Every numerical shortcut errs upwards, as the comments say.
"""

import functools

import numpy as np

from ..envs.chain.actions import ACTION_SECONDS, OPTIONS, REPLY_SECONDS, STEP_REWARD, Action
from ..envs.chain.settings import Settings
from .optimal_plan import MOST_ASKS
from .optimal_votes import COST_PER_SECOND, least_loss

_DO, _TRY, _VERIFY, _ROLLBACK, _ASK, _READ, _SUBMIT = (
    COST_PER_SECOND * ACTION_SECONDS[Action[name]]
    for name in ("DO_0", "TRY_0", "VERIFY", "ROLLBACK", "ASK", "READ", "SUBMIT")
)
_CLARITY_BINS = 40
_LOSSES = np.append(0, 1e-3 * 1.4 ** np.arange(36))
_ESCAPES = np.array([0, 0.001, 0.002, 0.003, 0.0045, 0.0065, 0.009, 0.018])


def upper_bound(settings: Settings, length: int) -> float:
    """No agent's expected return on tasks of this length is higher."""
    game = _Game(settings)
    # Value is a maximum of functions that are linear in the unbanked steps. So it is convex in
    # them, and to interpolate between the counts that are kept overstates it.
    counts = np.unique(np.append(np.arange(4), np.geomspace(4, length + 4, 12).round()))
    paid = STEP_REWARD * counts[:, None, None, None]
    clear = pending = np.broadcast_to(paid - _SUBMIT, (len(counts), *game.shape))
    weight = (1 / np.diff(counts))[:, None, None, None]

    def one_step_on(value: np.ndarray) -> np.ndarray:
        # A step is worth its pay at most, which bounds the count past the last.
        return np.concatenate(
            [value[:-1] + weight * np.diff(value, axis=0), value[-1:] + STEP_REWARD]
        )

    share = settings.irreversible_share
    for _ in range(length):
        banking = game.step(clear[:1] + paid + STEP_REWARD, None)
        reversible = game.step(one_step_on(clear), one_step_on(pending))
        clear, pending = share * banking + (1 - share) * reversible
    return float(clear[0, -1, 0, 0])


class _Game:
    """Values are arrays by unbanked steps, questions left, traps met and plain kinds met."""

    def __init__(self, settings: Settings) -> None:
        kinds, traps = settings.kinds, settings.trap_kinds
        asks = min(settings.asks, MOST_ASKS)
        self.shape = asks + 1, traps + 1, kinds - traps + 1
        self.asks, found, plain = np.ogrid[tuple(map(slice, self.shape))]
        # More questions than the state counts are taken to be endless.
        self.after_ask = np.maximum(self.asks.ravel() - (settings.asks <= MOST_ASKS), 0)
        new = kinds - found - plain
        self.shares = plain / kinds, new / kinds, found / kinds
        self.trap_chance = (traps - found) / np.maximum(new, 1)
        self.visible = 1 - settings.blind_share
        self.table = _loss_table(*settings.clarity)

    def step(self, clear: np.ndarray, pending: np.ndarray | None) -> np.ndarray:
        """The values on arriving with no mistake pending and with one, from those after the step.

        ``pending`` is None for an irreversible step.
        """
        total = np.zeros((2, *clear.shape))
        plain, new, trap = self.shares
        for share, chance, learns in ((plain, 0.0, 0), (new, self.trap_chance, 1), (trap, 1.0, 0)):
            right = _learn(clear, learns)
            twice = (
                np.full_like(right, -np.inf) if pending is None else _learn(pending, learns) - _DO
            )
            repaired = np.maximum(twice - _VERIFY - _ROLLBACK, 0)
            wrong = self.visible * repaired
            if share is trap:
                # Knowing the rule is as good as knowing the favoured option of a plain step.
                known = np.maximum(right[1], wrong[1])
                led = misled = known
            else:
                led = (1 - chance) * right[0] + chance * wrong[1]
                misled = (1 - chance) * wrong[0] + chance * (right[1] + 2 * wrong[1]) / (
                    OPTIONS - 1
                )
            informed = np.maximum(right, repaired)  # It may even err on purpose.
            informed = (1 - chance) * informed[0] + chance * informed[1]
            best = np.maximum(led, misled)
            fallback = np.maximum(best, informed - _TRY)[:, self.after_ask] - _ASK
            answered = informed[:, self.after_ask] - _READ
            # With a mistake pending, the repair can fill the wait for a reply.
            asked = _wait_or_not(answered, fallback), np.maximum(answered - _ASK, fallback)
            for mode in (0, 1):
                escape = np.maximum(informed - _TRY, np.where(self.asks > 0, asked[mode], -np.inf))
                if mode and pending is not None:
                    escape = np.maximum(escape, (1 - chance) * twice[0] + chance * twice[1])
                loss = self._loss(np.maximum(led - misled, 0), np.maximum(best - escape, 0))
                total[mode] += share * (np.maximum(best, escape) - loss - _DO)
        return total

    def _loss(self, loss: np.ndarray, escape: np.ndarray) -> np.ndarray:
        """The least loss is concave and rising in both, so interpolating and clipping lower it."""
        row, down = _locate(_LOSSES, loss)
        column, across = _locate(_ESCAPES, escape)
        near = (1 - across) * self.table[row, column] + across * self.table[row, column + 1]
        far = (1 - across) * self.table[row + 1, column] + across * self.table[row + 1, column + 1]
        return (1 - down) * near + down * far


@functools.lru_cache(16)
def _loss_table(low: float, high: float) -> np.ndarray:
    """Each step gets the top clarity of its bin: clearer votes can be blurred into the real ones."""
    tops = np.unique(np.linspace(low, high, _CLARITY_BINS + 1)[1:])
    return np.mean([least_loss(top, _LOSSES, _ESCAPES) for top in tops], 0)


def _locate(grid: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    place = np.interp(values, grid, np.arange(len(grid)))
    index = np.minimum(place.astype(int), len(grid) - 2)
    return index, place - index


def _learn(value: np.ndarray, learns: int) -> np.ndarray:
    """The value after a plain step and after a trap; with ``learns``, of a kind not met before."""
    indices = {axis: np.arange(value.shape[axis]) + learns for axis in (3, 2)}
    return np.stack([value.take(index, axis, mode="clip") for axis, index in indices.items()])


def _wait_or_not(answered: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """The mean over the reply's delay of the better of waiting for it and going on without."""
    soonest, latest = (COST_PER_SECOND * seconds for seconds in REPLY_SECONDS)
    worth = answered - fallback
    longest = np.clip(worth, soonest, latest)
    return fallback + (longest - soonest) * (worth - (soonest + longest) / 2) / (latest - soonest)
