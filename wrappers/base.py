"""What a wrapper and its vector twin share.

Each wrapper is written once, as a mixin with no Gymnasium base. The single and the vector class
add ``gymnasium.Wrapper`` or ``gymnasium.vector.VectorWrapper`` to it.
"""

import dataclasses
from typing import Any

from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv, VectorWrapper

from ..core.conditions import World
from ..core.errors import LongTaskError


class WorldWrapper(RecordConstructorArgs):
    env: Any

    def _wrap(self, env: Any, **arguments: Any) -> None:
        """Check ``env``, record the arguments for ``env.spec``, and become its wrapper."""
        name = type(self).__name__
        if isinstance(env, VectorEnv) != isinstance(self, VectorWrapper):
            module = "longtask.wrappers" + ".vector" * isinstance(env, VectorEnv)
            raise LongTaskError(f"for {env}, take {name} from {module}")
        if not isinstance(getattr(env, "unwrapped", None), World):
            raise LongTaskError(
                f"{name} needs a longtask world, with its clock and tasks, and {env} has none. "
                "In a SyncVectorEnv or AsyncVectorEnv, wrap each single env instead"
            )
        if any(type(layer) is type(self) for layer in _layers(env)):
            raise LongTaskError(f"{env} has {name} already; apply it once")
        RecordConstructorArgs.__init__(self, **arguments)
        super(RecordConstructorArgs, self).__init__(env)  # type: ignore[call-arg]

    def _impose(self, **changes: Any) -> None:
        world = self.env.unwrapped
        conditions = dataclasses.replace(world.conditions, **changes)
        reshapes = not {"tasks", "notebook"}.isdisjoint(changes)
        for layer in _layers(self.env):
            own_spaces = layer._observation_space is not None or layer._action_space is not None
            if reshapes and own_spaces and not getattr(layer, "follows_world", False):
                raise LongTaskError(
                    f"{type(self).__name__} changes the spaces that {type(layer).__name__} was "
                    f"built for. Apply {type(self).__name__} first"
                )
        world.impose(conditions)

    def action_masks(self) -> Any:
        """The wrapped env's masks."""
        return self.env.unwrapped.action_masks()


def _layers(env: Any) -> list[Any]:
    return [] if env is env.unwrapped else [env, *_layers(env.env)]
