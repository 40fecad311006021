"""The dynamic program that gives ``optimal`` its moves and its computed value.

A state is the steps left, the questions left, the traps found, the kinds taken to be plain, and
the backlog: 0 if no work awaits a ``VERIFY``, otherwise 1 plus the new kinds in that work.

The program follows the path on which all work so far is right, and charges for a mistake when it
is made. That is sound because the agent can't tell: it goes on as planned until its next
``VERIFY``, and after the rollback forgets what it saw meanwhile. So a mistake costs the time to
that ``VERIFY``, which the program also computes, and the repair.
"""

from typing import NamedTuple

import numpy as np

from ...envs.chain.actions import ACTION_SECONDS, OPTIONS, REPLY_SECONDS, STEP_REWARD, Action
from ...envs.chain.settings import Settings
from .policy import BACKLOGS, CARES, MOST_ASKS, NEW, PLAIN, TRAP, StepMethod
from .votes import COST_PER_SECOND, LOSSES, thinking

# A forecast is an array with these rows. The first four hold if all work so far is right:
_VALUE = 0  # The return to come, without the pay for steps that are done and unbanked.
_BANKED = 1  # The chance that those steps get banked.
_SUCCESS = 2
_UNMODELLED = 3  # The expected number of events that the program doesn't follow.
_RIGHT = slice(4)
# These hold if the first mistake is one that a check can see:
_CAUGHT = 4  # The chance of a VERIFY before the next irreversible step.
_DETOUR = 5  # The cost of the time until either.
_SPOILED = 6  # The chance of a question or probe before then, which a rollback can't take back.
# And this if it is in a blind spot:
_DOOM = 7  # The cost of the time until the task fails.

# A forecast's other axes are the questions left, these two, and the backlog.
_TRAP_AXIS = 2
_PLAIN_AXIS = 3

_DO = ACTION_SECONDS[Action.DO_0]
_TRY = ACTION_SECONDS[Action.TRY_0]
_VERIFY = ACTION_SECONDS[Action.VERIFY]
_ROLLBACK = ACTION_SECONDS[Action.ROLLBACK]
_READ = ACTION_SECONDS[Action.READ]
_SUBMIT = ACTION_SECONDS[Action.SUBMIT]
# Seconds from an alarm to a right step, without thought. The last option left needs no check.
_GUESS = _ROLLBACK + _DO + _VERIFY
_AMONG_TWO = _GUESS + (_ROLLBACK + _DO) / 2
_AMONG_THREE = _GUESS + 2 / 3 * _AMONG_TWO
_PACE = 140  # About the seconds that a step takes. Only the estimate in ``_fooled`` uses it.
_SLIP_ODDS = 0.01  # Of a slip in a backlog. It only weighs when to verify, and enters no value.


class _Decision(NamedTuple):
    """A forecast and a move for each state."""

    forecast: np.ndarray
    move: np.ndarray

    def without_backlog(self) -> "_Decision":
        return _Decision(self.forecast[..., :1], self.move[..., :1])


class OptimalPlan(NamedTuple):
    """What ``solve`` finds. Each array's first index is the number of steps left."""

    moves: np.ndarray
    """Its other axes: irreversible, knowledge of the kind, questions, traps, plain, backlog."""
    sure: np.ndarray
    """The care for thoughts from which the agent learns whether a kind is a trap."""
    value: np.ndarray
    success: np.ndarray
    unmodelled: np.ndarray


def solve(settings: Settings, steps: int, beyond: float = 0.0) -> OptimalPlan:
    """Plan for up to ``steps`` steps. ``beyond`` is what getting through them is worth besides."""
    program = _Program(settings)

    # With no step left, the agent verifies any backlog and submits.
    forecast = np.zeros((_DOOM + 1, *program.shape))
    forecast[_VALUE] = beyond
    forecast[_BANKED] = 1
    forecast[_SUCCESS] = 1
    forecast = _spend(forecast, _SUBMIT)
    forecast[..., 1:] = _verify(forecast)

    # Work back from there, one step at a time.
    moves = np.zeros((steps + 1, 2, 3, *program.shape), np.uint8)
    sure = np.zeros(steps + 1, np.int64)
    starts = np.zeros((steps + 1, _DOOM + 1))
    for left in range(1, steps + 1):
        # The state leaves out the unbanked steps. Choices assume their mean; values are exact.
        longest = settings.length[1]
        done = longest - left if left <= longest and not beyond else steps
        # At least k steps are unbanked if the last k were all reversible. The mean sums over k.
        unbanked = np.sum((1 - settings.irreversible_share) ** np.arange(1, min(done, 64) + 1))
        program.at_risk = STEP_REWARD * unbanked
        program.sure = int(_care(STEP_REWARD * left + program.at_risk + beyond))
        sure[left] = program.sure
        program.fooled = _fooled(settings, left - 1, program.at_risk + beyond)
        forecast = program.back_up(forecast, moves[left])
        starts[left] = forecast[:, -1, 0, 0, 0]  # With every question left, and nothing known.
    return OptimalPlan(moves, sure, starts[:, _VALUE], starts[:, _SUCCESS], starts[:, _UNMODELLED])


