"""The preset ``table``: how the memory table trains a model, and the learning rates that won.

All models get the same recipe. Only the width and the learning rate are a model's own.
"""

import json
from dataclasses import replace
from importlib import resources
from typing import Any

from ..agents.memory_name import MemoryName
from ..agents.recipe import Recipe
from ..envs.chain.settings import Settings
from ..runner.config import EnvConfig
from .easing import capped
from .training_envs import chain_settings

TABLE = "table"
KINDS = {
    "LongTaskMemoryMedium-v0": "Look-up",
    "LongTaskMemoryHard-v0": "Hard look-up",
    "LongTaskCount-v0": "Count",
    "LongTaskSwap-v0": "Swap",
    "LongTaskVote-v0": "Vote",
    "LongTaskRecall-v0": "Fixed lag",
}
"""The kind of memory that each env of the table tests."""
LEARNING_RATES = (0.008, 0.004, 0.016)
"""The grid. The first is the rate of a model that hasn't been tuned, and wins a tie."""
TUNED = resources.files(__package__) / "presets" / "tuned-rates.json"
"""By env and then by stock model, the learning rate that won in the published table."""
_LAST_RATE_SHARE = 0.25
_PARTS = 8
"""The mixture has the easier parts, the twin, and the env itself for all that are left."""


def falling_from(rate: float) -> tuple[float, float]:
    """A run's first and last learning rate."""
    return rate, round(rate * _LAST_RATE_SHARE, 9)


def fitted(recipe: Recipe, config: EnvConfig) -> Recipe:
    """The preset with its curriculum for this env, and its model's width and learning rate."""
    from ..agents.memory import matched_width

    tuned = json.loads(TUNED.read_bytes()).get(config.env, {})
    rate = tuned.get(MemoryName.parse(recipe.memory).model, LEARNING_RATES[0])
    own = chain_settings(config)
    easier = [capped(changes, own) for changes in _easier_parts(own)]
    twin = dict(config.traits.twin or {})
    unchanged: list[dict[str, Any]] = [{}] * (_PARTS - len(easier) - 1)
    return replace(
        recipe,
        mixture=(*easier, *unchanged, twin),
        width=matched_width(recipe.memory),
        learning_rate=falling_from(rate),
    )


def _easier_parts(own: Settings) -> list[dict[str, Any]]:
    """Changes that ease a task, each for an eighth of the training envs.

    On the task itself, half a rule earns no more than a guess, so most models never find one.
    """
    if own.gap:
        return [{"recall_share": 1.0}] * 4
    if not own.facts:
        return []
    if own.depth is not None:
        return [{"depth": (0, deepest)} for deepest in (0, 1, 2, 2, 4)]
    if own.operation == "vote":
        one_key = {"facts": 1, "age": (1, 2), "length": 16}
        few_keys = {"facts": 3, "age": (1, 4), "length": 48}
        return [one_key, one_key, few_keys, few_keys]
    fewest = {"facts": 4, "age": (1, 8)}
    fewer = {"facts": 8, "age": (1, 16)}
    return [fewest, fewest, fewer, fewer]
