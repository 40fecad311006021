"""How a learned agent is built and trained, as data. A run stores its recipe in ``run.json``.

A value has Stable-Baselines3's name wherever it has the same meaning.
"""

import json
from ast import literal_eval
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from ..core.errors import LongTaskError, plain, unknown, whole_number
from ..core.trained import CAREER_LSTM_PPO, FAST, NOTEBOOK_PPO, migrated_recipe
from .memory_name import MemoryName

MAX_STEPS = 10**11
_MAX_ROLLOUT_SIZE = 2**22


def _as_pair(value: Any) -> Any:
    return value if isinstance(value, tuple | list) else (value, value)


def _as_list(value: Any) -> Any:
    if value is None:
        return []
    if isinstance(value, str):
        return value.split(",")
    return value if isinstance(value, tuple | list) else [value]


def _as_mixture(value: Any) -> Any:
    """A mixture as ``run.json`` gives it back, also from the text of a command line."""
    try:
        if isinstance(value, str):
            value = literal_eval(value)
        parts = json.loads(json.dumps(value))
    except (ValueError, SyntaxError, TypeError):
        raise ValueError("write it as in ({}, {'deadline': 4})") from None
    return [parts] if isinstance(parts, dict) else parts or ()


def _as_whole(value: Any) -> Any:
    """Turn a whole float into an int, since papers write a buffer of a million as 1e6."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


_Whole = Annotated[int, Field(strict=True), BeforeValidator(_as_whole)]
_Count = Annotated[int, Field(ge=1, le=4096, strict=True)]
_Steps = Annotated[_Whole, Field(ge=1, le=_MAX_ROLLOUT_SIZE)]
_Share = Annotated[float, Field(ge=0, le=1, strict=True)]
_Signed = Annotated[float, Field(ge=-1, le=1, strict=True)]
_Positive = Annotated[float, Field(gt=0, le=1e6, strict=True)]
_Flag = Annotated[bool, Field(strict=True)]
_Sizes = Annotated[tuple[_Count, ...], BeforeValidator(_as_list), Field(max_length=16)]
_SharePair = Annotated[tuple[_Share, _Share], BeforeValidator(_as_pair)]
_SignedPair = Annotated[tuple[_Signed, _Signed], BeforeValidator(_as_pair)]
_FeatureGroup = Literal["leader", "lead", "kind", "last_action"]

_EVERY_MODEL = (
    "steps",
    "n_envs",
    "n_steps",
    "batch_size",
    "learning_rate",
    "gamma",
    "max_grad_norm",
    "lengths",
    "reward_scale",
    "action_cost",
    "practice",
    "checkpoint_share",
)
_EVERY_PPO = (*_EVERY_MODEL, "n_epochs", "gae_lambda", "ent_coef", "vf_coef", "clip_range")
_EVERY_SB3 = ("net_arch", "n_stack")
_MASKABLE_PPO = (*_EVERY_PPO, *_EVERY_SB3, "clip_range_vf", "normalize_advantage", "target_kl")
_SB3_PPO = (*_MASKABLE_PPO, "use_sde", "sde_sample_freq")
HYPERPARAMETERS = {
    "PPO": _SB3_PPO,
    "MaskablePPO": _MASKABLE_PPO,
    "RecurrentPPO": (*_SB3_PPO, "lstm_hidden_size"),
    "DQN": (
        *_EVERY_MODEL,
        *_EVERY_SB3,
        "train_freq",
        "gradient_steps",
        "buffer_size",
        "learning_starts",
        "tau",
        "target_update_interval",
        "exploration_initial_eps",
        "exploration_final_eps",
        "exploration_fraction",
    ),
    FAST: (
        *_EVERY_PPO,
        "memory",
        "width",
        "window",
        "layers",
        "critic_layers",
        "features",
        "mixture",
        "warm_up",
        "greedy",
    ),
    NOTEBOOK_PPO: _SB3_PPO,
    CAREER_LSTM_PPO: (*_SB3_PPO, "lstm_hidden_size"),
}
"""The values of a recipe that each model reads."""


@dataclass(frozen=True)
class Rates:
    """The values of a recipe that move over a run, at one moment."""

    learning_rate: float
    ent_coef: float
    gamma: float
    gae_lambda: float
    clip_range: float = 0.2
    greedy: float = 0.0
    exploration_rate: float = 0.0
    """DQN's chance of a random action."""


