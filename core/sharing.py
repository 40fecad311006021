"""Finding an env whose copies disturb one another, as they do if they share one simulator.

Drawing from Python's or NumPy's global generator doesn't count: a draw is as fair from any stream.
"""

import copy
import hashlib
import itertools
import pickle
import random
import sys
import types
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import gymnasium as gym
import numpy as np

from .contract import broken
from .errors import CannotMeasure

_STEPS = 50
_CONSTANT_ACTIONS = 3
_CONFIRMATIONS = 8
"""So many plays don't agree by chance in an env that ignores its seed."""
_SEED = 0
_OTHER_SEED = 1
_MOST_PARTS = 500
"""Of one variable."""
_PLAIN = (str, bytes, int, float, np.generic, type(None))
_NO_STATE = (type, types.ModuleType, types.FunctionType, gym.Space, random.Random)


def shared_state(make: Callable[[], gym.Env]) -> str | None:
    """What shows that two copies of the env can't be in play at once, if anything does."""
    with _global_generators_kept(), closing(make()) as env:
        try:
            other = make()
        except Exception:
            return "a second copy can't be made beside the first"
        with closing(other):
            return disturbance(env, other)


def disturbance(env: gym.Env, other: gym.Env) -> str | None:
    """As ``shared_state``, for two copies that exist."""
    with _global_generators_kept():
        plans = _action_lists(env.action_space)
        variable = _shared_variable(env, other, plans[0])
        if variable:
            return f"its copies keep their episode in {variable}, which they share"
        if any(_is_disturbed(env, other, actions) for actions in plans):
            return "an episode goes otherwise while another copy of the env is in play"
    return None


def copies_error(cause: str) -> CannotMeasure:
    fix = "Keep all state on self. Only longtask eval, bench, sweep and export play it as it is"
    return broken("copies", f"{cause}. {fix}")


@contextmanager
def _global_generators_kept() -> Iterator[None]:
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _action_lists(space: gym.Space) -> list[list[Any]]:
    """Lists of actions to try: random ones, and a few that repeat one action.

    Random actions may end an episode at once, where one that is repeated gets further.
    """
    if isinstance(space, gym.spaces.Text):
        return [[""]]  # A text env may pay a model for each step.
    space = copy.deepcopy(space)
    space.seed(_SEED)
    lists = [[space.sample() for _ in range(_STEPS)]]
    if isinstance(space, gym.spaces.Discrete):
        choices = range(min(int(space.n), _CONSTANT_ACTIONS))
        lists += [[space.start + choice] * _STEPS for choice in choices]
    return lists


def _is_disturbed(env: gym.Env, other: gym.Env, actions: list[Any]) -> bool:
    """Whether the episode goes one way alone and another beside ``other``, time after time."""
    alone = _episode(env, None, actions)
    together = _episode(env, other, actions)
    return alone != together and all(
        _episode(env, None, actions) == alone and _episode(env, other, actions) == together
        for _ in range(_CONFIRMATIONS)
    )


def _episode(env: gym.Env, other: gym.Env | None, actions: list[Any]) -> str:
    """A digest of the env's episode, while ``other`` takes a turn before each of its steps."""
    random.seed(_SEED)
    np.random.seed(_SEED)
    seen = hashlib.sha256()
    other_is_over = True
    with suppress(Exception):  # An action may be illegal.
        seen.update(pickle.dumps(env.reset(seed=_SEED)[0]))
        for action in actions:
            if other is not None:
                other_is_over = _take_turn(other, action, other_is_over)
            observation, reward, terminated, truncated, _ = env.step(action)
            seen.update(pickle.dumps((observation, reward, terminated)))
            if terminated or truncated:
                break
    return seen.hexdigest()


def _take_turn(env: gym.Env, action: Any, is_over: bool) -> bool:
    """Take a step, in a new episode if need be, and return whether that is over."""
    with _global_generators_kept(), suppress(Exception):
        if is_over:
            env.reset(seed=_OTHER_SEED)
        _, _, terminated, truncated, _ = env.step(action)
        return bool(terminated or truncated)
    return True


def _shared_variable(env: gym.Env, other: gym.Env, actions: list[Any]) -> str | None:
    """The name of a shared variable that holds an episode's state, if there is one.

    The other copy's play changes it and a reset puts it back, unlike a cache or a counter. This
    shows even where only a skilled agent would get far enough to be disturbed.
    """
    with suppress(Exception):
        env.reset(seed=_SEED)
        at_start = _shared_values(env, other)
        _take_turn(other, actions[0], is_over=True)
        meanwhile = _shared_values(env, other)
        env.reset(seed=_SEED)
        for name, value in _shared_values(env, other).items():
            if value == at_start.get(name) and value != meanwhile.get(name):
                return name
    return None


def _shared_values(env: gym.Env, other: gym.Env) -> dict[str, list[str]]:
    """By name, the contents of class and module variables, and of objects both copies hold."""
    holders: dict[str, Any] = {}
    for kind in type(env.unwrapped).__mro__:
        package = kind.__module__.partition(".")[0]
        if package != "gymnasium" and package not in sys.stdlib_module_names:
            for owner in (kind, sys.modules.get(kind.__module__, kind)):
                holders |= {f"{owner.__name__}.{key}": part for key, part in vars(owner).items()}
    for name, value in vars(env.unwrapped).items():
        if not isinstance(value, _PLAIN) and value is vars(other.unwrapped).get(name):
            holders[f"self.{name}"] = value
    return {name: _contents(value) for name, value in holders.items() if "__builtins__" not in name}


def _contents(whole: Any) -> list[str]:
    """The first plain values within an object."""
    found = []
    waiting = deque([whole])
    for _ in range(_MOST_PARTS):
        if not waiting:
            break
        part = waiting.popleft()
        if isinstance(part, _PLAIN):
            found.append(str(part))
        elif isinstance(part, np.ndarray):
            found.append(part.flat[:_MOST_PARTS].tobytes().hex())
        elif isinstance(part, list | tuple | set | deque):
            waiting.extend(itertools.islice(part, _MOST_PARTS))
        elif not isinstance(part, _NO_STATE):
            named = part if isinstance(part, dict) else getattr(part, "__dict__", {})
            waiting.extend(itertools.islice(named.values(), _MOST_PARTS))
    return found
