"""The agent that plays ``LongTaskCalm-v0`` by dynamic programming. See docs/optimum.md."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.conditions import Conditions
from ..core.errors import CannotPlay, LongTaskError, whole_number
from ..core.jit import kernel, rule
from ..envs.chain import layout as at
from ..envs.chain.actions import COST_PER_MINUTE, OPTIONS, STEP_REWARD, Action
from ..envs.chain.settings import MAX_KINDS, MAX_LENGTH, Settings
from .optimal_bound import upper_bound
from .optimal_plan import BACKLOGS, CARES, MOST_ASKS, NEW, PLAIN, TRAP, Method, solve
from .optimal_returns import returns
from .optimal_votes import CLARITY_BINS, thinking

HORIZON = 1024
"""The longest task that is solved step by step, and so has a certificate."""
LOWEST_CLARITY = 0.45

_DO, _TRY = Action.DO_0.value, Action.TRY_0.value
_FAR_STEPS = 256  # Enough to meet almost every kind, so that the plan's first step is typical.
_NO_RULE = OPTIONS + 1
_MEMORY = np.dtype(
    [
        ("rules", "i1", MAX_KINDS),  # 0 for a new kind, 1 plus a trap's rule, or _NO_RULE.
        ("learned_at", "i4", MAX_KINDS),  # The steps left then; 0 once a check has confirmed it.
        ("unconfirmed", "?"),
        ("traps", "i1"),
        ("plain", "i1"),
        ("backlog", "i1"),
        ("asks", "i1"),  # How many it has used.
        ("favoured", "i1"),  # While it searches for the right option, 1 plus the favoured one.
        ("guessed", "?"),  # The last step was a guess, to be verified at once.
    ],
    align=True,
)


@dataclass(frozen=True)
class Certificate:
    """What is known of the best expected return on tasks of one length."""

    length: int
    value: float
    """The computed expected return of ``optimal``."""
    value_error: float
    """How far the rare events that the computation doesn't follow can move ``value``."""
    success: float
    """The computed chance that ``optimal`` finishes the task."""
    upper_bound: float
    """No agent's expected return is higher."""

    @property
    def gap(self) -> float:
        """The most that any agent could gain over ``value``."""
        return self.upper_bound - self.value


class Optimal:
    """Plays a still world for the highest expected return, to within a proven gap.

    Return is the env's reward: 0.1 for each banked step, less 0.003 a minute. That isn't the lowest
    hazard: an agent that ignores the cost of time can fail a little less often. It sees only
    observations and the env's settings, and remembers which kinds are traps within a task.

    For regret::

        optimal = Optimal(env)
        best = optimal.certificate(64)       # .value, .upper_bound, .gap, .success
        earned = optimal.returns(records)    # one for each task of any agent's episode records
        regret = best.value - earned.mean()  # against the true optimum, up to best.gap more

    Args:
        env: A single or vector env like the one that it will play.

    Raises:
        CannotPlay: The world has something that the model lacks. The message says what.
    """

    def __init__(self, env: Any) -> None:
        self.settings: Settings = env.unwrapped.settings
        if reason := _not_covered(self.settings, env.unwrapped.conditions):
            raise CannotPlay(f"optimal can't play this world: {reason}. Use LongTaskCalm-v0")
        self._width = len(env.unwrapped.observation_names)
        self._solved = 0

    def certificate(self, length: int | None = None) -> Certificate:
        """The values for a length of at most ``HORIZON``; by default the env's, if it has one."""
        shortest, longest = self.settings.length
        if length is None and shortest != longest:
            raise LongTaskError("this env has many lengths; give the length to certify")
        length = whole_number(
            "a certified length", longest if length is None else length, 1, HORIZON
        )
        return _certificate(self.settings, length)

    def returns(self, records: Any) -> np.ndarray:
        """The return of each task in any agent's records from an env with these settings."""
        return returns(records, self.settings)

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: Any = 1
    ) -> tuple[Any, np.ndarray]:
        rows = np.require(np.atleast_2d(observation), np.float32, "CW")
        if rows.ndim != 2 or rows.shape[1] != self._width:
            raise LongTaskError(
                f"expected observations of {self._width} values; got shape {np.shape(observation)}"
            )
        if state is None:
            state = np.zeros(len(rows), _MEMORY)
        elif getattr(state, "dtype", None) != _MEMORY or state.shape != (len(rows),):
            raise LongTaskError("state must be what the last predict returned, or None")
        starts = np.zeros(len(rows), bool)
        starts[:] = False if episode_start is None else episode_start
        if starts.any():
            state[starts] = np.zeros(1, _MEMORY)
        actions = np.empty(len(rows), np.int64)
        while needed := self._decide(rows, state, actions):
            self._solved = _round_up(needed)
        return (actions if np.ndim(observation) == 2 else actions[0]), state

    def _decide(self, rows: np.ndarray, state: np.ndarray, actions: np.ndarray) -> int:
        """Fill in ``actions``, or return the steps left in a task that is longer than the plan."""
        if (longest := _longest(rows)) > self._solved:
            return longest
        _decide_all(rows, state, *_tables(self.settings, self._solved), actions)
        return 0


