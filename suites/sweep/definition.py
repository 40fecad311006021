"""A sweep's definition, checked in full before anything is played. See docs/sweeps.md."""

import itertools
import math
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ...core.errors import LongTaskError, unknown, whole_number
from ...core.secrets import blank
from ...core.seeds import MAX_RUN_SEED
from ...core.yaml_files import within
from ...runner.config import EnvConfig
from .formulas import Formula, Point
from .learning import plan_training
from .reading import Count, Keys, Number, Text, Value, read

MAX_COMBINATIONS = 256
MAX_EPISODES = 5_000_000
"""The most tasks in a whole experiment, counting repeats and checkpoints."""
MIN_EPISODES = 20
QUICK = 10
"""A quick run divides episodes and training steps by this."""
MAX_LINES = 12
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_WRAPPERS = ("noise", "deadline", "latency", "success")


@dataclass(frozen=True)
class Combination:
    """One value of each variable in ``vary``, and what is played with them.

    Attributes:
        training: The settings of a training run, if ``agent`` is an algorithm.
    """

    point: Point
    agent: str
    world: EnvConfig
    training: dict[str, Any] | None


def _listed(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


class Claim(Keys):
    """It holds if the whole interval of ``value`` lies between ``above`` and ``below``."""

    text: Text
    value: Text
    above: Number = -math.inf
    below: Number = math.inf
    each: Annotated[list[Text], BeforeValidator(_listed)] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        has_a_limit = math.isfinite(self.above) or math.isfinite(self.below)
        if not has_a_limit or self.above >= self.below:
            raise LongTaskError("give `above`, `below`, or both with `above` the smaller")
        return self


class PlotSpec(Keys):
    """A plot of ``y``, a formula or named formulas, against ``x``, whose values are ``at``."""

    x: Text
    y: Text | dict[str, Text]
    at: list[Number] = Field([], min_length=1, max_length=64)
    label: Text = ""
    log: Literal["", "x", "y", "xy"] = ""


class TrainSpec(Keys):
    """How an experiment trains. ``length`` is that of the tasks then, if it isn't the world's."""

    steps: Count = Field(ge=1000, le=10**11)
    checkpoints: Count = Field(ge=1, le=64)
    length: Value = None


class Experiment(Keys):
    """A grid of agents and envs, with claims about it. docs/sweeps.md explains each key."""

    name: Text
    note: Text = ""
    agent: Text = ""
    world: dict[str, Value] = Field({})
    vary: dict[str, Annotated[list[Value], Field(min_length=1, max_length=MAX_COMBINATIONS)]] = (
        Field({})
    )
    episodes: Count = Field(1000, ge=MIN_EPISODES, le=10**6)
    repeats: Count = Field(1, ge=1, le=1000)
    train: TrainSpec | None = None
    claims: list[Claim] = Field([], min_length=1, max_length=32)
    plot: PlotSpec | None = None

    def check(self) -> None:
        """Check what no single key shows. This makes each env, and tries each formula."""
        has_one_agent = bool(self.agent)
        varies_agent = "agent" in self.vary
        if has_one_agent == varies_agent:  # Both, or neither.
            raise LongTaskError("give `agent` once: by itself, or as a list in vary")
        if not (self.claims or self.plot):
            raise LongTaskError("it would show nothing. Add `claims` or a `plot`")
        self.check_grid()
        for number, claim in enumerate(self.claims, 1):
            with within(f"claim {number}"):
                self.formula(claim.value).check(points(self.variables, claim.each))
        if self.plot:
            with within("plot"):
                self._complete_plot(self.plot)

    def check_grid(self) -> None:
        """Check the combinations that would be played. This makes each env."""
        self._check_vary()
        tasks_in_all = sum(combination.world.career.tasks or 1 for combination in self.combinations)
        checkpoints = self.train.checkpoints + 1 if self.train else 1
        if tasks_in_all * self.episodes * self.repeats * checkpoints > MAX_EPISODES:
            raise LongTaskError(f"an experiment may play up to {MAX_EPISODES:,} tasks. Split it")

    def _check_vary(self) -> None:
        for point in points(self.vary, list(self.vary)):
            blank(self._agent_at(point))  # It shows which of the values filled in are secrets.
        for key, values in self.vary.items():
            if key in ("position", "checkpoint") or key in self.world:
                raise LongTaskError(f"{key} is in world, or a variable already. Drop it from vary")
            if len(set(values)) < len(values):
                raise LongTaskError(f"vary's {key} has a value twice. Drop one")
            if len({describe({key: value}) for value in values}) < len(values):
                raise LongTaskError(
                    f"vary's {key} has values that differ only in a secret, which is never shown. "
                    "Give each an experiment of its own"
                )

    def _complete_plot(self, plot: PlotSpec) -> None:
        """Fill in what the plot leaves out, and try its formulas."""
        is_variable = plot.x in self.variables
        has_own_values = bool(plot.at)
        if is_variable == has_own_values:  # Both, or neither.
            known = ", ".join(self.variables)
            raise LongTaskError(f"x must be one of {known}, or a new name with values in `at`")
        plot.at = plot.at or self.variables[plot.x]
        plot.label = plot.label or (plot.y if isinstance(plot.y, str) else "value")
        lines = self.lines(plot)
        if not 0 < len(lines) <= MAX_LINES:
            raise LongTaskError(
                f"a plot has 1 to {MAX_LINES} lines. Name them: y: {{NAME: FORMULA, ...}}"
            )
        for formula, point in lines.values():
            formula.check(point | {plot.x: value} for value in plot.at)

    @cached_property
    def combinations(self) -> list[Combination]:
        return [self._combination(point) for point in points(self.vary, list(self.vary))]

    def _combination(self, point: Point) -> Combination:
        agent = self._agent_at(point)
        world = self._world_at(point)
        world.check_for_evaluation(self.repeats)
        train = self.train
        if train is None:
            return Combination(point, agent, world, None)
        train_world = world if train.length is None else world.with_settings(length=train.length)
        seed = whole_number("seed", point.get("seed", 0), 0, MAX_RUN_SEED)
        training = plan_training(agent, train_world, train.steps, train.checkpoints, seed)
        return Combination(point, agent, world, training)

    def _agent_at(self, point: Point) -> str:
        """The agent's name, with each ``{key}`` in it filled from the point."""
        template = str(point.get("agent", self.agent))
        for key in _PLACEHOLDER.findall(template):
            if key not in point:
                raise LongTaskError(f"the agent has {{{key}}}, which isn't in vary. Add it")
        return _PLACEHOLDER.sub(lambda match: _written(point[match[1]]), template)

    def _world_at(self, point: Point) -> EnvConfig:
        """The world, with those values of the point that aren't the agent's."""
        of_the_agent = {"agent", "seed"} if self.train else {"agent"}
        for template in self.vary.get("agent", [self.agent]):
            of_the_agent.update(_PLACEHOLDER.findall(str(template)))
        varied = {key: value for key, value in point.items() if key not in of_the_agent}
        settings = self.world | varied
        env = str(settings.pop("env", "LongTask-v0"))
        wrappers = {key: settings.pop(key) for key in _WRAPPERS if key in settings}
        return EnvConfig(env, settings, **wrappers)

    @cached_property
    def variables(self) -> dict[str, list]:
        """What a formula may choose tasks by, with the values of each."""
        variables = dict(self.vary)
        if self.train:
            variables["checkpoint"] = list(range(self.train.checkpoints + 1))
        positions = min(combination.world.career.tasks or 0 for combination in self.combinations)
        if positions:
            variables["position"] = list(range(positions))
        return variables

    def formula(self, text: str) -> Formula:
        return Formula(text, self.variables, self.repeats)

    def lines(self, plot: PlotSpec) -> dict[str, tuple[Formula, Point]]:
        """A line for each named formula, or for each combination of the variables left open."""
        if isinstance(plot.y, dict):
            return {name: (self.formula(text), {}) for name, text in plot.y.items()}
        formula = self.formula(plot.y)
        settled = {plot.x, "position", *formula.always_set}
        left_open = [key for key in self.variables if key not in settled]
        return {describe(point): (formula, point) for point in points(self.variables, left_open)}


class _SweepFile(Keys):
    title: Text = ""
    experiments: list[Experiment] = Field(min_length=1, max_length=16)


@dataclass(frozen=True)
class Sweep:
    """``source`` is the definition as plain data, which a resumed run must repeat.

    ``seed`` chooses the block of test tasks.
    """

    name: str
    title: str
    experiments: list[Experiment]
    source: dict[str, Any]
    seed: int = 0


def load(name: str, quick: bool = False, success: str | None = None) -> Sweep:
    """A shipped sweep by its name, or a file. ``success`` is for experiments that have none."""
    source = read(name)
    blank(source)  # So that no error repeats a secret.
    with within(name):
        file = _SweepFile.model_validate(source)
        for number, experiment in enumerate(file.experiments, 1):
            if success and "success" not in experiment.vary:
                experiment.world.setdefault("success", success)
            if quick and experiment.train:
                experiment.train.steps //= QUICK
            with within(f"experiment {number}"):
                experiment.check()
            if quick:
                experiment.episodes = max(experiment.episodes // QUICK, MIN_EPISODES)
    if success:
        source["success"] = success
    stem = Path(name).stem
    return Sweep(stem, file.title or stem, file.experiments, source)


def describe(point: Point) -> str:
    """The point in words, as in ``thinker, length=8``, with any secret blanked."""
    return ", ".join(
        str(value) if key == "agent" else f"{key}={_written(value)}"
        for key, value in blank(point).items()
    )


def points(variables: dict[str, list], keys: list[str]) -> list[Point]:
    """Every combination of the values of these variables."""
    for key in keys:
        if key not in variables:
            raise unknown("variable", key, variables)
    chosen = {key: variables[key] for key in keys}
    if math.prod(len(values) for values in chosen.values()) > MAX_COMBINATIONS:
        raise LongTaskError(
            f"{', '.join(keys)} have over {MAX_COMBINATIONS} combinations. Name fewer"
        )
    combinations = itertools.product(*chosen.values())
    return [dict(zip(chosen, values, strict=True)) for values in combinations]


def _written(value: object) -> str:
    """The value as it would be typed on a command line."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value)
