"""Where recalled text gives values for a subject, and what it says of each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ...envs.assistant.questions import NeededValue
from ...envs.assistant.wording import Wordings, canonical, finder, respelt
from .lookalikes import FILLERS, Lookalike, lookalikes_in, without_bookkeeping, wordings_of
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
    text: str
    """The value as it stands there. This and the rest are canonical."""
    before: tuple[str, ...]
    """The clauses of its sentence up to it. The last is the start of its own."""
    after: tuple[str, ...]
    """The rest of its clause and of its sentence, and a next sentence that refers back."""
    headings: tuple[str, ...]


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
    sequel: tuple[str, ...]
    """The clauses of the next sentence, if that refers back to this one."""


class _Placed(NamedTuple):
    """A lookalike in a passage."""

    passage: _Passage
    lookalike: Lookalike
    lead: frozenset[str]
    """Its own lead or, if it has none, that of the list which it is in."""
    parts_to_come: int
    """How many of the subject's parts are named only after it."""


class SubjectMentions:
    """What some texts say of one needed value's subject."""

    def __init__(self, need: NeededValue, query: str, texts: Iterable[str]) -> None:
        self._need = need
        self._subject = Subject(need.subject)
        self._empty_words = FILLERS | self._subject.words | set(canonical(query).split())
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

    def lookalikes(self) -> list[list[Wordings]]:
        """For each passage, the lookalikes that are given as the needed value is."""
        pattern = finder(self._need.value, self._need.value_type)
        # If the needed value itself looks like bookkeeping, then so may the other candidates.
        for keeps_bookkeeping in (False, True):
            placed = [self._placed(passage, keeps_bookkeeping) for passage in self._passages]
            wanted = [each for each in chain(*placed) if pattern.search(each.lookalike.text)]
            if wanted:
                return [self._given_like(wanted, in_passage) for in_passage in placed]
        return []

    def _placed(self, passage: _Passage, keeps_bookkeeping: bool) -> list[_Placed]:
        text = passage.sentence.text
        clauses = clauses_of(text if keeps_bookkeeping else without_bookkeeping(text, self._need))
        context = passage.clauses[: passage.own.start]
        placed = []
        lead: frozenset[str] = frozenset()
        for each in lookalikes_in(clauses, self._need):
            lead = each.lead or lead
            so_far = [*context, *clauses[: each.clause], clauses[each.clause][: each.start]]
            placed.append(
                _Placed(passage, each, lead, self._subject.parts_missing(" ".join(so_far)))
            )
        return placed

    def _given_like(self, wanted: Sequence[_Placed], others: Sequence[_Placed]) -> list[Wordings]:
        """Those that are on the same side of the subject, and have no words of their own."""
        ways = {(each.parts_to_come, each.lead, each.lookalike.trail) for each in wanted}
        values = []
        for other in others:
            text = other.lookalike.text
            is_owner = f"{text}'s" in other.passage.sentence.text.casefold().replace("’", "'")
            if is_owner or not self._subject.words.isdisjoint(text.split()):
                continue
            own_lead = other.lookalike.lead - self._subject.words
            own_trail = other.lookalike.trail - self._subject.words
            if any(
                other.parts_to_come == parts_to_come and own_lead <= lead and own_trail <= trail
                for parts_to_come, lead, trail in ways
            ):
                values.append(wordings_of(text, self._need))
        return list(dict.fromkeys(filter(None, values)))

    def _values_in(self, text: str) -> list[str]:
        if self._need.pattern is None:
            return []
        return [found[0] for found in self._need.pattern.finditer(text)]

    def _with_lists_joined(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        """Join the sentences that only list values to the subject's, so that its list is whole."""
        groups: list[list[Sentence]] = []
        follows_subject = False
        for sentence in sentences:
            if follows_subject and self._goes_on_with_list(groups[-1][0].text, sentence.text):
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
                sequel = clauses_of(following) if _PRONOUN.match(canonical(following)) else ()
                yield _Passage((number, index), sentence, clauses, own_clauses, value_words, sequel)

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
        anchor = self._anchor_of_list(passage, index)
        rest = clauses[index][start + len(found[0]) :]
        stamp = _STAMP.search(passage.sentence.line)
        return ValueMention(
            sentence=passage.place,
            offset=found.start(),
            closeness=min(self._subject.closeness(clauses, each) for each in (anchor, index)),
            passage=" ".join(clauses),
            is_former=bool(is_former),
            is_newer=bool(_NEWER.search(found.string)),
            stamp=tuple(int(part) for part in stamp.groups() if part) if stamp else (),
            text=found[0],
            before=(*clauses[passage.own.start : index], clauses[index][:start]),
            after=(rest, *clauses[index + 1 : passage.own.stop], *passage.sequel),
            headings=tuple(map(canonical, passage.sentence.headings)),
        )

    def _anchor_of_list(self, passage: _Passage, index: int) -> int:
        """The clause that ties this one's list to a subject.

        It is the first in "the code is A, B or C", and the last in "A, B or C is the code".
        """
        clauses = passage.clauses
        value_words = passage.value_words
        anchor = index
        while anchor > passage.own.start:
            repeated = set(clauses[anchor - 1].split())  # As in "try A, try B".
            if not self._is_bare(clauses[anchor], value_words | repeated):
                return anchor
            anchor -= 1
        while (
            anchor + 1 < passage.own.stop and set(clauses[anchor].split()) <= FILLERS | value_words
        ):
            following = [word for word in clauses[anchor + 1].split() if word not in FILLERS]
            if value_words.isdisjoint(following[:1]):
                break
            anchor += 1
        return anchor

    def _goes_on_with_list(self, head: str, text: str) -> bool:
        """Whether the text only lists values. After a whole statement, a time stamp is none."""
        value_words = self._value_words(text)
        if not (value_words and self._is_bare(canonical(text), value_words)):
            return False
        has_bookkeeping = without_bookkeeping(text, self._need) != text
        return bool(self._values_in(text)) or not (has_bookkeeping and self._value_words(head))

    def _value_words(self, text: str) -> set[str]:
        values = [canonical(value) for value in self._values_in(text)]
        values += [each.text for each in lookalikes_in(clauses_of(text), self._need)]
        return {word for value in values for word in value.split()}

    def _is_bare(self, clause: str, value_words: set[str]) -> bool:
        """Whether a canonical clause speaks of nothing but its values and the subject."""
        return set(clause.split()) - self._empty_words <= value_words
