"""``inspect eval longtask/assistant`` and ``longtask/chain``.

Inspect imports this module in each of its runs, so heavy imports wait until a task is made.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from .. import __version__
from ..core.errors import LongTaskError, require, whole_number
from ..core.keywords import parse_value

require("inspect_ai", "inspect")

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessageSystem,
    ChatMessageUser,
)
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
    from .episode import ToolEpisode

__all__ = ["assistant", "chain", "env_tools", "play"]

MAX_EPISODES = 10_000
"""Inspect holds every sample's first message in memory."""
_KEY, _RECORDS = "longtask:episode", "longtask:records"
_FIGURES = {"half_life": "t50"} | {
    name: name for name in ("hazard", "success_rate", "miss_rate", "memory_half_life")
}
_in_play: dict[str, "ToolEpisode"] = {}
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
    """Chains of requests in a world of apps. The arguments are ``longtask.train.evaluate``'s."""
    return _task(env, episodes, repeats, seed, settings)


@_registered(task)
def chain(
    env: str = "LongTask-v0", episodes: int = 20, repeats: int = 1, seed: int = 0, **settings: Any
) -> Task:
    """Chains of uncertain steps, as text. The arguments are ``longtask.train.evaluate``'s."""
    return _task(env, episodes, repeats, seed, settings)


def _task(env: str, episodes: int, repeats: int, seed: int, settings: dict[str, Any]) -> Task:
    from ..agents.react.prompts import role
    from ..runner.plan import Plan
    from .episode import ToolEpisode, config_of
    from .inspect_loop import tools_of

    for name, value in settings.items():  # Inspect reads -T length=2,48 as two strings.
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            settings[name] = [parse_value(item) for item in value]
    config = config_of(env, settings)
    config.check_for_evaluation()
    plan = Plan(whole_number("episodes", episodes, 1, MAX_EPISODES), repeats, seed)

    def episode(index: int, epoch: int) -> ToolEpisode:
        luck = plan.first + index * plan.repeats + (epoch - 1) % plan.repeats
        return ToolEpisode(config, luck, plan.first + index)

    def sample(index: int) -> Sample:
        first = episode(index, 1)
        opening = ChatMessageSystem(content=role("native")), ChatMessageUser(content=first.opening)
        length = sum(row["length"] for row in first.finish())
        facts = {"episode": index, "length": length}
        return Sample(list(opening), id=str(plan.first + index), metadata=facts)

    @_registered(solver)
    def begin() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            begun = _in_play[state.uuid] = episode(state.metadata["episode"], state.epoch)
            state.store.set(_KEY, state.uuid)
            state.user_prompt.text = begun.opening
            state.tools = tools_of(begun, state)
            return state

        return solve

    async def cleanup(state: TaskState) -> None:
        _in_play.pop(state.uuid, None)

    return Task(
        [sample(index) for index in range(plan.episodes)],
        setup=begin(),
        solver=play(),
        cleanup=cleanup,
        scorer=verdict(),
        epochs=plan.repeats,
        fail_on_error=0.5,  # One lost call leaves its sample unscored. A wrong key stops the run.
        metadata={"longtask": __version__, "env": config.to_json()},
    )


def _episode() -> "ToolEpisode":
    if (found := _in_play.get(store().get(_KEY))) is None:
        raise LongTaskError("this works only inside longtask/assistant and longtask/chain")
    return found


class _EnvTools:
    async def tools(self) -> list[Tool]:
        from .inspect_loop import tools_of

        return tools_of(_episode())


def env_tools() -> ToolSource:
    """The tools of the sample in play, for an agent: ``react(tools=[env_tools()])``."""
    return _EnvTools()


@_registered(solver)
def play() -> Solver:
    """One call a turn until the episode ends, under the rules of longtask's agent ``react``."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        from .inspect_loop import play_out

        await play_out(_episode(), state)
        return state

    return solve


@_registered(metric, scores="unreduced")
def survival() -> Metric:
    """The figures of ``longtask eval``, with 95% intervals. No failures give only bounds."""

    def compute(scores: list[SampleScore]) -> dict[str, float | None]:
        from ..analysis.estimators.summary import summarise
        from ..runner.text.episode import as_records
        from .episode import STOPPED

        rows = [row for x in scores for row in (x.score.metadata or {}).get("tasks", ())]
        found = summarise([as_records(sorted(rows, key=lambda row: row["seed"]))])
        ends = ("", "_low", "_high")
        figures = {x + end: found.get(key + end) for x, key in _FIGURES.items() for end in ends}
        return figures | {"tasks": found["episodes"], STOPPED: found["causes"].get(STOPPED, 0)}

    return compute


@_registered(scorer, metrics=[survival()])
def verdict() -> Scorer:
    """The env's own verdict. A career is correct if all its tasks are."""

    async def score(state: TaskState, target: Target) -> Score:
        if (episode := _in_play.get(state.uuid)) is not None:  # Otherwise a log is scored again.
            rows = [row | {"cost": None} for row in episode.finish()]  # Inspect keeps the bill.
            state.store.set(_RECORDS, rows)
        if not (rows := state.store.get(_RECORDS)):
            raise LongTaskError("this sample has no verdict. Play it again with inspect eval-retry")
        scored = (row for row in rows if row["success"] is not None)
        lines = (f"{x['cause']}: {x['progress']} of {x['length']} done right" for x in scored)
        return Score(
            value=CORRECT if all(row["success"] for row in rows) else INCORRECT,
            explanation="\n".join(lines),
            metadata={"tasks": rows},
        )

    return score
