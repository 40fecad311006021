"""An agent's play of one text episode, and its bill."""

import itertools
import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from ...agents.protocol import (
    CRASH,
    Agent,
    AgentCrashed,
    decide,
    is_outage,
    seed_agent,
    takes_masks,
)
from ...agents.react.billing import Bill, CallLog, ModelError
from ...agents.react.faults import SetupError
from ...agents.react.view import EnvView
from ...core.awaiting import awaited
from ...core.calls import SHAPE
from ...core.errors import LongTaskError
from ...core.secrets import redact
from ..config import EnvConfig
from ..played import Played
from .copies import copy_for_episode
from .rows import Row, as_records, never_begun, positions_in
from .session import TextSession

STOPPED = "the run was stopped before the episode ended"
RowWatcher = Callable[[list[Row]], None]
StepWatcher = Callable[[TextSession, str], None]


def play_episode(
    agent: Agent,
    config: EnvConfig,
    seed: int,
    task: int,
    bill: Bill | None = None,
    stop: threading.Event | None = None,
    max_decisions: float = math.inf,
    watch: RowWatcher | None = None,
    before_step: StepWatcher | None = None,
    luck: int = 0,
) -> Played:
    """Play one episode with a copy of the agent. Threads may share ``bill``.

    Every task gets a record. An outage, ``stop`` or ``max_decisions`` cuts the task in play.
    The rest of its career is unscored too, since it would be played with another memory.

    Args:
        watch: Is given the rows so far, as a cut would leave them, before the first decision and
            whenever they have got further.
        before_step: Is given the session and each action, before that is played.
        luck: Is added to the seed of the agent's own draws.
    """
    log = CallLog(bill or Bill())
    with log.listening():
        try:
            session = TextSession(config, seed, task, getattr(agent, "prompt_form", "full"))
        except Exception as failure:
            return unplayed_episode(config, seed, task, _reason_for_outage(failure))
        with closing(session):
            loop = _EpisodeLoop(session, log, watch, before_step)
            try:
                loop.play(_Player(agent, session, log, luck), stop, max_decisions)
            except AgentCrashed as crash:
                session.stop(CRASH, str(crash))
            except Exception as failure:
                session.cut(_reason_for_outage(failure))
            return loop.played()


def unplayed_episode(config: EnvConfig, seed: int, task: int, error: str) -> Played:
    """The episode as unscored tasks that cost nothing. ``error`` says why it never started."""
    with closing(config.make()) as env:
        rows = never_begun(config, env, seed, positions_in(env))
    return Played(as_records([row | {"cost": 0.0} for row in rows]), error=error)


def _reason_for_outage(failure: Exception) -> str:
    """An outage's message, fit to store. Any other exception is raised again."""
    if isinstance(failure, SetupError) or not is_outage(failure):
        raise failure
    return redact(str(failure)) or "a model call failed"


class _EpisodeLoop:
    """The loop of decisions and steps, and what each task's decisions have cost."""

    def __init__(
        self,
        session: TextSession,
        log: CallLog,
        watch: RowWatcher | None,
        before_step: StepWatcher | None,
    ) -> None:
        self._session = session
        self._log = log
        self._watch = watch
        self._before_step = before_step
        self._watched_standing: tuple[int, int | None] | None = None
        self._spent_by_task_end: list[Counter[str]] = []

    def play(self, player: "_Player", stop: threading.Event | None, max_decisions: float) -> None:
        session = self._session
        decisions = 0
        while not session.over:
            if decisions >= max_decisions or (stop is not None and stop.is_set()):
                raise ModelError(STOPPED)
            if self._log.run.sums["cost"]:  # An agent reports a call only once it has made it.
                self._log.run.check()
            self._tell_watcher()
            action, seconds = player.decide()
            decisions += 1
            if self._before_step is not None:
                self._before_step(session, action)
            session.step(action, seconds, self._log.decision_tokens)
            if session.task_over:
                self._spent_by_task_end.append(self._log.episode.sums.copy())

    def played(self) -> Played:
        """The episode's records and trace, with its costs if it made any calls."""
        session = self._session
        spent = self._log.episode.sums
        if not spent:
            return session.played(session.rows, session.stop_reason)
        _set_costs(session.rows, self._spent_by_task_end, spent)
        if spent["cost"] or not session.stop_reason:
            self._log.run.saw_episode(spent["cost"])
        return session.played(session.rows, session.stop_reason, usage=self._log.episode.totals())

    def _tell_watcher(self) -> None:
        if self._watch is None:
            return
        standing = self._session.standing()
        if standing != self._watched_standing:
            self._watched_standing = standing
            self._watch(self._session.rows + self._session.row_in_play())


