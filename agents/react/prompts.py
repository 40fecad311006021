"""The words that a model is shown, the same in play and in exported episodes."""

import re
from typing import Any

from ...core.calls import SHAPE, format_call, parse_call

NOTES_A_TASK, NOTE_CHARS = 10, 400
HOW_TO_CALL = {
    "native": "Make the call through the function-calling interface, where . in a name is __.",
    "json": f"End your reply with the call as JSON, {SHAPE}, and write no other JSON.",
}
WRITE_NOTES = (
    "You will start the next task with no memory of this one, except for your notes. Call no tool "
    f"now. Write up to {NOTES_A_TASK} new notes, one a line, with what will help you later: "
    "preferences, rules of this workplace, and lessons from mistakes. Each must make sense alone. "
    "If there is nothing new, write NONE."
)
SHORT_ROLE = "Reply: do N, think, ponder, try N, verify, rollback, ask, wait, read or submit."


def role(calls: str) -> str:
    """The system message."""
    return (
        "You act in a simulated world. The user's message gives its rules and your task. Work one "
        "step at a time: reason briefly, make exactly one tool call, and stop to see its result. "
    ) + HOW_TO_CALL[calls]


def notes_in(text: str) -> list[str]:
    """The notes in an answer to ``WRITE_NOTES``."""
    lines = (line.strip().removeprefix("- ")[:NOTE_CHARS] for line in text.splitlines())
    notes = [line for line in lines if line and line.upper().strip(".") != "NONE"]
    return list(dict.fromkeys(notes))[:NOTES_A_TASK]


def short_action(reply: str) -> str:
    """The call for a reply such as ``do 2``. A reply that holds anything more is no call."""
    found = re.fullmatch(r"([a-z]+)(?: ([0-9]))?", reply.strip())
    return format_call(found[1], {"option": int(found[2])} if found[2] else {}) if found else ""


def short_chat(observation: str, action: str) -> list[dict[str, Any]]:
    """One decision under ``prompt="short"``: what ``React`` sends, and the reply for ``action``."""
    name, args = parse_call(action)
    said = {"system": SHORT_ROLE, "user": observation}
    said["assistant"] = " ".join(map(str, [name, *args.values()]))
    return [{"role": role, "content": content} for role, content in said.items()]
