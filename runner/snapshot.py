"""A digest of an agent that exists as an object: its code, its settings and its weights.

Two objects of one class have the same name in the records, and this tells them apart.
"""

import functools
import hashlib
import random
import types
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import gymnasium as gym
import numpy as np

_MOST_PARTS = 200_000
_DIGITS = 16
_PLAIN = (str, bytes, int, float, complex, PurePath, np.generic, type(None))
_NO_PART_OF_IT = (gym.Env, gym.vector.VectorEnv, np.random.Generator, random.Random)
"""An agent is the same in any env, and with any luck."""
_before_play: dict[str, str] = {}
"""For the digest that an agent had after an evaluation, the one that it had before."""


def snapshot(agent: object) -> str:
    """The agent's digest, as it was before any evaluation played it.

    Playing changes some agents, as by a count of their calls. That makes no other agent.
    """
    digest = _digest(agent)
    return _before_play.get(digest, digest)


def note_played(agent: object, before: str) -> None:
    """Have ``snapshot`` give ``before`` for the agent as an evaluation has left it."""
    _before_play.setdefault(_digest(agent), before)


def _digest(agent: object) -> str:
    """Hash the types and plain values of all that the agent holds, breadth first."""
    digest = hashlib.sha256()
    waiting = deque([agent])
    seen: dict[int, object] = {}  # It keeps each part alive, so that no id is used twice.
    while waiting and len(seen) < _MOST_PARTS:
        part = waiting.popleft()
        digest.update(type(part).__qualname__.encode())
        if isinstance(part, _PLAIN):
            digest.update(repr(part).encode(errors="replace"))
        elif isinstance(part, np.ndarray) and part.dtype != object:
            digest.update(part.tobytes())
        elif id(part) not in seen:
            seen[id(part)] = part
            with suppress(Exception):  # Any object may be in there, such as a proxy that raises.
                waiting.extend(_parts_of(part))
    return digest.hexdigest()[:_DIGITS]


def _parts_of(whole: object) -> Iterable[object]:
    if isinstance(whole, (*_NO_PART_OF_IT, types.ModuleType)):
        return ()
    if isinstance(whole, Mapping):
        return [item for pair in list(whole.items()) for item in pair]
    if isinstance(whole, set | frozenset):
        return sorted(repr(item) for item in whole if isinstance(item, _PLAIN))
    if isinstance(whole, list | tuple | deque | np.ndarray):
        return list(np.ravel(whole) if isinstance(whole, np.ndarray) else whole)
    if isinstance(whole, type):
        return _parts_of_class(whole)
    if isinstance(whole, types.FunctionType):
        return _parts_of_function(whole)
    if isinstance(whole, types.CodeType):
        return whole.co_code, whole.co_consts, whole.co_names
    if isinstance(whole, types.MethodType):
        return whole.__func__, whole.__self__
    if isinstance(whole, functools.partial):
        return whole.func, whole.args, whole.keywords
    return _parts_of_instance(whole)


def _parts_of_instance(whole: Any) -> Iterable[object]:
    # Torch is an extra, so its classes are known by name.
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(whole).__mro__}
    if ("torch", "Tensor") in kinds:
        tensor = whole.detach().cpu()
        return [(tensor if tensor.is_complex() else tensor.float()).numpy()]
    if ("stable_baselines3", "BaseAlgorithm") in kinds:  # The rest of it is for training.
        return type(whole).__name__, whole.policy.state_dict()
    if hasattr(type(whole), "__array__"):
        return [np.asarray(whole)]
    slots = [getattr(whole, name, None) for name in getattr(type(whole), "__slots__", ())]
    return type(whole), getattr(whole, "__dict__", None), slots


def _parts_of_class(kind: type) -> Iterable[object]:
    """Its name and, for an agent or a network, the members that its own module defines."""
    if not (hasattr(kind, "predict") or hasattr(kind, "forward")):
        return [kind.__qualname__]
    own = [base for base in kind.__mro__ if base.__module__ == kind.__module__]
    members = []
    for base in own:
        members += [(name, part) for name, part in vars(base).items() if not name.startswith("__")]
    return kind.__qualname__, members


def _parts_of_function(function: types.FunctionType) -> Iterable[object]:
    """Its code, defaults and closure, and the globals that it names, but for others' functions."""
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    own = [
        value
        for value in named
        if not callable(value) or getattr(value, "__module__", None) == function.__module__
    ]
    cells = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # A variable that has no value yet.
            cells.append(cell.cell_contents)
    return function.__code__, function.__defaults__, cells, own
