"""The parts of a report that come from text episodes: failures, transcripts and the bill."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ...core.errors import LongTaskError
from ...core.runs import RunFolder
from ...core.secrets import redact
from ..words import count, figures
from .page import Block, Section, Verbatim, Warn

SHOWN = {"failed": 10, "not scored": 5, "succeeded": 5}
"""How many transcripts of each outcome a page holds. The first episodes are taken."""
FIRST_LINES = 40
LAST_LINES = 80
LINE_CHARS = 1200
REASONS = 10
FAILURES = 200
"""How many failed tasks a page explains."""

_USAGE = {
    "calls": "Model calls answered",
    "input_tokens": "Input tokens",
    "output_tokens": "Output tokens",
    "cost": "Cost",
    "retries": "Retries",
    "failed_calls": "Failed calls",
    "empty_replies": "Empty replies",
    "cut_off_replies": "Cut-off replies",
    "rejected_replies": "Replies that the endpoint couldn't read",
    "trimmed_prompts": "Prompts with earlier text cut",
    "refused_prompts": "Prompts refused as too long",
    "recurring_errors": "Server errors on one prompt while others succeeded",
    "cut_user_messages": "Prompts that lacked some of the task's user messages",
    "calls_without_usage": "Calls with estimated tokens",
}
_ALWAYS_SHOWN = ("calls", "input_tokens", "output_tokens", "cost")


def text_sections(run: RunFolder) -> list[Section]:
    """What ``write_run_report`` adds for a folder with ``traces/``. Its size is bounded."""
    outcomes: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    shown: list[Section] = []
    failures: list[Section] = []
    failure_count = 0
    for number, (path, line) in enumerate(_trace_lines(run.path / "traces"), 1):
        try:
            trace = json.loads(line)
            outcome = _outcome(trace["tasks"])
            outcomes[outcome] += 1
            if trace["error"]:
                errors[_clipped(trace["error"])] += 1
            if outcomes[outcome] <= SHOWN[outcome]:
                shown.append(_transcript(number, trace))
            for failure in trace.get("failures", ()):
                failure_count += 1
                if failure_count <= FAILURES:
                    failures.append(_failure(number, trace, failure))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise LongTaskError(
                f"{path} is damaged ({type(error).__name__}). Restore it from a copy, or delete "
                "it: the records don't depend on it"
            ) from error

    sections = []
    missing = list(_unscored_blocks(run, errors))
    if missing:
        sections.append(Section("What wasn't scored", missing))
    if run.manifest.get("usage"):
        table = pd.DataFrame(usage_rows(run.manifest["usage"]), columns=["", "Total"])
        sections.append(Section("Model use", [table]))
    if failures:
        intro = "For each failed task, the first request that went wrong."
        if failure_count > FAILURES:
            intro += f" These are the first {FAILURES} of {failure_count:,}. traces/ holds all."
        sections.append(Section("What went wrong", [intro, *failures]))
    if shown:
        counts = ", ".join(f"{min(total, SHOWN[name])} {name}" for name, total in outcomes.items())
        intro = (
            f"{len(shown):,} of {count(outcomes.total(), 'episode')}: the first of each outcome "
            f"({counts}). Times are world time since the episode began. The files in traces/ "
            "hold every episode in full."
        )
        sections.append(Section("Transcripts", [intro, *shown]))
    return sections


def usage_rows(usage: dict[str, Any]) -> list[tuple[str, str]]:
    """Totals as (name, value). A count of mishaps is left out where there were none."""
    rows = []
    for name, title in _USAGE.items():
        if name == "cost":
            is_known = usage[name] is not None
            rows.append((title, figures(usage[name]) if is_known else "unknown, without prices"))
        elif name in _ALWAYS_SHOWN or usage.get(name):
            rows.append((title, f"{usage[name]:,}"))
    return rows


def _trace_lines(folder: Path) -> Iterator[tuple[Path, bytes]]:
    """Yield each episode's line of JSON, with the file that it is in."""
    for path in sorted(folder.glob("[!.]*.jsonl")):
        with path.open("rb") as file:
            yield from ((path, line) for line in file)


