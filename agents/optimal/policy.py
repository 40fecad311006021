"""How ``optimal`` follows its plan: from an observation and its memory to an action."""

import math
from enum import IntEnum
from typing import Annotated

import numpy as np

from ...core.jit import kernel, rule
from ...core.structs import Int8, Int32, dtype_of
from ...envs.chain import layout
from ...envs.chain.actions import OPTIONS, Action
from ...envs.chain.settings import MAX_KINDS, MAX_LENGTH

# The plan's layout is defined here because compiled code is cached until its own file changes.
PLANNED_STEPS = 1024
"""The longest task that is solved step by step, and so has a certificate."""
CLARITY_BINS = 24
MOST_ASKS = 8
BACKLOGS = 8
CARES = 42
PLAIN, NEW, TRAP = range(3)
"""What the agent knows of a step's kind."""


class StepMethod(IntEnum):
    """How to take a step. A move is ``method * CARES + care``."""

    TRUST = 0  # Think and do, and leave the backlog as it is.
    CHECK = 1  # Think and do, and add the step to the backlog.
    TRY = 2
    ASK = 3
    PROBE = 4  # Dry-run an option that looks wrong. If it passes, suspect a blind spot and ask.
    VERIFY = 5  # Clear the backlog, then choose again.


_DO = Action.DO_0.value
_TRY = Action.TRY_0.value
_ALMOST_ONE = MAX_LENGTH / (MAX_LENGTH + layout.STEPS_SCALE)
_NONE = -1
# What is known of a kind is one of these, or else 1 plus its house rule.
_NEW_KIND = 0
_NO_RULE = OPTIONS + 1


class TaskKnowledge:
    """What the agent has found out in this task. All zeros is a new task."""

    kinds: Annotated[np.ndarray, np.int8, MAX_KINDS]  # What is known of each.
    learned_at: Annotated[np.ndarray, np.int32, MAX_KINDS]  # The steps left then; 0 if confirmed.
    unconfirmed: bool
    traps: Int8
    plain: Int8
    backlog: Int8
    asks: Int8  # How many it has used.
    searched: Int32  # The steps left at the step whose right option it is searching for.
    favoured: Int8  # The option that thoughts favour there.
    guessed: bool  # The last step was a guess, to be verified at once.


MEMORY = dtype_of(TaskKnowledge)


@rule
def _steps_left(seen: np.ndarray) -> int:
    """The steps left, n, which an observation shows as n / (n + ``STEPS_SCALE``).

    It is exact up to thousands of steps. Beyond, single precision blurs it by at most 0.2%.
    """
    share = float(seen[layout.STEPS_LEFT])
    if 0 <= share < _ALMOST_ONE:
        return int(layout.STEPS_SCALE * share / (1 - share) + 0.5)
    return MAX_LENGTH


@kernel
def most_steps_left(rows: np.ndarray) -> int:
    longest = 0
    for row in range(len(rows)):
        longest = max(longest, _steps_left(rows[row]))
    return longest


@rule
def _index(value: float, size: int) -> int:
    """The value, rounded down and clipped to an index below ``size``."""
    return min(max(int(value), 0), size - 1)


@rule
def _kind(seen: np.ndarray) -> int:
    return _index(seen[layout.KIND] * MAX_KINDS + 0.5, MAX_KINDS)


@rule
def _votes(seen: np.ndarray) -> tuple[int, float]:
    """The leader, and its lead. Half a vote is added, so that rounding can't lower that."""
    leader = 0
    for option in range(OPTIONS - 1, 0, -1):
        if seen[layout.SUPPORT + option] > seen[layout.SUPPORT + leader]:
            leader = option
    second = 0.0
    for option in range(OPTIONS):
        if option != leader:
            second = max(second, seen[layout.SUPPORT + option])
    return leader, (1 - second) * layout.MAX_LEAD + 0.5


@rule
def _marks(seen: np.ndarray) -> tuple[int, int, int]:
    """The first option that has passed, the first that isn't ruled out, and how many aren't."""
    passed = _NONE
    first_open = 0
    open_options = 0
    for option in range(OPTIONS - 1, -1, -1):
        if seen[layout.MARK + option] > 0.5:
            passed = option
        if seen[layout.MARK + option] > -0.5:
            first_open = option
            open_options += 1
    return passed, first_open, open_options


@rule
def _count_kind(memory: TaskKnowledge, knowledge: int, change: int) -> None:
    """Add ``change`` to the count of plain kinds or of traps, whichever ``knowledge`` tells of."""
    if knowledge == _NO_RULE:
        memory.plain += change
    elif knowledge != _NEW_KIND:
        memory.traps += change


@rule
def _remember(memory: TaskKnowledge, kind: int, knowledge: int, left: int) -> None:
    """Set what is known of a kind, with ``left`` steps left. A rollback can still take it back."""
    if knowledge != memory.kinds[kind]:
        _count_kind(memory, memory.kinds[kind], -1)
        _count_kind(memory, knowledge, 1)
        memory.kinds[kind] = knowledge
        memory.learned_at[kind] = left
        memory.unconfirmed = True


@rule
def _review(memory: TaskKnowledge, undone: int) -> None:
    """Forget what was learned in the last ``undone`` steps of the task, and confirm the rest."""
    for kind in range(MAX_KINDS):
        if 0 < memory.learned_at[kind] <= undone:
            _remember(memory, kind, _NEW_KIND, 0)
        memory.learned_at[kind] = 0
    memory.unconfirmed = False