class _Program:
    """One step of the backward induction, for all states at once."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        kinds = settings.kinds
        traps = settings.trap_kinds
        self.shape = min(settings.asks, MOST_ASKS) + 1, traps + 1, kinds + 1, BACKLOGS
        # Each counts along its own axis of the states, and broadcasts along the others.
        self.asks, found, plain, self.backlog = np.indices(self.shape, sparse=True)

        # The chance of each sort of step, and that a new kind is a trap.
        new = np.where(found < traps, np.maximum(kinds - found - plain, 0), 0)
        self.shares = {PLAIN: (kinds - found - new) / kinds, NEW: new / kinds, TRAP: found / kinds}
        self.trap_chance = np.minimum((traps - found) / np.maximum(new, 1), 1)

        # The odds that the backlog holds a mistake: (1 - trap_chance) ** -n - 1 for n new kinds.
        per_step = 1 / (1 - np.minimum(self.trap_chance, 0.9))
        self.mistake_odds = per_step ** np.maximum(self.backlog - 1, 0) - 1 + _SLIP_ODDS

        # By level of care, the time and the chance of error of thinking, over all clarities.
        self.thinking = thinking(*settings.clarity)
        self.seconds = self.thinking.seconds.mean(1)
        self.error = self.thinking.error.mean(1)

        # ``solve`` sets these before each step.
        self.at_risk = 0.0
        self.sure = 0
        self.fooled = np.zeros(0)

    def back_up(self, after: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """The forecast on arriving at a step, from that for the next. Fills in ``moves``."""
        forecast = np.zeros_like(after)
        share = self.settings.irreversible_share
        for irreversible, chance in enumerate((1 - share, share)):
            done = _done(after, irreversible)
            for kind in (PLAIN, NEW, TRAP):
                best, moves[irreversible, kind] = self._choose(done, irreversible, kind)
                forecast += chance * self.shares[kind] * best
        return forecast

    def _choose(self, done: np.ndarray, irreversible: int, kind: int) -> _Decision:
        """The best move on a step of this kind, from the forecast once it is done right."""
        cleared = done[..., :1]
        # ``onward`` goes on with any backlog as it is. ``best`` is for an empty backlog.
        if kind == TRAP:
            onward = _Decision(_spend(done, _DO), np.full(self.shape, StepMethod.TRUST * CARES))
            best = onward.without_backlog()
        else:
            best = self._think(cleared, cleared, kind, irreversible, StepMethod.TRUST)
            if not irreversible:
                new_kinds = 1 if kind == NEW else 0
                longer = np.minimum(np.maximum(self.backlog.ravel(), 1) + new_kinds, BACKLOGS - 1)
                onward = self._think(done[..., longer], cleared, kind, False, StepMethod.CHECK)
                best = self._better(best, onward.without_backlog())

        # A new kind may be worth a dry run or a question.
        if kind == NEW:
            if irreversible:
                best = self._better(best, self._try(cleared))
            for question in (self._ask(cleared), self._probe(cleared, irreversible)):
                question.forecast[_SPOILED] = not irreversible
                best = self._better(best, question, self.asks > 0)

        # With a backlog, verify it first or, if the step can be undone, go on as it is.
        with_backlog = _Decision(_verify(best.forecast), np.array(StepMethod.VERIFY * CARES))
        if not irreversible:
            with_backlog = self._better(onward, with_backlog, odds=self.mistake_odds)
        return _where(self.backlog == 0, best, with_backlog)

    def _think(
        self, done: np.ndarray, cleared: np.ndarray, kind: int, fatal: int, method: StepMethod
    ) -> _Decision:
        """Think, then do the leader.

        ``done`` is the forecast once the step is done right, and ``cleared`` the same without a
        backlog, as after a repair. If ``fatal``, a wrong option can't be repaired.
        """
        trap = self.trap_chance if kind == NEW else np.zeros_like(self.trap_chance)
        seen = _one_more(done, _PLAIN_AXIS) if kind == NEW else done
        plain = _one_more(cleared, _PLAIN_AXIS) if kind == NEW else cleared
        blind = self.settings.blind_share
        caught = 0.0 if fatal else (1 - blind) * seen[_CAUGHT]

        def mistaken(repaired: np.ndarray, seconds: float) -> np.ndarray:
            """The forecast after a wrong option, whose repair takes this long."""
            outcome = caught * _spend(repaired, seconds)[_RIGHT]
            outcome[_VALUE] -= blind * seen[_DOOM] + (1 - blind) * seen[_DETOUR]
            outcome[_UNMODELLED] += caught * self.error[self.sure] + seen[_SPOILED]
            return outcome

        # The forecasts if the leader is the favoured option (led), and if it is another (misled).
        # At a trap the favoured option is wrong, and one of the three others is luckily right.
        found = _one_more(cleared, _TRAP_AXIS)
        lucky = _one_more(done, _TRAP_AXIS)[_RIGHT] + self.fooled
        led = (1 - trap) * seen[_RIGHT] + trap * mistaken(found, _AMONG_THREE)
        misled = (1 - trap) * mistaken(plain, _GUESS)
        misled += trap * (lucky + 2 * mistaken(found, _GUESS + _AMONG_TWO)) / (OPTIONS - 1)

        # The difference sets the care, and the care sets the chance of being misled.
        care = _care(self._worth(led) - self._worth(misled))
        forecast = seen.copy()
        forecast[_RIGHT] = led + self.error[care] * (misled - led)

        # A repair thinks afresh, and the steps on which thoughts err are those where they are slow.
        afresh = self.thinking.seconds[self.sure]
        after_error = (self.thinking.error * afresh).mean(1)[care]
        seconds = (1 - trap) * after_error + trap * (afresh.mean() - after_error / (OPTIONS - 1))
        forecast[_VALUE] -= COST_PER_SECOND * caught * seconds
        return _Decision(_spend(forecast, self.seconds[care] + _DO), method * CARES + care)

    def _try(self, cleared: np.ndarray) -> _Decision:
        """Think, then dry-run the leader and, if it fails, the others. The step is irreversible."""
        trap = self.trap_chance
        blind = self.settings.blind_share
        # In a blind spot a wrong leader passes its dry run, and the task is lost.
        survives_plain = 1 - blind * self.error[self.sure]
        forecast = (1 - trap) * survives_plain * _one_more(cleared, _PLAIN_AXIS)
        forecast += trap * (1 - blind) * _one_more(cleared, _TRAP_AXIS)
        forecast[_UNMODELLED] += self.error[self.sure]
        # A leader that fails leaves three options: one more try, and a further one 2 times in 3.
        tries = 1 + trap * (1 - blind) * (1 + 2 / 3)
        seconds = self.seconds[self.sure] + tries * _TRY + _DO
        return _Decision(_spend(forecast, seconds), np.array(StepMethod.TRY * CARES + self.sure))

    def _ask(self, cleared: np.ndarray) -> _Decision:
        """Ask, and think while waiting: a reply that isn't the leader shows a trap."""
        spent = self._one_question_less(cleared)
        trap = self.trap_chance
        forecast = (1 - trap) * _one_more(spent, _PLAIN_AXIS) + trap * _one_more(spent, _TRAP_AXIS)
        forecast[_UNMODELLED] += self.error[self.sure]
        seconds = self.thinking.reply_seconds[self.sure].mean() + _READ + _DO
        return _Decision(_spend(forecast, seconds), np.array(StepMethod.ASK * CARES + self.sure))

    def _probe(self, cleared: np.ndarray, irreversible: int) -> _Decision:
        """Think, then dry-run an option other than the leader. If it passes, ask.

        If it fails, this is no blind spot, so checks can be trusted to find the right option.
        """
        spent = self._one_question_less(cleared)
        trap = self.trap_chance
        blind = self.settings.blind_share
        # The seconds to ask and do, to test and do the leader, and to search the two options left.
        asking = sum(REPLY_SECONDS) / 2 + _READ + _DO
        leader = _DO + (_TRY if irreversible else _VERIFY)
        others = _TRY if irreversible else _AMONG_TWO
        hit = (1 - blind) / (OPTIONS - 1)  # That it passes at a trap by being the house rule.
        forecast = (
            (1 - trap) * blind * _spend(_one_more(spent, _PLAIN_AXIS), asking)
            + (1 - trap) * (1 - blind) * _spend(_one_more(cleared, _PLAIN_AXIS), leader)
            + trap * (blind + hit) * _spend(_one_more(spent, _TRAP_AXIS), asking)
            + trap * (1 - blind - hit) * _spend(_one_more(cleared, _TRAP_AXIS), leader + others)
        )
        forecast[_UNMODELLED] += self.error[self.sure]
        seconds = self.seconds[self.sure] + _TRY
        return _Decision(_spend(forecast, seconds), np.array(StepMethod.PROBE * CARES + self.sure))

    def _one_question_less(self, forecast: np.ndarray) -> np.ndarray:
        return forecast[:, np.maximum(self.asks.ravel() - 1, 0)]

    def _worth(self, forecast: np.ndarray) -> np.ndarray:
        """The return to come, with the expected pay for the steps that are done and unbanked."""
        return forecast[_VALUE] + self.at_risk * forecast[_BANKED]

    def _better(
        self,
        current: _Decision,
        rival: _Decision,
        allowed: np.ndarray | bool = True,
        odds: np.ndarray | float = 0.0,
    ) -> _Decision:
        """In each state, the rival if it is allowed and worth more, or else the current decision.

        ``odds`` are those of a mistake in the backlog, which makes time until a check dear.
        """
        longer_detour = rival.forecast[_DETOUR] - current.forecast[_DETOUR]
        gain = self._worth(rival.forecast) - self._worth(current.forecast) - odds * longer_detour
        return _where(allowed & (gain > 0), rival, current)


