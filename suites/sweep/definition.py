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
from ...core.seeds import MAX_RUN_SEED
from ...runner.config import EnvConfig
from .formulas import Formula, Point
from .learning import Training
from .reading import Count, Keys, Number, Text, Value, read, within

MAX_CELLS = 256
MAX_EPISODES = 5_000_000
"""In a whole experiment, counting repeats and checkpoints."""
MIN_EPISODES = 20
QUICK = 10
"""A quick run divides episodes and training steps by this."""
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_WRAPPERS = ("noise", "deadline", "latency", "success")


@dataclass(frozen=True)
class Cell:
    """One combination of the varied values."""

    point: Point
    agent: str
    world: EnvConfig
    training: Training | None


class Claim(Keys):
    """It holds if the whole interval of ``value`` lies between ``above`` and ``below``."""

    text: Text
    value: Text
    above: Number = -math.inf
    below: Number = math.inf
    each: Annotated[list[Text], BeforeValidator(lambda x: x if isinstance(x, list) else [x])] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.above < self.below and {"above", "below"} & self.model_fields_set):
            raise LongTaskError("give `above`, `below`, or both with `above` the smaller")
        return self


class Plot(Keys):
    x: Text
    y: Text | dict[str, Text]
    at: list[Number] = Field([], min_length=1, max_length=64)
    label: Text = ""
    log: Literal["", "x", "y", "xy"] = ""


class Train(Keys):
    steps: Count = Field(ge=1000, le=10**11)
    checkpoints: Count = Field(ge=1, le=64)
    length: Value = None


class Experiment(Keys):
    name: Text
    note: Text = ""
    agent: Text = ""
    world: dict[str, Value] = Field({})
    vary: dict[str, Annotated[list[Value], Field(min_length=1, max_length=MAX_CELLS)]] = Field({})
    episodes: Count = Field(1000, ge=MIN_EPISODES, le=10**6)
    repeats: Count = Field(1, ge=1, le=1000)
    train: Train | None = None
    claims: list[Claim] = Field([], min_length=1, max_length=32)
    plot: Plot | None = None

    def check(self) -> None:
        """What no single key shows. It makes each env, and tries each formula."""
        if twice := [key for key, values in self.vary.items() if len(set(values)) < len(values)]:
            raise LongTaskError(f"vary's {twice[0]} has a value twice. Drop one")
        if taken := [key for key in self.vary if key in ("position", "checkpoint", *self.world)]:
            raise LongTaskError(f"{taken[0]} is in world, or a variable already. Drop it from vary")
        if bool(self.agent) == ("agent" in self.vary):
            raise LongTaskError("give `agent` once: by itself, or as a list in vary")
        if not (self.claims or self.plot):
            raise LongTaskError("it would show nothing. Add `claims` or a `plot`")
        tasks = (
            sum(cell.world.career.tasks or 1 for cell in self.cells) * self.episodes * self.repeats
        )
        if tasks * len(self.variables.get("checkpoint", [0])) > MAX_EPISODES:
            raise LongTaskError(f"an experiment may play up to {MAX_EPISODES:,} tasks. Split it")
        for index, claim in enumerate(self.claims, 1):
            with within(f"claim {index}"):
                self.formula(claim.value).check(points(self.variables, claim.each))
        if not (plot := self.plot):
            return
        with within("plot"):
            if (plot.x in self.variables) == bool(plot.at):
                known = ", ".join(self.variables)
                raise LongTaskError(f"x must be one of {known}, or a new name with values in `at`")
            plot.at = plot.at or self.variables[plot.x]
            plot.label = plot.label or (plot.y if isinstance(plot.y, str) else "value")
            if not 0 < len(lines := self.lines(plot)) <= 12:
                raise LongTaskError("a plot has 1 to 12 lines. Name them: y: {NAME: FORMULA, ...}")
            for formula, point in lines.values():
                formula.check(point | {plot.x: value} for value in plot.at)

    @cached_property
    def cells(self) -> list[Cell]:
        filled = set(_PLACEHOLDER.findall(f"{self.agent} {self.vary.get('agent')}"))
        if missing := sorted(filled - set(self.vary)):
            raise LongTaskError(f"the agent has {{{missing[0]}}}, which isn't in vary. Add it")
        not_settings = {"agent", *filled, *["seed"] * bool(self.train)}
        return [self._cell(point, not_settings) for point in points(self.vary, list(self.vary))]

    def _cell(self, point: Point, not_settings: set[str]) -> Cell:
        agent = str(point.get("agent", self.agent))
        agent = _PLACEHOLDER.sub(lambda match: _written(point[match[1]]), agent)
        settings = self.world | {key: x for key, x in point.items() if key not in not_settings}
        wrappers = {key: settings.pop(key) for key in _WRAPPERS if key in settings}
        world = EnvConfig(str(settings.pop("env", "LongTask-v0")), settings, **wrappers)
        world.check_for_evaluation(self.repeats)
        if not (train := self.train):
            return Cell(point, agent, world, None)
        taught = world if train.length is None else world.with_settings(length=train.length)
        seed = whole_number("seed", point.get("seed", 0), 0, MAX_RUN_SEED)
        training = Training.plan(agent, taught, train.steps, train.checkpoints, seed)
        return Cell(point, agent, world, training)

    @cached_property
    def variables(self) -> dict[str, list]:
        checkpoints = self.train.checkpoints + 1 if self.train else 0
        positions = min(cell.world.career.tasks or 0 for cell in self.cells)
        sizes = {"checkpoint": checkpoints, "position": positions}
        return self.vary | {name: list(range(size)) for name, size in sizes.items() if size}

    def formula(self, text: str) -> Formula:
        return Formula(text, self.variables, self.repeats)

    def lines(self, plot: Plot) -> dict[str, tuple[Formula, Point]]:
        """A line for each named formula, or for each combination of the variables left open."""
        if isinstance(plot.y, dict):
            return {name: (self.formula(text), {}) for name, text in plot.y.items()}
        formula = self.formula(plot.y)
        others = [x for x in self.variables if x not in (plot.x, "position", *formula.always_set)]
        return {describe(point): (formula, point) for point in points(self.variables, others)}


