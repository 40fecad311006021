"""Observations as flat inputs that a plain network can read."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from ..core.contract import Info
from ..core.errors import CannotPlay, LongTaskError
from ..core.traits import AnyEnv, traits_of
from ..envs.chain import layout
from ..envs.chain.actions import ACTION_NAMES, OPTIONS
from ..envs.chain.settings import MAX_KINDS
from .base import Step, WorldWrapper, autoreset_mode, reset_slots

NO_ACTION = -1
"""The last choice at the start of an episode."""
MAX_ACTION_VALUES = 2**16
"""The most values of a ``MultiDiscrete`` or a ``Box`` action that a network reads or writes."""
GROUPS = ("leader", "lead", "kind", "last_action")
"""What can be added to an observation."""
_LEADERS = tuple(f"leader_{option}" for option in range(OPTIONS))
_KINDS = tuple(f"kind_{kind}" for kind in range(MAX_KINDS))
_OPERANDS = (*layout.COUNT, *layout.SWAP)
_COMMON = tuple(name for name in layout.EVERY_NAME if name not in _OPERANDS)
_LEAD_UNIT = 4  # In votes.


def spaces_of(env: AnyEnv) -> tuple[gym.Space, gym.Space]:
    """The observation and action space of one env, also if ``env`` is a batch."""
    if isinstance(env, VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space


def flatten(space: Any, observations: Any) -> np.ndarray:
    """An observation as floats, or a row of them for each of a batch.

    Choices become one-hot, and text is left out.
    """
    if type(space) is spaces.Box and len(space.shape) == 1:
        return np.asarray(observations, np.float32)
    if not _has_numbers(space):
        raise CannotPlay(
            f"a network can't read observations of the type {type(space).__name__}. "
            "Wrap the env so that it shows numbers, or use `longtask eval` with a language agent"
        )
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.items() if isinstance(space, Mapping) else enumerate(space)
        parts = [flatten(part, observations[key]) for key, part in inner if _has_numbers(part)]
        return np.concatenate(parts, -1)

    values = np.asarray(observations)
    batch_shape = values.shape[: values.ndim - len(space.shape)]
    values = values.reshape(*batch_shape, -1)
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return values.astype(np.float32, copy=False)

    # A ``Discrete`` is one choice, and a ``MultiDiscrete`` has one in each column.
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    return _one_hot_columns(values - np.ravel(space.start), sizes)


def _has_numbers(space: Any) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return any(map(_has_numbers, space.values() if isinstance(space, Mapping) else space))
    return isinstance(
        space, spaces.Box | spaces.MultiBinary | spaces.Discrete | spaces.MultiDiscrete
    )


def _one_hot(values: np.ndarray, size: int) -> np.ndarray:
    return (values[..., None] == np.arange(size)).astype(np.float32)


def _one_hot_columns(choices: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each column of choices as a one-hot of its own size, side by side."""
    columns = np.moveaxis(choices, -1, 0)
    return np.concatenate(list(map(_one_hot, columns, sizes)), -1)


def _last_action_size(actions: gym.Space) -> int:
    """How many inputs show an action of this space. It is 0 if they can't."""
    if isinstance(actions, spaces.Discrete):
        return int(actions.n)
    size = 0
    if isinstance(actions, spaces.MultiDiscrete):
        size = sum(actions.nvec.ravel().tolist())
    elif isinstance(actions, spaces.Box):
        size = actions.low.size
    return size if size <= MAX_ACTION_VALUES else 0


def _last_action_names(size: int) -> list[str]:
    return [f"last_action_{index}" for index in range(size)]