def _where(condition: np.ndarray, chosen: _Decision, otherwise: _Decision) -> _Decision:
    forecast = np.where(condition, chosen.forecast, otherwise.forecast)
    return _Decision(forecast, np.where(condition, chosen.move, otherwise.move))


def _fooled(settings: Settings, left: int, at_risk: float) -> np.ndarray:
    """What it adds to a forecast that a slip hit a house rule, so that a trap looks plain.

    The state can't hold a false memory, so this is an estimate, and counts as unmodelled. When the
    kind comes again the agent gets it wrong, and fails unless a check then sets it right.
    """
    between = np.arange(left)
    # The geometric chance that the kind next comes after so many steps between.
    comes = (1 - 1 / settings.kinds) ** between / settings.kinds
    fatal = 1 - (1 - settings.irreversible_share) * (1 - settings.blind_share)
    stake = (STEP_REWARD - COST_PER_SECOND * _PACE) * (left - between) + at_risk
    repair = COST_PER_SECOND * (_AMONG_THREE + 3 * _PACE)
    change = np.zeros(_UNMODELLED + 1)
    change[_VALUE] = -comes @ (fatal * stake + (1 - fatal) * repair)
    change[_SUCCESS] = -fatal * comes.sum()
    change[_UNMODELLED] = 1
    return change.reshape(-1, 1, 1, 1, 1)


