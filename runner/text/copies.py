"""An agent's copy for one episode: with a history of its own, but the same clients and models."""

import copy
import sys
import types
from collections import deque
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from ...agents.generators import is_generator
from ...agents.protocol import Agent, abilities

_CONTAINERS = (list, dict, set, deque, bytearray)
_PLAIN = (str, bytes, int, float, type(None))
_DEEPEST = 8
_LARGEST_ARRAY_BYTES = 2**20
"""A larger one holds weights or an index."""
_EMPTY_BASES = ("builtins", "abc", "typing")
_LOCK_MODULES = ("_thread", "threading", "asyncio.locks")


def copy_for_episode(agent: Agent) -> Agent:
    """A shallow copy. Where episodes run at once, it shares no container with another."""
    duplicate = copy.copy(agent)
    if abilities(agent).concurrency == 1:
        return duplicate

    # Go down through our wrappers to the user's agent, in the original and in the copy.
    original: Any = agent
    inner: Any = duplicate
    while _package_of(type(inner)) == "longtask":  # Each has copied the agent inside it.
        if not hasattr(inner, "agent"):
            return duplicate
        original = original.agent
        inner = inner.agent
    _Separator(_package_of(type(inner))).separate(original, inner, 0)
    return duplicate


class _Separator:
    """Copies containers, generators and the user's own helper objects, each once."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._copies: dict[int, Any] = {}

    def separate(self, original: Any, duplicate: Any, depth: int) -> None:
        """Give a shallow copy its own attributes, unless its class says how it is copied."""
        self._copies[id(original)] = duplicate
        classes = [kind for kind in reversed(type(original).__mro__) if self._is_users(kind)]
        if any("__copy__" in vars(kind) for kind in classes):
            return

        # Gather its slots, the class-level containers that all instances would share, and then
        # its ordinary attributes.
        attributes = {}
        for kind in classes:
            for name, value in vars(kind).items():
                is_slot = isinstance(value, types.MemberDescriptorType) and hasattr(original, name)
                is_class_data = isinstance(value, _CONTAINERS) and hasattr(original, "__dict__")
                if (is_slot or is_class_data) and not name.startswith("__"):
                    attributes[name] = getattr(original, name)
        attributes |= getattr(duplicate, "__dict__", {})
        for name, value in attributes.items():
            own = self._own(value, depth + 1)
            if own is not value:
                object.__setattr__(duplicate, name, own)

    def _own(self, value: Any, depth: int) -> Any:
        """The episode's version of a value: its one copy, or itself if it is to be shared."""
        if isinstance(value, _PLAIN) or depth > _DEEPEST:
            return value
        if id(value) not in self._copies:
            self._copies[id(value)] = self._copy(value, depth)
        return self._copies[id(value)]

    def _copy(self, value: Any, depth: int) -> Any:
        if is_generator(value) or isinstance(value, gym.Space):
            return copy.deepcopy(value)
        if isinstance(value, np.ndarray):
            return value.copy() if value.nbytes <= _LARGEST_ARRAY_BYTES else value
        if isinstance(value, types.MethodType):  # As in a table of the agent's own tools.
            return types.MethodType(value.__func__, self._own(value.__self__, depth + 1))
        if type(value) is tuple:
            return tuple(self._own(item, depth + 1) for item in value)
        if isinstance(value, _CONTAINERS):
            return self._copy_container(value, depth)
        if not self._is_helper(value):
            return value
        duplicate = copy.copy(value)
        self.separate(value, duplicate, depth)
        return duplicate

    def _copy_container(self, container: Any, depth: int) -> Any:
        duplicate = copy.copy(container)
        if isinstance(container, set | bytearray):
            return duplicate
        entries = container.items() if isinstance(container, dict) else enumerate(container)
        for key, item in entries:
            own = self._own(item, depth + 1)
            if own is not item:
                duplicate[key] = own
        return duplicate

    def _is_helper(self, value: Any) -> bool:
        """Whether it is a plain object of the user's, which an episode may have a copy of.

        A library's client or model is not, nor an object whose lock shows that it is for sharing.
        """
        kind = type(value)
        if not (self._is_users(kind) or kind is types.SimpleNamespace) or hasattr(kind, "__del__"):
            return False
        for base in kind.__mro__[1:]:
            if not (self._is_users(base) or base.__module__ in _EMPTY_BASES):
                return False
        parts = getattr(value, "__dict__", {}).values()
        return not any(type(part).__module__ in _LOCK_MODULES for part in parts)

    def _is_users(self, kind: type) -> bool:
        """Whether the user wrote a class: it is in the agent's package, or in no installed one."""
        package = _package_of(kind)
        if package == "longtask" or package in sys.stdlib_module_names:
            return False
        if package in (self._package, "__main__"):
            return True
        file = getattr(sys.modules.get(kind.__module__), "__file__", None)
        return file is not None and {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def _package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]