@dataclass(frozen=True)
class Recipe:
    """A pair is (first, last): the value moves from one to the other over the run."""

    model: str = "PPO"
    env: str = "LongTask-v0"
    """The env to train on when none is named."""

    steps: Annotated[int, Field(ge=2, le=MAX_STEPS)] = 10_000_000
    n_envs: _Count = 256
    n_steps: _Steps = 32
    """Steps of each env between two updates. For DQN, the steps of its n-step return."""
    batch_size: Annotated[_Whole, Field(ge=2, le=_MAX_ROLLOUT_SIZE)] = 1024
    learning_rate: _SharePair = (3e-3, 0.0)
    gamma: _SharePair = (1 - 1 / 100, 1 - 1 / 300)
    """A short horizon, 1 / (1 - gamma), stops stalling. A long one makes care pay."""
    max_grad_norm: _Positive = 0.5
    lengths: Annotated[tuple[_Positive, _Positive], BeforeValidator(_as_pair)] = (1 / 32, 1)
    """The shortest and the longest training length, as multiples of the evaluated length."""
    reward_scale: _Positive = 1.0
    """Multiplies rewards in training, to lift small costs above the noise of the critic."""
    action_cost: _Share = 0.0
    """Taken off each reward in training, so that a stall is told from progress."""
    practice: bool = False
    """Train with the env's ``practice`` setting. No checkpoint is played with it."""
    checkpoint_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """How much of the last checkpoint's episodes each earlier one plays."""

    # Every PPO
    n_epochs: _Count = 2
    gae_lambda: _SharePair = (1 - 1 / 10, 1 - 1 / 15)
    ent_coef: _SignedPair = (0.05, 0.0)
    vf_coef: Annotated[float, Field(ge=0, le=1e6, strict=True)] = 0.5
    clip_range: _SharePair = (0.2, 0.2)

    # Stable-Baselines3's models
    net_arch: _Sizes = (64, 64)
    n_stack: _Count = 1
    """The observations that ``VecFrameStack`` shows at once."""
    clip_range_vf: _Positive | None = None
    normalize_advantage: _Flag = True
    target_kl: _Positive | None = None
    use_sde: _Flag = False
    sde_sample_freq: Annotated[_Whole, Field(ge=-1)] = -1
    lstm_hidden_size: _Count = 64

    # DQN
    train_freq: _Steps = 4
    gradient_steps: Annotated[_Whole, Field(ge=-1, le=_MAX_ROLLOUT_SIZE)] = 4
    buffer_size: Annotated[_Whole, Field(ge=1, le=10**9)] = 100_000
    learning_starts: Annotated[_Whole, Field(ge=0)] = 0
    tau: _Share = 1.0
    target_update_interval: Annotated[_Whole, Field(ge=1)] = 32_768
    exploration_initial_eps: _Signed = 0.15
    exploration_final_eps: _Signed = 0.01
    exploration_fraction: Annotated[float, Field(gt=0, le=1, strict=True)] = 1.0

    # fast-ppo
    memory: str = "none"
    """The model's name, with its settings."""
    width: _Count = 64
    """The size of the memory model's inputs and outputs."""
    window: _Count | None = None
    """The steps that the memory model sees, if not its own default."""
    layers: _Sizes = (64, 64)
    """The sizes of the actor's hidden layers."""
    critic_layers: _Sizes = (32, 32)
    features: Annotated[tuple[_FeatureGroup, ...], BeforeValidator(_as_list)] = ("leader", "lead")
    """What the network gets of ``Features``, beside the observation."""
    mixture: Annotated[tuple[dict[str, Any], ...], BeforeValidator(_as_mixture)] = ()
    """Changes to the env's settings, ``noise`` and ``deadline``. Each gets a share of the envs."""
    warm_up: _Share = 0.0
    """The share of the run, at its start, that plays only the first half of the mixture."""
    greedy: _SignedPair = (0.0, 0.0)
    """The share of the envs that play the likeliest action, and none while it is below 0.

    A greedy policy can repeat for ever an action that the sampled one soon leaves. These envs
    bring such loops into training, where they cost reward. Their steps are learned from as if
    sampled, so PPO's gradient is biased towards what greedy play earns.
    """
    stages: tuple[dict[str, Any], ...] = ()
    """What each stage of training changes, as ``stages.py`` describes. Most recipes have none."""
    first_step: int | None = None
    """In the recipe of a single stage, the step count at which it begins. It ends at ``steps``."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Recipe":
        """The recipe in a ``run.json`` of any format."""
        values = migrated_recipe(stored)
        names = ("model", "env", *HYPERPARAMETERS[values["model"]], "stages")
        return _checked({name: values[name] for name in names if name in values})

    def to_json(self) -> dict[str, Any]:
        """The values that its model reads."""
        values = asdict(self)
        names = ["model", "env", *HYPERPARAMETERS[self.model]]
        if self.stages:
            names.append("stages")
        return {name: values[name] for name in names}

    def with_hyper(self, changes: Mapping[str, Any]) -> "Recipe":
        """The recipe with these values, each checked. One number stands for both ends of a pair.

        A value holds in every stage. A change of ``steps`` keeps the stages in proportion.
        """
        known = HYPERPARAMETERS[self.model]
        values = self.to_json()
        if self.model == FAST and "net_arch" in changes:  # As in SB3, it sizes both networks.
            changes = dict(changes)
            sizes = changes.pop("net_arch")
            changes = {"layers": sizes, "critic_layers": sizes, **changes}
        for name, value in changes.items():
            if name not in known:
                raise unknown(f"hyperparameter of {self.model}", name, known)
            values[name] = plain(value)
        if "memory" in values and values["memory"] is None:  # A command line's "none" is None.
            values["memory"] = "none"
        if isinstance(values.get("memory"), str):
            values |= _sizes_in_name(values["memory"], changes)
        recipe = _checked(values)
        stages = [dict(stage) for stage in self.stages]
        for stage in stages:
            for name in changes.keys() - {"steps"}:
                stage.pop(name, None)
            if "steps" in stage:
                stage["steps"] = stage["steps"] * recipe.steps // self.steps
        return replace(recipe, stages=tuple(stages))

    @property
    def rollout_name(self) -> str:
        """The name of the value that gives each env's steps between two updates."""
        return "train_freq" if self.model == "DQN" else "n_steps"

    @property
    def rollout_size(self) -> int:
        """The steps of all envs between two updates."""
        return self.n_envs * getattr(self, self.rollout_name)

    def is_warming_up(self, steps: int) -> bool:
        """Whether only the first half of the mixture is played after this many steps."""
        first_step = self.first_step or 0
        return steps - first_step < self.warm_up * (self.steps - first_step)

    def at(self, steps: int) -> Rates:
        """The moving values after this many steps."""
        first_step = self.first_step or 0
        done = (steps - first_step) / (self.steps - first_step)
        epsilons = (self.exploration_initial_eps, self.exploration_final_eps)
        return Rates(
            learning_rate=_between(self.learning_rate, done),
            ent_coef=_between(self.ent_coef, done),
            gamma=_discount_between(self.gamma, done),
            gae_lambda=_discount_between(self.gae_lambda, done),
            clip_range=_between(self.clip_range, done),
            greedy=max(_between(self.greedy, done), 0),
            exploration_rate=_between(epsilons, min(done / self.exploration_fraction, 1)),
        )