@rule
def _ask(memory: TaskKnowledge) -> int:
    memory.asks = min(memory.asks + 1, MOST_ASKS)
    return Action.ASK.value


@rule
def _act(
    seen: np.ndarray, memory: TaskKnowledge, moves: np.ndarray, leads: np.ndarray, sure: int
) -> int:
    """One env's action: it finishes whatever is under way, and otherwise follows the plan.

    ``moves`` is the plan for this many steps left. ``leads`` gives the lead in votes that each
    level of care needs at this clarity, and ``sure`` is the care for telling a trap.
    """
    if seen[layout.ALARM] > 0.5:
        return Action.ROLLBACK.value
    left = _steps_left(seen)
    leader, lead = _votes(seen)
    passed, _, open_options = _marks(seen)
    searching = passed == _NONE and open_options < OPTIONS

    # With no unchecked work, what was learned is confirmed, or else a rollback has undone it.
    if seen[layout.UNCHECKED] == 0:
        memory.backlog = 0
        memory.guessed = False
        if memory.unconfirmed:
            _review(memory, left if searching else 0)

    ready = seen[layout.READY] > 0.5
    if memory.guessed or (ready and memory.backlog):
        return Action.VERIFY.value
    if ready:
        return Action.SUBMIT.value

    # Go on with a step that is under way: a question is out, or an option passed or failed.
    if seen[layout.ASKED] > 0.5:
        if lead < leads[sure]:
            return Action.THINK.value
        return Action.READ.value if seen[layout.INBOX] > 0.5 else Action.WAIT.value
    if passed != _NONE:
        if passed != leader and open_options == OPTIONS:  # A probe passed.
            return _ask(memory)
        _remember(memory, _kind(seen), _NO_RULE if passed == leader else 1 + passed, left)
        return _DO + passed
    if searching:
        if memory.searched != left:  # The search begins with finding the favoured option.
            if lead < leads[sure]:
                return Action.THINK.value
            memory.searched = left
            memory.favoured = leader
        return _search(seen, memory, left)

    memory.searched = 0
    return _follow_plan(seen, memory, moves, leads, left)


@rule
def _search(seen: np.ndarray, memory: TaskKnowledge, left: int) -> int:
    """After an option was ruled out, try or do one that is still open, the favoured one first."""
    _, option, open_options = _marks(seen)
    if seen[layout.MARK + memory.favoured] > -0.5:
        option = memory.favoured
    if seen[layout.IRREVERSIBLE] > 0.5 and open_options > 1:
        return _TRY + option
    _remember(memory, _kind(seen), _NO_RULE if option == memory.favoured else 1 + option, left)
    memory.guessed = open_options > 1
    return _DO + option


@rule
def _follow_plan(
    seen: np.ndarray, memory: TaskKnowledge, moves: np.ndarray, leads: np.ndarray, left: int
) -> int:
    """The action on a step that has no mark: look up the plan's move, and carry it out."""
    ask_rows, trap_rows, plain_rows = moves.shape[2:5]
    kind = _kind(seen)
    knowledge = memory.kinds[kind]
    if knowledge == _NO_RULE:
        sort = PLAIN
    elif knowledge != _NEW_KIND:
        sort = TRAP
    else:
        sort = NEW if memory.traps < trap_rows - 1 else PLAIN  # No trap may be left to find.
    move = moves[
        int(seen[layout.IRREVERSIBLE] > 0.5),
        sort,
        _index(ask_rows - 1 - memory.asks, ask_rows),
        _index(memory.traps, trap_rows),
        _index(memory.plain, plain_rows),
        memory.backlog,
    ]

    method = move // CARES
    care = move % CARES
    if method == StepMethod.VERIFY:
        return Action.VERIFY.value
    if sort == TRAP:
        return _DO + knowledge - 1
    if method == StepMethod.ASK:
        return _ask(memory)
    leader, lead = _votes(seen)
    if lead < leads[care]:
        return Action.THINK.value
    if method == StepMethod.TRY:
        return _TRY + leader
    if method == StepMethod.PROBE:
        return _TRY + (leader + 1) % OPTIONS
    if sort == NEW:
        _remember(memory, kind, _NO_RULE, left)
    if method == StepMethod.CHECK:
        new_kinds = 1 if sort == NEW else 0
        memory.backlog = min(max(memory.backlog, 1) + new_kinds, BACKLOGS - 1)
    return _DO + leader


@kernel
def decide_all(
    rows: np.ndarray,
    memories: np.ndarray,
    actions: np.ndarray,
    moves: np.ndarray,
    sure: np.ndarray,
    leads: np.ndarray,
    lowest_clarity: float,
    bins_per_clarity: float,
) -> None:
    """Write each row's action. The arguments from ``moves`` on are the ``PlayingTables``."""
    for row in range(len(rows)):
        seen = rows[row]
        table = _steps_left(seen)
        if table > PLANNED_STEPS:  # There is one more table for each doubling.
            table = PLANNED_STEPS + math.ceil(math.log2(table / PLANNED_STEPS))
        band = _index((seen[layout.CLARITY] - lowest_clarity) * bins_per_clarity, CLARITY_BINS)
        actions[row] = _act(seen, memories[row], moves[table], leads[:, band], sure[table])