def _leaders_and_lead(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For chain observations, a flag for each option with the most votes, and a column of leads."""
    # Options go down the rows, because NumPy is slow along a short last axis.
    support = seen[:, layout.SUPPORT : layout.SUPPORT + OPTIONS].T.copy()
    # A knockout between two pairs finds the best two of four, far faster than a sort.
    winners = np.maximum(support[:2], support[2:])
    losers = np.minimum(support[:2], support[2:])
    best = np.maximum(*winners)
    second = np.maximum(np.minimum(*winners), np.maximum(*losers))
    informed = seen[:, layout.CLARITY] > 1 / OPTIONS  # Uniform votes mean nothing.
    lead = np.where(informed, best - second, 0) * (layout.MAX_LEAD / _LEAD_UNIT)
    return ((support == best) & informed).T, lead[:, None]


class Encoder:
    """Computes named inputs from a batch of observations and the actions that led to them.

    Args:
        env: A single or vector env.
        names: The inputs. One that this chain env doesn't show is 0. By default, those
            that ``Features`` describes.
    """

    def __init__(self, env: AnyEnv, names: Sequence[str] | None = None) -> None:
        self._space, self.actions = spaces_of(env)
        self.is_chain = traits_of(env).family == "chain"
        self.shown = self._names_shown(env)
        action_size = _last_action_size(self.actions)

        self.groups: dict[str, Sequence[str]] = {}
        if self.is_chain:
            self.groups["leader"] = _LEADERS
            self.groups["lead"] = ("lead",)
            self.groups["kind"] = () if _KINDS[0] in self.shown else _KINDS
        self.groups["last_action"] = _last_action_names(action_size)

        if names is None and self.is_chain:
            names = self._usual_chain_names(action_size)
        usual_groups = GROUPS if isinstance(self.actions, spaces.Discrete) else ()
        self.names = tuple(names or self.with_groups(usual_groups))
        wanted = set(self.names)
        self._used_groups = [group for group, part in self.groups.items() if set(part) & wanted]
        self._columns = self._columns_of_names()

    def _usual_chain_names(self, choices: int) -> tuple[str, ...]:
        """The default inputs on a chain id that has this many actions."""
        last_actions = _last_action_names(max(choices, len(ACTION_NAMES)))
        names = (*_COMMON, *_LEADERS, "lead", *last_actions)
        # A stored network's width is fixed, so only envs that show operands get room for them.
        if set(_OPERANDS) & set(self.shown):
            return (*names, *_OPERANDS)
        return names

    def _names_shown(self, env: Any) -> tuple[str, ...]:
        """A name for each value of the env's flat observation."""
        # Sampling a copy leaves the env's own generator as it was.
        size = self.flat(copy.deepcopy(self._space).sample()).size
        if not self.is_chain:
            return tuple(f"input_{index}" for index in range(size))
        names = tuple(env.unwrapped.observation_names)
        if len(names) != size:
            raise LongTaskError("a wrapper has reshaped the observation. Apply Features before it")
        return names

    def _columns_of_names(self) -> np.ndarray | None:
        """Where ``extend`` finds each of ``names``, or None if it makes them in that order."""
        made = self.with_groups(self._used_groups)
        if made == self.names:
            return None
        column_of = {name: column for column, name in enumerate(made)}
        column_of_zeros = len(made)
        return np.array([column_of.get(name, column_of_zeros) for name in self.names])

    def with_groups(self, groups: Sequence[str]) -> tuple[str, ...]:
        """The names of what this env shows, and of what these ``GROUPS`` add to it."""
        names = list(self.shown)
        for group, added in self.groups.items():
            if group in groups:
                names.extend(added)
        return tuple(names)

    def check_same(self, inputs: Sequence[str], actions: Any) -> None:
        """Refuse a model that was trained on another kind of env. Any chain id is of one kind."""
        unnamed = tuple(name for name in inputs if name.startswith("input_"))
        same_spaces = unnamed == self.shown and actions == self.actions
        fits = not unnamed if self.is_chain else same_spaces
        if not fits:
            raise CannotPlay(
                "this model was trained on other observations or actions. "
                "Use the --env and settings that it was trained with; they are in its run.json"
            )

    def flat(self, observations: Any) -> np.ndarray:
        return flatten(self._space, observations)

    def __call__(self, observations: Any, last_actions: np.ndarray) -> np.ndarray:
        """A row for each observation.

        ``last_actions`` has a choice for each or, unless actions are ``Discrete``, a flat row.
        Choices count from 0, or are ``NO_ACTION``. The numbers of a ``Box`` are shown as given.
        """
        return self.extend(np.atleast_2d(self.flat(observations)), last_actions)

    def extend(self, seen: np.ndarray, last_actions: Any = None) -> np.ndarray:
        """Add the groups to rows of flat observations, and return the columns of ``names``."""
        parts = [seen]
        if "leader" in self._used_groups or "lead" in self._used_groups:
            leaders, lead = _leaders_and_lead(seen)
            if "leader" in self._used_groups:
                parts.append(leaders)
            if "lead" in self._used_groups:
                parts.append(lead)
        if "kind" in self._used_groups:
            on_a_step = seen[:, layout.CLARITY] > 0
            kinds = np.where(on_a_step, np.rint(seen[:, layout.KIND] * MAX_KINDS), -1)
            parts.append(_one_hot(kinds, MAX_KINDS))
        if "last_action" in self._used_groups:
            parts.append(self._action_inputs(last_actions))
        if self._columns is None:
            return np.concatenate(parts, 1, dtype=np.float32)
        zeros = np.zeros((len(seen), 1), np.float32)
        return np.concatenate([*parts, zeros], 1, dtype=np.float32)[:, self._columns]

    def _action_inputs(self, last_actions: np.ndarray) -> np.ndarray:
        if isinstance(self.actions, spaces.Discrete):
            return _one_hot(last_actions, int(self.actions.n))
        if isinstance(self.actions, spaces.MultiDiscrete):
            return _one_hot_columns(last_actions, self.actions.nvec.ravel())
        return last_actions

    def indices(self, actions: Any) -> np.ndarray:
        """A batch of actions, counted from 0. Unless they are ``Discrete``, all ``NO_ACTION``."""
        if not isinstance(self.actions, spaces.Discrete):
            return np.full(len(actions), NO_ACTION)
        return np.asarray(actions).reshape(-1) - int(self.actions.start)

    def box(self) -> spaces.Box:
        """The space of one row of inputs."""
        shape = (len(self.names),)
        if self.is_chain:
            return spaces.Box(-1, layout.MAX_LEAD / _LEAD_UNIT, shape, np.float32)
        return spaces.Box(-np.inf, np.inf, shape, np.float32)


class Features(WorldWrapper, gym.Wrapper):
    """Shows a flat observation that a plain network picks up quickly.

    On a chain id it holds all that the ids can show, the leading option, its lead in fours of
    votes, the kind and the last action. Choices are one-hot. What an id does not show is 0. So all
    have one width, but that ``count`` and ``swap`` append the values of their operations.

    On another env it is the flat observation and, if actions are ``Discrete``, the last one.
    Nothing comes from outside the observations and the agent's own actions. ``feature_names`` names
    the values.
    """

    def __init__(self, env: gym.Env) -> None:
        self._wrap(env)
        self._encode = Encoder(env)
        self.feature_names = self._encode.names
        self.observation_space = self._encode.box()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._encode(observation, np.array([NO_ACTION]))[0], info

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        features = self._encode(observation, self._encode.indices([action]))[0]
        return features, reward, terminated, truncated, info


class VectorFeatures(WorldWrapper, VectorWrapper):
    """``Features`` for a vector env, in any autoreset mode."""

    def __init__(self, env: VectorEnv) -> None:
        self._wrap(env)
        self._encode = Encoder(env)
        self.feature_names = self._encode.names
        self.single_observation_space = self._encode.box()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._mode = autoreset_mode(env)
        self._last_actions = np.full(self.num_envs, NO_ACTION)
        self._over = np.zeros(self.num_envs, bool)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        chosen = reset_slots(self, options)  # First, as Gymnasium's envs pop the mask.
        observations, info = self.env.reset(seed=seed, options=options)
        self._last_actions[chosen] = NO_ACTION
        self._over[chosen] = False
        return self._encode(observations, self._last_actions), info

    def step(self, actions: Any) -> Step:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        played = self._encode.indices(actions)
        over = terminated | truncated
        if "final_obs" in info:
            finals = info["final_obs"].copy()
            for slot in np.flatnonzero(over):
                finals[slot] = self._encode(finals[slot], played[[slot]])[0]
            info = info | {"final_obs": finals}
        # In the next-step mode, an env restarts on the step after its end.
        restarted = over if self._mode is AutoresetMode.SAME_STEP else self._over
        self._last_actions = np.where(restarted, NO_ACTION, played)
        self._over = over
        return self._encode(observations, self._last_actions), rewards, terminated, truncated, info


VectorFeatures.__name__ = "Features"  # Its name in ``wrappers.vector``, and so in messages.
