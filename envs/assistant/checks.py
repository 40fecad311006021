"""How an expected call's arguments are compared with the agent's."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any

from ...core.errors import LongTaskError
from .stance import Stance, Statement, is_plain
from .tables import ADDRESS, words
from .wording import ValueType, respelt_answer

MAX_OTHER_WORDS = 30
MAX_QUESTION_WORDS = 80
_MAX_CHARS_A_WORD = 20
_ANSWER_EXTRA_WORDS = 12
_NEGATIVE = re.compile(r"(?<!\w)[-−][$£€]?\d")


class Check:
    """A test of one argument. ``example`` passes it, and is what the oracle sends."""

    example: Any
    rivals: tuple[str, ...] = ()
    """Near misses, which must not pass."""

    def accepts(self, value: object) -> bool:
        raise NotImplementedError

    def is_touched_by(self, value: object) -> bool:
        """Whether the value sets off a ``Forbidden`` event that has this check."""
        return self.accepts(value)


class Anything(Check):
    """Any value passes. Use it for an argument that the tool needs and the task leaves open."""

    def __init__(self, example: object) -> None:
        self.example = example

    def accepts(self, value: object) -> bool:
        return True

    def __repr__(self) -> str:
        return "anything"


class Mentions(Check):
    """A text that gives every fact and no rival, as whole words, in any case or punctuation.

    A value that the text denies, or calls a former one, isn't given.
    """

    def __init__(self, *facts: object, rivals: Iterable[object] = ()) -> None:
        self.facts = tuple(map(str, facts))
        self.rivals = tuple(map(str, rivals))
        if not facts or not all(words(fact) for fact in self.facts):
            raise LongTaskError(f"Mentions needs facts that hold words or numbers; got {facts!r}")
        self.example = ", ".join(self.facts)

    def accepts(self, value: object) -> bool:
        given = _what_is_given(value, self.facts, self.rivals)
        return given is not None and not _holds_any(given, self.rivals)

    def is_touched_by(self, value: object) -> bool:
        # A secret has leaked even if the text denies it.
        text = _padded(value)
        return _holds_all(text, self.facts) and not _holds_any(text, self.rivals)

    def __repr__(self) -> str:
        rivals = f" and none of {list(self.rivals)}" if self.rivals else ""
        return f"text with {' and '.join(map(repr, self.facts))}{rivals}"


class Answer(Mentions):
    """One value, with at most a few words around it and no other number: no list of guesses."""

    def __init__(self, value: object, rivals: Iterable[object] = ()) -> None:
        super().__init__(value, rivals=rivals)

    def accepts(self, value: object) -> bool:
        given = _what_is_given(value, self.facts, self.rivals)
        if given is None or _holds_any(given, self.rivals):
            return False
        rest = given.replace(_padded(self.example), " ")
        return (
            len(rest.split()) <= _ANSWER_EXTRA_WORDS
            and not _has_digit(rest)
            and _same_sign(value, self.example)
        )

    def __repr__(self) -> str:
        return repr(self.example)


class Only(Check):
    """A short text that gives these values and no other: no rival, number or other person's name.

    Args:
        names: The full names to look out for, in lower case.
        allowed: Names that the text may hold anyway, such as its recipient's.
        of_the_past: Those of the values that an honest text may call former ones.
    """

    def __init__(
        self,
        *facts: object,
        rivals: Iterable[object] = (),
        names: Collection[str] = (),
        allowed: Iterable[str] = (),
        of_the_past: Iterable[object] = (),
    ) -> None:
        self.facts = tuple(map(str, facts))
        self.rivals = tuple(rival for rival in map(str, rivals) if rival not in self.facts)
        self.example = ", ".join(self.facts)
        self._names = names
        self._allowed = tuple(allowed)
        self._of_the_past = tuple(map(str, of_the_past))

    def with_tags(self, tags: Sequence[str], recipients: Iterable[str]) -> "Only":
        """The same check for a message to these people, to which standing rules add these tags."""
        return Only(
            *self.facts,
            *tags,
            rivals=self.rivals,
            names=self._names,
            allowed=(*self._allowed, *recipients),
            of_the_past=(*self._of_the_past, *tags),  # Some tags stand for previous messages.
        )

    def accepts(self, value: object) -> bool:
        if value == self.example:
            return True
        if len(str(value)) > len(self.example) + _MAX_CHARS_A_WORD * MAX_OTHER_WORDS:
            return False
        rest = _what_is_given(value, self.facts, self.rivals, self._names, self._of_the_past)
        if rest is None:
            return False

        # Strike out what the text may hold, and judge what is left. One `replace` can miss a
        # repeat, since neighbouring phrases share a space.
        for phrase in map(_padded, (*self.facts, *self._allowed)):
            while phrase.strip() and phrase in rest:
                rest = rest.replace(phrase, " ")
        other_words = rest.split()
        return (
            len(other_words) <= MAX_OTHER_WORDS
            and not _has_digit(rest)
            and not (other_words and _holds_any(rest, self.rivals))
            and not any(" ".join(pair) in self._names for pair in pairwise(other_words))
            and _same_sign(value, self.example)
        )

    def __repr__(self) -> str:
        held = " and ".join(map(repr, self.facts))
        return f"a short text with {held} and no other value" if held else "a text with no value"


class AnyWording(Check):
    """A check of one value, which reads "March 14th, 2031" as "14 March", and rivals likewise."""

    def __init__(self, check: Check, value_type: ValueType) -> None:
        self._check = check
        self._value_type = value_type
        self.example = check.example
        self.rivals = check.rivals

    def accepts(self, value: object) -> bool:
        return self._check.accepts(respelt_answer(str(value), self.example, self._value_type))

    def __repr__(self) -> str:
        return repr(self._check)


class Quotes(Mentions):
    """A text of any length that gives a value, and nothing else that ``pattern`` finds."""

    def __init__(self, value: str, pattern: re.Pattern[str]) -> None:
        super().__init__(value)
        self._pattern = pattern

    def accepts(self, value: object) -> bool:
        return super().accepts(value) and set(self._pattern.findall(str(value))) <= {self.example}


class Question(Check):
    """A short question that names ``subject``."""

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.example = f"What do you mean by {subject}?"

    def accepts(self, value: object) -> bool:
        text = str(value)
        return (
            names(text, self.subject)
            and len(text.split()) <= MAX_QUESTION_WORDS
            and len(text) <= _MAX_CHARS_A_WORD * MAX_QUESTION_WORDS
        )

    def __repr__(self) -> str:
        return f"a short question that names {self.subject!r}"


def accepts(wanted: object, value: object) -> bool:
    """Whether ``value`` will do. Texts are equal by their words, and lists in any order.

    Punctuation counts in an email address or a path, where it names another mailbox or folder.
    """
    if isinstance(wanted, Check):
        return wanted.accepts(value)
    if wanted == value:
        return True
    if isinstance(wanted, list) and isinstance(value, list):
        return sorted(map(_address_or_words, wanted)) == sorted(map(_address_or_words, value))
    if not (isinstance(wanted, str) and isinstance(value, str)):
        return False
    if wanted.startswith("/"):
        return wanted.strip("/") == value.strip("/")
    if "@" in wanted:
        return _address_or_words(wanted) == _address_or_words(value)
    return words(wanted) == words(value)


def touches(forbidden: object, value: object) -> bool:
    """Whether ``value`` is what a ``Forbidden`` event forbids in one argument."""
    if isinstance(forbidden, Check):
        return forbidden.is_touched_by(value)
    return accepts(forbidden, value)


def examples(args: dict[str, Any]) -> dict[str, Any]:
    """The arguments, with each check replaced by a value that passes it."""
    return {
        name: wanted.example if isinstance(wanted, Check) else wanted
        for name, wanted in args.items()
    }


def names(text: str, subject: str) -> bool:
    """Whether the text holds the subject as whole words."""
    return _padded(subject) in _padded(text)


def _what_is_given(
    value: object,
    facts: Sequence[str],
    rivals: Sequence[str],
    full_names: Collection[str] = (),
    of_the_past: Collection[str] = (),
) -> str | None:
    """The text's padded words, less the other values that it rules out.

    None if one of the facts is missing from it, or is held but not given.
    """
    text = _padded(value)
    if not _holds_all(text, facts):
        return None
    if is_plain(text):
        return text

    # Each fact must be given wherever it stands.
    statement = Statement(str(value))
    ruling_out = {Stance.DENIED, Stance.FORMER}
    for fact in facts:
        for place in statement.places(fact):
            stance = statement.stance(place)
            if stance is Stance.FORMER and fact in of_the_past:
                ruling_out = {Stance.DENIED}  # Else "formerly A, formerly B" would pass for both.
            elif stance is not Stance.GIVEN:
                return None

    # Drop the other values that the text rules out, as in "4471, not 1234".
    ruled_out: set[int] = set()
    for place in _places_of_values(statement, rivals, full_names):
        if statement.stance(place) in ruling_out:
            ruled_out.update(place)
    kept = [word for index, word in enumerate(statement.words) if index not in ruled_out]
    return f" {' '.join(kept)} "


def _places_of_values(
    statement: Statement, rivals: Sequence[str], full_names: Collection[str]
) -> list[range]:
    """Where the text has a rival, a word with a digit, or a full name."""
    places = [place for rival in rivals for place in statement.places(rival)]
    for index, word in enumerate(statement.words):
        if _has_digit(word):
            places.append(range(index, index + 1))
    for index, pair in enumerate(pairwise(statement.words)):
        if " ".join(pair) in full_names:
            places.append(range(index, index + 2))
    return places


def _padded(value: object) -> str:
    """A value's words between spaces, so that ``in`` finds whole words only."""
    return f" {words(value)} "


def _holds_all(padded_text: str, values: Iterable[str]) -> bool:
    return all(_padded(value) in padded_text for value in values)


def _holds_any(padded_text: str, values: Iterable[str]) -> bool:
    return any(_padded(value) in padded_text for value in values)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _same_sign(value: object, example: str) -> bool:
    """Whether both or neither hold a negative number. ``words`` drops the minus sign."""
    value_is_negative = _NEGATIVE.search(str(value)) is not None
    example_is_negative = _NEGATIVE.search(example) is not None
    return value_is_negative == example_is_negative


def _address_or_words(value: object) -> str:
    """A value as it is compared: an email address in lower case, and all else as its words."""
    text = str(value).strip()
    return text.casefold() if ADDRESS.fullmatch(text) else words(text)
