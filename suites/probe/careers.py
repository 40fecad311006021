"""The oracle's career as a memory meets it: turns to remember, and questions between them."""

import dataclasses
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from typing import Any, NamedTuple

from ...agents.react.memory import turn_text
from ...agents.simulated import Oracle
from ...core.calls import parse_call
from ...core.errors import LongTaskError
from ...core.text_env import split_opening
from ...envs.assistant import AssistantEnv
from ...envs.assistant.questions import FactQuestion
from ...runner.config import EnvConfig

DEFAULT_ENV = "LongTaskAssistantCareer-v0"
_ANSWERING_TOOLS = ("files.append", "files.create", "todo.add")


class CareerTurn(NamedTuple):
    text: str
    """An action and the observation after it, less the rules and the tools that open each task."""
    task: int
    ends_task: bool
    questions: tuple[FactQuestion, ...]
    """Those that this observation asks. A memory gets them before it is given the text."""


@dataclasses.dataclass
class ReplayedCareer:
    seed: int
    turns: list[CareerTurn]

    @cached_property
    def text(self) -> str:
        return "\n".join(turn.text for turn in self.turns)


def career_config(env: str, settings: dict[str, Any]) -> EnvConfig:
    """The env to replay, on its test split by default. One that wants no facts is refused."""
    config = EnvConfig(env, settings)
    if config.traits.family != "assistant":
        raise LongTaskError(
            f"probe needs a career of the assistant world, and {config.env} is none. Leave --env "
            "out or, for a numeric env's memory, use longtask eval"
        )
    config.check_for_evaluation()
    if config.career.tasks is None:
        raise LongTaskError(f"{config.env} is no career by itself. Add --set tasks=30")
    if config.traits.twin is None or config.career.control:
        raise LongTaskError(
            "with these settings no request relies on memory. Leave out observed, control and "
            "scenario"
        )
    return config if "split" in settings else config.with_settings(split="test")


def replay(config: EnvConfig, seed: int) -> ReplayedCareer:
    """Have the oracle play the career that ``longtask eval`` has at this seed."""
    with closing(config.make(disable_env_checker=True)) as env:
        world = env.unwrapped
        assert isinstance(world, AssistantEnv), "career_config refuses any other"
        oracle = Oracle()
        oracle.bind(env)
        clock = _GivenClock()
        turns = []
        answers: list[str] = []
        action = ""
        state = None
        is_over = False
        opens_task = True
        observation, _ = env.reset(seed=seed)
        while True:
            if opens_task:
                text = split_opening(observation).task
                answers = []
            else:
                text = turn_text(*_without_answers(action, observation, answers))
            clock.add(shown=len(action) + len(observation), given=len(text))
            questions = tuple(clock.aged(question) for question in world.questions())
            answers += [question.answer for question in questions if not question.must_ask]
            turns.append(CareerTurn(text, world.position, world.between_tasks, questions))
            if is_over:
                return ReplayedCareer(seed, turns)

            opens_task = world.between_tasks
            action, state = oracle.predict(observation, state)
            observation, _, terminated, truncated, _ = env.step(action)
            is_over = terminated or truncated


def _without_answers(action: str, observation: str, answers: Sequence[str]) -> tuple[str, str]:
    """The turn with question marks where the oracle writes one of these answers down.

    Otherwise a memory could learn from the answer key which words of a request go with which
    words of a telling. Each fact is wanted once, so no later question needs the answer.
    """
    given = [answer for answer in answers if answer in action]
    if not given or parse_call(action)[0] not in _ANSWERING_TOOLS:
        return action, observation
    time_line, result, *notifications = observation.split("\n")
    for answer in sorted(given, key=len, reverse=True):  # One may be a part of another.
        action = action.replace(answer, "?" * len(answer))
        result = result.replace(answer, "?" * len(answer))
    return action, "\n".join([time_line, result, *notifications])


class _GivenClock:
    """Counts a fact's age in the characters that a memory has been given since it was told.

    The world counts all that an agent is shown, of which about half is the rules at the start of
    each task. By that clock, a window of W characters would seem to last for 2 W.
    """

    def __init__(self) -> None:
        # The running totals at the end of each turn.
        self._shown = [0]
        self._given = [0]

    def add(self, shown: int, given: int) -> None:
        self._shown.append(self._shown[-1] + shown)
        self._given.append(self._given[-1] + given)

    def aged(self, question: FactQuestion) -> FactQuestion:
        """A question of the latest turn, with its age as of the end of the turn before."""
        told_at = self._shown[-1] - question.age_chars
        turn = bisect_right(self._shown, told_at)
        # The two texts of a turn differ only at their start, so they are matched from the end.
        given_at = self._given[turn] - (self._shown[turn] - told_at)
        return dataclasses.replace(question, age_chars=max(self._given[-2] - given_at, 0))
