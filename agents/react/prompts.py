"""The words that a model is shown, the same in play and in exported episodes."""

import re
from typing import Any

from ...core.calls import SHAPE, format_call, parse_call
from ...core.text_env import TokenBudget

NOTES_A_TASK = 10
NOTE_CHARS = 400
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
_NO_TOOLS_ROLE = (
    "You act in a simulated world. The user's messages give its rules, your task and what happens. "
    "Your whole reply is passed to the world as your next action, so write nothing else."
)
_WORKING_ROLE = (
    "You act in a simulated world. The user's messages give its rules, your task and what happens. "
    "Your whole reply is passed to the world, whose rules say how much working it may hold."
)
ANSWER_NOW = "Give your answer now, with no working."
SHORT_ROLE = "Reply: do N, think, ponder, try N, verify, rollback, ask, wait, read or submit."


def role(calls: str) -> str:
    """The system message. ``calls`` is as for ``React``, or else from ``form_without_tools``."""
    if calls == "plain":
        return _NO_TOOLS_ROLE
    if calls == "working":
        return _WORKING_ROLE
    return (
        "You act in a simulated world. The user's message gives its rules and your task. Work one "
        "step at a time: reason briefly, make exactly one tool call, and stop to see its result. "
    ) + HOW_TO_CALL[calls]


def form_without_tools(budget: TokenBudget | None) -> str:
    """The kind of reply in a world without tools. One that counts thought may allow working."""
    return "plain" if budget is None else "working"


def order_to_answer(working: str) -> str:
    """What a model is told when its tokens for thought have run out in this ``working``."""
    so_far = f"Your working so far:\n{working}\n\n" if working.strip() else ""
    return f"{so_far}Your tokens for thought are used up. {ANSWER_NOW}"


def notes_in(text: str) -> list[str]:
    """The notes in an answer to ``WRITE_NOTES``."""
    lines = (line.strip().removeprefix("- ")[:NOTE_CHARS] for line in text.splitlines())
    notes = [line for line in lines if line and line.upper().strip(".") != "NONE"]
    return list(dict.fromkeys(notes))[:NOTES_A_TASK]


def short_action(reply: str) -> str:
    """The call for a reply such as ``do 2``. A reply that holds anything more is no call."""
    found = re.fullmatch(r"([a-z]+)(?: ([0-9]))?", reply.strip())
    if found is None:
        return ""
    tool, option = found.groups()
    return format_call(tool, {} if option is None else {"option": int(option)})


def short_chat(observation: str, action: str) -> list[dict[str, Any]]:
    """One decision under ``prompt="short"``: what ``React`` sends, and the reply for ``action``."""
    name, args = parse_call(action)
    reply = " ".join(str(word) for word in [name, *args.values()])
    return [
        {"role": "system", "content": SHORT_ROLE},
        {"role": "user", "content": observation},
        {"role": "assistant", "content": reply},
    ]


def recalled_passage(texts: list[str], room: int) -> tuple[str, bool]:
    """What a memory adds to the prompt, and whether it had to be cut to ``room`` characters."""
    if not texts:
        return "", False
    items = "".join(f"\n- {text}" for text in texts)
    is_cut = len(items) > room
    if is_cut:
        items = "\n[The start is cut.] " + items[-room:]
    return f"From your memory:{items}\n(End of memory.)", is_cut
