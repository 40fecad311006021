"""``longtask serve``: episodes that outside clients play, a call at a time, into a run folder."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import CannotMeasure, unknown
from ..core.records import ERROR, label
from ..core.runs import RunFolder, claim
from ..core.secrets import redact
from ..core.text_env import is_refusal
from ..runner.config import EnvConfig
from ..runner.plan import EvaluationPlan
from ..runner.sources import fingerprints_of_code
from ..runner.store import Store, numbered
from ..runner.text.rows import outcomes
from ..runner.text.session import TextSession
from ..wrappers.success import check_reported
from .leaving import FAILURE, UNSCORED, check_rule, leave

GAVE_UP = "gave_up"
LEFT = "left"
"""The causes of a task that its client gave up, and of one that it left or fell silent in."""

OVER = "The episode is over, and its result is recorded."
NONE_LEFT = "No episodes are left."
NO_TASK = "No task is in play."
LEFT_EARLY = "the client left before the episode ended"
SERVER_STOPPED = "the server was stopped before the episode ended"
_START = "Call this first. It shows the rules and the task, and takes no world time."
_GIVE_UP = "Give up the task in play, which then fails. Call this only if you can't go on."

_log = logging.getLogger("longtask")


class UnknownTool(Exception):
    """A name that was never on offer. The env doesn't hear of the call."""


class ToolResult(NamedTuple):
    text: str
    is_error: bool
    outcome: dict[str, Any]


@dataclass(frozen=True)
class ServeOptions:
    """Which episodes are served, and what becomes of those that aren't finished.

    Attributes:
        agent: The client's name in the records.
        leaving: One of ``leaving.RULES``.
        timeout: Seconds that a client may take over one call, or None for no limit.
        client_owns_process: As over stdio, where a client leaves by killing its server.
    """

    agent: str = "mcp-client"
    episodes: int = 1
    seed: int = 0
    leaving: str = FAILURE
    timeout: float | None = None
    client_owns_process: bool = False


@dataclass
class _Seat:
    """A client's session, and what only the server knows of how it is played."""

    session: TextSession
    number: int
    restarts: Counter[int] = field(default_factory=Counter)
    """How often each task was restarted, by its place in the episode."""
    has_acted: bool = False
    """Whether the client has made a move since it last began the task."""
    connection: str = ""
    calls_on_connection: int = 0
    heard_at: float = 0.0
    """The time of its last call of any kind."""
    shown_at: float = 0.0
    """The time at which its latest observation was first sent."""
    saved_milestone: tuple[bool, int, int] | None = None
    """When it was last saved: whether it was over, its ended tasks, and its restarts."""
    saved_standing: tuple[int, int | None] | None = None
    """The session's ``standing`` at that time."""


