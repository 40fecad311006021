"""Finding an env that seeds itself once, when it is made, and not at each ``reset``.

Every copy of such an env plays the same run of episodes, so many copies look like far more
evidence than they are. An env that ignores its seed and draws fresh luck is no such trouble.
"""

import copy
import hashlib
import pickle
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

import gymnasium as gym
import numpy as np

from .errors import CannotMeasure

_EPISODES = 6
_STEPS = 50
_COPIES = 5
"""So many copies don't agree by chance, even on a few coin tosses."""
_SEED = 0
Trace = dict[str, list[str]]
"""For what an agent sees, and for each random generator, a digest after each episode."""


def check_seeding(make: Callable[[], gym.Env]) -> None:
    """Raise if something varies between episodes with one seed, but alike in every new copy."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        first = _trace(make)
        # The first episode is left out, as it alone has no leftovers from an earlier one.
        suspects = [name for name, digests in first.items() if len(set(digests[1:])) > 1]
        for _ in range(_COPIES - 1):
            if not suspects:
                return
            other = _trace(make)
            suspects = [name for name in suspects if other.get(name) == first[name]]
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
    if suspects:
        raise CannotMeasure(
            f'the env breaks the contract\'s clause "seeds": it seeds itself once, when it is '
            f"made, as {suspects[-1]} can't be set by reset(seed=...) and come out alike in every "
            "copy. The same few episodes would be counted many times. In reset, call "
            "super().reset(seed=seed), and draw everything from self.np_random"
        )


def _trace(make: Callable[[], gym.Env]) -> Trace:
    """Play one seed and one list of actions several times, in a new env."""
    trace: Trace = defaultdict(list)
    with closing(make()) as env:
        actions = copy.deepcopy(env.action_space)
        for _ in range(_EPISODES):
            actions.seed(_SEED)
            opening, episode = _play(env, actions)
            trace["its first observations"].append(opening)
            trace["its episodes"].append(episode)
            for name, state in _generator_states(env):
                trace[f"the draws of {name}"].append(hashlib.sha256(state).hexdigest())
    return trace


def _play(env: gym.Env, actions: gym.Space) -> tuple[str, str]:
    """A digest of the first observation, and one of the whole episode."""
    seen = hashlib.sha256()
    opening = ""
    # A random action may be illegal. Any fault of the env's shows again in the run itself.
    with suppress(Exception):
        seen.update(pickle.dumps(env.reset(seed=_SEED)[0]))
        opening = seen.hexdigest()
        for action in _some_actions(actions):
            observation, reward, terminated, truncated, _ = env.step(action)
            seen.update(pickle.dumps((observation, reward, terminated)))
            if terminated or truncated:
                break
    return opening, seen.hexdigest()


def _some_actions(space: gym.Space) -> Iterable[Any]:
    if isinstance(space, gym.spaces.Text):
        return [""]  # A text env may pay a model for each step.
    return (space.sample() for _ in range(_STEPS))


def _generator_states(env: gym.Env) -> Iterator[tuple[str, bytes]]:
    """The name and state of the global generators, and of each that the env holds.

    A rare event may not show in a few episodes, but the generator behind it moves.
    """
    holders: dict[str, Any] = {"numpy.random": np.random, "random": random}
    for name, value in vars(env.unwrapped).items():
        holders[f"self.{name}"] = value
        if not isinstance(value, gym.Space | type(random)):
            parts = getattr(value, "__dict__", {})
            holders |= {f"self.{name}.{key}": part for key, part in parts.items()}
    for name, holder in holders.items():
        if isinstance(holder, np.random.Generator):
            yield name, pickle.dumps(holder.bit_generator.state)
        elif holder is np.random or isinstance(holder, np.random.RandomState):
            yield name, pickle.dumps(holder.get_state())
        elif holder is random or type(holder) is random.Random:
            yield name, pickle.dumps(holder.getstate())
