"""An env as plain data: an id, its settings and its wrappers."""

import dataclasses
import functools
import inspect
import json
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from .. import wrappers
from ..agents.protocol import Abilities
from ..core.conditions import Conditions
from ..core.errors import LongTaskError, plain, unknown
from ..core.loading import load_attribute
from ..core.seeds import narrow_seed
from ..core.traits import Traits, traits_of
from ..wrappers.base import conditions_of, layers

_CAREER = ("tasks", "drift", "control")
_FOR_WRAPPERS = (*_CAREER, "notebook", "deadline_steps", "seconds_per_step")
_NOT_SETTINGS = {
    *("id", "render_mode", "disable_env_checker", "wrappers", "processes"),
    *("num_envs", "vectorization_mode", "vector_kwargs", "autoreset_mode", "threads"),
}


@dataclass(frozen=True)
class EnvConfig:
    """``settings`` go to ``gym.make``, except those of wrappers that the env doesn't name itself.

    ``env`` is a registered id, or ``module:id`` for one that importing the module registers.
    """

    env: str = "LongTask-v0"
    settings: dict[str, Any] = field(default_factory=dict)
    noise: str | None = None
    deadline: float | None = None
    latency: float | str | None = None
    success: str | None = None

    def __post_init__(self) -> None:
        vars(self).update(plain(vars(self)))
        vars(self)["env"] = str(self.env).removeprefix("longtask:")
        for name in self.settings.keys() & _NOT_SETTINGS - self._parameters():
            raise LongTaskError(f"unknown setting {name!r}: it belongs to Gymnasium. Leave it out")

    @property
    def module(self) -> str:
        return self.env.rpartition(":")[0]

    @property
    def spec(self) -> EnvSpec:
        if self.module:
            load_attribute(f"{self.module}:", "env")
        if (name := self.env.rpartition(":")[2]) not in gym.registry:
            raise unknown("env id", name, gym.registry, ", or module:id if a module registers it")
        return gym.registry[name]

    @functools.cached_property
    def traits(self) -> Traits:
        with closing(self.make()) as env:
            return traits_of(env)

    @functools.cached_property
    def career(self) -> Conditions:
        """Its ``tasks``, ``drift`` and ``control``, whoever enforces them."""
        with closing(self.make()) as env:
            return conditions_of(env)

    @property
    def has_batch(self) -> bool:
        """Whether its own vector env starts any episode in any slot, with no wrapper left out."""
        spec = self.spec
        bare = not (spec.additional_wrappers or self.success)
        return bool(spec.vector_entry_point) and bare and self.traits.takes_task

    def is_text_for(self, agent: Abilities) -> bool:
        """Whether this agent plays it as text, one episode at a time, and not in a batch."""
        return agent.reads_text or self.traits.form == "text"

    def first_seed(self, first: int) -> int:
        """Where a block of ``core.seeds`` starts for this env.

        An env that takes a task takes seeds of 63 bits. Any other gets 31.
        """
        return first if self.traits.takes_task else narrow_seed(first)

    def check_for_evaluation(self, repeats: int = 1) -> None:
        if self.traits.unfit:
            raise LongTaskError(self.traits.unfit)
        if repeats > 1 and not self.traits.takes_task:
            raise LongTaskError(
                f"{self.env} can't repeat a task with other luck, since its seed fixes both. "
                "Leave out repeats, and play more episodes"
            )

    def to_json(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self)
        if self.success is None:  # As in the run folders of format 1.
            del fields["success"]
        return json.loads(json.dumps(fields, default=repr))

    def with_settings(self, **settings: Any) -> "EnvConfig":
        return dataclasses.replace(self, settings=self.settings | settings)

    def for_agent(self, agent: Abilities) -> "EnvConfig":
        """This env with the notebook that an agent uses, and its decision time charged."""
        config = self.with_settings(notebook=True) if agent.uses_notebook else self
        if agent.decision_seconds and not isinstance(self.latency, str):
            return dataclasses.replace(config, latency=(self.latency or 0) + agent.decision_seconds)
        return config

    def make(self, **keywords: Any) -> gym.Env:
        own, rest = self._split()
        try:
            env = gym.make(self.spec.id, **own, **keywords)
        except LongTaskError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise LongTaskError(f"can't make {self.env} ({cause}). Check --set") from error
        if any(isinstance(layer, wrappers.AsTask) for layer in layers(env)):
            if self.success is not None:
                raise LongTaskError(f"{self.env} is registered with AsTask. Leave out --success")
        elif self.success is not None or not hasattr(env.unwrapped, "finished_tasks"):
            env = wrappers.AsTask(env, self.success or "info")
        return self._wrap(env, wrappers, rest)

    def make_vec(self, num_envs: int, **keywords: Any) -> gym.vector.VectorEnv:
        if not self.has_batch:
            return gym.vector.SyncVectorEnv([self.make] * num_envs, **keywords)
        own, rest = self._split()
        envs = gym.make_vec(self.spec.id, num_envs, **own, **keywords)
        return self._wrap(envs, wrappers.vector, rest)

    def _parameters(self) -> set[str]:
        creator: Any = self.spec.entry_point
        if not self.settings:
            return set()
        try:
            creator = load_env_creator(creator) if isinstance(creator, str) else creator
        except (ImportError, gym.error.Error) as error:
            raise LongTaskError(f"can't make {self.env} ({error})") from error
        return set(inspect.signature(creator).parameters) - {"render_mode", "processes"}

    def _split(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The env's own settings, and the wrappers'."""
        theirs = set(_FOR_WRAPPERS) - self._parameters()
        own = {key: x for key, x in self.settings.items() if key not in theirs}
        return own, {key: x for key, x in self.settings.items() if key in theirs}

    def _wrap(self, env: Any, kit: Any, settings: dict[str, Any]) -> Any:
        clock = {key: x for key, x in settings.items() if key == "seconds_per_step"}
        if self.success is not None and traits_of(env).family:
            raise LongTaskError(f"{self.env} judges its tasks itself. Leave out --success")
        if self.deadline is not None:
            steps = {"steps": settings["deadline_steps"]} if "deadline_steps" in settings else {}
            env = kit.Deadline(env, self.deadline, **steps)
        if self.latency is not None:
            env = kit.Latency(env, self.latency, **clock)
        if career := {key: settings[key] for key in _CAREER if key in settings}:
            if career.setdefault("tasks", conditions_of(env).tasks) is None:
                raise LongTaskError("a career needs a number of tasks, as in tasks=8")
            env = kit.SequentialMemory(env, **career)
        if not isinstance(notebook := settings.get("notebook", False), bool):
            raise LongTaskError(f"notebook must be true or false; got {notebook!r}")
        if notebook:
            env = kit.Notebook(env)
        if self.noise is not None:
            env = kit.Noise(env, self.noise)
        return env
