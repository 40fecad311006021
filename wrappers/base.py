"""What a wrapper and its vector twin share, and how they look through other wrappers.

Each wrapper is written once, as a mixin with no Gymnasium base. The single and the vector class
add ``gymnasium.Wrapper`` or ``gymnasium.vector.VectorWrapper`` to it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from ..core.conditions import Conditions
from ..core.contract import Info
from ..core.errors import LongTaskError, plain
from ..core.traits import AnyEnv

Step = tuple[Any, Any, Any, Any, Info]
"""What ``step`` returns, for one env or for a batch."""


class WorldWrapper(RecordConstructorArgs):
    """The base of this package's wrappers. Each calls ``_wrap`` in its ``__init__``."""

    env: Any

    def _wrap(self, env: Any, **arguments: Any) -> None:
        """Check ``env``, record the arguments for ``env.spec``, and become its wrapper."""
        name = type(self).__name__
        if isinstance(env, VectorEnv) != isinstance(self, VectorWrapper):
            module = (
                "longtask.wrappers.vector" if isinstance(env, VectorEnv) else "longtask.wrappers"
            )
            raise LongTaskError(f"for {env}, take {name} from {module}")
        if not hasattr(env, "unwrapped"):
            raise LongTaskError(f"{name} wraps a Gymnasium env, as from gym.make; got {env!r:.80}")
        if any(type(layer) is type(self) for layer in layers(env)):
            raise LongTaskError(f"{env} has {name} already; apply it once")
        RecordConstructorArgs.__init__(self, **plain(arguments))
        # The next base is Gymnasium's ``Wrapper`` or ``VectorWrapper``.
        super(RecordConstructorArgs, self).__init__(env)  # type: ignore[call-arg]

    @property
    def action_masks(self) -> Callable[[], Any]:
        """The wrapped env's method. If that has none, ``hasattr`` is false here too."""
        masks = find(self.env, "action_masks")
        if masks is None:
            raise AttributeError("action_masks")
        inner = self.env.unwrapped
        batched = any(hasattr(layer, "action_masks") for layer in layers(self.env))
        if holds_singles(inner) and not batched:
            return lambda: np.stack(inner.call("action_masks"))
        return masks


def layers(env: Any) -> list[Any]:
    """The wrappers of an env, from the outside in."""
    return [] if env is env.unwrapped else [env, *layers(env.env)]


def holds_singles(env: AnyEnv) -> bool:
    """Whether it is a batch that steps single envs, and not one written as a batch."""
    return isinstance(env.unwrapped, SyncVectorEnv | AsyncVectorEnv)


def find(env: AnyEnv, name: str) -> Any:
    """The outermost attribute of this name, or None. A batch of single envs gives its first's."""
    inner = env.unwrapped
    for layer in (*layers(env), inner):
        if hasattr(layer, name):
            return getattr(layer, name)
    if isinstance(inner, SyncVectorEnv):
        return find(inner.envs[0], name)
    if isinstance(inner, AsyncVectorEnv) and inner.call("has_wrapper_attr", name)[0]:
        return inner.get_attr(name)[0]
    return None


def conditions_of(env: AnyEnv) -> Conditions:
    found = find(env, "conditions")
    return found if isinstance(found, Conditions) else Conditions()


def autoreset_mode(envs: VectorEnv) -> AutoresetMode:
    # A SyncVectorEnv's metadata is its env class's own dict, which the next batch overwrites.
    stated = envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(envs.unwrapped, "autoreset_mode", stated))


def reset_slots(envs: VectorEnv, options: Info | None) -> np.ndarray:
    """The envs that a vector ``reset`` with these options restarts."""
    mask = options.get("reset_mask") if isinstance(options, dict) else None
    return np.arange(envs.num_envs) if mask is None else np.flatnonzero(mask)[: envs.num_envs]


def reset_env(env: AnyEnv, seed: Any, options: Info | None) -> tuple[Any, Info]:
    """Call ``env.reset`` with plain seeds and a copy of the options.

    Gymnasium refuses NumPy's seeds, and its batches take keys out of the options.
    """
    if holds_singles(env) or not np.ndim(seed):
        seed = plain(seed)
    return env.reset(seed=seed, options=dict(options) if isinstance(options, dict) else options)


def seed_of(seed: Any, slot: int) -> int | None:
    """The seed that a vector ``reset`` gives one of its envs."""
    if seed is None:
        return None
    if np.ndim(seed):
        return plain(seed[slot])
    return plain(seed) + slot


def info_of(infos: Info, slot: int) -> Info:
    """One env's part of a vector info."""
    info = {}
    for key, values in infos.items():
        given = infos.get(f"_{key}")
        if given is not None and given[slot]:
            info[key] = info_of(values, slot) if isinstance(values, dict) else values[slot]
    return info