class _File(Keys):
    title: Text = ""
    experiments: list[Experiment] = Field(min_length=1, max_length=16)


@dataclass(frozen=True)
class Sweep:
    name: str
    title: str
    experiments: list[Experiment]
    source: Any


def load(name: str, quick: bool = False, success: str | None = None) -> Sweep:
    """A shipped sweep by its name, or a file. ``success`` is for experiments that have none."""
    source, stem = read(name), Path(name).stem
    with within(name):
        file = _File.model_validate(source)
        for index, experiment in enumerate(file.experiments, 1):
            if success and "success" not in experiment.vary:
                experiment.world.setdefault("success", success)
            if quick and experiment.train:
                experiment.train.steps //= QUICK
            with within(f"experiment {index}"):
                experiment.check()
            if quick:
                experiment.episodes = max(experiment.episodes // QUICK, MIN_EPISODES)
    source |= {"success": success} if success else {}  # So that --resume notices another.
    return Sweep(stem, file.title or stem, file.experiments, source)


def describe(point: Point) -> str:
    return ", ".join(
        str(x) if key == "agent" else f"{key}={_written(x)}" for key, x in point.items()
    )


def points(variables: dict[str, list], keys: list[str]) -> list[Point]:
    for key in set(keys) - set(variables):
        raise unknown("variable", key, variables)
    chosen = {key: variables[key] for key in keys}
    if math.prod(map(len, chosen.values())) > MAX_CELLS:
        raise LongTaskError(f"{', '.join(keys)} have over {MAX_CELLS} combinations. Name fewer")
    return [dict(zip(chosen, x, strict=True)) for x in itertools.product(*chosen.values())]


def _written(value: Any) -> str:
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
