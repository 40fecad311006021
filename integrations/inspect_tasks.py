"""``inspect eval longtask/assistant``, ``longtask/chain`` and ``longtask/text``.

Inspect imports this module in each of its runs, so heavy imports wait until a task is made.
"""

import math
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Any, TypeVar

from .. import __version__
from ..core.errors import LongTaskError, require, whole_number
from ..core.keywords import parse_value
from ..core.secrets import blank, redact

require("inspect_ai", "inspect")

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.event import ErrorEvent, SampleLimitEvent
from inspect_ai.log import transcript
from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageUser
from inspect_ai.scorer import (
    CORRECT,
    INCORRECT,
    Metric,
    SampleScore,
    Score,
    Scorer,
    Target,
    metric,
    scorer,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolSource
from inspect_ai.util import store

if TYPE_CHECKING:
    from ..runner.config import EnvConfig
    from ..runner.text.rows import Row
    from ..runner.text.session import TextSession

__all__ = ["assistant", "chain", "env_tools", "play", "text"]

MAX_EPISODES = 10_000
"""Inspect holds every sample's first message in memory."""
_SESSION_KEY = "longtask:episode"
_LEAVING_KEY = "longtask:leaving"
_RECORDS_KEY = "longtask:records"
_FAULT_KEY = "longtask:env_fault"
_FIGURES = {
    "half_life": "t50",
    "hazard": "hazard",
    "success_rate": "success_rate",
    "miss_rate": "miss_rate",
    "memory_half_life": "memory_half_life",
}
"""Each metric's key in the summary of ``longtask eval``."""
_UNSCORED = {"success": math.nan}
"""The value of a sample that was cut. Inspect hides a bare NaN from metrics, and ours needs the
steps that the sample survived."""

_in_play: dict[str, "TextSession"] = {}
"""Each sample's session, by its uuid. Inspect's own store for a sample can hold only JSON."""
F = TypeVar("F", bound=Callable[..., Any])


def _registered(decorator: Any, **options: Any) -> Callable[[F], F]:
    """Register a function as ``longtask/NAME``, however the package was installed.

    Inspect adds the prefix itself in a wheel. In an editable install of a distribution whose name
    isn't the package's, it adds none, and ``eval-retry`` runs this file as a script. A function
    whose module it can't find keeps the name that it is given.
    """

    def register(function: F) -> F:
        function.__module__ = "longtask/inspect"
        return decorator(name=f"longtask/{function.__name__}", **options)(function)

    return register


@_registered(task)
def assistant(
    env: str = "LongTaskAssistant-v1",
    episodes: int = 20,
    repeats: int = 1,
    seed: int = 0,
    **settings: Any,
) -> Task:
    """Chains of requests in a world of apps. The arguments are those of ``text``."""
    return _task(env, episodes, repeats, seed, settings)


@_registered(task)
def chain(
    env: str = "LongTask-v0", episodes: int = 20, repeats: int = 1, seed: int = 0, **settings: Any
) -> Task:
    """Chains of uncertain steps, as text. The arguments are those of ``text``."""
    return _task(env, episodes, repeats, seed, settings)


@_registered(task)
def text(env: str, episodes: int = 20, repeats: int = 1, seed: int = 0, **settings: Any) -> Task:
    """Any text env. The arguments are ``longtask.train.evaluate``'s.

    With ``leaving="unscored"``, a task that is open when the solver returns or meets a limit is
    unscored. By default it fails.
    """
    return _task(env, episodes, repeats, seed, settings)


def _task(env: str, episodes: int, repeats: int, seed: int, settings: dict[str, Any]) -> Task:
    """An Inspect task with a sample for each task of the env, and an epoch for each repeat."""
    from ..agents.react.prompts import role
    from ..runner.plan import EvaluationPlan
    from ..runner.text.session import TextSession
    from .inspect_loop import check_loggable, tools_of
    from .leaving import FAILURE, check_rule

    leaving = check_rule(settings.pop("leaving", FAILURE))
    config = _config(env, settings)
    plan = EvaluationPlan(whole_number("episodes", episodes, 1, MAX_EPISODES), repeats, seed)
    config.check_for_evaluation(plan.repeats)
    first_seed = config.first_seed(plan.first)

    def open_session(index: int, epoch: int) -> TextSession:
        repeat = (epoch - 1) % plan.repeats
        return TextSession(config, first_seed + index * plan.repeats + repeat, first_seed + index)

    def sample(index: int) -> Sample:
        with closing(open_session(index, epoch=1)) as session:
            check_loggable(session, session.introduction)
            opening: list[ChatMessage] = [
                ChatMessageSystem(content=role("native")),
                ChatMessageUser(content=session.introduction),
            ]
        return Sample(opening, id=str(first_seed + index), metadata={"episode": index})

    @_registered(solver)
    def begin() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            session = open_session(state.metadata["episode"], state.epoch)
            _in_play[state.uuid] = session
            state.store.set(_SESSION_KEY, state.uuid)
            state.store.set(_LEAVING_KEY, leaving)
            check_loggable(session, session.introduction)
            state.user_prompt.text = session.introduction
            state.tools = tools_of(session, state)
            return state

        return solve

    async def cleanup(state: TaskState) -> None:
        if state.uuid in _in_play:
            _in_play.pop(state.uuid).close()

    return Task(
        [sample(index) for index in range(plan.episodes)],
        setup=begin(),
        solver=play(),
        cleanup=cleanup,
        scorer=verdict(),
        epochs=plan.repeats,
        score_on_error=True,  # So that a sample keeps the steps that it survived.
        fail_on_error=0.5,  # One lost call costs its sample. A wrong key fails the run.
        metadata={"longtask": __version__, "env": config.to_json()},
    )


def _config(env: str, settings: dict[str, Any]) -> "EnvConfig":
    from .frameworks import config_of

    for name, value in settings.items():
        if blank({name: value}) != {name: value}:
            raise LongTaskError(
                f"the setting {name} holds a secret, and Inspect would write it to its log. "
                "Have the env or agent read it from an environment variable"
            )
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            settings[name] = [parse_value(item) for item in value]  # As from -T length=2,48.
    return config_of(env, settings)


def _session() -> "TextSession":
    session = _in_play.get(store().get(_SESSION_KEY))
    if session is None:
        raise LongTaskError("this works only inside longtask's own tasks, such as longtask/chain")
    return session


class _EnvTools:
    async def tools(self) -> list[Tool]:
        from .inspect_loop import tools_of

        return tools_of(_session())


def env_tools() -> ToolSource:
    """The tools of the sample in play, for an agent: ``react(tools=[env_tools()])``."""
    return _EnvTools()


@_registered(solver)
def play() -> Solver:
    """One action a turn until the episode ends, under the rules of longtask's agent ``react``."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        from .inspect_loop import play_out

        await play_out(_session(), state)
        return state

    return solve


@_registered(metric, scores="unreduced")
def survival() -> Metric:
    """The figures of ``longtask eval``, with 95% intervals. No failures give only bounds."""

    def compute(scores: list[SampleScore]) -> dict[str, float | None]:
        from ..analysis.estimators.summary import summarise
        from ..runner.text.rows import as_records
        from ..wrappers.success import check_reported
        from .frameworks import STOPPED

        rows = []
        for sample in scores:
            metadata = sample.score.metadata or {}
            if "env_fault" in metadata:
                raise LongTaskError(metadata["env_fault"])
            rows += metadata.get("tasks", [])
        check_reported((row["cause"] for row in rows), None)
        rows.sort(key=lambda row: row["seed"])
        summary = summarise([as_records(rows)])

        figures = {}
        for name, key in _FIGURES.items():
            for end in ("", "_low", "_high"):
                figures[name + end] = summary.get(key + end)
        figures["tasks"] = summary["episodes"]
        figures["unscored"] = sum(row["success"] is None for row in rows)
        figures[STOPPED] = sum(row["cause"] == STOPPED for row in rows)
        return figures

    return compute


@_registered(scorer, metrics=[survival()])
def verdict() -> Scorer:
    """The env's own verdict. A career is correct if all its tasks are."""

    async def score(state: TaskState, target: Target) -> Score:
        if state.uuid in _in_play:  # Otherwise a log is being scored again.
            _conclude(_in_play[state.uuid], state)
        rows = state.store.get(_RECORDS_KEY)
        if not rows:
            raise LongTaskError("this sample has no verdict. Play it again with inspect eval-retry")
        return _score(rows, state.metadata.get("cut"), state.store.get(_FAULT_KEY))

    return score


def _conclude(session: "TextSession", state: TaskState) -> None:
    """End the session, and keep its records with the sample."""
    from .frameworks import STOPPED
    from .leaving import leave

    interruption = _interruption()
    if interruption is None:
        rule = state.store.get(_LEAVING_KEY)
        leave(session, rule, STOPPED, "the solver stopped before the episode ended")
    else:
        session.cut(interruption)

    rows = [row | {"cost": None} for row in session.rows]  # Inspect keeps the bill.
    state.store.set(_RECORDS_KEY, rows)
    if session.env_fault is not None:
        state.store.set(_FAULT_KEY, str(session.env_fault))
    lengths = [row["length"] for row in rows if row["length"] is not None]
    if lengths:
        state.metadata["length"] = sum(lengths)
    if session.stop_reason and any(row["success"] is None for row in rows):
        state.metadata["cut"] = redact(session.stop_reason)


def _interruption() -> str | None:
    """What stopped this sample, if it was no doing of the agent's: an error or the operator."""
    for event in reversed(transcript().events):
        if isinstance(event, ErrorEvent):
            return event.error.message
        if isinstance(event, SampleLimitEvent) and event.type == "operator":
            return event.message
    return None


def _score(rows: list["Row"], cut: str | None, env_fault: str | None) -> Score:
    lines = [
        f"{row['cause']}: {row['progress']} of {row['length']} done right"
        for row in rows
        if row["success"] is not None
    ]
    if cut:
        lines.append(f"unscored: {cut}")
    details: dict[str, Any] = {"explanation": "\n".join(lines), "metadata": {"tasks": rows}}
    if env_fault:
        details["metadata"]["env_fault"] = env_fault
    outcomes = {row["success"] for row in rows}
    if False in outcomes:
        return Score(value=INCORRECT, **details)
    if None in outcomes:
        return Score(value=_UNSCORED, reason="excluded", **details)
    return Score(value=CORRECT, **details)
