"""Probing memories on the same careers, into a run folder."""

import json
import logging
import os
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.progress import track

from ...agents.protocol import Agent, explained
from ...agents.react.billing import Bill, BudgetSpent, CallLog
from ...agents.react.memory import MAX_CHARS
from ...core.errors import CannotPlay, LongTaskError, number, whole_number
from ...core.files import write_text
from ...core.runs import RunFolder, claim
from ...runner.config import EnvConfig
from ...runner.driver import RESULTS
from ...runner.plan import EvaluationPlan
from .careers import DEFAULT_ENV, career_config, replay
from .export import export_careers
from .memories import GivenMemories, ProbedMemory, load_memories
from .probing import probe_career
from .reader import RecallReader
from .store import ProbeStore
from .summary import Summary, differences, memory_summary
from .tables import as_text

EPISODES = 20
RECALL_CHARS = 4000
MAX_EPISODES = 100_000
MAX_UNSCORED_IN_A_ROW = 5
"""After so many careers, a memory's service is taken to be down, and the rest are left unplayed."""
_log = logging.getLogger("longtask")


@dataclass(frozen=True)
class ProbeResults:
    """What ``probe`` returns. Printing it gives the command's tables.

    Attributes:
        summary: The object that ``longtask probe --json`` prints.
        probes: One row for each memory and probe.
    """

    summary: Summary
    probes: pd.DataFrame

    def __repr__(self) -> str:
        return as_text(self.summary)


@explained()
def probe(
    memories: GivenMemories,
    env: str = DEFAULT_ENV,
    *,
    settings: Mapping[str, Any] | None = None,
    episodes: int = EPISODES,
    seed: int = 0,
    recall_chars: int = RECALL_CHARS,
    agent: str | Agent | None = None,
    export: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    budget: float | None = None,
    retries: int = 4,
) -> ProbeResults:
    """Replay the oracle's careers into each memory, and ask it whenever a fact is wanted.

    Args:
        memories: One memory, a list of them, or a dict of them by name. Each is a name as on the
            command line, a class or function that makes a memory, or an object to copy.
        env: A career of the assistant world.
        settings: The env's, as ``--set`` gives them. ``split`` is ``"test"`` unless it is here.
        episodes: How many careers.
        seed: The block of evaluation seeds.
        recall_chars: The most characters that a memory which searches may return.
        agent: A text agent that answers from the recalled text. Without one, it is scored by value.
        export: A file to write the careers and their questions to.
        out: A run folder for the probes and the report.
        resume: Go on from ``out``. A memory that is given as an object is known by its name alone.
        budget: No model call starts once the cost has reached this.
        retries: Further attempts at a memory's call after its service has failed.
    """
    # Refuse bad input before anything is paid for.
    config = career_config(env, dict(settings or {}))
    seeds = career_seeds(episodes, seed)
    recall_chars = whole_number("recall_chars", recall_chars, 1, MAX_CHARS)
    if resume and out is None:
        raise LongTaskError("resume needs the out of the run to go on from")
    reader = None if agent is None else RecallReader(agent, config)
    bill = _bill_for(reader, budget)
    with CallLog(bill).listening():
        loaded = load_memories(memories, whole_number("retries", retries, 0, 100), bill)
    if export is not None:
        export_careers(config, seeds, Path(export).expanduser())

    stored_settings = {
        "memories": [memory.name for memory in loaded],
        "agent": reader and reader.name,
        "world": config.to_json(),
        "episodes": len(seeds),
        "seed": int(seed),
        "recall_chars": recall_chars,
    }
    code = dict(reader.code) if reader else {}
    for memory in loaded:
        code |= memory.code
    with ExitStack() as stack:
        folder = out or stack.enter_context(tempfile.TemporaryDirectory(prefix="longtask-"))
        seed_range = {"evaluation": [seeds[0], seeds[-1]]}
        run = stack.enter_context(
            claim(folder, "probe", stored_settings, seed_range, resume=resume, code=code)
        )
        bill.keep_in(run.path / "bill.json")
        probe_run = _ProbeRun(run, config, loaded, reader, bill)
        try:
            probe_run.play(seeds, recall_chars)
        except KeyboardInterrupt:
            probe_run.stopped = "it was interrupted"
            probe_run.conclude(has_report=out is not None)
            raise
        return probe_run.conclude(has_report=out is not None)