_VALIDATOR = TypeAdapter(Recipe)


def _sizes_in_name(memory: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The memory model's settings that are hyperparameters too, and must be the same."""
    settings = MemoryName.parse(memory).settings
    sizes = {name: size for name, size in settings.items() if name in ("width", "window")}
    for name, size in sizes.items():
        if changes.get(name, size) != size:
            raise LongTaskError(f"give {name} once: with --memory or with --hyper")
    return sizes


def _between(ends: tuple[float, float], done: float) -> float:
    first, last = ends
    return first + (last - first) * done


def _discount_between(ends: tuple[float, float], done: float) -> float:
    """The discount at this share of a run, with its horizon 1 / (1 - discount) on a log scale."""
    first, last = ends
    if first == last or 1 in ends:  # No factor leads to an endless horizon.
        return _between(ends, done)
    return 1 - (1 - first) * ((1 - last) / (1 - first)) ** done


def _checked(values: dict[str, Any]) -> Recipe:
    """Make a recipe of these values. The first that is wrong raises a plain error."""
    try:
        recipe = _VALIDATOR.validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        reason = first["msg"].replace("Input", "it").removeprefix("Value error, ")
        raise LongTaskError(f"{name} can't be {values[name]!r}: {reason}") from None
    least = 1 if recipe.model == "DQN" else 2  # PPO divides by the spread of its advantages.
    name = f"n_envs times {recipe.rollout_name}"
    whole_number(name, recipe.rollout_size, least, _MAX_ROLLOUT_SIZE)
    if recipe.lengths[0] > recipe.lengths[1]:
        raise LongTaskError(f"lengths must be (shortest, longest); got {recipe.lengths}")
    return recipe
