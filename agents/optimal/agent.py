"""The agent that plays ``LongTaskCalm-v0`` by dynamic programming. See docs/optimum.md."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from ...core.conditions import Conditions
from ...core.errors import CannotPlay, LongTaskError, whole_number
from ...core.traits import AnyEnv
from ...envs.chain.actions import COST_PER_MINUTE, STEP_REWARD
from ...envs.chain.settings import Settings
from ...envs.chain.world import ChainWorld
from .bound import upper_bound
from .plan import solve
from .policy import CLARITY_BINS, MEMORY, PLANNED_STEPS, decide_all, most_steps_left
from .returns import returns
from .votes import thinking

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

LOWEST_CLARITY = 0.45

_FAR_STEPS = 256  # Enough to meet almost every kind, so that the plan's first step is typical.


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


class PlayingTables(NamedTuple):
    """The last arguments of ``decide_all``."""

    moves: np.ndarray
    sure: np.ndarray
    leads: np.ndarray
    lowest_clarity: float
    bins_per_clarity: float


class Optimal:
    """Plays a still world for the highest expected return, to within a proven gap.

    Return is the env's reward: 0.1 for each banked step, less 0.003 a minute. That isn't the lowest
    hazard: it takes more risk when less is at stake, so its hazard depends on length. It sees only
    observations and the env's settings, and remembers which kinds are traps within a task.

    For regret::

        optimal = Optimal(env)
        best = optimal.certificate(64)       # .value, .upper_bound, .gap, .success
        earned = optimal.returns(records)    # one for each task of any agent's episode records
        regret = best.value - earned.mean()  # against the true optimum, up to best.gap more

    Args:
        env: A single or vector env like the one that it will play.

    Raises:
        CannotPlay: The env has something that the model lacks. The message says what.
    """

    def __init__(self, env: AnyEnv) -> None:
        world = cast(ChainWorld, env.unwrapped)
        self.settings = world.settings
        reason = _not_covered(world.settings, world.conditions)
        if reason:
            raise CannotPlay(f"optimal can't play this env: {reason}. Use LongTaskCalm-v0")
        self._width = len(world.observation_names)
        # It plans when it sees a task, as ``reset`` can ask for any length.
        self._planned_steps = 0
        self._tables: PlayingTables | None = None

    def certificate(self, length: int | None = None) -> Certificate:
        """The values for a length of at most 1,024; by default the env's, if it has one."""
        shortest, longest = self.settings.length
        if length is None:
            if shortest != longest:
                raise LongTaskError("this env has many lengths; give the length to certify")
            length = longest
        length = whole_number("a certified length", length, 1, PLANNED_STEPS)
        return _certificate(self.settings, length)

    def returns(self, records: "pd.DataFrame | pa.Table") -> np.ndarray:
        """The return of each task in any agent's records from an env with these settings."""
        return returns(records, self.settings)

    def predict(
        self,
        observation: ArrayLike,
        state: np.ndarray | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = np.require(np.atleast_2d(observation), np.float32, ["C", "W"])
        if rows.ndim != 2 or rows.shape[1] != self._width:
            raise LongTaskError(
                f"expected observations of {self._width} values; got shape {np.shape(observation)}"
            )

        if state is None:
            state = np.zeros(len(rows), MEMORY)
        elif getattr(state, "dtype", None) != MEMORY or state.shape != (len(rows),):
            raise LongTaskError("state must be what the last predict returned, or None")
        if episode_start is not None and np.any(episode_start):
            starts = np.broadcast_to(np.asarray(episode_start, bool), len(rows))
            state[starts] = np.zeros(1, MEMORY)

        # Plan again only for a task that is longer than any planned for.
        longest = max(most_steps_left(rows), 1)
        if self._tables is None or longest > self._planned_steps:
            self._planned_steps = _next_power_of_two(longest)
            self._tables = _tables(self.settings, self._planned_steps)

        actions = np.empty(len(rows), np.int64)
        decide_all(rows, state, actions, *self._tables)
        is_batch = np.ndim(observation) == 2
        return (actions if is_batch else actions[0]), state


def _not_covered(settings: Settings, conditions: Conditions) -> str | None:
    """The first reason why the plan's model doesn't fit this env, or None if it fits."""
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
        "its model has no keyed facts": settings.facts,
        "its model pays for banked work, and practice pays at once": settings.practice,
        'it maximises the return of reward="steps"': settings.reward != "steps",
        f"it ignores the time limit, so it needs {usual.minutes_per_step} minutes a step "
        f"and {usual.extra_minutes} more": (
            settings.minutes_per_step < usual.minutes_per_step
            or settings.extra_minutes < usual.extra_minutes
        ),
        f"below a clarity of {LOWEST_CLARITY} its thoughts can be too slow for the time limit": (
            settings.clarity[0] < LOWEST_CLARITY
        ),
        "with over a quarter of the kinds as traps, its repairs can overrun the time limit": (
            4 * settings.trap_kinds > settings.kinds
        ),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _next_power_of_two(steps: int) -> int:
    return 1 << (steps - 1).bit_length()


_solve = functools.lru_cache(4)(solve)


@functools.lru_cache(256)
def _certificate(settings: Settings, length: int) -> Certificate:
    plan = _solve(settings, _next_power_of_two(length))
    allowed_minutes = settings.minutes_per_step * length + settings.extra_minutes
    # The best return less the worst, which is the most that an unmodelled event can change.
    return_range = STEP_REWARD * length + COST_PER_MINUTE * allowed_minutes
    return Certificate(
        length,
        value=float(plan.value[length]),
        value_error=float(plan.unmodelled[length] * return_range),
        success=float(plan.success[length]),
        upper_bound=upper_bound(settings, length),
    )


@functools.lru_cache(4)
def _tables(settings: Settings, steps: int) -> PlayingTables:
    """The moves for each number of steps left up to ``PLANNED_STEPS``, then for each doubling."""
    plan = _solve(settings, min(steps, PLANNED_STEPS))
    moves = [plan.moves]
    sure = [plan.sure]
    doublings = (steps // PLANNED_STEPS).bit_length() - 1
    for doubling in range(doublings):
        # So far from the end, only the stake changes from step to step, and it does so slowly.
        stake = STEP_REWARD * PLANNED_STEPS * 2 ** (doubling + 0.5)
        far = solve(settings, _FAR_STEPS, stake)
        moves.append(far.moves[-1:].copy())
        sure.append(far.sure[-1:])
    low, high = settings.clarity
    return PlayingTables(
        moves=np.concatenate(moves),
        sure=np.concatenate(sure),
        leads=thinking(low, high).lead,
        lowest_clarity=low,
        bins_per_clarity=CLARITY_BINS / (high - low) if high > low else 0.0,
    )
