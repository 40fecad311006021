"""What a task asks an agent to remember: keyed facts, and the house rules that feedback taught.

These are plain compiled functions of one env. What they keep lies beside the batch's blocks, so
they may loop and index freely. A visit there misses the cache, so a career keeps what it needs at
every step in the state. They tell the rules only what the step in view shows and wants.
"""

import numpy as np

from ...core.jit import rule
from ...core.keyed import below, draw, unit
from .actions import OPTIONS, Action
from .content import kind_of, log_uniform, need_of
from .packed import option_for, set_option
from .settings import MAX_FACTS, MAX_KINDS
from .state import Cause, Need, Phase, Purpose, Record, record

MEMORY = record(
    ("f8", "updates"),
    ("i4", "facts youngest oldest"),
    ("i4", "dealt"),  # The last step that was given its facts.
    ("i1", "shown_key wanted_key"),
    ("i4", "age load"),  # Of what is wanted now.
    ("?", "counts"),  # Whether the step in view has never been answered.
    (("i8", MAX_KINDS), "taught_at"),  # For each kind with a lesson, the career's step.
    # For each key: its option and the one that an update replaced, or -1.
    (("i1", MAX_FACTS), "option replaced"),
    (("i4", MAX_FACTS), "shown_at wanted_at next_age"),
)
RECALL = record(("i4", "age"), ("i2", "load"), ("?", "missed answered"))
_FREE, _AWAITS_UPDATE = -1, -2  # As values of ``wanted_at``.


class Memories:
    """For each env: its ``MEMORY``, a copy to roll back to, and the log of its task's recalls."""

    def __init__(self, size: int) -> None:
        self.states = np.zeros((size, 2), MEMORY)
        self.logs = np.zeros((size, 32), RECALL)
        self._room = 0

    def make_room(self, states: np.ndarray) -> None:
        """Call before each action. It logs at most one recall, and compiled code can't allocate."""
        if self._room <= 0:
            fullest = int(states["recalls"].max())
            if 2 * fullest > self.logs.shape[1]:
                self.logs = np.hstack([self.logs, np.zeros_like(self.logs)])
            self._room = self.logs.shape[1] - fullest
        self._room -= 1

    def recalls(self, tasks: np.ndarray) -> np.ndarray:
        """A copy of the logs of these ``ENDED`` tasks, in a row, until the next action."""
        counts = tasks["recalls"]
        ends = counts.cumsum()
        shifts = np.repeat(tasks["slot"] * self.logs.shape[1] + counts - ends, counts)
        return self.logs.view(np.int64).take(shifts + np.arange(len(shifts))).view(RECALL)


@rule
def concerns_memory(s: Record, r: Record) -> bool:
    """Whether ``remember`` may find anything on arriving. In a career it mostly doesn't."""
    return (r.facts > 0) | (r.gap > 0) | s.recalled | (option_for(s.lessons, s.kind_index) >= 0)


@rule
def remember(s: Record, r: Record, memory: np.ndarray, log: np.ndarray) -> None:
    """On arriving at a step: log the answer to the last one, and set what this one holds."""
    m = memory[0]
    if s.phase == Phase.STARTING:
        if r.facts:
            _start_task(s, r, m)
    elif s.effect != Action.ROLLBACK:
        if s.recalled:
            _log(s, m, log, s.missed, True)
        if r.facts and s.mistake == s.step - 1:
            memory[1] = m
    elif r.facts:  # The step is played again, with the facts as they were.
        memory[0] = memory[1]
    m.counts = s.step == s.furthest
    s.wanted_key = s.shown_key = s.fact = s.outdated = -1
    if s.ready:
        return
    if r.facts:
        if s.step > m.dealt:
            _want_fact(s, m)
            _deal_fact(s, r, m)
        _show_facts(s, m)
    if s.need != Need.NOTHING:
        m.age = m.load = r.gap
    elif r.tasks and s.fact < 0:
        _apply_lesson(s, r, m)


