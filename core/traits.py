"""What an env declares about itself, so that no other code has to guess what it has."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import gymnasium as gym
from gymnasium.vector import VectorEnv

AnyEnv = gym.Env[Any, Any] | VectorEnv


@dataclass(frozen=True)
class Traits:
    """An unwrapped env's ``traits``. The defaults describe any Gymnasium env that has none."""

    family: str | None = None
    """The name under which built-in agents list the envs that they play.

    An env of the family "chain" has that world's actions, and names its observation's values in
    ``observation_names``.
    """
    form: Literal["numbers", "text"] = "numbers"
    """How agents play it. An env with ``Text`` spaces is "text", whatever it declares."""
    enforces: frozenset[str] = frozenset()
    """The fields of ``Conditions`` that it enforces itself. Wrappers enforce the others."""
    lengths: tuple[int, int] | None = None
    """The shortest and the longest task."""
    takes_task: bool = False
    """Whether ``reset``'s option ``task`` fixes the content, and leaves the luck to the seed."""
    floor: float | None = None
    """The lowest hazard that an agent without memory can have."""
    floor_agent: str = "random"
    """The agent that scores 0 in a benchmark."""
    references: tuple[str, ...] = ()
    """Built-in agents that a report shows for comparison."""
    solver: str | None = None
    """A built-in agent that finishes most tasks. A run's cost is estimated from its episodes."""
    twin: Mapping[str, Any] | None = None
    """Settings that give the same tasks with nothing to remember."""
    unfit: str | None = None
    """Why no evaluation may use these settings, and the fix."""


def declared_traits(env: AnyEnv) -> Traits | None:
    """The env's own ``traits``. An attribute of that name and another type means something else."""
    found = getattr(env.unwrapped, "traits", None)
    return found if isinstance(found, Traits) else None


def traits_of(env: AnyEnv) -> Traits:
    """The env's declared traits or else the defaults, with the form "text" for ``Text`` spaces."""
    traits = declared_traits(env) or Traits()
    if traits.form != "text" and _has_text_spaces(env):
        return replace(traits, form="text")
    return traits


def _has_text_spaces(env: AnyEnv) -> bool:
    inner = env.unwrapped
    if isinstance(inner, VectorEnv):
        return False  # Text is played one episode at a time.
    # A wrapper may have turned an env's text into numbers, or its numbers into text. Our own
    # ``TextInterface`` leaves the form as it is, since numeric agents still play what is inside.
    layers = [env] if declared_traits(env) is None else [env, inner]
    return all(
        isinstance(layer.observation_space, gym.spaces.Text)
        and isinstance(layer.action_space, gym.spaces.Text)
        for layer in layers
    )