def _outcome(tasks: list[dict[str, Any]]) -> str:
    """An episode's key in ``SHOWN``, from its tasks. One unscored or failed task decides it."""
    results = {task["success"] for task in tasks}
    if None in results:
        return "not scored"
    return "failed" if False in results else "succeeded"


def _unscored_blocks(run: RunFolder, errors: Counter[str]) -> Iterator[Block]:
    """Tell of unplayed episodes, bound the success rate over unscored tasks, and list errors."""
    unplayed = run.manifest.get("unplayed")
    if unplayed:
        why = run.manifest.get("stopped") or "The run didn't finish. Go on with --resume"
        yield Warn(f"Episodes planned but not played: {unplayed:,}. {why}.")
    if not errors:
        return
    success = run.records(["success"])["success"].to_pylist()
    won = success.count(True)
    unscored = success.count(None)
    if unscored:
        yield (
            f"Over all {count(len(success), 'task')}, the success rate is "
            f"{figures(won / len(success))} if every unscored task would have failed, and "
            f"{figures((won + unscored) / len(success))} if every one would have succeeded."
        )
    rows = errors.most_common(REASONS)
    others = errors.total() - sum(number for _, number in rows)
    if others:
        rows.append(("Other reasons", others))
    yield pd.DataFrame(rows, columns=["Reason", "Episodes"])


def _failure(number: int, trace: dict[str, Any], failure: dict[str, Any]) -> Section:
    """A failed task as a folded section: the request, what the agent did and what was wanted."""
    title = f"Episode {number}, seed {trace['seed']}"
    if len(trace["tasks"]) > 1:
        title += f", position {failure['position']}"
    cause = trace["tasks"][failure["position"]]["cause"]
    blocks = [
        Verbatim(_clipped(failure["request"]), "The request"),
        Verbatim("\n".join(map(_clipped, failure["did"])) or "(nothing)", "What the agent did"),
        Verbatim("\n".join(map(_clipped, failure["wanted"])), "What was wanted"),
    ]
    return Section(f"{title}: {cause}", blocks, folded=True)


def _transcript(number: int, trace: dict[str, Any]) -> Section:
    """One episode as a folded section. A long one keeps only its first and last lines."""
    tasks = trace["tasks"]
    lines = trace["transcript"]
    result = _outcome(tasks)
    if len(tasks) > 1:
        won = sum(task["success"] is True for task in tasks)
        result = f"{won} of {len(tasks)} tasks succeeded"
        if trace["error"]:
            result += ", not all scored"
    elif result == "failed":
        result += " ({cause}), with {progress} of {length} done".format(**tasks[0])
    blocks: list[Block] = []
    if trace.get("usage"):
        totals = (f"{name}: {value}" for name, value in usage_rows(trace["usage"]))
        blocks.append("; ".join(totals) + ".")
    hidden = len(lines) - FIRST_LINES - LAST_LINES
    if hidden > 0:
        gap = f"{count(hidden, 'line')} left out."
        blocks += [
            *map(_transcript_line, lines[:FIRST_LINES]),
            gap,
            *map(_transcript_line, lines[-LAST_LINES:]),
        ]
    else:
        blocks += map(_transcript_line, lines)
    return Section(f"Episode {number}, seed {trace['seed']}: {result}", blocks, folded=True)


def _transcript_line(line: dict[str, Any]) -> Verbatim:
    minutes, seconds = divmod(int(line["seconds"]), 60)
    label = f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}  {_clipped(line['kind'])}"
    return Verbatim(_clipped(line["text"]) or "(nothing)", label)


def _clipped(text: str) -> str:
    """Redact text, and cut it to ``LINE_CHARS`` with a count of what is left out."""
    text = redact(text)  # First, since half of a secret would go unnoticed.
    extra = len(text) - LINE_CHARS
    return text if extra <= 0 else f"{text[:LINE_CHARS]}… ({extra:,} more characters)"
