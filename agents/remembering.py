"""What ``Rememberer`` keeps, and how it reads and writes that, as compiled code."""

from enum import IntEnum
from typing import Annotated

import numpy as np

from ..core.jit import kernel, rule
from ..core.structs import Float32, Int32, dtype_of
from ..envs.chain import layout
from ..envs.chain.actions import OPTIONS, Action
from ..envs.chain.settings import MAX_FACTS, MAX_KINDS, Operation
from .habits import UNKNOWN, Habits, decide, is_on, is_ruled_out

_MOST_COUNTED = 100
_FACTS_SIZE = len(layout.FACTS)


class Shortcut(IntEnum):
    """What an agent answers in place of what it should remember."""

    NONE = 0
    LAST_SHOWN = 1
    LAST_SHOWN_WITH_KEY = 2
    LAST_BUT_ONE_WITH_KEY = 3
    COMMONEST = 4


class Recollection:
    """One env's memory. Every value starts at -1, so counts are one less than the true ones."""

    now: Int32  # Counts the steps done.

    # For each kind of step.
    house_rules: Annotated[np.ndarray, np.int8, MAX_KINDS]
    repeats: Annotated[np.ndarray, np.int8, MAX_KINDS]  # How often the rule was met again.
    learned_at: Annotated[np.ndarray, np.int32, MAX_KINDS]
    misled: Int32  # How often a remembered rule proved wrong.
    guess: Int32  # An option that may be a house rule, until a check settles it.
    guess_kind: Int32

    # For each key.
    options: Annotated[np.ndarray, np.int8, MAX_FACTS]
    shown_at: Annotated[np.ndarray, np.int32, MAX_FACTS]  # When last set, or first voted on.
    depths: Annotated[np.ndarray, np.int32, MAX_FACTS]  # The counts or swaps since it was set.
    tallies: Annotated[np.ndarray, np.int32, (MAX_FACTS, OPTIONS)]
    last_shown_with: Annotated[np.ndarray, np.int8, MAX_FACTS]
    last_but_one_with: Annotated[np.ndarray, np.int8, MAX_FACTS]
    last_shown: Int32  # With any key, or as a clue.

    # These tell a step that is done again, whose operation must not count twice.
    steps_left: Float32  # As shown on the last step done.
    has_moved_on: Int32

    # For each label of a task with a gap.
    clues: Annotated[np.ndarray, np.int8, layout.LABEL_SCALE]
    results: Annotated[np.ndarray, np.int8, layout.LABEL_SCALE]


class Temperament:
    """``Rememberer``'s settings, and where its env's observation holds what."""

    lead: int
    verify_every: int
    dry_runs: bool
    amnesia: bool
    wary: bool
    window: int
    capacity: int
    depth: int
    shortcut: int  # A ``Shortcut``.
    operation: int  # An ``Operation``.
    keeps_clues: bool  # The env's gap is within both the window and the capacity.
    # Where each block of values starts, or ``UNKNOWN`` if the env has none.
    recall_start: int
    facts_start: int
    career_start: int


RECOLLECTION = dtype_of(Recollection)
TEMPERAMENT = dtype_of(Temperament)


def blank_recollections(count: int) -> np.ndarray:
    return np.full(count * RECOLLECTION.itemsize, -1, np.int8).view(RECOLLECTION)


@kernel
def remember_all(
    rows: np.ndarray,
    starts: np.ndarray,
    memories: np.ndarray,
    blank: np.ndarray,
    temperaments: np.ndarray,
    actions: np.ndarray,
) -> None:
    """Write each row's action. ``blank`` and ``temperaments`` hold one struct each."""
    temperament = temperaments[0]
    career = temperament.career_start
    for row in range(len(rows)):
        seen = rows[row]
        if starts[row]:
            memories[row] = blank[0]
        if career != UNKNOWN and is_on(seen, career + layout.FEEDBACK):
            _read_feedback(seen, memories[row], career)
            if temperament.operation == Operation.VOTE:
                _clear_votes(memories[row])
            if temperament.amnesia:
                memories[row] = blank[0]
            actions[row] = Action.DO_0.value  # Any action moves on.
        else:
            actions[row] = _work(seen, memories[row], temperament)


@rule
def _read_feedback(seen: np.ndarray, memory: Recollection, career: int) -> None:
    """Learn from the feedback after a task whether the kind in view has a house rule."""
    memory.guess = UNKNOWN
    lesson = _highest(seen, career)
    if is_on(seen, career + lesson):
        is_house_rule = is_on(seen, career + layout.HOUSE_RULE)
        _learn(memory, _kind(seen), lesson if is_house_rule else UNKNOWN)


