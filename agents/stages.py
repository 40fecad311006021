"""Training in stages: one network learns by several recipes, one after another.

Each of a recipe's ``stages`` is a mapping. It has a ``name`` and its ``steps``, and may have an
``env``, an ``actor_scale``, and any hyperparameter that doesn't shape the network. What it leaves
out is as in the recipe. The last stage is stored without steps, as it has those that are left.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..core.errors import LongTaskError, number, unknown, whole_number
from ..core.trained import FAST, stage_ends
from ..core.yaml_files import within
from .recipe import HYPERPARAMETERS, MAX_STEPS, Recipe

MAX_STAGES = 16
_LONGEST_NAME = 40
_OWN_KEYS = ("name", "steps", "env", "actor_scale")
_SAME_IN_ALL = (
    *("memory", "width", "window", "layers", "critic_layers", "net_arch", "features"),
    "checkpoint_share",
)


@dataclass(frozen=True)
class Stage:
    """One stage of a recipe, with all its values."""

    number: int
    """Its place, from 1."""
    name: str
    recipe: Recipe
    start: int
    end: int
    """The run's step count after it. ``start`` is the count before it."""
    env: str | None = None
    """The id that it trains on, if not the env that is scored."""
    actor_scale: float = 1.0
    """Multiplies the actor's last layer when it begins. Below 1, a set policy explores again."""

    @property
    def title(self) -> str:
        return f"stage {self.number} ({self.name})"


def stages_of(recipe: Recipe) -> list[Stage]:
    """The recipe's stages. One that has none is a single stage."""
    if not recipe.stages:
        return [Stage(1, "", recipe, 0, stage_ends(recipe.to_json())[0])]
    own_recipes = [own_recipe(recipe, given) for given in recipe.stages]
    ends = stage_ends(recipe.to_json())
    stages = []
    start = 0
    for index, given in enumerate(recipe.stages):
        stage = Stage(
            number=index + 1,
            name=given["name"],
            recipe=replace(own_recipes[index], first_step=start, steps=ends[index]),
            start=start,
            end=ends[index],
            env=given.get("env"),
            actor_scale=given.get("actor_scale", 1.0),
        )
        stages.append(stage)
        start = stage.end
    return stages


def stage_at(recipe: Recipe, steps: int) -> Stage:
    """The stage that a model of this many steps comes from. At a stage's end, it is that stage."""
    *earlier, last = stages_of(recipe)
    return next((stage for stage in earlier if steps <= stage.end), last)


def whole_rollouts(recipe: Recipe, steps: int) -> int:
    """The greatest step count, up to this one, at which the recipe's training ends a rollout."""
    stage = stage_at(recipe, steps)
    steps = min(steps, stage.end)
    return steps - (steps - stage.start) % stage.recipe.rollout_size


def own_recipe(recipe: Recipe, stage: Mapping[str, Any]) -> Recipe:
    """The recipe with one stage's hyperparameters in place of its stages."""
    changes = {name: value for name, value in stage.items() if name not in _OWN_KEYS}
    return replace(recipe, stages=()).with_hyper(changes)


def with_stages(recipe: Recipe, stages: Any) -> Recipe:
    """The recipe with these stages, each checked. Its steps are the sum of theirs."""
    if recipe.model != FAST:
        raise LongTaskError("only fast-ppo trains in stages. Leave out stages, or choose that algo")
    if not isinstance(stages, list | tuple) or not stages:
        raise LongTaskError("stages must be a list. Begin each with a dash, as in `- steps: 1000`")
    whole_number("the number of stages", len(stages), 1, MAX_STAGES)
    checked = []
    for place, stage in enumerate(stages, 1):
        with within(f"stage {place}"):
            checked.append(_checked_stage(recipe, stage, place))
    total = sum(stage["steps"] for stage in checked)
    del checked[-1]["steps"]
    steps = whole_number("the sum of the stages' steps", total, 2, MAX_STEPS)
    return replace(recipe, steps=steps, stages=tuple(checked))


def written_stages(recipe: Recipe) -> list[dict[str, Any]]:
    """The stages as ``with_stages`` takes them: the last has its steps too."""
    stages = []
    left = recipe.steps
    for stage in recipe.stages:
        steps = stage.get("steps", left)
        stages.append({"name": stage["name"], "steps": steps} | stage)
        left -= steps
    return stages


def _checked_stage(recipe: Recipe, stage: Any, place: int) -> dict[str, Any]:
    """A stage's values in the form in which ``run.json`` gives them back."""
    if not isinstance(stage, dict):
        raise LongTaskError("it must be lines of `key: value`, with `steps` among them")
    changeable = [name for name in HYPERPARAMETERS[FAST] if name not in _SAME_IN_ALL]
    known = list(dict.fromkeys([*_OWN_KEYS, *changeable]))
    for name in stage:
        if name in _SAME_IN_ALL:
            raise LongTaskError(f"{name} is the same in all stages. Move it above `stages`")
        if name not in known:
            raise unknown("key", name, known)
    if "steps" not in stage:
        raise LongTaskError("it has no steps. Add a line such as `steps: 1_000_000`")

    checked: dict[str, Any] = {
        "name": _checked_name(stage.get("name") or f"stage {place}"),
        "steps": recipe.with_hyper({"steps": stage["steps"]}).steps,
    }
    if "env" in stage:
        checked["env"] = str(stage["env"])
    if "actor_scale" in stage:
        if place == 1:
            raise LongTaskError("actor_scale acts on what an earlier stage learned. Leave it out")
        checked["actor_scale"] = number("actor_scale", stage["actor_scale"], 0, 1)
    values = own_recipe(recipe, stage).to_json()
    checked |= {name: values[name] for name in stage if name not in _OWN_KEYS}
    return json.loads(json.dumps(checked))


def _checked_name(name: object) -> str:
    text = " ".join(str(name).split())
    # It goes into hazard.csv, where a spreadsheet would run one that began with "=".
    if len(text) > _LONGEST_NAME or not text[:1].isalnum():
        raise LongTaskError(
            f"a name begins with a letter or a digit, and has up to {_LONGEST_NAME} characters"
        )
    return text
