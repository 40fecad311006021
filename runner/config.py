"""An env as plain data: an id, its settings and its wrappers."""

import dataclasses
import functools
import inspect
import json
from contextlib import closing, suppress
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, TypeVar

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from .. import wrappers
from ..agents.protocol import Abilities
from ..core.conditions import Conditions
from ..core.contract import broken, keeps_records
from ..core.errors import LongTaskError, flag, plain, unknown
from ..core.keywords import parse_keywords
from ..core.loading import load_attribute
from ..core.secrets import blank
from ..core.seeding import check_seeding
from ..core.seeds import narrow_seed
from ..core.sharing import copies_error, shared_state
from ..core.traits import Traits, traits_of
from ..wrappers.base import conditions_of, layers
from ..wrappers.conditions import MEASURED, NOISE_LEVELS, NOISE_RATES

DEFAULT_ENV = "LongTask-v0"
_CAREER = ("tasks", "drift", "control")
_FOR_WRAPPERS = (*_CAREER, "notebook", "deadline_steps", "seconds_per_step")
_NOT_SETTINGS = {
    *("id", "render_mode", "disable_env_checker", "wrappers", "processes"),
    *("num_envs", "vectorization_mode", "vector_kwargs", "autoreset_mode", "threads"),
}
_Env = TypeVar("_Env", gym.Env, gym.vector.VectorEnv)


@dataclass(frozen=True)
class EnvConfig:
    """``settings`` go to ``gym.make``, except those of wrappers that the env doesn't name itself.

    ``env`` is a registered id, or ``module:id`` for one that importing the module registers.
    """

    env: str = DEFAULT_ENV
    settings: dict[str, Any] = field(default_factory=dict)
    noise: str | None = None
    deadline: float | None = None
    latency: float | str | None = None
    success: str | None = None

    def __post_init__(self) -> None:
        vars(self).update(plain(vars(self)))  # Through ``vars``, as the class is frozen.
        vars(self)["env"] = str(self.env).removeprefix("longtask:")
        blank(self.settings)  # From here on, ``redact`` knows the secrets among them.
        reserved = _NOT_SETTINGS - self._parameters()
        for name in self.settings.keys() & reserved:
            raise LongTaskError(f"unknown setting {name!r}: it belongs to Gymnasium. Leave it out")

    @property
    def module(self) -> str:
        return self.env.rpartition(":")[0]

    @property
    def spec(self) -> EnvSpec:
        if self.module:
            load_attribute(f"{self.module}:", "env")
        name = self.env.rpartition(":")[2]
        if name not in gym.registry:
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

    @functools.cached_property
    def shared_state(self) -> str | None:
        """Why only one copy of it may be in play at a time, if that is so."""
        if str(self.spec.entry_point).startswith("longtask."):
            return None
        return shared_state(functools.partial(self._make_bare, disable_env_checker=True))

    def check_copies(self) -> None:
        """Refuse an env whose copies disturb one another, for a caller that plays several."""
        if self.shared_state:
            raise copies_error(self.shared_state)

    @property
    def measures_latency(self) -> bool:
        return self.latency == MEASURED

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
        """Refuse an env that can't be measured, or can't repeat its tasks if that is asked."""
        if self.traits.unfit:
            raise LongTaskError(self.traits.unfit)
        if repeats > 1 and not self.traits.takes_task:
            raise LongTaskError(
                f"{self.env} can't repeat a task with other luck, since its seed fixes both. "
                "Leave out repeats, and play more episodes"
            )
        if not (self.traits.takes_task or vars(self).get("_was_tried")):
            make = functools.partial(self._make_bare, disable_env_checker=True)
            with closing(make()) as env:
                _check_api(env)
            check_seeding(make)
            _ = self.shared_state  # Cache it now, so that workers get it with the config.
            vars(self)["_was_tried"] = True  # The checks play a few episodes, so once will do.

    def fields(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in dataclasses.fields(self)}

    def to_json(self) -> dict[str, Any]:
        """Its fields, secrets included. ``blank`` them to show or store them."""
        fields = self.fields()
        if self.success is None:  # As in the run folders of format 1.
            del fields["success"]
        return json.loads(json.dumps(fields, default=repr))

    def with_settings(self, **settings: Any) -> "EnvConfig":
        return dataclasses.replace(self, settings=self.settings | settings)

    def for_agent(self, agent: Abilities) -> "EnvConfig":
        """This env with the notebook that an agent uses, and its decision time charged."""
        config = self.with_settings(notebook=True) if agent.uses_notebook else self
        if agent.decision_seconds and not self.measures_latency:
            seconds = float(self.latency or 0) + agent.decision_seconds
            return dataclasses.replace(config, latency=seconds)
        _, wrapper_settings = self._split()
        if self.latency is None and "seconds_per_step" in wrapper_settings:
            raise LongTaskError("seconds_per_step has no effect alone. Add --latency SECONDS")
        return config

    def make(self, **keywords: Any) -> gym.Env:
        env = self._make_bare(**keywords)
        if any(isinstance(layer, wrappers.AsTask) for layer in layers(env)):
            if self.success is not None:
                raise LongTaskError(f"{self.env} is registered with AsTask. Leave out --success")
        elif not keeps_records(env):
            env = wrappers.AsTask(env, self.success or "info")
        elif self.success is not None:
            raise LongTaskError(f"{self.env} judges its tasks itself. Leave out --success")
        return self._wrap(env, wrappers)

    def make_vec(self, num_envs: int, **keywords: Any) -> gym.vector.VectorEnv:
        if not self.has_batch:
            if num_envs > 1:
                self.check_copies()
            return gym.vector.SyncVectorEnv([self.make] * num_envs, **keywords)
        own, _ = self._split()
        envs = gym.make_vec(self.spec.id, num_envs, **own, **keywords)
        return self._wrap(envs, wrappers.vector)

    def _make_bare(self, **keywords: Any) -> gym.Env:
        """The env as ``gym.make`` gives it, before any of our wrappers."""
        blank(self.settings)  # A worker gets its config without ``__post_init__``.
        own, _ = self._split()
        try:
            return gym.make(self.spec.id, **own, **keywords)
        except LongTaskError:
            raise
        except Exception as error:
            cause = blank(f"{type(error).__name__}: {error}")
            flags = ["--length"] if "length" in own else []
            if own.keys() != {"length"}:
                flags.append("--set")
            fix = f"Check {' and '.join(flags)}"
            raise LongTaskError(f"can't make {self.env} ({cause}). {fix}") from error

    def _parameters(self) -> set[str]:
        """The names of the constructor's parameters, or none if there are no settings to place."""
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
        names = set(_FOR_WRAPPERS) - self._parameters()
        own = {name: value for name, value in self.settings.items() if name not in names}
        theirs = {name: value for name, value in self.settings.items() if name in names}
        return own, theirs

    def _wrap(self, env: _Env, kit: ModuleType) -> _Env:
        """Apply the conditions. ``kit`` has the wrappers for a single env, or for a vector env."""
        _, settings = self._split()
        if self.deadline is not None:
            env = kit.Deadline(env, self.deadline, steps=settings.get("deadline_steps"))
        elif "deadline_steps" in settings:
            raise LongTaskError("deadline_steps has no effect alone. Add --deadline 1")
        if self.latency is not None:
            step_seconds = settings.get("seconds_per_step", 1.0)
            env = kit.Latency(env, self.latency, seconds_per_step=step_seconds)
        career = {name: settings[name] for name in _CAREER if name in settings}
        if career:
            career.setdefault("tasks", conditions_of(env).tasks)
            if career["tasks"] is None:
                raise LongTaskError("a career needs a number of tasks, as in tasks=8")
            env = kit.SequentialMemory(env, **career)
        if flag("notebook", settings.get("notebook", False)):
            env = kit.Notebook(env)
        if self.noise is not None:
            env = kit.Noise(env, **_noise_keywords(self.noise))
        return env


