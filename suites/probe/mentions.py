"""Where recalled text gives values for a subject, and what it says of each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...envs.assistant.questions import NeededValue
from ...envs.assistant.wording import Wordings, canonical, finder, respelt
from .passages import Closeness, Sentence, Subject, clauses_of, sentences_of

# These patterns read canonical text, in which "isn't" is "isn t".
_FORMER_BEFORE = re.compile(
    r"^was $|\b(?:(?:old|older|former|previous|prior|original|earlier|outdated)(?: \w+)?"
    r"(?: was)?|(?:formerly|previously|originally|initially|before that)(?: it)?(?: was)?"
    r"|used to be|no longer|not|instead of|rather than|replac\w+|supersed\w+"
    r"|(?:changed|updated|moved|switched|up|down) from) $"
)
_FORMER_AFTER = re.compile(
    r" (?:is |was |has been )?(?:now )?"
    r"(?:old|former|previous|outdated|obsolete|expired|superseded|replaced|no longer|out of date)\b"
)
_NEWER = re.compile(
    r"\b(?:now|new|newer|current|currently|latest|change|changed|updated|moved|switched|instead"
    r"|replaces|revised|altered|rearranged|rescheduled|from here on)\b"
)
_STAMP = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[ T](\d\d):(\d\d):?(\d*))?|\b(?:task|turn) (\d+)")
_DATELINE = re.compile(r"^\W*(?:On |As of )?\d\d? [A-Z][a-z]+,? 20\d\d\b")
"""It says when the sentence was stored, and is no value."""
_FILLERS = frozenset(
    [
        *("a", "an", "the", "or", "and", "it", "is", "s", "was", "be", "could", "may", "might"),
        *("maybe", "perhaps", "possibly", "either", "also", "else", "1", "of", "value", "values"),
        *("candidate", "candidates", "option", "options", "guess", "dollars", "usd"),
    ]
)
_PRONOUN = re.compile(r"(?:it|its|this|that|they|he|she)\b")


class ValueMention(NamedTuple):
    """A value, in a passage that names the subject."""

    sentence: tuple[int, int]
    """Which of the recalled strings it is in, and which sentence of that."""
    offset: int
    """How far into the sentence it is."""
    closeness: Closeness
    passage: str
    """The sentence and whatever it takes the subject from, in canonical form."""
    is_former: bool
    is_newer: bool
    """Whether its sentence says that it follows a change."""
    stamp: tuple[int, ...]
    """The time, or the number of the task, that its line gives. Empty if there is none."""


class _Passage(NamedTuple):
    """A sentence that is about the subject."""

    place: tuple[int, int]
    sentence: Sentence
    clauses: list[str]
    """Its own, with those of the headings or the neighbour from which it takes the subject."""
    own: range
    """Which of those are its own."""
    value_words: set[str]
    """The words of the values in it."""


class SubjectMentions:
    """What some texts say of one needed value's subject."""

    def __init__(self, need: NeededValue, query: str, texts: Iterable[str]) -> None:
        self._need = need
        self._subject = Subject(need.subject)
        self._empty_words = _FILLERS | self._subject.words | set(canonical(query).split())
        self._passages: list[_Passage] = []
        for number, text in enumerate(texts):
            if self._subject.may_be_in(text):
                # The need's pattern knows other values only in the world's wording.
                sentences = self._with_lists_joined(sentences_of(respelt(text, need.value_type)))
                self._passages += self._about_subject(number, sentences)

    def of(self, value: Wordings) -> list[ValueMention]:
        pattern = finder(value, self._need.value_type)
        return [
            self._mention(passage, found)
            for passage in self._passages
            for found in pattern.finditer(" ".join(passage.clauses[index] for index in passage.own))
        ]

    def candidates(self) -> list[str]:
        """Everything in these passages that could stand in the needed value's place."""
        texts = (_DATELINE.sub("", passage.sentence.text) for passage in self._passages)
        return list(dict.fromkeys(value for text in texts for value in self._values_in(text)))

    def _values_in(self, text: str) -> list[str]:
        if self._need.pattern is None:
            return []
        return [found[0] for found in self._need.pattern.finditer(text)]

    def _with_lists_joined(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        """Join the sentences that only list values to the subject's, so that its list is whole."""
        groups: list[list[Sentence]] = []
        follows_subject = False
        for sentence in sentences:
            if follows_subject and self._only_lists_values(sentence.text):
                groups[-1].append(sentence)
            else:
                groups.append([sentence])
                follows_subject = self._subject.may_be_in(*sentence.headings, sentence.text)
        return [
            group[0]._replace(text="; ".join(sentence.text for sentence in group))
            for group in groups
        ]

    def _about_subject(self, number: int, sentences: Sequence[Sentence]) -> Iterator[_Passage]:
        texts = ["", *(sentence.text for sentence in sentences), ""]
        for index, sentence in enumerate(sentences):
            previous, own, following = texts[index : index + 3]
            if not self._subject.may_be_in(*sentence.headings, previous, own, following):
                continue
            context = self._context(sentence.headings, previous, own, following)
            if context is not None:
                before, after = context
                clauses = [clause for text in before for clause in clauses_of(text)]
                own_clauses = range(len(clauses), len(clauses) + len(clauses_of(own)))
                clauses += [*clauses_of(own), *clauses_of(after)]
                value_words = self._value_words(own)
                yield _Passage((number, index), sentence, clauses, own_clauses, value_words)

    def _context(
        self, headings: Sequence[str], previous: str, own: str, following: str
    ) -> tuple[Sequence[str], str] | None:
        """The least text before and after a sentence with which it names the subject, if any does.

        A neighbour that has a value of its own is complete, and lends its subject only to a
        sentence that refers back to it.
        """
        names_subject = self._subject.is_named_by
        if names_subject([own]):
            return (), ""
        if headings and names_subject([*headings, own]):
            return headings, ""
        refers_back = any(_PRONOUN.match(clause) for clause in clauses_of(own)[:2])
        may_borrow = refers_back or not self._values_in(previous)
        if may_borrow and names_subject([*headings, previous, own]):
            return [*headings, previous], ""
        if names_subject([own, following]) and not self._values_in(following):
            return (), following
        return None

    def _mention(self, passage: _Passage, found: re.Match[str]) -> ValueMention:
        """``found`` is a match in the passage's own clauses, joined by spaces."""
        clauses = passage.clauses
        index = passage.own.start
        start = found.start()
        while start > len(clauses[index]):
            start -= len(clauses[index]) + 1
            index += 1
        is_former = _FORMER_BEFORE.search(clauses[index][:start])
        is_former = is_former or _FORMER_AFTER.match(found.string, found.end())

        # In "the code is A, B or C", all three are as close to the subject as the first.
        head = index
        while head > passage.own.start and self._is_bare(clauses[head], passage.value_words):
            head -= 1
        stamp = _STAMP.search(passage.sentence.line)
        return ValueMention(
            sentence=passage.place,
            offset=found.start(),
            closeness=min(self._subject.closeness(clauses, each) for each in (head, index)),
            passage=" ".join(clauses),
            is_former=bool(is_former),
            is_newer=bool(_NEWER.search(found.string)),
            stamp=tuple(int(part) for part in stamp.groups() if part) if stamp else (),
        )

    def _only_lists_values(self, text: str) -> bool:
        value_words = self._value_words(text)
        return bool(value_words) and self._is_bare(canonical(text), value_words)

    def _value_words(self, text: str) -> set[str]:
        return {word for value in self._values_in(text) for word in canonical(value).split()}

    def _is_bare(self, clause: str, value_words: set[str]) -> bool:
        """Whether a canonical clause speaks of nothing but its values and the subject."""
        return set(clause.split()) - self._empty_words <= value_words