@rule
def _clear_votes(memory: Recollection) -> None:
    """Forget every key's tally, since each task of a career holds its own votes."""
    for key in range(MAX_FACTS):
        memory.shown_at[key] = -1
        for option in range(OPTIONS):
            memory.tallies[key, option] = -1


@rule
def _work(seen: np.ndarray, memory: Recollection, temperament: Temperament) -> int:
    """The action on a step of a task."""
    # Take in what the last action showed. A guess that was checked without an alarm is a rule.
    if memory.guess != UNKNOWN and seen[layout.UNCHECKED] == 0:
        if seen[layout.ALARM] < 0.5:
            _learn(memory, memory.guess_kind, memory.guess)
        memory.guess = UNKNOWN
    if seen[layout.UNCHECKED] > 0:
        memory.has_moved_on = True
    if is_on(seen, layout.ALARM):
        memory.has_moved_on = False

    # Recall what this step needs: a keyed fact, an earlier clue or result, or a house rule.
    wanted_key = UNKNOWN
    if temperament.facts_start != UNKNOWN:
        wanted_key = _key_in_view(seen, temperament.facts_start + layout.WANTED_KEY)
    remembered = UNKNOWN
    goes_by_kind = False
    if wanted_key != UNKNOWN:
        remembered = _recall_fact(memory, wanted_key, temperament)
    elif _looks_back(seen, temperament.recall_start):
        if temperament.shortcut != Shortcut.NONE:
            remembered = memory.last_shown
        elif temperament.keeps_clues:
            remembered = _recall_clue(seen, memory, temperament.recall_start)
    elif not _has_changed(seen, temperament.career_start):
        goes_by_kind = True
        remembered = _recall_house_rule(seen, memory, temperament)

    # Choose the action. If it does the step, memorise what the step showed.
    habits = Habits(temperament.lead, temperament.verify_every, temperament.dry_runs)
    action = decide(seen, habits, remembered)
    if action <= Action.DO_3:
        if goes_by_kind and is_ruled_out(seen, _highest(seen, layout.SUPPORT)):
            memory.guess = action  # Thoughts misled, so this kind of step may have a house rule.
            memory.guess_kind = _kind(seen)
        _memorise_step(seen, memory, temperament, action)
    return action


@rule
def _looks_back(seen: np.ndarray, recall: int) -> bool:
    """Whether this step needs the clue or the result of an earlier one."""
    if recall == UNKNOWN:
        return False
    return is_on(seen, recall + layout.NEEDS_CLUE) or is_on(seen, recall + layout.NEEDS_RESULT)


@rule
def _has_changed(seen: np.ndarray, career: int) -> bool:
    """Whether a change of requirement has overruled any house rule."""
    return career != UNKNOWN and is_on(seen, career + layout.CHANGED)


@rule
def _recall_fact(memory: Recollection, key: int, temperament: Temperament) -> int:
    if temperament.shortcut == Shortcut.LAST_SHOWN:
        return memory.last_shown
    if temperament.shortcut == Shortcut.LAST_SHOWN_WITH_KEY:
        return memory.last_shown_with[key]
    if temperament.shortcut == Shortcut.LAST_BUT_ONE_WITH_KEY:
        return memory.last_but_one_with[key]
    if temperament.shortcut == Shortcut.COMMONEST:
        return _commonest(memory)
    if memory.depths[key] > temperament.depth:
        return UNKNOWN
    return memory.options[key] if _holds(memory, memory.shown_at, key, temperament) else UNKNOWN


@rule
def _commonest(memory: Recollection) -> int:
    """The option that the most keys were last shown with, or the lowest of those that tie."""
    commonest = UNKNOWN
    most_keys = 0
    for option in range(OPTIONS):
        keys = 0
        for key in range(MAX_FACTS):
            if memory.last_shown_with[key] == option:
                keys += 1
        if keys > most_keys:
            commonest = option
            most_keys = keys
    return commonest


@rule
def _recall_clue(seen: np.ndarray, memory: Recollection, recall: int) -> int:
    label = _index(seen[recall + layout.WANTED_LABEL], layout.LABEL_SCALE)
    if is_on(seen, recall + layout.NEEDS_CLUE):
        return memory.clues[label]
    return memory.results[label]


@rule
def _recall_house_rule(seen: np.ndarray, memory: Recollection, temperament: Temperament) -> int:
    """The rule for this kind of step, if it is trusted. One that a check rules out is dropped."""
    kind = _kind(seen)
    house_rule = memory.house_rules[kind]
    if house_rule == UNKNOWN:
        return UNKNOWN
    if is_ruled_out(seen, house_rule):
        _learn(memory, kind, UNKNOWN)
        return UNKNOWN
    if temperament.wary and memory.repeats[kind] < memory.misled:
        return UNKNOWN
    return house_rule if _holds(memory, memory.learned_at, kind, temperament) else UNKNOWN