class _Player:
    """An agent's copy for one episode, with its state and what it may know of the env."""

    def __init__(self, agent: Agent, session: TextSession, log: CallLog, luck: int) -> None:
        self._agent: Any = copy_for_episode(agent)
        self._session = session
        self._log = log
        self._state: Any = None
        self._is_first = True
        self._is_masked = takes_masks(self._agent) and session.env.has_wrapper_attr("action_masks")
        self._view: EnvView | None = None

        seed_agent(self._agent, session.seed + luck)
        if not hasattr(self._agent, "bind"):
            return
        if getattr(self._agent, "reads_key", False):
            awaited(self._agent.bind(session.env))
        else:
            self._view = EnvView()
            _update(self._view, session)
            awaited(self._agent.bind(self._view))

    def decide(self) -> tuple[str, float]:
        """The next action, and the world time that choosing it takes."""
        session = self._session
        log = self._log
        if self._view is not None:
            _update(self._view, session)
        masks = {}
        if self._is_masked:
            masks["action_masks"] = session.env.get_wrapper_attr("action_masks")()
        episode_start = np.array([self._is_first])
        self._is_first = False

        log.remarks = []
        log.thinking_seconds = 0.0
        log.decision_tokens = 0
        log.lost_seconds = 0.0
        shown_at = time.perf_counter()
        action, self._state = decide(
            self._agent, session.observation, self._state, episode_start, **masks
        )
        waited = time.perf_counter() - shown_at

        for kind, text in log.remarks:
            session.remark(kind, text)
        seconds = log.thinking_seconds
        if session.measures_latency:  # Failed attempts are the service's time.
            seconds += max(waited - log.lost_seconds, 0.0)
        return self._as_text(action), seconds

    def _as_text(self, action: object) -> str:
        if isinstance(action, str):
            return action
        if action is None or self._session.task_over:
            return ""
        # The env would refuse each one, and a broken agent would pass for a weak one.
        example = f" such as {SHAPE}" if self._session.tools() else ""
        raise LongTaskError(
            f"in a text world, an agent's action must be a string{example}; "
            f"got {type(action).__name__}"
        )


def _update(view: EnvView, session: TextSession) -> None:
    ended = session.rows
    view.schemas = session.tools()
    view.requests = session.open_requests()
    view.budget = session.token_budget()
    view.rewritten = session.rewritten_action()
    view.world_seconds = session.world_seconds
    view.between_tasks = session.task_over
    view.position = len(ended) - 1 if session.task_over else len(ended)
    view.succeeded = ended[-1]["success"] if ended else None
    if session.task_over:
        view.notebook = session.has_notebook


def _set_costs(rows: list[Row], spent_by_task_end: list[Counter[str]], spent: Counter[str]) -> None:
    """Set each row's cost: that of the calls since the task before it ended.

    ``spent_by_task_end`` has the running totals at each task's end, and ``spent`` those of now.
    """
    before: Counter[str] = Counter()
    totals = itertools.chain(spent_by_task_end, itertools.repeat(spent))
    for row, after in zip(rows, totals, strict=False):
        is_priced = after["unpriced"] == before["unpriced"]
        row["cost"] = float(after["cost"] - before["cost"]) if is_priced else None
        before = after
