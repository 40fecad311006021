"""Our text envs as environments for TRL's ``GRPOTrainer``.

Importing this turns off TRL's telemetry, unless ``HF_HUB_DISABLE_TELEMETRY`` is set.
"""

import inspect
import operator
import os
from collections.abc import Callable
from functools import reduce
from statistics import fmean
from typing import Any, ClassVar, Literal

from ..agents.react.prompts import role
from ..core.errors import LongTaskError, require
from ..runner.config import EnvConfig
from ..wrappers.base import conditions_of
from .episode import ToolEpisode, config_of
from .export import training_seeds

__all__ = ["dataset", "environment"]

require("trl", "trl")
if "HF_HUB_DISABLE_TELEMETRY" not in os.environ:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # The hub's library reads the variable once, when it is first imported.
    vars(require("huggingface_hub.constants", "trl"))["HF_HUB_DISABLE_TELEMETRY"] = True

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "null": type(None)}


def dataset(episodes: int, seed: int = 0) -> Any:
    """A ``train_dataset`` with a row for each episode, on seeds that evaluation never uses."""
    seeds = training_seeds(episodes, seed)
    prompt = [{"role": "system", "content": role("native")}, {"role": "user", "content": ""}]
    columns = {"prompt": [prompt] * len(seeds), "seed": seeds}
    return require("datasets", "trl").Dataset.from_dict(columns)


def environment(env: str = "LongTask-v0", **settings: Any) -> type:
    """An ``environment_factory``, whose tools have the names that ``react`` gives them.

    Args:
        env: A chain or assistant id.
        **settings: As for ``longtask.train.evaluate``, such as ``length`` or ``deadline``.
            The reward is for progress, unless ``reward="success"``.
    """
    config = config_of(env, settings)
    probe = ToolEpisode(config, 0, 0)
    if config.traits.form == "text" and conditions_of(probe.played.env).corruption:
        raise LongTaskError("noise renames this env's tools, and TRL's are fixed. Leave noise out")
    methods = {function["name"]: _method(**function) for function in probe.offer.functions}
    return type("Progress", (_Environment,), methods | {"_config": config})


class _Environment:
    """TRL takes each other public method for a tool."""

    _config: ClassVar[EnvConfig]
    _episode: ToolEpisode

    def reset(self, seed: int | None = None, **_: Any) -> str:
        """The rollouts of a group share a row, and so meet the same task with the same luck."""
        if seed is None:
            raise LongTaskError("each row needs a seed. Give train_dataset=grpo.dataset(1000)")
        self._episode = ToolEpisode(self._config, seed, seed)
        if missing := [name for name in self._episode.offer.names if not hasattr(self, name)]:
            raise LongTaskError(
                f"seed {seed} has the tool {missing[0]}, which seed 0 lacks, and TRL's tools are "
                "fixed. Use settings that give every episode the same tools, such as delegated=0"
            )
        return self._episode.opening

    def get_reward(self) -> float:
        """The share of the task that was done right, or its mean over a career.

        Only a success earns 1: a task that fails after its last step loses that step.
        """
        rows = self._episode.finish()
        if self._config.settings.get("reward") == "success":
            return fmean(bool(x["success"]) for x in rows)
        return fmean(
            x["success"] or min(x["progress"] or 0, x["length"] - 1) / x["length"] for x in rows
        )


def _method(name: str, description: str, parameters: dict[str, Any]) -> Callable[..., str]:
    """TRL reads a tool's schema from its signature and its docstring. The env checks the call."""

    def method(self: _Environment, /, **arguments: Any) -> str:
        return self._episode.call(name, arguments)

    schemas, required = parameters["properties"], parameters.get("required", ())
    kind, empty = inspect.Parameter, inspect.Parameter.empty
    hints = {key: _hint(schema) for key, schema in schemas.items()}
    named = [
        kind(key, kind.KEYWORD_ONLY, default=empty if key in required else None, annotation=hint)
        for key, hint in hints.items()
    ]
    lines = [f"    {key}: {x.get('description') or key}" for key, x in schemas.items()]
    method.__name__, method.__annotations__ = name, hints
    method.__doc__ = "\n".join([description or name, *["", "Args:"] * bool(lines), *lines])
    vars(method)["__signature__"] = inspect.Signature([kind("self", kind.POSITIONAL_ONLY), *named])
    return method


def _hint(schema: dict[str, Any]) -> Any:
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    if "anyOf" in schema:
        return reduce(operator.or_, map(_hint, schema["anyOf"]))
    if schema.get("type") == "array":
        return list[_hint(schema["items"])] if schema.get("items") else list  # type: ignore[misc]
    return _TYPES.get(schema.get("type", ""), dict)
