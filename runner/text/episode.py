"""One episode that is played as text, and what is recorded of it."""

import copy
import dataclasses
import math
import threading
import time
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from ...agents.protocol import Agent, decide, seed_agent, takes_masks
from ...agents.react.billing import CALL_LOG, Bill, CallLog, ModelError
from ...agents.react.faults import SetupError
from ...agents.react.view import EnvView
from ...core.calls import SHAPE, ToolError, parse_call
from ...core.errors import LongTaskError
from ...core.records import ERROR, make_table
from ...core.secrets import redact
from ...core.traits import traits_of
from ...wrappers import TextInterface
from ...wrappers.task_log import TaskLog
from ...wrappers.text import FOR_EVER_SECONDS
from ..config import EnvConfig
from ..played import Played

MALFORMED = "malformed"
STOPPED = "the run was stopped before the episode ended"
_KNOWN_BEFORE_PLAY = ("env", "task_id", "seed", "length", "position", "target")


class TextEpisode:
    """The episode with this seed and task, of a text env or through ``TextInterface``."""

    def __init__(self, config: EnvConfig, seed: int, task: int, prompt: str = "full") -> None:
        self.config, self.seed, self.task = config, int(seed), int(task)
        env = config.make(disable_env_checker=True)
        if traits_of(env).form != "text":
            env = TextInterface(env, prompt)
        elif prompt != "full":
            raise LongTaskError(f"{config.env} has no {prompt} prompt. Leave prompt out")
        self.env: Any = env
        self._log = TaskLog(env)
        self.rows: list[dict[str, Any]] = []
        """The records of the tasks that have ended or were cut off."""
        self.action_counts: Counter[str] = Counter()
        self.over = self.between_tasks = False
        self._remarks: dict[int, list[dict[str, Any]]] = {}
        self._names: set[str] = set()

    def reset(self) -> str:
        options = {"task": self.task} if traits_of(self.env).takes_task else None
        observation = self._log.reset(self.seed, options)[0]
        self._names = {tool["name"] for tool in self.tools()}
        return observation

    def tools(self) -> list[dict[str, Any]]:
        return self.env.get_wrapper_attr("tools")()

    def step(self, action: Any) -> str:
        if not self.between_tasks:
            self.action_counts[self._tool_in(action)] += 1
        observation, _, terminated, truncated, info = self.env.step(action)
        self.over, self.between_tasks = terminated or truncated, "is_success" in info
        self._log.step(terminated, truncated, info)
        if self._log:
            self.rows += make_table(self._log.take(), env=self.config.env).to_pylist()
            self.rows[-1]["answer"] = self.rows[-1]["answer"] and redact(self.rows[-1]["answer"])
        return observation

    def update(self, view: EnvView) -> None:
        view.schemas = self.tools()
        view.requests = getattr(self.env.unwrapped, "open_requests", list)()
        view.world_seconds = self.env.get_wrapper_attr("world_seconds")
        view.between_tasks, view.position = self.between_tasks, len(self.rows) - self.between_tasks
        view.succeeded = self.rows[-1]["success"] if self.rows else None

    def remark(self, lines: list[tuple[str, str]]) -> None:
        """Add lines that the env doesn't hear, such as a model's reasoning, to the transcript."""
        if lines:
            so_far = self.env.get_wrapper_attr("transcript")()
            seconds = self.env.get_wrapper_attr("world_seconds")
            made = [{"seconds": seconds, "kind": kind, "text": text} for kind, text in lines]
            self._remarks.setdefault(len(so_far), []).extend(made)

    def unscored_rows(self) -> list[dict[str, Any]]:
        """A record with no outcome for every task of the episode.

        A twin episode lets its clock run out, which shows what the tasks are without an agent.
        """
        twin = TextEpisode(self.config, self.seed, self.task)
        twin.reset()
        while not twin.over:
            if not twin.between_tasks:
                twin.env.unwrapped.charge(FOR_EVER_SECONDS)
            twin.step("")
        blank = dict.fromkeys(twin.rows[0]) | {"cause": ERROR}
        return [blank | {name: row[name] for name in _KNOWN_BEFORE_PLAY} for row in twin.rows]

    def trace(self, rows: list[dict[str, Any]], error: str | None) -> dict[str, Any]:
        lines = []
        heard = self.env.get_wrapper_attr("transcript")()
        for index, line in enumerate(heard):
            lines += [*self._remarks.get(index, ()), line]
        lines += self._remarks.get(len(heard), [])
        whole = "\n".join(line["text"] for line in lines)
        if redact(whole) != whole:  # One pass is much faster than one a line.
            lines = [line | {"text": redact(line["text"])} for line in lines]
        outcome = ("success", "cause", "length", "progress")
        return {
            "seed": self.seed,
            "task": self.task,
            "error": error and redact(error),
            "tasks": [{name: row[name] for name in outcome} for row in rows],
            "transcript": lines,
        }

    def _tool_in(self, action: Any) -> str:
        """The name that an action is counted under. An agent can't make up new ones."""
        try:
            name = parse_call(action)[0]
        except ToolError:
            return MALFORMED
        name = name if name in self._names else name.rpartition("_v")[0]  # Noise renames tools.
        return name if name in self._names else MALFORMED


