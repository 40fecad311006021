"""``longtask serve``: episodes that outside clients play, a call at a time, into a run folder."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ..agents.react.tools import Offer, split_opening
from ..core.errors import unknown
from ..core.records import label
from ..core.runs import RunFolder, claim
from ..runner.config import EnvConfig
from ..runner.plan import Plan
from ..runner.played import Played
from ..runner.store import Store, numbered
from ..runner.text.episode import TextEpisode, as_records

START = {
    "name": "start",
    "description": "Call this first. It shows the rules and the task, and takes no world time.",
    "parameters": {"type": "object", "properties": {}},
}
OVER = "The episode is over, and its result is recorded."
ANOTHER = "Call start for another episode."
NONE_LEFT = "No episodes are left."
LEFT_EARLY = "the client left before the task ended"
_REFUSED = re.compile(r"(\[.*\n)?Error: ")
"""How an observation begins if its call did nothing: perhaps the time, and then the error."""


class UnknownTool(Exception):
    """A name that was never on offer. The env doesn't hear of the call."""


class Answer(NamedTuple):
    text: str
    is_error: bool
    outcome: dict[str, Any]


class ServedEpisode:
    """From its first call on, the store holds all its tasks: unscored, until each one ends."""

    def __init__(self, episode: TextEpisode, store: Store, number: int, agent: str) -> None:
        self.episode, self.number, self._store, self._agent = episode, number, store, agent
        self._opening = episode.reset()
        self.offer = Offer(episode.tools())
        self.names = dict(self.offer.names)
        """Every tool that has been on offer. The env itself answers a call to a renamed one."""
        self.closed, self.answered_at = False, time.monotonic()
        self.farewell = OVER

    def begin(self) -> str:
        self._unscored = self.episode.unscored_rows()
        self._save(LEFT_EARLY)
        self.episode.reset()  # Again, so that measured latency counts from now.
        return self._shown(self._opening)

    def call(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """The observation, and whether the env refused the call."""
        episode, opens_task = self.episode, self.episode.between_tasks
        if name == START["name"] and not opens_task:
            return self._shown(self._opening), False
        observation = episode.step(self.offer.action(self.names.get(name, name), arguments))
        self.offer = Offer(episode.tools())
        self.names |= self.offer.names
        if opens_task:
            self._opening = observation
            return self._shown(observation), False
        if episode.over:
            self.close(None)
        elif episode.between_tasks:
            self._save(LEFT_EARLY)
        return observation, bool(_REFUSED.match(observation))

    def close(self, error: str | None) -> None:
        if not self.closed:
            self.closed, self.farewell = True, f"The episode is over: {error}." if error else OVER
            self._save(error)

    def outcome(self) -> dict[str, Any]:
        """Causes are held back while they could help in a later task, as in ``eval``."""
        rows, told = self.episode.rows, ("success", "cause", "length", "progress")
        return {
            "episode": self.number + 1,
            "task_over": self.episode.between_tasks,
            "episode_over": self.closed,
            "success": rows[-1]["success"] if self.episode.between_tasks else None,
            "tasks": [{name: row[name] for name in told} for row in rows if self.closed],
        }

    def _shown(self, opening: str) -> str:
        """Without the list of tools, which the client has as schemas."""
        rules, _, task = split_opening(opening)
        return f"{rules}{self.offer.notes}\n\n{task}".lstrip()

    def _save(self, error: str | None) -> None:
        episode = self.episode
        rows = episode.rows + self._unscored[len(episode.rows) :]
        rows = [row | {"cost": None} for row in rows]  # Only the client knows its bill.
        records = label(as_records(rows), agent=self._agent)
        played = Played(records, dict(episode.action_counts), [episode.trace(rows, error)])
        self._store.keep(numbered(self.number), played)


class EpisodePool:
    """Gives each client the next of the episodes that ``eval`` would play and the run lacks.

    An episode is given out once, even if it ends unscored: its client has seen the task.

    Args:
        timeout: Seconds that a client may take over one call, or None for no limit.
    """

    def __init__(
        self, config: EnvConfig, run: RunFolder, plan: Plan, timeout: float | None = None
    ) -> None:
        self._config, self._run, self._store = config, run, Store(run)
        self._first, self._timeout, self.left = plan.first, timeout, plan.total
        seeds = run.records(["seed"])["seed"].to_pylist()
        self._next = self._make(max(seeds, default=plan.first - 1) + 1 - plan.first)
        self._latest: dict[str, ServedEpisode] = {}
        self._reported = False

    @property
    def done(self) -> bool:
        return not self.left and all(served.closed for served in self._latest.values())

    def tools(self, client: str) -> list[dict[str, Any]]:
        """Those of its episode or, until it has one, those of the next."""
        return [START, *self._latest.get(client, self._next).offer.functions]

    def call(self, client: str, name: str, arguments: dict[str, Any]) -> Answer:
        served, texts = self._latest.get(client), []
        names = (served or self._next).names
        if name not in (START["name"], *names, *names.values()):
            raise UnknownTool(str(unknown("tool", name[:80], [str(START["name"]), *names])))
        if self.left and (served is None or (served.closed and name == START["name"])):
            served = self._latest[client] = self._next
            self._run.update(seeds={"evaluation": [self._first, served.episode.seed]})
            self.left, self._next = self.left - 1, self._make(served.number + 1)
            opening = served.begin()
            texts += [opening] * (name != START["name"])
        is_error = True
        if served and not served.closed:
            observation, is_error = served.call(name, arguments)
            texts.append(observation)
            served.answered_at = time.monotonic()
        if served and served.closed:
            texts.append(served.farewell)
        if self.left and served and served.closed:
            texts.append(ANOTHER)
        elif served is None or (is_error and name == START["name"]):
            texts.append(NONE_LEFT)
        if self.done:  # Before the answer, as a client may kill its server once it has that.
            self.report()
        outcome = served.outcome() if served else {"episode": None, "episode_over": True}
        return Answer("\n\n".join(texts), is_error, outcome | {"episodes_left": self.left})

    def leave(self, client: str) -> None:
        if served := self._latest.pop(client, None):
            served.close(LEFT_EARLY)

    def expire(self) -> None:
        """End the episodes whose clients have been silent for too long."""
        for served in self._latest.values():
            if self._timeout and time.monotonic() - served.answered_at > self._timeout:
                served.close(f"no call came in {self._timeout:g} seconds (--timeout)")

    def report(self) -> None:
        """End the episodes that are still in play, and write the report."""
        for served in self._latest.values():
            served.close(LEFT_EARLY)
        if not self._reported:
            self._store.write_report()
            self._reported = True

    def _make(self, number: int) -> ServedEpisode:
        episode = TextEpisode(self._config, self._first + number, self._first + number)
        return ServedEpisode(episode, self._store, number, self._run.settings["agent"])


@contextmanager
def open_pool(
    config: EnvConfig, out: Path, agent: str, plan: Plan, resume: bool, timeout: float | None
) -> Iterator[EpisodePool]:
    config.check_for_evaluation()
    TextEpisode(config, plan.first, plan.first).reset()  # Bad settings must leave no folder.
    settings = {"agent": agent, "world": config.to_json(), "seed": plan.seed}
    with claim(out, "serve", settings, {"evaluation": [plan.first] * 2}, resume=resume) as run:
        pool = EpisodePool(config, run, plan, timeout)
        try:
            yield pool
        finally:
            pool.report()
