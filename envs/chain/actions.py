"""The actions of the chain world, and what each costs."""

from enum import IntEnum

OPTIONS = 4
PONDER_VOTES = 8


class Action(IntEnum):
    """The actions of ``LongTask-v0``. ``DO_0 + k`` and ``TRY_0 + k`` name option ``k``."""

    DO_0 = 0
    DO_1 = 1
    DO_2 = 2
    DO_3 = 3
    THINK = 4
    PONDER = 5
    TRY_0 = 6
    TRY_1 = 7
    TRY_2 = 8
    TRY_3 = 9
    VERIFY = 10
    ROLLBACK = 11
    ASK = 12
    WAIT = 13
    READ = 14
    SUBMIT = 15


class NotebookAction(IntEnum):
    """The actions that ``Notebook`` adds. Each works on the page for the kind of step in view."""

    NOTE_0 = 16
    NOTE_1 = 17
    NOTE_2 = 18
    NOTE_3 = 19
    ERASE = 20
    LOOK_UP = 21


ACTION_NAMES = tuple(action.name for action in (*Action, *NotebookAction))

_SLOW_VERBS = {"DO": 60, "PONDER": 48, "TRY": 180, "VERIFY": 60, "ROLLBACK": 30}
_QUICK_SECONDS = 6
ACTION_SECONDS = tuple(_SLOW_VERBS.get(name.split("_")[0], _QUICK_SECONDS) for name in ACTION_NAMES)
"""World time by action. ``WAIT`` takes its 6 seconds only when the inbox isn't empty."""

WAIT_SECONDS = 300
"""The longest that one ``WAIT`` lasts."""
REPLY_SECONDS = (60, 300)
"""The user answers ``ASK`` after a delay that is uniform in this range."""
STEP_REWARD = 0.1
COST_PER_MINUTE = 0.003