def _care(loss: np.ndarray | float) -> np.ndarray:
    """The level of care whose loss is nearest, on a log scale."""
    return np.searchsorted(np.sqrt(LOSSES[1:] * LOSSES[:-1]), loss)


def _one_more(forecast: np.ndarray, axis: int) -> np.ndarray:
    """The forecast with one more trap, or one more plain kind, known."""
    size = forecast.shape[axis]
    return forecast.take(np.minimum(np.arange(size) + 1, size - 1), axis)


def _spend(forecast: np.ndarray, seconds: np.ndarray | float) -> np.ndarray:
    """The forecast before this much time is spent."""
    cost = COST_PER_SECOND * seconds
    forecast = forecast.copy()
    forecast[_VALUE] -= cost
    forecast[_DETOUR] += cost
    forecast[_DOOM] += cost
    return forecast


def _verify(forecast: np.ndarray) -> np.ndarray:
    """The forecast before a ``VERIFY``, from that with no backlog."""
    forecast = forecast[..., :1].copy()
    forecast[_CAUGHT] = 1
    forecast[_DETOUR] = 0
    forecast[_SPOILED] = 0
    return _spend(forecast, _VERIFY)


def _done(after: np.ndarray, irreversible: int) -> np.ndarray:
    """The forecast as a step is done right, from that on arriving at the next."""
    forecast = after.copy()
    if irreversible:
        forecast[_BANKED] = 1
        forecast[_CAUGHT:] = 0
    forecast[_VALUE] += STEP_REWARD * forecast[_BANKED]
    return forecast