def as_records(rows: list[dict[str, Any]]) -> pa.Table:
    names = {name for row in rows for name in row} | {"length"}
    return make_table({name: [row.get(name) for row in rows] for name in names})


def unplayed_episode(config: EnvConfig, seed: int, task: int, error: str) -> Played:
    """The episode as unscored tasks that cost nothing. ``error`` says why it never started."""
    episode = TextEpisode(config, seed, task)
    rows = [row | {"cost": 0.0} for row in episode.unscored_rows()]
    return Played(as_records(rows), {}, [episode.trace(rows, error)])


def play_episode(
    agent: Agent,
    config: EnvConfig,
    seed: int,
    task: int,
    bill: Bill | None = None,
    stop: threading.Event | None = None,
    max_decisions: float = math.inf,
) -> Played:
    """Play one episode with a shallow copy of the agent. Threads may share ``bill``.

    Every task gets a record. After a ``ModelError``, ``stop`` or ``max_decisions``, the task in
    play and the rest of its career are unscored, since they would be played with another memory.
    The trace's ``error`` says why.
    """
    # Measured latency is charged here and not by ``Latency``, which would count retries too.
    if measured := isinstance(config.latency, str):
        config.make()  # Refuses any word but "measured".
        config = dataclasses.replace(config, latency=None)
    episode = TextEpisode(config, seed, task, getattr(agent, "prompt_form", "full"))
    log = CallLog(bill or Bill())
    player: Any = copy.copy(agent)
    seed_agent(player, episode.seed)
    view = None
    if hasattr(player, "bind") and getattr(player, "reads_key", False):
        player.bind(episode.env)
    elif hasattr(player, "bind"):
        view = EnvView()
    masked = takes_masks(player) and episode.env.has_wrapper_attr("action_masks")
    observation, state, first, error = episode.reset(), None, True, None
    if view is not None:
        episode.update(view)
        player.bind(view)
    billed: list[Counter[str]] = [Counter()]  # The episode's bill at the start of each task.
    token = CALL_LOG.set(log)
    try:
        while not episode.over:
            if (max_decisions := max_decisions - 1) < 0 or (stop is not None and stop.is_set()):
                raise ModelError(STOPPED)
            log.remarks, log.thinking_seconds, log.lost_seconds = [], 0.0, 0.0
            masks = {"action_masks": episode.env.action_masks()} if masked else {}
            shown_at = time.perf_counter()
            action, state = decide(player, observation, state, np.array([first]), **masks)
            waited = max(time.perf_counter() - shown_at - log.lost_seconds, 0.0)
            if not (isinstance(action, str | None) or episode.between_tasks):
                # The env would refuse each one, and a broken agent would pass for a weak one.
                raise LongTaskError(
                    f"in a text world, an agent's action must be a string such as {SHAPE}; "
                    f"got {type(action).__name__}"
                )
            first = False
            episode.remark(log.remarks)
            if (seconds := log.thinking_seconds + measured * waited) and not episode.between_tasks:
                episode.env.unwrapped.charge(seconds)
            observation = episode.step(action)
            if view is not None:
                episode.update(view)
            if episode.between_tasks:
                billed.append(log.episode.sums.copy())
    except SetupError:
        raise
    except ModelError as failure:
        error = str(failure) or "a model call failed"
        episode.remark([("error", error)])
    finally:
        CALL_LOG.reset(token)
    rows, sums = episode.rows, log.episode.sums
    if error:
        rows = rows + episode.unscored_rows()[len(rows) :]
    trace = episode.trace(rows, error)
    if sums:
        billed += [sums] * (len(rows) + 1 - len(billed))
        for row, before, after in zip(rows, billed, billed[1:], strict=False):
            unknown = after["unpriced"] > before["unpriced"]
            row["cost"] = None if unknown else float(after["cost"] - before["cost"])
        trace["usage"] = log.episode.totals()
        if sums["cost"] or not error:
            log.run.saw_episode(sums["cost"])
    return Played(as_records(rows), dict(episode.action_counts), [trace])
