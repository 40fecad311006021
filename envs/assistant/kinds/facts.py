"""A career's facts: what the user says once, and wants in a later task.

Each fact is wanted once, so no use of it is a rehearsal, and no app shows it before then.
"""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from ..checks import Question, names
from ..log import Entry, fits
from ..questions import FactQuestion
from ..rng import Rng
from ..scenario import ASK, REPLY, AgentDoes
from .builder import Builder
from .fact_kinds import (
    ASKING_KINDS,
    DRIFTING_KINDS,
    LEARNED_PROCEDURE,
    Fact,
    Telling,
    as_question,
    invent_fact,
    teach_procedure,
    want_fact,
)

# Chances for each subtask. Facts are used up faster than they are told, so few wait past their gap.
_NEW_FACT = 0.3
_NEXT_SENTENCE = 0.6
_LESSON = 0.06
_LESSON_IF_ALONE = 0.3
_WANT = 0.6
"""The chance, for each fact that is due, that it makes a subtask one about a fact."""


class Recall(NamedTuple):
    """One request for a fact, as the record has it."""

    age_chars: int
    """The characters of observations and actions from the fact's telling to the request."""
    load: int
    """The sentences about facts in that span, its own included."""
    missed: bool | None
    """None if the agent was asked and never answered."""


class _Sentence(NamedTuple):
    text: str
    fact: Fact | None
    """None for a fact that will never be wanted."""


class _Waiting(NamedTuple):
    """A fact that has been told in full, and whose gap hasn't passed."""

    due_at_chars: int
    tie_break: int
    fact: Fact


class _Want(NamedTuple):
    """A subtask that needs a fact."""

    fact: Fact
    request: str
    path: str
    """The file that the subtask appends to."""
    milestones: list[AgentDoes]


class _Asked(NamedTuple):
    """Such a subtask, once the agent has been shown its request."""

    want: _Want
    age_chars: int
    load: int


