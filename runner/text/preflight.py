"""Before a language model's long run, one call checks its endpoint and the cost is estimated."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...agents.protocol import Agent, abilities
from ...agents.react.billing import NO_PRICES, Bill
from ...agents.react.faults import SetupError
from ...core.runs import MANIFEST
from ...core.secrets import blank
from ..config import EnvConfig
from ..driver import loaded
from ..engines import Engine
from ..shards import LOADING_SECONDS, TEXT_SECONDS, Report
from ..sources import Source
from ..worker import time_limit
from .episode import STOPPED, play_episode
from .sampling import sample_episodes

LONG_RUN_DECISIONS = 100
"""A shorter run costs too little to be worth a check."""
Workload = tuple[Source, EnvConfig, int]
"""An agent that plays as text, its env, and how many episodes."""
_log = logging.getLogger("longtask")


@dataclass
class _Forecast:
    """What the check of one agent found."""

    spent: Counter[str] = field(default_factory=Counter)
    """What the check itself used."""
    expected: dict[str, float] = field(default_factory=dict)
    """The calls, tokens and perhaps cost of the whole run. Empty if it wasn't checked."""
    is_lower_bound: bool = False
    solvers: list[str] = field(default_factory=list)
    """The agents whose episodes stood for the model's."""
    fit: str = ""
    """In words, whether a task's messages fit the model's context."""


def preflight(
    engine: Engine,
    workloads: Sequence[Workload],
    out: Path | None,
    budget: float | None,
    timeout: float | None,
    subject: str = "This run",
) -> Bill:
    """The run's bill, with the check on it. A run that ``out`` already holds gets no check.

    It comes before the folder is made, so that a mistyped setting leaves nothing to clear away.
    """
    bill = Bill(budget)
    if out is not None and (out.expanduser() / MANIFEST).exists():
        return bill
    by_source: dict[Source, list[tuple[EnvConfig, int]]] = defaultdict(list)
    for source, config, episodes in workloads:
        by_source[source].append((config, episodes))
    expected = []
    for source, own in by_source.items():
        forecast = loaded(engine.submit(_check, source, own, budget, timeout), source)
        bill.add(forecast.spent)
        if forecast.expected:
            _log.warning("%s answers. %s", blank(source.name), _in_words(subject, forecast, budget))
            expected.append(forecast.expected)
    if len(expected) > 1:
        _log.warning("%s", _total_in_words(expected, budget))
    return bill


def _check(
    source: Source,
    workloads: list[tuple[EnvConfig, int]],
    budget: float | None,
    timeout: float | None,
    _: Report,
) -> _Forecast:
    """A job that forecasts one agent's run, from sampled episodes and a real call in each world."""
    first_config, _episodes = workloads[0]
    with time_limit(max(timeout or 0, LOADING_SECONDS)):
        agent = source.load(first_config)
    able = abilities(agent)
    cost_model = able.cost_model
    if cost_model is None:
        return _Forecast()
    if budget is not None and cost_model.prices is None:
        raise SetupError(NO_PRICES)

    # Sample the episodes without a model. A short run gets no forecast.
    samples = []
    for config, episodes in workloads:
        samples += sample_episodes(config, episodes)
    if sum(sample.weight * len(sample.sizes) for sample in samples) < LONG_RUN_DECISIONS:
        return _Forecast()

    # Scale each world's first decision up to its sampled episodes.
    forecast = _Forecast()
    first_decisions: dict[tuple[str, object], Counter[str]] = {}
    for sample in samples:
        config = sample.config
        world = _world_of(config)
        if world not in first_decisions:
            with time_limit(timeout or TEXT_SECONDS):
                first_decisions[world] = _first_decision(agent, config.for_agent(able))
            forecast.spent.update(first_decisions[world])
        for name, amount in cost_model.episode(first_decisions[world], sample.sizes).items():
            forecast.expected[name] = forecast.expected.get(name, 0.0) + sample.weight * amount
        if not sample.is_whole:
            forecast.is_lower_bound = True
        if config.traits.solver and config.traits.solver not in forecast.solvers:
            forecast.solvers.append(config.traits.solver)

    # Only a solver's episodes show how long a task's prompt grows.
    solved = [
        (first_decisions[_world_of(sample.config)], sample.sizes, sample.told_chars)
        for sample in samples
        if sample.config.traits.solver
    ]
    with time_limit(timeout or TEXT_SECONDS):  # It may ask the endpoint for its context.
        forecast.fit = cost_model.fit_in_words(solved)
    return forecast


def _world_of(config: EnvConfig) -> tuple[str, object]:
    """What decides how long a reply is: the env, and any budget for thought that it sets."""
    return config.env, config.settings.get("thinking_tokens")


def _first_decision(agent: Agent, config: EnvConfig) -> Counter[str]:
    """Have the agent make one real decision, and return what that used.

    A greeting wouldn't do, since endpoints refuse tools and settings that it wouldn't carry.
    """
    bill = Bill()
    played = play_episode(agent, config, 0, 0, bill, max_decisions=1)
    if played.error not in ("", STOPPED):
        raise SetupError(f"the run didn't start, as a first call failed: {played.error}")
    return bill.sums


def _in_words(subject: str, forecast: _Forecast, budget: float | None) -> str:
    expected = forecast.expected
    if forecast.solvers:
        assumption = f"needs as many actions as {' and '.join(forecast.solvers)}"
    else:
        assumption = "does every step, each in one action"
    sentences = [
        f"{subject} takes {'over' if forecast.is_lower_bound else 'about'} "
        f"{_rough(expected['calls'])} calls, {_rough(expected['input_tokens'])} input tokens and "
        f"{_rough(expected['output_tokens'])} output tokens, if the model {assumption}."
    ]
    sentences.append(_cost_in_words(expected.get("cost"), budget))
    if forecast.fit:
        sentences.append(forecast.fit)
    return " ".join(sentences)


def _total_in_words(expected: Sequence[dict[str, float]], budget: float | None) -> str:
    """The sum of several agents' forecasts."""
    calls = sum(own["calls"] for own in expected)
    is_priced = all("cost" in own for own in expected)
    cost = sum(own["cost"] for own in expected) if is_priced else None
    return f"In all, that is about {_rough(calls)} calls. {_cost_in_words(cost, budget)}"


def _cost_in_words(cost: float | None, budget: float | None) -> str:
    if cost is None:
        return "Give input_price and output_price to see the cost."
    if budget is not None and cost > budget:
        return f"That costs {_rough(cost)}, more than the budget."
    return f"That costs {_rough(cost)}."


def _rough(amount: float) -> str:
    """To two figures, with no exponent."""
    rounded = float(f"{amount:.2g}")
    return f"{rounded:,.15g}"