def _not_covered(settings: Settings, conditions: Conditions) -> str | None:
    usual = Settings()
    reasons = {
        "its model has no changes of requirement and no requests": (
            settings.changes_per_minute or settings.requests_per_minute
        ),
        "its model has no noise": (
            conditions.action_failure or conditions.corruption or conditions.distractors_per_minute
        ),
        "its model has no deadline": conditions.slack is not None,
        "its model has no latency": conditions.latency_seconds,
        "its model has one task, not a career": conditions.tasks,
        "its model has no steps that need recall": settings.gap,
        'it maximises the return of reward="steps"': settings.reward != "steps",
        f"it ignores the time limit, so it needs {usual.minutes_per_step} minutes a step "
        f"and {usual.extra_minutes} more": (
            settings.minutes_per_step < usual.minutes_per_step
            or settings.extra_minutes < usual.extra_minutes
        ),
        f"below a clarity of {LOWEST_CLARITY} its thoughts can be too slow for the time limit": (
            settings.clarity[0] < LOWEST_CLARITY
        ),
        "with traps in over a quarter of the kinds, its repairs can be too slow for the time limit": (
            4 * settings.trap_kinds > settings.kinds
        ),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _round_up(steps: int) -> int:
    return 1 << (steps - 1).bit_length()


_solve = functools.lru_cache(4)(solve)


@functools.lru_cache(256)
def _certificate(settings: Settings, length: int) -> Certificate:
    plan = _solve(settings, _round_up(length))
    allowed_minutes = settings.minutes_per_step * length + settings.extra_minutes
    spread = STEP_REWARD * length + COST_PER_MINUTE * allowed_minutes
    return Certificate(
        length,
        value=float(plan.value[length]),
        value_error=float(plan.unmodelled[length] * spread),
        success=float(plan.success[length]),
        upper_bound=upper_bound(settings, length),
    )


@functools.lru_cache(4)
def _tables(settings: Settings, steps: int) -> tuple[Any, ...]:
    """The moves for each number of steps left up to ``HORIZON``, then for each doubling of it."""
    plan = _solve(settings, min(max(steps, 1), HORIZON))
    moves, sure = [plan.moves], [plan.sure]
    for doubling in range((steps // HORIZON).bit_length() - 1):
        # So far from the end, only the stake changes from step to step, and it does so slowly.
        far = solve(settings, _FAR_STEPS, STEP_REWARD * HORIZON * 2 ** (doubling + 0.5))
        moves.append(far.moves[-1:].copy())
        sure.append(far.sure[-1:])
    low, high = settings.clarity
    bins = low, CLARITY_BINS / (high - low) if high > low else 0.0
    leads = thinking(low, high).lead
    return np.concatenate(moves), np.concatenate(sure), leads, *bins


@rule
def _steps_left(seen: np.ndarray) -> int:
    """Exact up to thousands of steps. Beyond, single precision blurs it by at most 0.2%."""
    share = float(seen[at.STEPS_LEFT])
    return (
        int(at.STEPS_SCALE * share / (1 - share) + 0.5) if 0 <= share < _ALMOST_ONE else MAX_LENGTH
    )


_ALMOST_ONE = MAX_LENGTH / (MAX_LENGTH + at.STEPS_SCALE)


@kernel
def _longest(rows: np.ndarray) -> int:
    longest = 0
    for row in range(len(rows)):
        longest = max(longest, _steps_left(rows[row]))
    return longest


@rule
def _index(value: float, size: int) -> int:
    return min(max(int(value), 0), size - 1)


@rule
def _remember(memory: Any, kind: int, house_rule: int, left: int) -> None:
    old = memory.rules[kind]
    if house_rule != old:
        memory.traps += (0 < house_rule < _NO_RULE) - (0 < old < _NO_RULE)
        memory.plain += (house_rule == _NO_RULE) - (old == _NO_RULE)
        memory.rules[kind] = house_rule
        memory.learned_at[kind] = left
        memory.unconfirmed = True


@rule
def _review(memory: Any, undone: int) -> None:
    """Forget what was learned in the last ``undone`` steps of the task, and confirm the rest."""
    for kind in range(MAX_KINDS):
        if 0 < memory.learned_at[kind] <= undone:
            _remember(memory, kind, 0, 0)
        memory.learned_at[kind] = 0
    memory.unconfirmed = False


@rule
def _act(seen: np.ndarray, memory: Any, moves: np.ndarray, leads: np.ndarray, sure: int) -> int:
    """``moves`` is the plan for this many steps left; ``leads`` is by care, at this clarity."""
    if seen[at.ALARM] > 0.5:
        return Action.ROLLBACK.value
    left = _steps_left(seen)
    leader, passed, first_open, open_options, second = 0, -1, 0, 0, 0.0
    for option in range(OPTIONS - 1, -1, -1):
        leader = option if seen[at.SUPPORT + option] > seen[at.SUPPORT + leader] else leader
        passed = option if seen[at.MARK + option] > 0.5 else passed
        if seen[at.MARK + option] > -0.5:
            first_open = option
            open_options += 1
    for option in range(OPTIONS):
        second = second if option == leader else max(second, seen[at.SUPPORT + option])
    lead = (1 - second) * at.MAX_LEAD + 0.5
    irreversible = seen[at.IRREVERSIBLE] > 0.5
    searching = passed < 0 and open_options < OPTIONS
    if seen[at.UNCHECKED] == 0:
        memory.backlog = 0
        memory.guessed = False
        if memory.unconfirmed:
            _review(memory, left if searching else 0)
    ready = seen[at.READY] > 0.5
    if memory.guessed or (ready and memory.backlog):
        return Action.VERIFY.value
    if ready:
        return Action.SUBMIT.value
    if seen[at.ASKED] > 0.5:
        if lead < leads[sure]:
            return Action.THINK.value
        return Action.READ.value if seen[at.INBOX] > 0.5 else Action.WAIT.value
    kind = _index(seen[at.KIND] * MAX_KINDS + 0.5, MAX_KINDS)
    if passed >= 0:
        _remember(memory, kind, _NO_RULE if passed == leader else 1 + passed, left)
        return _DO + passed
    if searching:
        if not memory.favoured:
            if lead < leads[sure]:
                return Action.THINK.value
            memory.favoured = 1 + leader
        favoured = memory.favoured - 1
        option = favoured if seen[at.MARK + favoured] > -0.5 else first_open
        if irreversible and open_options > 1:
            return _TRY + option
        _remember(memory, kind, _NO_RULE if option == favoured else 1 + option, left)
        memory.guessed = open_options > 1
        return _DO + option
    memory.favoured = 0

    asks, traps, plain = moves.shape[2:5]
    house_rule = memory.rules[kind]
    known = TRAP if 0 < house_rule < _NO_RULE else PLAIN
    if house_rule == 0 and memory.traps < traps - 1:
        known = NEW
    counts = _index(asks - 1 - memory.asks, asks), _index(memory.traps, traps)
    move = moves[int(irreversible), known, *counts, _index(memory.plain, plain), memory.backlog]
    method = move // CARES
    if method == Method.VERIFY:
        return Action.VERIFY.value
    if known == TRAP:
        return _DO + house_rule - 1
    if method == Method.ASK:
        memory.asks = min(memory.asks + 1, MOST_ASKS)
        return Action.ASK.value
    if lead < leads[move % CARES]:
        return Action.THINK.value
    if method == Method.TRY:
        return _TRY + leader
    if known == NEW:
        _remember(memory, kind, _NO_RULE, left)
    if method == Method.CHECK:
        memory.backlog = min(max(memory.backlog, 1) + (known == NEW), BACKLOGS - 1)
    return _DO + leader


@kernel
def _decide_all(
    rows: np.ndarray,
    memories: np.ndarray,
    moves: np.ndarray,
    sure: np.ndarray,
    leads: np.ndarray,
    lowest_clarity: float,
    bins_per_clarity: float,
    actions: np.ndarray,
) -> None:
    for row in range(len(rows)):
        seen = rows[row]
        stage = _steps_left(seen)
        if stage > HORIZON:
            stage = HORIZON + math.ceil(math.log2(stage / HORIZON))
        band = _index((seen[at.CLARITY] - lowest_clarity) * bins_per_clarity, CLARITY_BINS)
        actions[row] = _act(seen, memories[row], moves[stage], leads[:, band], sure[stage])