def career_seeds(episodes: int, seed: int) -> range:
    """The seeds of ``longtask eval``'s first episodes in this block."""
    plan = EvaluationPlan(whole_number("episodes", episodes, 1, MAX_EPISODES), seed=seed)
    return range(plan.first, plan.first + plan.total)


def _bill_for(reader: RecallReader | None, budget: float | None) -> Bill:
    """The run's bill. As in ``eval``, a budget among ``react``'s settings is the run's too."""
    if budget is not None:
        budget = number("budget", budget, 0, 1e12, above=True)
    elif reader and reader.abilities.bill:
        budget = reader.abilities.bill.budget
    if budget is not None and reader:
        reader.check_budget()
    return Bill(budget)


class _ProbeRun:
    """A probe whose folder is open."""

    def __init__(
        self,
        run: RunFolder,
        config: EnvConfig,
        memories: Sequence[ProbedMemory],
        reader: RecallReader | None,
        bill: Bill,
    ) -> None:
        self._run = run
        self._config = config
        self._memories = memories
        self._reader = reader
        self._bill = bill
        self._store = ProbeStore(run.path, [memory.name for memory in memories])
        self._scored = {memory.name: self._store.scored_seeds(memory.name) for memory in memories}
        self._unscored_in_a_row: Counter[str] = Counter()
        self.stopped: str | None = None

    def play(self, seeds: range, recall_chars: int) -> None:
        """Play a career into every memory before the next, so that a run that stops is paired."""
        console = Console(stderr=True)
        hidden = not console.is_terminal
        for seed in track(seeds, "Careers", console=console, transient=True, disable=hidden):
            try:
                self._play_career(seed, recall_chars)
            except BudgetSpent as spent:
                self.stopped = f"{spent}. Raise it, and go on with --resume"
                return
            except LongTaskError as fault:
                is_first_try = seed == seeds[0] and not any(self._scored.values())
                if not is_first_try or self._bill.sums:
                    raise
                # Nothing of worth is stored, so the folder is freed for the mended memory.
                self._store.clear()
                raise CannotPlay(str(fault)) from fault

    def conclude(self, has_report: bool) -> ProbeResults:
        settings = self._run.settings
        summaries = {}
        probes = {}
        for memory in self._memories:
            careers, probes[memory.name] = self._store.read(memory.name)
            summaries[memory.name] = memory_summary(
                careers, probes[memory.name], settings["episodes"]
            )
        results = {
            "env": self._config.env,
            **{key: settings[key] for key in ("world", "episodes", "seed", "recall_chars")},
            "agent": settings["agent"],
            "memories": summaries,
            "differences": differences(probes),
            "usage": self._bill.totals() if self._bill.sums else None,
            "stopped": self.stopped,
        }
        if has_report:
            from .report import write_report  # Matplotlib is slow to import.

            write_text(self._run.path / RESULTS, json.dumps(results, indent=2) + "\n")
            write_report(self._run, results, probes)
        return ProbeResults(results, pd.concat(probes.values(), ignore_index=True))

    def _play_career(self, seed: int, recall_chars: int) -> None:
        waiting = [
            memory
            for memory in self._memories
            if seed not in self._scored[memory.name]
            and self._unscored_in_a_row[memory.name] < MAX_UNSCORED_IN_A_ROW
        ]
        if not waiting:
            return
        career = replay(self._config, seed)
        for memory in waiting:
            self._bill.check()
            result, rows = probe_career(
                memory.system, career, recall_chars, self._reader, self._bill
            )
            self._store.keep(memory.name, result, rows)
            if result.error is None:
                self._unscored_in_a_row[memory.name] = 0
            else:
                self._unscored_in_a_row[memory.name] += 1
                _log.warning("%s: a career is unscored, as %s.", memory.name, result.error)
