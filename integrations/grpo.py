"""Any text env as an environment for TRL's ``GRPOTrainer``.

Importing this turns off TRL's telemetry, unless ``HF_HUB_DISABLE_TELEMETRY`` is set.
"""

import keyword
import operator
import os
from collections.abc import Callable
from contextlib import closing
from functools import reduce
from inspect import Parameter, Signature
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from ..agents.react.prompts import role
from ..core.errors import LongTaskError, require
from ..runner.config import EnvConfig
from ..runner.text.rows import Row
from ..runner.text.session import TextSession
from ..wrappers.base import conditions_of
from .export import MAX_EPISODES, training_seeds
from .frameworks import STOPPED, config_of, tell
from .leaving import FAILURE, check_rule, leave

if TYPE_CHECKING:
    from datasets import Dataset

__all__ = ["dataset", "environment"]

require("trl", "trl")
if "HF_HUB_DISABLE_TELEMETRY" not in os.environ:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # The hub's library reads the variable once, when it is first imported.
    _hub_constants: Any = require("huggingface_hub.constants", "trl")
    _hub_constants.HF_HUB_DISABLE_TELEMETRY = True

_STOPPED_EARLY = "the rollout stopped before the episode ended"
_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "null": type(None)}


def dataset(episodes: int, seed: int = 0) -> "Dataset":
    """A ``train_dataset`` with a row for each episode, on seeds that evaluation never uses."""
    seeds = training_seeds(episodes, seed)
    prompt = [{"role": "system", "content": role("native")}, {"role": "user", "content": ""}]
    columns = {"prompt": [prompt] * len(seeds), "seed": seeds}
    return require("datasets", "trl").Dataset.from_dict(columns)


def environment(env: str = "LongTask-v0", *, leaving: str = FAILURE, **settings: Any) -> type:
    """An ``environment_factory``, whose tools have the names that ``react`` gives them.

    Args:
        env: A chain id, or any env with ``Text`` spaces. One without tools gets ``reply(text)``.
        leaving: With "failure", a rollout that stops before its task ends has failed it. With
            "unscored" it gets no reward, and TRL leaves it out of its group.
        **settings: As for ``longtask.train.evaluate``, such as ``length`` or ``deadline``.
            The reward is for progress, unless ``reward="success"``.
    """
    pays_progress = settings.get("reward") != "success"
    if not pays_progress:
        del settings["reward"]  # It is this function's setting, so the env need not know it.
    config = config_of(env, settings)
    with closing(TextSession(config, 0, 0)) as trial:
        if config.traits.form == "text" and conditions_of(trial.env).corruption:
            raise LongTaskError(
                "noise renames this env's tools, and TRL's are fixed. Leave noise out"
            )
        methods = {tool["name"]: _method(tool) for tool in trial.offer.functions}
    # TRL makes instances with no arguments, and takes their methods for tools. So this env gets a
    # subclass of its own, which holds its settings and has a method for each tool.
    fixed = {"_config": config, "_leaving": check_rule(leaving), "_pays_progress": pays_progress}
    return type("Progress", (_Environment,), {**methods, **fixed})


class _Environment:
    """One rollout. TRL takes every public method but ``reset`` and ``get_reward`` for a tool."""

    _config: ClassVar[EnvConfig]
    _leaving: ClassVar[str]
    _pays_progress: ClassVar[bool]
    _session: TextSession

    def reset(self, seed: int | None = None, **_: Any) -> str:
        """Begin the episode of a dataset's row, and return its introduction.

        The rollouts of a group share a row, and so meet the same task with the same luck.
        """
        if seed is None:
            raise LongTaskError("each row needs a seed. Give train_dataset=grpo.dataset(1000)")
        # Some envs take only 31 bits. The block's start is narrowed, so its seeds stay distinct.
        place_in_block = seed % MAX_EPISODES
        block_start = seed - place_in_block
        seed = self._config.first_seed(block_start) + place_in_block
        self._session = TextSession(self._config, seed, seed)
        self._fault: Exception | None = None
        for name in self._session.offer.names:
            if not hasattr(self, name):
                raise LongTaskError(
                    f"seed {seed} has the tool {name}, which seed 0 lacks, and TRL's tools are "
                    "fixed. Use settings that give every episode the same tools, such as "
                    "delegated=0"
                )
        return self._session.introduction

    def get_reward(self) -> float | None:
        """The share of the task that was done right, or its mean over a career.

        After an outage it is None, for which TRL leaves the rollout out of its group.
        """
        if self._fault is not None:
            raise self._fault
        session = self._session
        leave(session, self._leaving, STOPPED, _STOPPED_EARLY)
        session.close()
        forfeits_rest = session.stop_reason == _STOPPED_EARLY and self._leaving == FAILURE
        has_unscored_task = any(row["success"] is None for row in session.rows)
        # If the model just stopped, the career's later tasks earn 0. Anything else is an outage.
        if has_unscored_task and not forfeits_rest:
            return None
        return fmean(self._earned(row) for row in session.rows)

    def _earned(self, row: Row) -> float:
        """A task's reward. Only success earns 1: failing after the last step loses that step."""
        if row["success"]:
            return 1.0
        if not (self._pays_progress and row["progress"] and row["length"]):
            return 0.0
        return min(row["progress"], row["length"] - 1) / row["length"]

    def _call(self, name: str, arguments: dict[str, Any]) -> str:
        try:
            return tell(self._session, self._session.action_for(name, arguments))
        except Exception as fault:  # TRL only shows it to the model, so get_reward raises it too.
            self._fault = fault
            raise


def _method(tool: dict[str, Any]) -> Callable[..., str]:
    """A method that calls this tool, with the signature and docstring that TRL reads as its schema.

    It passes on any arguments, since the env checks the call.
    """
    name = tool["name"]
    schemas = tool["parameters"].get("properties", {})
    required = tool["parameters"].get("required", ())
    _check_names(name, list(schemas))

    def method(self: _Environment, /, **arguments: Any) -> str:
        return self._call(name, arguments)

    hints = {key: _hint(schema) for key, schema in schemas.items()}
    parameters = [Parameter("self", Parameter.POSITIONAL_ONLY)]
    for key, hint in hints.items():
        default = Parameter.empty if key in required else None
        parameters.append(Parameter(key, Parameter.KEYWORD_ONLY, default=default, annotation=hint))

    doc = [tool["description"] or name]
    if schemas:
        doc += ["", "Args:"]
        doc += [f"    {key}: {schema.get('description') or key}" for key, schema in schemas.items()]

    method.__name__ = name
    method.__doc__ = "\n".join(doc)
    method.__annotations__ = hints
    method.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return method


def _check_names(tool: str, parameters: list[str]) -> None:
    if tool.startswith("_") or hasattr(_Environment, tool):
        raise LongTaskError(f"TRL can't offer a tool that is called {tool}. Rename it in the env")
    for name in parameters:
        if not name.isidentifier() or keyword.iskeyword(name) or name == "self":
            raise LongTaskError(
                f"TRL can't offer {tool}, as its parameter {name!r} is no name for a Python "
                "parameter. Rename it in the env"
            )


def _hint(schema: dict[str, Any]) -> Any:
    """The Python type for a JSON schema."""
    kind = schema.get("type", "object")
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    if "anyOf" in schema:
        return reduce(operator.or_, map(_hint, schema["anyOf"]))
    if isinstance(kind, list):
        return reduce(operator.or_, (_hint(schema | {"type": each}) for each in kind))
    if kind == "array":
        return list[_hint(schema["items"])] if schema.get("items") else list  # type: ignore[misc]
    return _TYPES.get(kind, dict)