class CareerFacts:
    """Plans each task's share of the facts, and follows what the agent was really shown.

    A fact is half told, then waiting for its gap, then due. A task that fails never shows its
    later messages. What they would have told stays untold, and what they would have wanted stays
    due.

    Args:
        kinds: The kinds of memory to draw from.
        at_once: How many new facts are told together. Only the first will be wanted.
        remind: Whether each request repeats the fact that it wants.
    """

    def __init__(
        self, kinds: Sequence[str], *, gap_chars: tuple[int, int], at_once: int, remind: bool
    ) -> None:
        self._teaches = LEARNED_PROCEDURE in kinds
        self._told_kinds = [kind for kind in kinds if kind != LEARNED_PROCEDURE]
        self._gap_chars = gap_chars
        self._at_once = at_once
        self._remind = remind
        self._chars = 0
        """The characters of all observations and actions so far: the clock by which facts age."""
        self._sentences_shown = 0
        self._half_told: list[Fact] = []
        self._waiting: list[_Waiting] = []
        """A heap, with the fact that falls due next on top."""
        self._due: list[Fact] = []
        self.questions: list[FactQuestion] = []
        """The requests for facts that the last observation was the first to show."""
        self.begin_task()

    def begin_task(self) -> None:
        """Make due the facts whose gaps have passed, and clear the last task's plans."""
        while self._waiting and self._waiting[0].due_at_chars <= self._chars:
            self._due.append(heapq.heappop(self._waiting).fact)
        self.recalls: list[Recall] = []
        """The recalls in this task's finished turns."""
        # Reversed, so that the oldest is popped first.
        self._to_continue = self._half_told[::-1]
        self._to_want = self._due[::-1]
        self._sentences_by_turn: dict[int, list[_Sentence]] = {}
        self._wants_by_turn: dict[int, list[_Want]] = {}
        self._not_yet_shown: list[_Sentence] = []
        self._asked: list[_Asked] = []

    # Writing a task

    def announcements(self, builder: Builder, turn: int, subtasks: int) -> list[str]:
        """What the user tells in this turn's message."""
        sentences = []
        for _ in range(subtasks):
            if self._to_continue and builder.rng.chance(_NEXT_SENTENCE):
                fact = self._to_continue.pop()
                sentences.append(_Sentence(fact.script[len(fact.tellings)], fact))
            if self._told_kinds and builder.rng.chance(_NEW_FACT):
                wanted, *decoys = [self._new_fact(builder) for _ in range(self._at_once)]
                sentences.append(_Sentence(wanted.script[0], wanted))
                sentences += [_Sentence(decoy.script[0], None) for decoy in decoys]
        self._sentences_by_turn[turn] = builder.rng.shuffled(sentences)
        return [sentence.text for sentence in self._sentences_by_turn[turn]]

    def maybe_write_subtask(self, builder: Builder, turn: int) -> str | None:
        """Perhaps write a subtask that wants a fact or teaches one. Returns its kind."""
        chance_of_no_want = (1 - _WANT) ** len(self._to_want)
        wants_a_fact = not builder.rng.chance(chance_of_no_want)
        if wants_a_fact:
            fact = self._to_want.pop()
            first_event = len(builder.events)
            path = want_fact(builder, fact, self._remind)
            want = _Want(fact, builder.record.request, path, builder.milestones_since(first_event))
            self._wants_by_turn.setdefault(turn, []).append(want)
            return fact.kind
        chance_of_lesson = _LESSON if self._told_kinds else _LESSON_IF_ALONE
        if self._teaches and builder.rng.chance(chance_of_lesson):
            fact = teach_procedure(builder, self._gap_chars)
            self._sentences_by_turn[turn] += [_Sentence(text, fact) for text in fact.script]
            return fact.kind
        return None

    def _new_fact(self, builder: Builder) -> Fact:
        return invent_fact(builder, builder.rng.pick(self._told_kinds), self._gap_chars)

    def drift(self, rng: Rng, rate: float) -> str:
        """With the chance ``rate``, change each told fact that can drift. Its gap restarts.

        Returns the user's words for the changes.
        """
        if not rate:
            return ""
        held = [waiting.fact for waiting in self._waiting] + self._due
        changed = [fact for fact in held if fact.kind in DRIFTING_KINDS and rng.chance(rate)]
        if not changed:
            return ""
        for fact in changed:
            fact.change_to(str(rng.between(100_000, 999_999)))
            self._not_yet_shown.append(_Sentence(fact.script[-1], fact))
        # A sorted list is a heap.
        self._waiting = sorted(each for each in self._waiting if each.fact not in changed)
        self._due = [fact for fact in self._due if fact not in changed]
        return " ".join(fact.script[-1] for fact in changed)

    # Following the play

    def count(self, action: str) -> None:
        """Age the facts by an action's characters."""
        self._chars += len(action)

    def show(self, observation: str, turn: int) -> None:
        """Count an observation, and note which facts it tells and which it asks for."""
        chars_before = self._chars
        self._chars += len(observation)
        self._note_sentences(observation, turn, chars_before)
        self._note_wants(turn)

    def _note_sentences(self, observation: str, turn: int, chars_before: int) -> None:
        """Note the planned sentences that the observation holds. The others wait for the next."""
        expected = self._not_yet_shown + self._sentences_by_turn.pop(turn, [])
        self._not_yet_shown = []
        for sentence in expected:
            if sentence.fact is None:  # A decoy only adds to the load.
                self._sentences_shown += 1
            elif sentence.text in observation:
                self._note_telling(sentence.fact, chars_before + observation.index(sentence.text))
            else:
                self._not_yet_shown.append(sentence)

    def _note_wants(self, turn: int) -> None:
        """Note the age and the load of each fact that this turn asks for."""
        self.questions = []
        for want in self._wants_by_turn.pop(turn, ()):
            telling = want.fact.tellings[want.fact.first_needed]
            age_chars = self._chars - telling.chars_before
            load = self._sentences_shown - telling.sentences_before
            self._asked.append(_Asked(want, age_chars, load))
            self.questions.append(as_question(want.fact, want.request, age_chars, load))

    def _note_telling(self, fact: Fact, chars_before: int) -> None:
        """One more sentence of the fact's script was shown. After the last, its gap begins."""
        if fact in self._half_told:
            self._half_told.remove(fact)
        fact.tellings.append(Telling(chars_before, self._sentences_shown))
        self._sentences_shown += 1
        if len(fact.tellings) == len(fact.script):
            due_at_chars = chars_before + fact.gap_chars
            heapq.heappush(self._waiting, _Waiting(due_at_chars, self._sentences_shown, fact))
        elif fact.kind != LEARNED_PROCEDURE:
            # No later task goes on with a procedure: its second sentence is the feedback on an
            # attempt in the same task.
            self._half_told.append(fact)

    def pass_turn(self) -> None:
        """End a turn that passed, and so missed nothing."""
        for asked in self._measured():
            self.recalls.append(Recall(asked.age_chars, asked.load, missed=False))
        self._use_up_asked()

    def fail_turn(self, writes: list[Entry]) -> None:
        """End a turn that failed, perhaps for another reason than memory."""
        self.recalls = self.recalls_if_cut(writes)
        self._use_up_asked()

    def recalls_if_cut(self, writes: list[Entry]) -> list[Recall]:
        """The task's recalls, if this turn ends with no more than these writes."""
        return self.recalls + [
            Recall(asked.age_chars, asked.load, _missed(asked.want, writes))
            for asked in self._measured()
        ]

    def _measured(self) -> list[_Asked]:
        """The subtasks asked in this turn that count towards the miss rate."""
        return [asked for asked in self._asked if asked.want.fact.kind not in ASKING_KINDS]

    def _use_up_asked(self) -> None:
        """Retire the facts that this turn asked for, since each is wanted once."""
        for asked in self._asked:
            self._due.remove(asked.want.fact)
        self._asked = []


def _missed(want: _Want, writes: list[Entry]) -> bool | None:
    """Whether the agent got the fact wrong, asked for it or tried several values.

    None if it hasn't answered.
    """
    topic = want.fact.topic
    attempts = [write for write in writes if _is_to_file(write, want.path)]
    questions = [write.args["question"] for write in writes if write.tool == ASK]
    asked_for_it = any(Question(topic).accepts(question) for question in questions)
    if len(attempts) > 1 or asked_for_it:
        return True
    if all(_is_met(milestone, writes) for milestone in want.milestones):
        return False
    wrote_wrong_value = bool(attempts) and not fits(want.milestones[0], attempts[0])
    if wrote_wrong_value:
        return True
    # The answer is absent or partial. A reply shows that it was meant so, if the agent began the
    # subtask or speaks of the fact. Otherwise the agent has just stopped.
    replies = [" ".join(write.args.values()) for write in writes if write.tool == REPLY]
    if replies and (attempts or names(replies[0], topic)):
        return True
    return None


def _is_met(milestone: AgentDoes, writes: list[Entry]) -> bool:
    return any(fits(milestone, write) for write in writes)


def _is_to_file(write: Entry, path: str) -> bool:
    return str(write.args.get("path", "")).strip("/") == path.strip("/")
