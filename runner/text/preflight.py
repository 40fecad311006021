"""Before a language model's long run, one call checks its endpoint and the cost is estimated."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...agents import make_agent
from ...agents.protocol import abilities, decide
from ...agents.react.billing import NO_PRICES, Bill
from ...agents.react.faults import SetupError
from ...core.runs import MANIFEST
from ..config import EnvConfig
from ..driver import loaded
from ..engines import Engine
from ..shards import LOADING_SECONDS, TEXT_SECONDS, Report
from ..sources import Source
from ..worker import time_limit
from .episode import STOPPED, play_episode

LONG_RUN_DECISIONS = 100
"""A shorter run costs too little to be worth a check."""
_SAMPLE_EPISODES, _SAMPLE_DECISIONS = 4, 2000
Workload = tuple[Source, EnvConfig, int]
"""An agent that plays as text, its env, and how many episodes."""
_log = logging.getLogger("longtask")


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
    for source in dict.fromkeys(source for source, *_ in workloads):
        own = [(config, episodes) for each, config, episodes in workloads if each is source]
        spent, expected, solver = loaded(
            engine.submit(_check, source, own, budget, timeout), source
        )
        bill.add(spent)
        if expected:
            _log.warning(
                "%s answers. %s", source.name, _in_words(subject, expected, solver, budget)
            )
    return bill


def _check(
    source: Source,
    workloads: list[tuple[EnvConfig, int]],
    budget: float | None,
    timeout: float | None,
    _: Report,
) -> tuple[Any, Any, str]:
    """What the check used, what the workloads are expected to use, and by whose example."""
    spent: Any = Counter()
    expected: Any = Counter()
    with time_limit(max(timeout or 0, LOADING_SECONDS)):
        agent = source.load(workloads[0][0])
    if (able := abilities(agent)).cost_model is None:
        return spent, expected, ""
    if budget is not None and able.cost_model.prices is None:
        raise SetupError(NO_PRICES)
    samples = [_sample(config, episodes) for config, episodes in workloads]
    if sum(x.weight * len(x.sizes) for sample in samples for x in sample) < LONG_RUN_DECISIONS:
        return spent, expected, ""
    first: dict[str, Any] = {}
    for (config, _count), sample in zip(workloads, samples, strict=True):
        if config.env not in first:
            with time_limit(timeout or TEXT_SECONDS):
                first[config.env] = _first_decision(agent, config.for_agent(able))
            spent.update(first[config.env])
        for episode in sample:
            used = able.cost_model.episode(first[config.env], episode.sizes)
            expected.update({name: episode.weight * amount for name, amount in used.items()})
            expected["unfinished"] += not episode.finished
    solvers = dict.fromkeys(str(config.traits.solver) for config, _count in workloads)
    return spent, expected, " and ".join(solvers)


def _first_decision(agent: Any, config: EnvConfig) -> Any:
    """A real prompt, since endpoints refuse tools and settings that a greeting wouldn't carry."""
    bill = Bill()
    played = play_episode(agent, config, 0, 0, bill, max_decisions=1)
    if played.error not in ("", STOPPED):
        raise SetupError(f"the run didn't start, as a first call failed: {played.error}")
    return bill.sums


class _Example:
    """Plays an env's solver through one text episode, and measures what it is shown."""

    reads_key = True

    def __init__(self, solver: str) -> None:
        self._name, self.weight, self.finished = solver, 1.0, False
        self.sizes: list[int | None] = []
        """Each observation's characters, or None for the one that opens a task."""

    def bind(self, env: Any) -> None:
        self._env, self._solver, self._opens = env, make_agent(self._name, env.unwrapped), True
        if hasattr(self._solver, "bind"):
            self._solver.bind(env)

    def predict(self, observation: str, state: Any, start: Any, *_: Any) -> tuple[Any, Any]:
        env = self._env
        if not (between_tasks := env.get_wrapper_attr("between_tasks")):
            self.sizes.append(None if self._opens else len(observation))
        self._opens = between_tasks
        if not hasattr(env, "numbers"):
            return decide(self._solver, observation, state, start)
        action, state = decide(self._solver, env.numbers[None], state, start)
        return env.call_for(int(np.ravel(action)[0])), state


def _sample(config: EnvConfig, episodes: int) -> list[_Example]:
    """A few episodes of the solver, weighted to stand for all."""
    found: list[Any] = []
    left = _SAMPLE_DECISIONS
    while config.traits.solver and len(found) < _SAMPLE_EPISODES and left > _SAMPLE_DECISIONS / 2:
        example: Any = _Example(config.traits.solver)
        seed, no_money = len(found), Bill(0.0)  # An expert inside the env may be a paid model.
        played = play_episode(example, config, seed, seed, no_money, max_decisions=left)
        example.finished, left = not played.error, left - len(example.sizes)
        found.append(example)
    for example in found:
        example.weight = episodes / len(found)
    return found


def _in_words(subject: str, expected: Any, solver: str, budget: float | None) -> str:
    def rough(name: str) -> str:
        return f"{float(f'{expected[name]:.2g}'):,.15g}"

    text = (
        f"{subject} takes {'over' if expected['unfinished'] else 'about'} "
        f"{rough('calls')} calls, {rough('input_tokens')} input tokens and "
        f"{rough('output_tokens')} output tokens, if the model needs as many actions as {solver}. "
    )
    if "cost" not in expected:
        return text + "Give input_price and output_price to see the cost."
    short = budget is not None and expected["cost"] > budget
    return text + f"That costs {rough('cost')}" + (", more than the budget." if short else ".")
