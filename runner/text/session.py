"""The session: one text episode, from the calls that play it to its records and its trace.

``eval``, ``serve``, ``export``, Inspect and TRL all play through it, and it knows an env only by
the protocol in ``core.text_env``.
"""

import dataclasses
from collections import Counter
from typing import Any

import gymnasium as gym

from ...agents.protocol import is_outage, raised_by_agent
from ...agents.react.faults import SetupError
from ...agents.react.tools import Offer
from ...core.contract import UNREPORTED, Columns, broken, keeps_records
from ...core.errors import CannotMeasure, LongTaskError
from ...core.records import ERROR
from ...core.secrets import blank, redact
from ...core.text_env import (
    CanGiveUp,
    CountsThought,
    ExplainsFailure,
    HasClock,
    HasOpenRequests,
    RewritesActions,
    TokenBudget,
    ToolSchema,
    check_observation,
    check_text_env,
    find_part,
    split_opening,
)
from ...core.traits import traits_of
from ...wrappers import TextInterface
from ...wrappers.base import Step, conditions_of
from ...wrappers.task_log import TaskLog
from ..config import EnvConfig
from ..played import Played
from .rows import Row, as_records, failed, make_rows, never_begun, outcomes, positions_in
from .tools import ToolsInPlay
from .transcript import Transcript

_STANDINGS_PER_TASK = 1000


