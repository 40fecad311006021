"""What a model costs: its parameters, its state, and its speed beside a GRU's."""

import itertools
import time
from statistics import median

from ...agents.recipe import Recipe
from ...runner.engines import Engine
from ...runner.shards import Report
from ...runner.sources import AgentSource
from ...train.divergence import Diverged
from ...train.learner import Learner
from ...train.recipes import fit_to_steps, recipe_for
from ...train.table_preset import TABLE
from .cells import Entry
from .plan import FIVE_KINDS, STEPS, STOCK

PEER = "gru"
_LEVEL = FIVE_KINDS[0]
_ROUNDS = 5
_ROLLOUTS_A_ROUND = 4


def costs(models: tuple[str, ...], steps: int, engine: Engine) -> dict[str, Entry]:
    """Measure each model on look-up, one after another, so that none slows another."""
    found = {}
    for model in models:
        code = AgentSource.pack("" if model in STOCK else model)
        found[model] = engine.submit(_measure, code, model, steps).result()
    return found


def _measure(code: AgentSource, model: str, steps: int, report: Report) -> Entry:
    """The model's sizes, and its median speed of training in rounds that it shares with the peer.

    An engine gives every job ``code`` and ``report``.
    """
    from ...agents.memory import memory_size

    code.unpack()
    own = Learner(_recipe(model, steps), _LEVEL.config, seed=0)
    peer = Learner(_recipe(PEER, steps), _LEVEL.config, seed=0)
    speeds = []
    ratios = []
    size = memory_size(model, own.recipe.width)
    sizes = {
        "width": None if model == "none" else own.recipe.width,
        "parameters": size.parameters,
        "state_size": size.state,
    }
    try:
        for _ in range(_ROUNDS):
            speeds.append(_steps_per_second(own))
            ratios.append(speeds[-1] / _steps_per_second(peer))
    except Diverged:
        return sizes
    return sizes | {
        "steps_per_second": round(median(speeds), -2),
        "speed_ratio": median(ratios),
        "speed_ratio_least": min(ratios),
        "speed_ratio_most": max(ratios),
    }


def _recipe(model: str, steps: int) -> Recipe:
    """The table's recipe, with no learning: a step takes as long, and is safer."""
    recipe = fit_to_steps(recipe_for("fast-ppo", TABLE, model, _LEVEL.config), steps)
    return recipe.with_hyper({"learning_rate": 0.0, "steps": STEPS})


def _steps_per_second(learner: Learner) -> float:
    """Train for a few rollouts, and time them in CPU seconds. The first also resets the envs."""
    size = learner.recipe.rollout_size
    times: list[float] = []
    until = learner.steps + _ROLLOUTS_A_ROUND * size
    learner.learn(until, segment=1, report=lambda _: times.append(time.process_time()))
    return size / median(after - before for before, after in itertools.pairwise(times))
