"""The structs that hold a task's state. None grows with the task's length."""

from enum import IntEnum
from typing import Annotated, Any

import numpy as np

from ...core.simd.lanes import BlockLayout
from ...core.structs import Float32, Int8, Int32, UInt8, dtype_of
from .actions import OPTIONS

NEVER = 2**62
"""A time that doesn't come."""


class Cause(IntEnum):
    """What ended a task."""

    RUNNING = 0
    SUCCESS = 1
    SLIP = 2  # Thoughts favoured the right option, and the agent did another.
    TRAP = 3  # The step had a house rule that no feedback had taught.
    STALE = 4  # The requirement had changed, and the change was unread.
    BLIND_SPOT = 5  # Any of the three above, where no check could have seen it.
    FORGOT = 6  # The step needed an earlier clue, result, fact or lesson.
    REQUEST_EXPIRED = 7
    TIMEOUT = 8
    DEADLINE = 9
    OUTDATED = 10  # The agent followed a fact or a lesson that no longer held.


CAUSE_NAMES = tuple(cause.name.lower() for cause in Cause)


class Phase(IntEnum):
    WORKING = 0
    FEEDBACK = 1  # Between two tasks of a career.
    OVER = 2
    STARTING = 3  # Within the step that begins a task.
    VACANT = 4  # A spare lane of a batch's last block.


class Need(IntEnum):
    """What a step needs an agent to remember. After ``HOUSE_RULE``, only memory can help."""

    NOTHING = 0
    HOUSE_RULE = 1  # One that feedback has taught.
    CLUE = 2  # Of the step ``gap`` before.
    RESULT = 3
    FACT = 4


class Purpose(IntEnum):
    """Why a number is drawn. Renumbering these changes every trajectory."""

    LENGTH = 1
    KIND = 2
    RIGHT = 3
    LURE = 4
    CLUE = 5
    TRAP = 6
    DRIFT = 7
    NEXT_TASK = 8
    NEXT_SEED = 9
    LUCK = 10
    VOTE = 11
    CHANGE = 12
    REQUEST = 13
    REPLY = 14
    FAILURE = 15
    CORRUPTION = 16
    DISTRACTOR = 17
    FACT = 18
    OPERATION = 19
    OPERATION_AGE = 20


class ChainState:
    """One env. Times are in ticks since the task began."""

    # What the agent sees, in the order of ``layout.BASE``. The rules keep these fields up to date,
    # so that an observation is a plain copy.
    support: Annotated[np.ndarray, np.float32, OPTIONS]
    marks: Annotated[np.ndarray, np.float32, OPTIONS]
    clarity: Float32
    kind: Float32
    irreversible: Float32
    unchecked: Float32
    alarm: Float32
    inbox: Float32
    urgent: Float32
    asks_left: Float32
    asked: Float32
    ready: Float32
    steps_left: Float32
    time_left: Float32

    # The clock, and the running action.
    now: int
    next_due: int  # The world's next event.
    limit: int  # When the task runs out of time.
    actions: int
    thoughts: int
    began: int  # When the last action ended.
    until: int  # When the running one will.
    reward: float  # For the last action.
    action: UInt8
    effect: UInt8  # The action, unless that fails or makes no sense.
    phase: UInt8
    cause: UInt8
    verdict: UInt8  # Becomes the cause if the action runs to its end.
    waiting: bool
    doing: bool
    banking: bool
    passed: bool  # An option has passed a dry run, or the user has named one.
    stale: bool  # The requirement has changed, and the agent hasn't read that.
    arriving: bool  # An action has led to a step, which a later stage must load.
    voting: bool  # A later stage must cast one vote.

    # The work.
    luck: np.uint64  # The key for the draws of this attempt.
    content: np.uint64  # The key for the draws of this task.
    drawn: int  # Numbers the votes of one visit to a step.
    behind: Annotated[np.ndarray, np.int32, OPTIONS]  # Each option's votes behind the leader.
    length: Int32
    step: Int32
    checked: Int32  # The steps up to the last check or banking.
    furthest: Int32
    mistake: Int32  # The first wrong step that is not repaired, or -1.

    # The step in view.
    right: UInt8  # Before any change of requirement.
    favoured: UInt8  # By thoughts, before any change of requirement.
    shift: UInt8  # How far changes have moved the right option.
    known_shift: UInt8  # How much of that the agent has read.
    kind_index: UInt8
    need: UInt8
    blind: bool
    trap: bool
    looked_up: bool
    reply_ready: bool

    # The step of the mistake, as it was, for a rollback and for feedback.
    mistake_visible: bool
    mistake_stale: bool
    mistake_option: UInt8
    mistake_cause: UInt8
    mistake_shift: UInt8
    mistake_known_shift: UInt8
    mistake_need: UInt8
    mistake_right: UInt8
    mistake_marks: Annotated[np.ndarray, np.int8, OPTIONS]

    # Pages with an option for each kind of step, read and written through ``packed``.
    house_rules: Annotated[np.ndarray, np.uint32, OPTIONS]
    notes: Annotated[np.ndarray, np.uint32, OPTIONS]

    # Counts within the task.
    banked: Int32
    rollbacks: Int32
    changes: Int32
    requests: Int32
    interventions: Int32
    reply_step: Int32  # The step that the last question was about.

    # The episode.
    position: Int32  # Of this task in its career.
    shortest: Int32
    longest: Int32
    seed: int
    task: int
    earlier_actions: int  # In the career's earlier tasks.

    # When each sort of event next comes.
    change_due: int
    request_due: int
    expiry_due: int
    reply_due: int
    distractor_due: int

    # What ``memory`` says of the step in view. -1 stands for none.
    shown_key: Int8
    shown_option: Int8  # -1 if the key is counted or swapped.
    swapped_key: Int8
    wanted_key: Int8
    fact: Int8  # The option to recall.
    outdated: Int8  # An option that once held, and no longer does.
    recalled: bool  # The last step done tested memory.
    missed: bool  # The last step done was wrong.
    recalls: Int32  # The items in this task's log.
    earlier_steps: int  # Done in the career's earlier tasks.
    lessons: Annotated[np.ndarray, np.uint32, OPTIONS]  # The house rules that feedback taught.


class EndedTask:
    """What is recorded of a task."""

    slot: int
    seed: int
    task: int
    actions: int
    thoughts: int
    ticks: int
    length: Int32
    progress: Int32
    interventions: Int32
    position: Int32
    recalls: Int32
    cause: Int8
    mistake_option: Int8


StateBlock = Any
"""The ``ChainState`` of many envs, in which each field has an item for every lane."""

STATE = dtype_of(ChainState)
ENDED = dtype_of(EndedTask)
BLOCKS = BlockLayout(STATE)
stage = BLOCKS.stage
