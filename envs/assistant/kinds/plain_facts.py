"""``phrasing="plain"``: the user states each fact on a line of its own, and asks for it by name."""

from collections.abc import Sequence
from typing import NamedTuple

from ..questions import FactQuestion
from ..rng import Rng
from .builder import Builder
from .fact_kinds import Fact, as_question, invent_fact, teach_procedure, want_fact
from .facts import LEARNED_PROCEDURE, CareerFacts

# Chances for each subtask. Facts are used up faster than they are told, so few wait past their gap.
_NEW_FACT = 0.3
_NEXT_SENTENCE = 0.6
_LESSON = 0.06
_LESSON_IF_ALONE = 0.3


class _Sentence(NamedTuple):
    text: str
    fact: Fact | None
    """None for a fact that will never be wanted."""


class PlainFacts(CareerFacts[Fact]):
    """Codes of six digits, told at the head of a message.

    Args:
        kinds: The kinds of memory to draw from.
        at_once: How many new facts are told together. Only the first will be wanted.
    """

    def __init__(
        self, kinds: Sequence[str], *, gap_chars: tuple[int, int], at_once: int, remind: bool
    ) -> None:
        super().__init__(remind=remind)
        self._teaches = LEARNED_PROCEDURE in kinds
        self._told_kinds = [kind for kind in kinds if kind != LEARNED_PROCEDURE]
        self._gap_chars = gap_chars
        self._at_once = at_once
        self._half_told: list[Fact] = []
        self._to_continue: list[Fact] = []
        self._sentences_by_turn: dict[int, list[_Sentence]] = {}
        self._not_yet_shown: list[_Sentence] = []

    def begin_task(self) -> None:
        super().begin_task()
        self._to_continue = self._half_told[::-1]  # Reversed, so that the oldest is popped first.
        self._sentences_by_turn = {}
        self._not_yet_shown = []

    def announcements(self, builder: Builder, turn: int, subtasks: int) -> list[str]:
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
        if self._draws_a_want(builder.rng):
            return self._write_want(builder, turn)
        chance_of_lesson = _LESSON if self._told_kinds else _LESSON_IF_ALONE
        if self._teaches and builder.rng.chance(chance_of_lesson):
            fact = teach_procedure(builder, self._gap_chars)
            self._sentences_by_turn[turn] += [_Sentence(text, fact) for text in fact.script]
            return fact.kind
        return None

    def _new_fact(self, builder: Builder) -> Fact:
        return invent_fact(builder, builder.rng.pick(self._told_kinds), self._gap_chars)

    def _request(self, builder: Builder, fact: Fact) -> str:
        return want_fact(builder, fact, self._remind)

    def _question(self, fact: Fact, request: str, age_chars: int, load: int) -> FactQuestion:
        return as_question(fact, request, age_chars, load)

    def _change(self, facts: list[Fact], rng: Rng) -> str:
        for fact in facts:
            fact.change_to(str(rng.between(100_000, 999_999)))
            self._not_yet_shown.append(_Sentence(fact.script[-1], fact))
        return " ".join(fact.script[-1] for fact in facts)

    def _note_sentences(self, observation: str, turn: int, chars_before: int) -> None:
        expected = self._not_yet_shown + self._sentences_by_turn.pop(turn, [])
        self._not_yet_shown = []
        for sentence in expected:
            if sentence.fact is None:  # A decoy only adds to the load.
                self._sentences_shown += 1
            elif sentence.text in observation:
                self._note_sentence(sentence.fact, chars_before + observation.index(sentence.text))
            else:
                self._not_yet_shown.append(sentence)

    def _note_sentence(self, fact: Fact, chars_before: int) -> None:
        if fact in self._half_told:
            self._half_told.remove(fact)
        is_last = len(fact.tellings) + 1 == len(fact.script)
        self._note_telling(fact, chars_before, is_last)
        # No later task goes on with a procedure: its second sentence is the feedback on an attempt
        # in the same task.
        if not is_last and fact.kind != LEARNED_PROCEDURE:
            self._half_told.append(fact)