def _check_api(env: gym.Env) -> None:
    """Refuse an env that was written for the old Gym, before it fails deep inside a wrapper."""
    inner = env.unwrapped
    try:
        inspect.signature(inner.reset).bind(seed=0, options=None)
    except TypeError:
        raise broken("spaces", "its reset must take the keywords seed and options") from None
    start = inner.reset(seed=0)
    if not (isinstance(start, tuple) and len(start) == 2 and isinstance(start[1], dict)):
        raise broken("spaces", "its reset must return (observation, info), as Gymnasium's do")
    is_text = isinstance(inner.action_space, gym.spaces.Text)
    step = None
    with suppress(Exception):  # A random action may be illegal.
        step = inner.step("" if is_text else inner.action_space.sample())
    if step is not None and len(step) != 5:
        wanted = "(observation, reward, terminated, truncated, info)"
        raise broken("spaces", f"its step must return {wanted}, as Gymnasium's do")


def _noise_keywords(noise: object) -> dict[str, Any]:
    """The keywords for ``Noise``, from a level or from rates such as ``corruption=0.02``."""
    if isinstance(noise, str) and noise in NOISE_LEVELS:
        return {"level": noise}
    if not isinstance(noise, str) or "=" not in noise:
        also = ", or give rates by name, as in --noise action_failure=0.1,corruption=0.02"
        raise unknown("noise level", noise, NOISE_LEVELS, also)
    rates = parse_keywords(noise)
    for name in rates.keys() - set(NOISE_RATES):
        raise unknown("noise rate", name, NOISE_RATES)
    return rates
