"""Scripted agents for the chain world. They see observations and nothing else."""

import copy
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import ArrayLike

from ..core.errors import LongTaskError, flag, number, whole_number
from ..core.structs import struct_of
from ..core.traits import AnyEnv
from ..envs.chain import layout
from ..envs.chain.actions import OPTIONS, Action
from ..envs.chain.settings import OPERATION_NAMES
from ..envs.chain.world import ChainWorld
from .habits import UNKNOWN, Habits, decide_all
from .remembering import RECOLLECTION, TEMPERAMENT, Shortcut, blank_recollections, remember_all

_NO_LIMIT = 2**31 - 1


class Random:
    """Every action with the same chance, in any action space."""

    def __init__(self, env: AnyEnv) -> None:
        if isinstance(env, gym.vector.VectorEnv):
            self._observation_space = env.single_observation_space
            self._action_space = copy.deepcopy(env.single_action_space)
        else:
            self._observation_space = env.observation_space
            self._action_space = copy.deepcopy(env.action_space)
        self.set_random_seed(0)

    def set_random_seed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._action_space.seed(int(seed))

    def select_state(self, state: None, rows: np.ndarray) -> None:
        """It has no memory, so the batch may shrink."""

    def predict(
        self,
        observation: Any,
        state: None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        space = self._action_space
        rows = _batch_size(self._observation_space, observation)
        if isinstance(space, gym.spaces.Discrete):
            return space.start + self._rng.integers(space.n, size=rows), None
        if rows is None:
            return space.sample(), None
        actions = [space.sample() for _ in range(rows)]
        empty: Any = create_empty_array(space, rows)
        return concatenate(space, actions, empty), None


def _batch_size(space: gym.Space, observation: Any) -> int | None:
    """How many observations of this space a batch holds, or None if it is just one."""
    if isinstance(space, gym.spaces.Dict):
        key = next(iter(space))
        return _batch_size(space[key], observation[key])
    if isinstance(space, gym.spaces.Tuple):
        return _batch_size(space[0], observation[0])
    if space.shape is None:  # Text, graphs and the like are batched as tuples.
        return None if observation in space else len(observation)
    return len(observation) if np.ndim(observation) > len(space.shape) else None


class Scripted:
    """Reads its inbox, thinks until one option leads, and does it.

    Args:
        lead: The lead in votes at which it stops thinking. 0 acts on the first vote.
        verify_every: Verify after this many steps, and before any step that can't be undone.
            0 never verifies.
        dry_runs: Dry-run a step that can't be undone until an option passes.
        fumble: The chance of doing a random option instead. This is the agent's own randomness.
    """

    def __init__(
        self, lead: int = 0, verify_every: int = 0, dry_runs: bool = False, fumble: float = 0.0
    ) -> None:
        self._habits = Habits(
            whole_number("lead", lead, 0, layout.MAX_LEAD),
            whole_number("verify_every", verify_every, 0, 1000),
            bool(dry_runs),
        )
        self._fumble = number("fumble", fumble, 0, 1)
        self._rng = np.random.default_rng(0)

    def set_random_seed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def select_state(self, state: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
        return None if state is None else state[rows]

    def predict(
        self,
        observation: ArrayLike,
        state: np.ndarray | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        rows = np.require(np.atleast_2d(observation), np.float32, ["C", "W"])
        if rows.ndim != 2 or rows.shape[1] < layout.BASE_SIZE:
            raise LongTaskError(f"expected observations of LongTask-v0; got shape {rows.shape}")
        actions = np.empty(len(rows), np.int64)
        state = self._decide(rows, state, episode_start, actions)
        if self._fumble:
            fumbled = (actions <= Action.DO_3) & (self._rng.random(len(rows)) < self._fumble)
            actions[fumbled] = self._rng.integers(OPTIONS, size=fumbled.sum())
        is_batch = np.ndim(observation) == 2
        return (actions if is_batch else actions[0]), state

    def _decide(
        self,
        rows: np.ndarray,
        state: np.ndarray | None,
        episode_start: ArrayLike | None,
        actions: np.ndarray,
    ) -> np.ndarray | None:
        """Write an action for each row, and return the next state."""
        decide_all(rows, *self._habits, actions)
        return None


class Rememberer(Scripted):
    """``careful``, with a memory of house rules, clues, results and keyed facts.

    It learns a house rule from feedback, and from a check that rules out what its thoughts favour.

    Args:
        env: An env like the one that it will play.
        amnesia: Forget everything between two tasks.
        wary: Each time that a remembered rule proves wrong, want to meet rules once more before
            following them. Then a workplace that keeps changing doesn't go on misleading it.
        window: Keep each thing for exactly this many steps.
        capacity: Hold exactly this many facts, rules or clues, and drop the oldest first.
        depth: Follow exactly this many counts or swaps of a fact, and guess after more.
    """

    def __init__(
        self,
        env: AnyEnv,
        amnesia: bool = False,
        wary: bool = True,
        window: int = _NO_LIMIT,
        capacity: int = _NO_LIMIT,
        depth: int = _NO_LIMIT,
    ) -> None:
        super().__init__(lead=7, verify_every=1, dry_runs=True)
        world = cast(ChainWorld, env.unwrapped)
        names = world.observation_names
        window = whole_number("window", window, 0, _NO_LIMIT)
        capacity = whole_number("capacity", capacity, 0, _NO_LIMIT)
        self._width = len(names)
        self._blank = blank_recollections(1)
        self._temperament = struct_of(
            TEMPERAMENT,
            **self._habits._asdict(),
            amnesia=bool(amnesia),
            wary=bool(wary),
            window=window,
            capacity=capacity,
            depth=whole_number("depth", depth, 0, _NO_LIMIT),
            shortcut=Shortcut.NONE,
            operation=OPERATION_NAMES.index(world.settings.operation),
            keeps_clues=world.settings.gap <= min(window, capacity),
            recall_start=_start_of(layout.RECALL, names),
            facts_start=_start_of(layout.FACTS, names),
            career_start=_start_of(layout.CAREER, names),
        )

    def select_state(self, state: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
        if state is None:
            return None
        # As bytes, since NumPy would copy structs field by field.
        return state.view(f"V{state.itemsize}")[rows].view(state.dtype)

    def _decide(
        self,
        rows: np.ndarray,
        state: np.ndarray | None,
        episode_start: ArrayLike | None,
        actions: np.ndarray,
    ) -> np.ndarray:
        if rows.shape[1] != self._width:
            raise LongTaskError("this rememberer was made for another env; make one for this env")
        if state is None:
            state = blank_recollections(len(rows))
        elif getattr(state, "dtype", None) != RECOLLECTION or state.shape != (len(rows),):
            raise LongTaskError("state must be what the last predict returned, or None")
        starts = np.zeros(len(rows), bool)
        if episode_start is not None:
            starts[:] = episode_start
        remember_all(rows, starts, state, self._blank, self._temperament, actions)
        return state


class LastShown(Rememberer):
    """Where memory is wanted, it answers with the last option that an earlier step showed.

    It is the shortcut that a model learns first, and the row to beat.

    Args:
        env: An env like the one that it will play.
        per_key: Answer with the last option shown with the wanted key. That solves ``set``, and
            ignores every other operation.
    """

    def __init__(self, env: AnyEnv, per_key: bool = False) -> None:
        super().__init__(env, window=0)
        if flag("per_key", per_key):
            self._temperament["shortcut"] = Shortcut.LAST_SHOWN_WITH_KEY
        else:
            self._temperament["shortcut"] = Shortcut.LAST_SHOWN


class LastButOne(Rememberer):
    """Where a key is wanted, it answers with the option of that key's last showing but one."""

    def __init__(self, env: AnyEnv) -> None:
        super().__init__(env, window=0)
        self._temperament["shortcut"] = Shortcut.LAST_BUT_ONE_WITH_KEY


class Commonest(Rememberer):
    """Whichever key is wanted, it answers with the commonest of all keys' latest options."""

    def __init__(self, env: AnyEnv) -> None:
        super().__init__(env, window=0)
        self._temperament["shortcut"] = Shortcut.COMMONEST


def _start_of(block: tuple[str, ...], names: tuple[str, ...]) -> int:
    """Where a block of values starts in an observation with these names, if it is there."""
    return names.index(block[0]) if block[0] in names else UNKNOWN