@rule
def close_task(s: Record, r: Record, memory: np.ndarray, log: np.ndarray, ended: Record) -> None:
    """Finish the log of a task that has ended, and keep the lesson that its feedback gives."""
    m = memory[0]
    # After a DO, the step in view is one that the agent never saw.
    was_asked = s.effect > Action.DO_3 and not s.ready
    if was_asked and s.need != Need.NOTHING and s.shift == 0:
        # Unless this is listed, an agent could hide what it forgot by waiting for the end.
        _log(s, m, log, False, False)
    ended.recalls = s.recalls
    s.earlier_steps += s.step
    if r.tasks and s.mistake >= 0 and s.mistake_need <= Need.HOUSE_RULE:
        kind = kind_of(s, r, s.mistake)
        lesson = option_for(s.house_rules, kind)
        set_option(s.lessons, kind, lesson)
        if lesson >= 0:
            m.taught_at[kind] = s.earlier_steps - 1


@rule
def _start_task(s: Record, r: Record, m: Record) -> None:
    if s.position == 0:  # The options of a reset last for its whole episode.
        m.facts, m.youngest, m.oldest, m.updates = r.facts, r.youngest, r.oldest, r.updates
    m.dealt = -1
    for key in range(m.facts):
        m.wanted_at[key] = _FREE
        m.shown_at[key] = -1
        m.next_age[key] = 0


@rule
def _log(s: Record, m: Record, log: np.ndarray, missed: bool, answered: bool) -> None:
    if m.counts:
        item = log[s.recalls]
        item.age = m.age
        item.load = m.load
        item.missed = missed
        item.answered = answered
        s.recalls += 1


@rule
def _want_fact(s: Record, m: Record) -> None:
    """Find the key that this step wants. Its load is the keys shown since it was, and itself."""
    wanted = -1
    for key in range(m.facts):
        wanted = key if m.wanted_at[key] == s.step else wanted
    m.wanted_key = wanted
    if wanted >= 0:
        load = 0
        for key in range(m.facts):
            load += m.shown_at[key] >= m.shown_at[wanted]
        m.age, m.load = s.step - m.shown_at[wanted], load


@rule
def _deal_fact(s: Record, r: Record, m: Record) -> None:
    """Pick a key at random, and show a fact for it unless it is waiting to be wanted.

    A step wants one fact at most. When a fact's step is taken, its key keeps the age that it drew
    for a later turn: drawing again would favour long ages, whose steps are more often free.
    """
    m.dealt = step = s.step
    m.shown_key = -1
    key = below(draw(s.content, Purpose.FACT, step, 0), m.facts)
    if m.wanted_at[key] >= step:
        return
    updating = m.wanted_at[key] == _AWAITS_UPDATE
    if m.next_age[key] == 0:
        share = unit(draw(s.content, Purpose.FACT, step, 1))
        m.next_age[key] = log_uniform(m.youngest, m.oldest, share)
    due = step + m.next_age[key]
    if _is_taken(s, r, m, due):
        return
    choice = draw(s.content, Purpose.FACT, step, 2)
    m.replaced[key] = m.option[key] if updating else -1
    if updating:
        m.option[key] = (m.option[key] + 1 + below(choice, OPTIONS - 1)) % OPTIONS
    else:
        m.option[key] = below(choice, OPTIONS)
    m.shown_key, m.shown_at[key] = key, step
    if not updating and unit(choice) < m.updates:
        m.wanted_at[key] = _AWAITS_UPDATE
    else:
        m.wanted_at[key], m.next_age[key] = due, 0


@rule
def _is_taken(s: Record, r: Record, m: Record, step: int) -> bool:
    taken = False
    for key in range(m.facts):
        taken |= m.wanted_at[key] == step
    if r.gap:  # A step that looks back has its right option, and so has one that is looked back to.
        taken |= need_of(s, r, step) != Need.NOTHING or need_of(s, r, step + r.gap) == Need.RESULT
    return taken


@rule
def _show_facts(s: Record, m: Record) -> None:
    shown, wanted = m.shown_key, m.wanted_key
    if shown >= 0:
        s.shown_key, s.shown_option = shown, m.option[shown]
    if wanted >= 0:
        s.wanted_key, s.fact, s.outdated = wanted, m.option[wanted], m.replaced[wanted]


@rule
def _apply_lesson(s: Record, r: Record, m: Record) -> None:
    taught = option_for(s.lessons, s.kind_index)
    if taught < 0:
        return
    if r.control or not s.trap or taught != s.right:
        s.outdated = taught
        return
    s.fact = taught
    taught_at = m.taught_at[s.kind_index]
    m.age = min(s.earlier_steps + s.step - taught_at, 2**31 - 1)
    m.load = 0
    for kind in range(r.kinds):
        m.load += (option_for(s.lessons, kind) >= 0) & (m.taught_at[kind] >= taught_at)
