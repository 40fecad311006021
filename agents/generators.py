"""The random generators that an agent holds, for one that has no ``set_random_seed``.

A worker makes its agent anew for each shard. One that seeds itself when it is made would have the
same luck in every shard, and a few draws would pass for many.
"""

import itertools
import random
import sys
import types
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import gymnasium as gym
import numpy as np

_MOST_PARTS = 20_000
_MOST_ITEMS = 256
"""Of one container. A longer one holds data."""
_DEEPEST = 6
_PLAIN = (str, bytes, int, float, type(None), np.ndarray, np.generic, types.ModuleType)


def is_generator(part: object) -> bool:
    if isinstance(part, random.Random):
        return not isinstance(part, random.SystemRandom)
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(part, torch.Generator):
        return True
    return isinstance(part, np.random.Generator | np.random.RandomState)


def reseed_generators(agent: object, seed: int) -> None:
    """Give each of the agent's generators a stream of its own, unlike an env's with this seed."""
    for place, generator in enumerate(_held_by(agent)):
        sequence = np.random.SeedSequence(seed, spawn_key=(place,))
        own_seed = int(sequence.generate_state(1, np.uint64)[0])
        if isinstance(generator, random.Random):
            generator.seed(own_seed)
        elif isinstance(generator, np.random.Generator | np.random.RandomState):
            kind = getattr(np.random, _state_of(generator)["bit_generator"])
            _set_state(generator, kind(own_seed).state)
        else:
            generator.manual_seed(own_seed)


@contextmanager
def generators_restored(agent: Any) -> Iterator[None]:
    """Undo the block's reseeding, since the user's own loop may draw from the same generators."""
    held = [] if hasattr(agent, "set_random_seed") else _held_by(agent)
    states = [_state_of(generator) for generator in held]
    try:
        yield
    finally:
        for generator, state in zip(held, states, strict=True):
            _set_state(generator, state)


def _state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.get_state()


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        generator.set_state(state)


def _held_by(agent: object) -> list[Any]:
    """The generators within an agent, breadth first, so in the same order in every copy."""
    found = []
    waiting = deque([(agent, 0)])
    seen: dict[int, object] = {}  # It keeps each part alive, so that no id is used twice.
    while waiting and len(seen) < _MOST_PARTS:
        part, depth = waiting.popleft()
        with suppress(Exception):  # Any object may be in there, such as a proxy that raises.
            if isinstance(part, _PLAIN) or id(part) in seen:
                continue
            seen[id(part)] = part
            if is_generator(part):
                found.append(part)
            elif depth < _DEEPEST:
                waiting.extend((inner, depth + 1) for inner in _parts_of(part))
    return found


def _parts_of(whole: Any) -> Iterable[object]:
    """The objects directly within this one that may be, or hold, a generator of the agent's."""
    if isinstance(whole, dict):
        return list(itertools.islice(whole.values(), _MOST_ITEMS))
    if isinstance(whole, list | tuple | deque):
        return list(itertools.islice(whole, _MOST_ITEMS))
    if isinstance(whole, gym.Env | gym.vector.VectorEnv):  # Its own luck is not the agent's.
        return whole.action_space, getattr(whole, "single_action_space", None)
    if isinstance(whole, gym.Space):
        return whole.np_random, *vars(whole).values()
    if isinstance(whole, type):
        is_agent = hasattr(whole, "predict") and not whole.__module__.startswith("longtask.")
        return [part for base in whole.__mro__ for part in vars(base).values()] if is_agent else ()
    if isinstance(whole, types.FunctionType):
        named = [whole.__globals__.get(name) for name in whole.__code__.co_names]
        cells = [cell.cell_contents for cell in whole.__closure__ or ()]
        return [*filter(is_generator, named), *cells]
    if isinstance(whole, types.MethodType | types.BuiltinMethodType):
        return [whole.__self__]
    slots = [getattr(whole, name, None) for name in getattr(type(whole), "__slots__", ())]
    return *getattr(whole, "__dict__", {}).values(), *slots, type(whole)