@rule
def _memorise_step(
    seen: np.ndarray, memory: Recollection, temperament: Temperament, option_done: int
) -> None:
    """Take in a step as it is done: its clue, its result, and what it does to a keyed fact."""
    memory.now += 1
    recall = temperament.recall_start
    if recall != UNKNOWN:
        label = _index(seen[recall + layout.LABEL], layout.LABEL_SCALE)
        memory.clues[label] = _highest(seen, recall)
        memory.results[label] = option_done
        memory.last_shown = memory.clues[label]

    # In a very long task, ``steps_left`` is too coarse to tell neighbouring steps apart by itself.
    is_repeat = not memory.has_moved_on and seen[layout.STEPS_LEFT] == memory.steps_left
    memory.steps_left = seen[layout.STEPS_LEFT]
    memory.has_moved_on = False
    if temperament.facts_start == UNKNOWN:
        return
    key = _key_in_view(seen, temperament.facts_start)
    if key != UNKNOWN and (temperament.operation == Operation.SET or not is_repeat):
        _memorise_key(seen, memory, temperament, key)


@rule
def _memorise_key(
    seen: np.ndarray, memory: Recollection, temperament: Temperament, key: int
) -> None:
    """Take in what the step does to the key that it shows."""
    operand = temperament.facts_start + _FACTS_SIZE
    if temperament.operation == Operation.COUNT and is_on(seen, operand):
        memory.options[key] = (memory.options[key] + 1) % OPTIONS
        memory.depths[key] += 1
        return
    if temperament.operation == Operation.SWAP:
        other = _key_in_view(seen, operand)
        if other != UNKNOWN:
            _swap(memory, key, other)
            return

    option = _highest(seen, temperament.facts_start + layout.SHOWN_OPTION)
    memory.last_shown = option
    memory.last_but_one_with[key] = memory.last_shown_with[key]
    memory.last_shown_with[key] = option
    if temperament.operation == Operation.VOTE:
        memory.tallies[key, option] += 1
        memory.options[key] = _highest(memory.tallies[key], 0)
        if memory.shown_at[key] < 0:
            memory.shown_at[key] = memory.now
    else:
        memory.options[key] = option
        memory.shown_at[key] = memory.now
        memory.depths[key] = 0


@rule
def _swap(memory: Recollection, key: int, other: int) -> None:
    """Exchange what two keys hold. Each is then one operation deeper."""
    memory.options[key], memory.options[other] = memory.options[other], memory.options[key]
    memory.shown_at[key], memory.shown_at[other] = memory.shown_at[other], memory.shown_at[key]
    memory.depths[key], memory.depths[other] = memory.depths[other] + 1, memory.depths[key] + 1


@rule
def _holds(memory: Recollection, times: np.ndarray, item: int, temperament: Temperament) -> bool:
    """Whether an item is within the window and the capacity. ``times`` says when each was seen."""
    age = memory.now + 1 - times[item]
    at_least_as_recent = 0
    for other in range(len(times)):
        if times[other] >= times[item]:
            at_least_as_recent += 1
    return age <= temperament.window and at_least_as_recent <= temperament.capacity


@rule
def _learn(memory: Recollection, kind: int, house_rule: int) -> None:
    """Take in that a kind of step has this house rule, or with ``UNKNOWN`` that it has none."""
    memory.learned_at[kind] = -1 if house_rule == UNKNOWN else memory.now
    if house_rule == memory.house_rules[kind]:
        memory.repeats[kind] = min(memory.repeats[kind] + 1, _MOST_COUNTED)
        return
    if memory.house_rules[kind] != UNKNOWN:
        memory.misled = min(memory.misled + 1, _MOST_COUNTED)
    memory.house_rules[kind] = house_rule
    memory.repeats[kind] = -1


@rule
def _kind(seen: np.ndarray) -> int:
    return _index(seen[layout.KIND], MAX_KINDS)


@rule
def _index(value: float, scale: int) -> int:
    """The whole number that was shown divided by ``scale``."""
    return min(max(int(value * scale + 0.5), 0), scale - 1)


@rule
def _highest(values: np.ndarray, start: int) -> int:
    """The option with the highest of the values that begin at ``start``."""
    best = 0
    for option in range(1, OPTIONS):
        if values[start + option] > values[start + best]:
            best = option
    return best


@rule
def _key_in_view(seen: np.ndarray, start: int) -> int:
    """The key that a one-hot block marks, if any."""
    found = UNKNOWN
    for key in range(MAX_FACTS):
        if seen[start + key] == 1:
            found = key
    return found
