"""Where each value sits in an observation. Every value is in [0, 1], and marks in [-1, 1]."""

from ...core.conditions import Conditions
from .actions import OPTIONS
from .settings import MAX_FACTS, MAX_KINDS, Settings

SUPPORT = 0
MARK = 4
CLARITY = 8
KIND = 9
IRREVERSIBLE = 10
UNCHECKED = 11
ALARM = 12
INBOX = 13
URGENT = 14
ASKS_LEFT = 15
ASKED = 16
READY = 17
STEPS_LEFT = 18
TIME_LEFT = 19
BASE_SIZE = 20
BASE_BYTES = 4 * BASE_SIZE

MAX_LEAD = 16
"""An option this many votes behind the leader, or more, has support 0."""
STEPS_SCALE = 32
"""``steps_left`` is n / (n + this)."""
PACE_MINUTES = 4
"""``time_left`` is 0.5 when there are this many minutes for each step left, and for submitting."""
LABEL_SCALE = 1024
"""Labels of clues are shown divided by this."""


def _numbered(name: str, count: int = OPTIONS) -> tuple[str, ...]:
    return tuple(f"{name}_{number}" for number in range(count))


BASE = (
    *_numbered("support"),
    *_numbered("mark"),
    "clarity",
    "kind",
    "irreversible",
    "unchecked",
    "alarm",
    "inbox",
    "urgent",
    "asks_left",
    "asked",
    "ready",
    "steps_left",
    "time_left",
)
RECALL = (*_numbered("clue"), "needs_clue", "needs_result", "label", "wanted_label")
FACTS = (
    *_numbered("shown_key", MAX_FACTS),
    *_numbered("shown_option"),
    *_numbered("wanted_key", MAX_FACTS),
)
COUNT = ("counted",)
SWAP = _numbered("swapped_key", MAX_FACTS)
CAREER = (*_numbered("lesson"), "house_rule", "feedback", "succeeded", "tasks_left", "changed")
NOTEBOOK = (*_numbered("note"), "looked_up")

# Places within their blocks.
NEEDS_CLUE = RECALL.index("needs_clue")
NEEDS_RESULT = RECALL.index("needs_result")
LABEL = RECALL.index("label")
WANTED_LABEL = RECALL.index("wanted_label")
SHOWN_OPTION = FACTS.index("shown_option_0")
WANTED_KEY = FACTS.index("wanted_key_0")
HOUSE_RULE = CAREER.index("house_rule")
FEEDBACK = CAREER.index("feedback")
SUCCEEDED = CAREER.index("succeeded")
TASKS_LEFT = CAREER.index("tasks_left")
CHANGED = CAREER.index("changed")
LOOKED_UP = NOTEBOOK.index("looked_up")


def observation_names(settings: Settings, conditions: Conditions) -> tuple[str, ...]:
    names = BASE
    if settings.gap:
        names += RECALL
    if settings.facts:
        names += FACTS
    if settings.operation == "count":
        names += COUNT
    if settings.operation == "swap":
        names += SWAP
    if conditions.tasks:
        names += CAREER + _numbered("kind", settings.kind_slots or settings.kinds)
    if conditions.notebook:
        names += NOTEBOOK
    return names


EVERY_NAME = BASE + RECALL + FACTS + COUNT + SWAP + CAREER + _numbered("kind", MAX_KINDS) + NOTEBOOK
"""All that any chain id can show, in order."""