class EpisodePool:
    """Gives each client the next of the episodes that ``eval`` would play and the run lacks.

    An episode is given out once, even if it ends unscored: its client has seen the task. From its
    first call on, the run folder holds it as it would stand if this process were killed.
    """

    def __init__(
        self, config: EnvConfig, run: RunFolder, first_seed: int, options: ServeOptions
    ) -> None:
        self.left = options.episodes
        self.env_fault: CannotMeasure | None = None
        """Once the env has broken its contract, no more episodes are given out."""
        self._config = config
        self._run = run
        self._store = Store(run)
        self._options = options
        self._first_seed = first_seed
        self._seats: dict[str, _Seat] = {}
        self._reported = False

        served = run.records(["seed"])["seed"].to_pylist()
        self._next = self._make_seat(max(served) + 1 - first_seed if served else 0)
        taken = self._next.session.offer.names
        self.start_tool = "longtask_start" if "start" in taken else "start"
        self.give_up_tool = "longtask_give_up" if "give_up" in taken else "give_up"

    @property
    def done(self) -> bool:
        return not self.left and all(seat.session.over for seat in self._seats.values())

    def tools(self, client: str) -> list[dict[str, Any]]:
        """The server's own tools, and those of the client's episode or else of the next."""
        session = self._seats.get(client, self._next).session
        start = _own_tool(self.start_tool, _START)
        give_up = _own_tool(self.give_up_tool, _GIVE_UP)
        return [start, *session.offer.functions, give_up]

    def call(
        self, client: str, name: str, arguments: dict[str, Any], connection: str = ""
    ) -> ToolResult:
        """Answer a call. ``connection`` tells apart those who use one client's name in turn."""
        self._check_known(client, name)
        texts = []
        if self._wants_episode(client, name):
            introduction = self._seat_client(client).session.introduction
            if name != self.start_tool:  # It hasn't read the task, and gets it with this answer.
                texts.append(introduction)

        seat = self._seats.get(client)
        is_error = True
        if seat is not None and not seat.session.over:
            self._notice_connection(seat, connection)
            text, is_error = self._play(seat, name, arguments)
            texts.append(text)
        if seat is None or seat.session.over:
            texts += self._farewell(seat)

        if self.done:  # Before the answer, as a client may kill its server once it has that.
            self.report()
        return ToolResult(_encodable("\n\n".join(texts)), is_error, self._outcome(seat))

    def leave(self, client: str) -> None:
        seat = self._seats.pop(client, None)
        if seat is not None:
            self._end(seat, self._options.leaving, LEFT_EARLY)

    def expire(self) -> None:
        """End the episodes whose clients have been silent for too long."""
        timeout = self._options.timeout
        if timeout is None:
            return
        for seat in self._seats.values():
            if time.monotonic() - seat.heard_at > timeout:
                reason = f"no call came in {timeout:g} seconds (--timeout)"
                self._end(seat, self._options.leaving, reason)

    def report(self) -> None:
        """Cut the episodes that are still in play, through no fault of theirs, and report."""
        for seat in self._seats.values():
            self._end(seat, UNSCORED, SERVER_STOPPED)
        if not self._reported:
            self._store.write_report()
            self._reported = True

    def close(self) -> None:
        self._next.session.close()

    def _make_seat(self, number: int) -> _Seat:
        seed = self._first_seed + number
        return _Seat(TextSession(self._config, seed, seed), number)

    def _check_known(self, client: str, name: str) -> None:
        names = self._seats.get(client, self._next).session.offer.names
        offered = [self.start_tool, *names, self.give_up_tool]
        if name not in offered and name not in names.values():
            raise UnknownTool(redact(str(unknown("tool", name[:80], offered))))

    def _wants_episode(self, client: str, name: str) -> bool:
        if not self.left or name == self.give_up_tool:
            return False
        seat = self._seats.get(client)
        return seat is None or (seat.session.over and name == self.start_tool)

    def _seat_client(self, client: str) -> _Seat:
        seat = self._next
        self._next = self._make_seat(seat.number + 1)
        self._seats[client] = seat
        self.left -= 1
        self._run.update(seeds={"evaluation": [self._first_seed, seat.session.seed]})
        self._save(seat)
        seat.heard_at = seat.shown_at = time.monotonic()
        return seat

    def _notice_connection(self, seat: _Seat, connection: str) -> None:
        """Count it as a restart if another connection takes over the client's name."""
        if connection != seat.connection:
            # Some clients connect anew for every call, and lose nothing by it.
            if seat.calls_on_connection > 1:
                self._restart(seat, "another connection took over the task")
            seat.connection = connection
            seat.calls_on_connection = 0
        seat.calls_on_connection += 1

    def _restart(self, seat: _Seat, how: str) -> None:
        """Record that the client began its task afresh. The world itself goes on as it was."""
        if seat.has_acted and not seat.session.task_over:
            seat.restarts[len(seat.session.rows)] += 1
            seat.session.remark("restart", how)
        seat.has_acted = False

    def _play(self, seat: _Seat, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """What the client is told, and whether its call did nothing."""
        session = seat.session
        is_move = name != self.start_tool or session.task_over
        try:
            result = self._answer(seat, name, arguments)
        except Exception as failure:  # The episodes of other clients go on.
            session.cut(f"{type(failure).__name__}: {failure}")
            _log.warning("A task isn't scored: %s", redact(session.stop_reason or ""))
            result = "The world failed.", True
        if session.env_fault is not None:
            self.env_fault = session.env_fault
            self.left = 0
        self._save(seat)
        seat.heard_at = time.monotonic()
        if is_move:
            seat.shown_at = seat.heard_at
        return result

    def _answer(self, seat: _Seat, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        session = seat.session
        if name == self.give_up_tool:
            if session.task_over:
                return NO_TASK, True
            session.give_up(GAVE_UP, "the client gave up")
            return _after_giving_up(session), False
        if session.task_over:
            session.call(name, arguments)
            seat.has_acted = False
            return session.introduction, False  # With the rules: its agent may start afresh.
        if name == self.start_tool:
            self._restart(seat, f"the client called {name} again")
            return _where_it_stands(session), False
        waited = time.monotonic() - seat.shown_at if session.measures_latency else 0.0
        text = session.call(name, arguments, waited)
        seat.has_acted = True
        return text, is_refusal(text)

    def _farewell(self, seat: _Seat | None) -> list[str]:
        if seat is None:
            texts = [NO_TASK] if self.left else []
        elif seat.session.stop_reason:
            texts = [f"The episode is over: {redact(seat.session.stop_reason)}."]
        else:
            texts = [OVER]
        next_step = f"Call {self.start_tool} for another episode." if self.left else NONE_LEFT
        return [*texts, next_step]

    def _outcome(self, seat: _Seat | None) -> dict[str, Any]:
        """A result's structured content.

        Causes are held back while they could help in a later task, as in ``eval``.
        """
        if seat is None:
            return {"episode": None, "episode_over": True, "episodes_left": self.left}
        session = seat.session
        return {
            "episode": seat.number + 1,
            "task_over": session.task_over,
            "episode_over": session.over,
            "success": session.rows[-1]["success"] if session.task_over else None,
            "restarts": seat.restarts.total(),
            "tasks": outcomes(session.rows) if session.over else [],
            "episodes_left": self.left,
        }

    def _end(self, seat: _Seat, rule: str, reason: str) -> None:
        if not seat.session.over:
            leave(seat.session, rule, LEFT, reason)
            self._save(seat)

    def _save(self, seat: _Seat) -> None:
        """Write the episode if a task has ended, a step has been judged, or it was restarted."""
        session = seat.session
        options = self._options
        milestone = (session.over, len(session.rows), seat.restarts.total())
        standing = session.standing()
        if milestone == seat.saved_milestone and standing == seat.saved_standing:
            return

        # The rows as they should stand if this process were killed now.
        if options.client_owns_process and options.leaving == FAILURE:
            rows = session.rows_if_stopped(LEFT)
        else:
            rows = session.rows_if_stopped(ERROR)
        rows = [
            row | {"cost": None, "restarts": seat.restarts[place]}  # Only the client has its bill.
            for place, row in enumerate(rows)
        ]
        error = LEFT_EARLY if options.client_owns_process else SERVER_STOPPED
        played = session.played(rows, session.stop_reason or error, restarts=seat.restarts.total())
        played = replace(played, records=label(played.records, agent=self._run.settings["agent"]))
        if milestone == seat.saved_milestone:
            # Writing the whole transcript at each step would take quadratic time.
            played = replace(played, traces=[])
        self._store.keep(numbered(seat.number), played, replace=True)
        seat.saved_milestone = milestone
        seat.saved_standing = standing
        if session.over:
            session.close()


def _encodable(text: str) -> str:
    """No transport takes a lone surrogate."""
    return text.encode(errors="backslashreplace").decode()


def _own_tool(name: str, description: str) -> dict[str, Any]:
    no_parameters = {"type": "object", "properties": {}}
    return {"name": name, "description": description, "parameters": no_parameters}


def _after_giving_up(session: TextSession) -> str:
    if session.over:
        return "You gave up, and the task failed."
    return f"You gave up.\n{session.observation}"  # A career's feedback is in it.


def _where_it_stands(session: TextSession) -> str:
    """The task's opening and, if play has moved on, what is open and what was last shown."""
    texts = [session.introduction]
    if not session.observation.endswith(session.opening.task):
        shown = session.opening.task + session.observation
        texts.append("This task is under way. Still open, and the latest observation:")
        texts += [request for request in session.open_requests() if request not in shown]
        texts.append(session.observation)
    return "\n\n".join(texts)


@contextmanager
def open_pool(
    config: EnvConfig, out: Path, options: ServeOptions, resume: bool = False
) -> Iterator[EpisodePool]:
    config.check_for_evaluation()
    config.check_copies()
    plan = EvaluationPlan(options.episodes, seed=options.seed)
    first_seed = config.first_seed(plan.first)
    with closing(TextSession(config, first_seed, first_seed)) as trial:
        _ = trial.introduction  # Bad settings must leave no folder.

    settings = {"agent": options.agent, "world": config.to_json(), "seed": plan.seed}
    if check_rule(options.leaving) != FAILURE:
        settings["leaving"] = options.leaving
    seeds = {"evaluation": [first_seed, first_seed]}
    code = fingerprints_of_code("", config)
    with claim(out, "serve", settings, seeds, resume=resume, code=code) as run:
        pool = EpisodePool(config, run, first_seed, options)
        try:
            yield pool
        finally:
            pool.report()
            pool.close()
        if pool.env_fault is not None:
            raise pool.env_fault
        check_reported(run.records(["cause"])["cause"].to_pylist(), config.success)
