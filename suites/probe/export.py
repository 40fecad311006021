"""Careers and their questions as JSON Lines, for other harnesses."""

import filecmp
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...core.errors import LongTaskError
from ...core.files import whole_file
from ...core.records import FORMAT_VERSION
from ...core.secrets import blank
from ...envs.assistant.questions import FactQuestion, NeededValue
from ...runner.config import EnvConfig
from .careers import ReplayedCareer, replay


def export_careers(config: EnvConfig, seeds: Iterable[int], path: Path) -> dict[str, Any]:
    """Write a line for each career, and return the counts. No other file is ever overwritten."""
    careers = 0
    questions = 0
    if path.is_dir():
        raise LongTaskError(f"{path} is a folder. Give --export a file, as in {path}/careers.jsonl")
    with whole_file(path) as draft:
        with draft.open("w", encoding="utf-8") as file:
            for seed in seeds:
                line = _career_line(config, replay(config, seed))
                file.write(json.dumps(line, ensure_ascii=False) + "\n")
                careers += 1
                questions += len(line["questions"])
        # The same command may run again, as when a probe is resumed.
        if path.exists() and not filecmp.cmp(path, draft, shallow=False):
            raise LongTaskError(f"{path} exists, and is never overwritten. Choose another --export")
    return {"file": str(path), "careers": careers, "questions": questions}


def _career_line(config: EnvConfig, career: ReplayedCareer) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "world": blank(config.to_json()),
        "seed": career.seed,
        "turns": [{"task": turn.task, "text": turn.text} for turn in career.turns],
        "questions": [
            _question_entry(question, turns_before)
            for turns_before, turn in enumerate(career.turns)
            for question in turn.questions
        ],
    }


def _question_entry(question: FactQuestion, turns_before: int) -> dict[str, Any]:
    return {
        "turns_before": turns_before,
        "query": question.query,
        "kind": question.kind,
        "age_chars": question.age_chars,
        "load": question.load,
        "answer": None if question.must_ask else question.answer,
        "said": question.said,
        "needs": [_need_entry(need) for need in question.needs],
    }


def _need_entry(need: NeededValue) -> dict[str, Any]:
    return {
        "subject": need.subject,
        "value": need.value,
        "value_type": need.value_type,
        "before": need.before,
        "after": need.after,
        "decoys": [decoy.value for decoy in need.decoys],
    }
