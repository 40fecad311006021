"""Recipes as YAML files, which people read, copy and change.

A file has any hyperparameters, and may have ``algo``, ``env`` and ``stages``.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.resources.abc import Traversable
from typing import Any

import yaml

from ..agents.recipe import Recipe
from ..agents.stages import with_stages, written_stages
from ..core.errors import LongTaskError
from ..core.identity import Difference, Identity, differences
from ..core.secrets import blank, holds_blank
from ..core.yaml_files import read_yaml, scalar, within

_NOT_HYPERPARAMETERS = ("algo", "env", "stages")


@dataclass(frozen=True)
class RecipeFile:
    """What a file says. ``values`` are as ``run.json`` would give them back."""

    name: str
    values: dict[str, Any]

    @classmethod
    def read(cls, source: Traversable) -> "RecipeFile":
        if not source.is_file():
            raise LongTaskError(
                f"there is no such recipe file: {source}. "
                "To make one, add --show-recipe to a `longtask train` command and save its output"
            )
        written = read_yaml(source, source.name)
        with within(source.name):
            if not isinstance(written, dict):
                raise LongTaskError("it must be lines of `key: value`, as --show-recipe prints")
            values = _parsed(written)
        return cls(source.name, json.loads(json.dumps(values)))

    @property
    def algo(self) -> str:
        return str(self.values.get("algo") or "fast-ppo")

    @property
    def env(self) -> str | None:
        """The env to train on when none is named."""
        return str(self.values["env"]) if self.values.get("env") else None

    @property
    def keys(self) -> set[str]:
        """The names that it sets, at the top or in any stage."""
        return set(self.values).union(*self.values.get("stages", ()))

    def recipe(self, base: Recipe) -> Recipe:
        """The file's recipe. What it leaves out is as in ``base``."""
        hyper = {key: self.values[key] for key in self.values if key not in _NOT_HYPERPARAMETERS}
        with within(self.name):
            recipe = replace(base.with_hyper(hyper), env=self.env or base.env)
            if "stages" not in self.values:
                return recipe
            if "steps" in hyper:
                raise LongTaskError("each stage has its own steps. Leave out those above `stages`")
            return with_stages(recipe, self.values["stages"])

    def changes_from(self, earlier: Mapping[str, Any]) -> list[Difference]:
        """What sets its values apart from those that a run stored."""
        return differences(_identity(earlier), _identity(self.values))

    def with_secrets(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """The recipe that a run of this file stored, with the secrets of its mixtures put back."""
        recipe = _with_mixture(stored, self.values)
        if "stages" in stored:
            recipe["stages"] = list(map(_with_mixture, stored["stages"], self.values["stages"]))
        return recipe


def _with_mixture(stored: Mapping[str, Any], written: Mapping[str, Any]) -> dict[str, Any]:
    if holds_blank(stored.get("mixture")) and "mixture" in written:
        parts = written["mixture"]
        return {**stored, "mixture": [parts] if isinstance(parts, dict) else parts}
    return dict(stored)


def recipe_text(algo: str, env: str, recipe: Recipe) -> str:
    """The text of a file that gives this recipe, less any secrets."""
    values = {"algo": algo} | recipe.to_json() | {"env": env}
    del values["model"]
    if recipe.stages:
        del values["steps"]
        for name in values.keys() - {"env"}:
            if all(name in stage for stage in recipe.stages):  # No stage would read it.
                del values[name]
        values["stages"] = written_stages(recipe)
    # Through JSON, tuples become lists, and no two are one object, which YAML would alias.
    plain_values = json.loads(json.dumps(blank(values)))
    return yaml.safe_dump(plain_values, sort_keys=False, default_flow_style=None, width=100)


def _parsed(written: Any) -> Any:
    """Lists and mappings with a value in place of each text. An empty one is None."""
    if isinstance(written, list):
        return [_parsed(item) for item in written]
    if isinstance(written, str):
        return scalar(written) if written else None
    values = {}
    for key, item in written.items():
        with within(key):
            values[key] = _parsed(item)
    return values


def _identity(values: Mapping[str, Any]) -> Identity:
    """Each stage's values are facts of their own, so that a difference names the one."""
    facts = dict(values)
    if isinstance(facts.get("stages"), list):
        for place, stage in enumerate(facts.pop("stages"), 1):
            facts[f"stage {place}"] = stage
    return Identity.of(facts)
