"""The words that open a task. A language model that reads nothing else must be able to play."""

from ...core.calls import SHAPE
from ...core.text_env import TOOLS_HEADING
from .checks import MAX_OTHER_WORDS, MAX_QUESTION_WORDS
from .device import time_of_day

EARLY_SECONDS = 10
LATE_SECONDS = 25
MAX_INVALID_ACTIONS = 5

_RULES = f"""\
You are the user's assistant, and act for them through their apps.
Each of your actions is exactly one JSON tool call and no other text: {SHAPE}

How your work is judged:
- Do every request in the user's message, then call user.reply once. Another message may follow. \
The requests of one message are all open at once, so get on with the others while one waits.
- Make each change that is asked for once, with the tool that does it directly, and make no other. \
One wrong, extra or missing write fails the whole task. Calling undo before you reply takes a \
write back. Reversing it with another write doesn't. Reads and refused calls do no harm.
- Copy names, titles, codes and numbers as they are written. Where messages disagree about the \
same thing, the most recent is right.
- A chat message, an email with its subject, a note on a forward, an appended line and an answer \
hold the values that were asked for, and at most {MAX_OTHER_WORDS} other words. They hold no \
other number, date, id or code, and no other full name than a recipient's.
- If the apps show that a request for one thing fits several different things or none, call \
user.ask once for that request, and wait for the answer before you make that change. Name the \
thing in full as the request does, in a question of at most {MAX_QUESTION_WORDS} words. Asking \
when you could have known fails the task.
- Requests are numbered, and later ones refer to earlier ones. "Last" goes by their numbers. \
Someone who had a part in an earlier request is whoever had that part then.
- Contact cards give each person's city, company, manager and deputy. The user may tell you of \
changes to these. Those take effect in the order told, before the requests of that message, and \
last until the task ends. The cards never show them, and you don't edit the cards.
- A standing rule binds the requests of the message that gives it and all later ones, even where a \
request says otherwise, until it ends or the task does. A new rule starts with no exceptions. \
Rules combine, and also bind a message \
that another rule makes you send. What a rule makes you do is part of the request that set it off.
- In rules and requests, "already" means before your latest user.reply, in this task. A forward is \
an email. Someone whom a rule only copies in on an email doesn't count as having been sent it.
- {MAX_INVALID_ACTIONS} actions in a row that are not well-formed calls to a tool fail the task.
- The world moves on a simulated clock, and a call takes 1 s. Something due at a given time may \
be done from {EARLY_SECONDS} s early to {LATE_SECONDS} s late; other time limits are exact. \
Delays count from the time stamped on the message or event.
- Each message allows at least 30 minutes and 100 actions, unless less time is shown as left.
- A search finds what holds every word of the query, as whole words, ten to a page.
"""
_CAREER = {
    "plain": "- You work for this user over many tasks. They tell you personal details, and how "
    "they like things done, only once, and rely on you in later tasks. No app holds these. If you "
    "were never told a detail, or were told to forget it, ask for it by its name.",
    "natural": "- You work for this user over many tasks. Details of their own and other people's "
    "arrangements, and how they like things done, come up only once, in passing: in their "
    'messages, and in what you read for them, where "your" means the user\'s. Just remember '
    "these, since they rely on you in later tasks, when no app holds them any more, and may ask in "
    "other words. What was only considered, or was withdrawn, doesn't count, and is no change. If "
    "a detail was never settled, or you were told to forget it, ask for it in the request's words.",
}
_DEADLINE = "- The whole task, with all its messages, must end before time runs out."
_NOTIFICATIONS = {
    "low": "- Apps don't notify you. When you expect something, wait a little and look again. "
    "People may answer by chat or by email, whichever way you wrote.",
    "medium": "- Notifications say that something arrived. Open the app to see what.",
    "high": "- Notifications show what arrived.",
}


def manual(tools: str, verbosity: str, *, phrasing: str | None, deadline: bool) -> str:
    """The rules and the list of tools, up to where the task begins.

    ``phrasing`` is that of a career's facts, or None outside a career.
    """
    rules = [_RULES + _NOTIFICATIONS[verbosity]]
    if phrasing:
        rules.append(_CAREER[phrasing])
    if deadline:
        rules.append(_DEADLINE)
    return "\n".join(rules) + f"\n{TOOLS_HEADING}{tools}\n\n"


def expert_manual(app: str, tools: str, now: str, request: str) -> str:
    """An expert's first observation: its rules, its tools and the request."""
    return (
        f"You operate the {app} app for another assistant, who can't use it directly.\n"
        f"Each of your actions is exactly one JSON tool call and no other text: {SHAPE}\n"
        "Do what the request says and make no other change. Then call expert.report with what "
        "you found or did, including ids, or with what went wrong.\n"
        "A search finds what holds every word of the query, as whole words.\n\n"
        f"Tools:\n{tools}\n\n[{now}]\nRequest: {request}"
    )


def notification(tick: int, kind: str, text: str) -> str:
    return f"{kind.capitalize()} ({time_of_day(tick)}): {text}"