class TextSession:
    """The episode with this seed and task, reset and ready to play.

    An agent that writes its actions calls ``step``. A client that is handed tools reads
    ``introduction`` and ``offer``, and has its calls passed to ``call``. If either stops early,
    ``give_up`` fails the task in play, and ``cut`` leaves it unscored.
    """

    def __init__(self, config: EnvConfig, seed: int, task: int, prompt: str = "full") -> None:
        blank(config.settings)  # So that ``redact`` knows the secrets among them.
        self.config = config
        self.seed = int(seed)
        self.task = int(task)
        self.rows: list[Row] = []
        """The records of the tasks that have ended. Once the episode is over, of all its tasks."""
        self.action_counts: Counter[str] = Counter()
        self.over = False
        self.task_over = False
        """Whether the latest task has ended, so that a next action only starts another."""
        self.stop_reason: str | None = None
        """Why the episode was stopped before its end."""
        self.env_fault: CannotMeasure | None = None
        """A breach of the contract. It may hide an agent's mistakes, so no figure may be given."""

        # Only the caller knows how long a decision took. ``Latency`` would count retries too.
        self.measures_latency = config.measures_latency
        if self.measures_latency:
            config = dataclasses.replace(config, latency=None)

        self.env = _text_env(config, prompt)
        self._log = TaskLog(self.env)
        options = {"task": self.task} if traits_of(self.env).takes_task else None
        observation, _ = self._log.reset(self.seed, options)
        self._tools = ToolsInPlay(self.env, check_text_env(self.env, observation))
        self.observation: str = observation
        self.opening = split_opening(observation)
        """The first observation of the latest task."""

        self._requests_part = find_part(self.env, HasOpenRequests)
        self._thought_part = find_part(self.env, CountsThought)
        self._rewriting_part = find_part(self.env, RewritesActions)
        self._clock = find_part(self.env, HasClock)
        if self.measures_latency and self._clock is None:
            raise _no_clock(config)
        self._steps = 0
        self._task_began = self.world_seconds
        self._transcript = Transcript(self.env, observation)
        self._failures: list[dict[str, Any]] = []
        self._is_closed = False

    def tools(self) -> list[ToolSchema]:
        """The env's tools as they are now. With none, an action is plain text."""
        return self._tools.schemas()

    def open_requests(self) -> list[str]:
        if self._requests_part is not None:
            return self._requests_part.open_requests()
        return [] if self.task_over else [self.opening.task]

    def token_budget(self) -> TokenBudget | None:
        """The tokens for the next decision, or None if the env doesn't count thought."""
        return None if self._thought_part is None else self._thought_part.token_budget()

    def rewritten_action(self) -> str | None:
        """What the env wants a model's history to show in place of the last action."""
        return None if self._rewriting_part is None else self._rewriting_part.rewritten_action()

    @property
    def world_seconds(self) -> float:
        return float(self._steps) if self._clock is None else self._clock.world_seconds

    def step(self, action: str, seconds: float = 0.0, tokens: int = 0) -> str:
        """Play an action that took ``seconds`` of world time to choose.

        ``tokens`` are the output tokens that it took, or 0 if nobody counted them.
        """
        if not self.task_over:
            self.action_counts[self._tools.counted_as(action)] += 1
            self._charge(seconds)
            if tokens and self._thought_part is not None:
                self._thought_part.spend_tokens(tokens)
        try:
            self._advance(action)
        except CannotMeasure as failure:  # What this env says of its task can't be believed.
            self.env_fault = failure
            self._end(self._with_later_tasks(self.rows), str(failure))
            raise
        except Exception as failure:  # A service or an expert that the env calls.
            self.cut(str(failure) or type(failure).__name__)
            raise
        return self.observation

    @property
    def offer(self) -> Offer:
        """The tools that a client is handed now, under names that it accepts."""
        return self._tools.offer()

    @property
    def introduction(self) -> str:
        """The latest task's opening, for a client that has the tools as schemas."""
        text = f"{self.opening.rules}{self.offer.notes}\n\n{self.opening.task}"
        return text.lstrip()

    def action_for(self, name: str, arguments: Any) -> str:
        """The action that a call to a tool of the ``offer`` stands for."""
        return self._tools.action_for(name, arguments)

    def call(self, name: str, arguments: Any, seconds: float = 0.0) -> str:
        """Play a client's tool call, and return what it is told."""
        return self.answer(self.action_for(name, arguments), seconds)

    def answer(self, action: str, seconds: float = 0.0, tokens: int = 0) -> str:
        """Play a client's action. It is shown what the env shows, less rules that it knows."""
        opens_task = self.task_over
        known_rules = self.opening.rules
        try:
            observation = self.step(action, seconds, tokens)
        except Exception as failure:
            if isinstance(failure, SetupError) or not is_outage(failure):
                raise
            return "A service that the world relies on failed."
        if not opens_task:
            return observation
        return self.opening.task if self.opening.rules == known_rules else self.introduction

    def give_up(self, cause: str, reason: str) -> None:
        """Fail the task in play, if there is one. A career goes on if the env can let it."""
        if self.task_over:
            return
        part = find_part(self.env, CanGiveUp)
        if part is None:
            self.stop(cause, reason)
            return
        self.remark(cause, reason)
        part.give_up()
        self._advance("")
        if not self.task_over or self.rows[-1]["success"]:
            raise broken("giving up", "the step after give_up() must end the task as a failure")
        self.rows[-1]["cause"] = cause
        if self.over:
            self.stop_reason = reason

    def cut(self, reason: str) -> None:
        """End the episode for a reason that is no part of its task."""
        self.stop(ERROR, reason)

    def stop(self, cause: str, reason: str) -> None:
        """End the episode with ``rows_if_stopped``, and without another step."""
        if not self.over:
            self.remark(cause, reason)
            self._end(self.rows_if_stopped(cause), reason)

    def standing(self) -> tuple[int, int | None]:
        """How far play has got: the tasks that have ended, and the steps survived in the next.

        In an env that gives no progress, each action counts as a step. In a task that goes on
        after a mistake, each graded step does.
        """
        graded = self._log.steps_graded()
        if graded and not self.task_over:
            # A caller stores the whole list of steps at each change, so long tasks change seldom.
            stride = 1 + graded // _STANDINGS_PER_TASK
            return len(self.rows), graded - graded % stride
        row = None if self.task_over else self._log.in_play()
        if row is None:
            return len(self.rows), None
        progress = row.get("progress")
        return len(self.rows), row["actions"] if progress is None else progress

    def row_in_play(self, cause: str = ERROR) -> list[Row]:
        """The record of the task in play, if there is one, were play to stop now.

        It keeps the steps that the env has judged. It fails with ``cause``, or with ``ERROR`` is
        unscored, unless the env knows that it is lost already. One that goes on after a mistake
        is unscored even then, since it has steps left to measure.
        """
        if self.task_over:
            return []
        [row] = never_begun(self.config, self.env, self.seed, [len(self.rows)])
        known = self._log.in_play() or {}
        row |= {name: value for name, value in known.items() if value is not None}
        if cause != ERROR:
            row = failed(row, cause)
        elif row["success"] is None or row.get("step_mistakes"):
            row |= {"success": None, "cause": ERROR}
        if row["progress"] is None and not row["actions"]:
            row["progress"] = 0
        return self._as_rows({name: [value] for name, value in row.items()})

    def rows_if_stopped(self, cause: str = ERROR) -> list[Row]:
        """A record for every task, were play to stop now. Later tasks were never at risk."""
        if self.over:
            return self.rows
        return self._with_later_tasks(self.rows + self.row_in_play(cause))

    def remark(self, kind: str, text: str) -> None:
        """Add a line that the env doesn't hear, such as a model's reasoning, to the transcript."""
        self._transcript.remark(self.world_seconds, kind, text)

    def played(self, rows: list[Row], error: str | None, **more: Any) -> Played:
        """These records of the episode, with its trace. ``more`` goes into the trace."""
        has_unscored = any(row["success"] is None for row in rows)
        trace = {
            "seed": self.seed,
            "task": self.task,
            "error": redact(error) if error and has_unscored else None,
            "tasks": outcomes(rows),
            "transcript": self._transcript.lines(),
        }
        if self._failures:
            trace["failures"] = self._failures
        return Played(as_records(rows), dict(self.action_counts), [trace | more])

    @property
    def has_notebook(self) -> bool:
        """Whether the action between two tasks may write a note."""
        return conditions_of(self.env).notebook

    def close(self) -> None:
        """Close the env. The records and the last ``offer`` stay."""
        if not self._is_closed:
            self._is_closed = True
            self._tools.freeze()
            self.env.close()

    def _charge(self, seconds: float) -> None:
        if not seconds:
            return
        if self._clock is None:
            raise _no_clock(self.config)
        self._clock.charge(seconds)

    def _advance(self, action: str) -> None:
        """Step the env, and bring the records and the transcript up to date."""
        opens_task = self.task_over
        if not opens_task:
            self._transcript.hear(self.world_seconds, "call", action)
        observation, _, terminated, truncated, info = _step(self.env, action)
        check_observation(observation)
        self._log.step(terminated, truncated, info)
        self._steps += 1
        self._tools.expire()
        self.observation = observation
        self.over = bool(terminated or truncated)
        has_ended_task = bool(self._log)  # The log holds a record that hasn't been taken.
        self.task_over = self.over or has_ended_task
        if has_ended_task:
            self.rows += self._ended_rows(terminated)
            self._note_failure()
        if self.task_over:
            self._transcript.hear(self.world_seconds, "verdict", observation)
        elif opens_task:
            self.opening = split_opening(observation)
            self._task_began = self.world_seconds
            self._transcript.hear(self.world_seconds, "task", observation)
        else:
            self._transcript.hear(self.world_seconds, "result", observation)

    def _ended_rows(self, terminated: bool) -> list[Row]:
        rows = self._as_rows(self._log.take())
        if terminated and rows[-1]["cause"] == UNREPORTED and self.config.success is None:
            raise broken("success", 'the info of a step that ends a task must hold "is_success"')
        return rows

    def _note_failure(self) -> None:
        """Keep the env's account of the task that has just ended, if that failed."""
        if self.rows[-1]["success"] is not False:
            return
        part = find_part(self.env, ExplainsFailure)
        failure = None if part is None else part.failure()
        if failure is None:
            return
        self._failures.append(
            {
                "position": len(self.rows) - 1,
                "request": redact(failure.request),
                "did": [redact(line) for line in failure.did],
                "wanted": [redact(line) for line in failure.wanted],
            }
        )

    def _as_rows(self, columns: Columns) -> list[Row]:
        """The latest task's record. Unless the env keeps that itself, its clock times the task."""
        if self._clock is not None and not keeps_records(self.env):
            columns["world_seconds"] = [self.world_seconds - self._task_began]
        return make_rows(columns, self.config.env)

    def _with_later_tasks(self, rows: list[Row]) -> list[Row]:
        later = positions_in(self.env)[len(rows) :]
        return rows + never_begun(self.config, self.env, self.seed, later)

    def _end(self, rows: list[Row], error: str) -> None:
        self.rows = rows
        self.stop_reason = error
        self.over = True
        self.task_over = True


def _text_env(config: EnvConfig, prompt: str) -> gym.Env:
    # Gymnasium's checker warns of each space or comma that a default ``Text`` doesn't list.
    env = config.make(disable_env_checker=True)
    if not isinstance(env.observation_space, gym.spaces.Text):
        return TextInterface(env, prompt)
    if prompt != "full":
        raise LongTaskError(f"{config.env} has no {prompt} prompt. Leave prompt out")
    return env


def _step(env: gym.Env, action: str) -> Step:
    """Step the env. An exception of its own becomes a breach of the contract."""
    try:
        return env.step(action)
    except Exception as failure:
        if isinstance(failure, LongTaskError) or is_outage(failure) or raised_by_agent(failure):
            raise
        problem = f"step({action!r:.80}) raised {failure!r:.200}"
        fix = "Answer an action that can't be read, or fail the task"
        raise broken("text", redact(f"{problem}. {fix}")) from failure


def _no_clock(config: EnvConfig) -> LongTaskError:
    return LongTaskError(
        f"{config.env} has no clock, so the time that a decision takes can't count. Leave out "
        "--latency and the agent's seconds_per_token or decision_seconds, or give the env "
        "world_seconds and charge(seconds)"
    )
