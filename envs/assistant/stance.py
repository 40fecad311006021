"""Whether a text gives a value, or only holds it: "it is not 4471" holds 4471.

No model grades, so this goes by English phrases next to the value. Each phrase is narrow, since
failing an honest "don't forget the code 4471" would be worse than passing an unusual denial. A
value's stance never depends on whether it is the right one, so no text passes for two answers.
"""

import re
from enum import Enum, auto

from .tables import NUMBER_STYLE, WORD, words


class Stance(Enum):
    GIVEN = auto()
    DENIED = auto()
    """As in "not 4471" and "4471 is wrong"."""
    FORMER = auto()
    """As in "it used to be 4471"."""
    ONE_OF_SEVERAL = auto()
    """As in "4471 or something else"."""


def _any_of(phrases: str) -> str:
    """A pattern for one of these comma-separated phrases, and the space that follows it."""
    return "(?:(?:" + "|".join(phrase.strip() for phrase in phrases.split(",")) + ") )"


# The patterns read lower-case words and the marks , : and . with a space after each. An apostrophe
# parts words, so "isn't" is "isn t".
# First come classes of words, and then the phrases that are built from them.
_NOT = _any_of(r"(?<!or )not, never, cannot, \w+n t, isnt, wasnt, cant, dont, doesnt, wont")
_IS = _any_of("is, s, was, are, were, be, been, being, has, have, seems, would, will, must, can")
_IS_NOT = _any_of("isn t, wasn t, aren t, isnt, wasnt, cannot, can t, won t, couldn t")
_ADVERB = _any_of(
    r"(?!only )\w+ly, at all, in fact, of course, for sure, ever, even, quite, just, now, still, "
    "also, most, very, all, though, however"
)
_NOUN = _any_of(
    "answer, value, code, number, total, sum, amount, count, figure, result, name, place, id, one, "
    "password, reference, tag, guess, person, signer, door, entry, access, locker, gate, member, "
    "policy, account, refund"
)
_THE = _any_of("the, a, an, my, your, our, their, his, her, its")
_RIGHT = _any_of("right, correct, true, valid, accurate, real, actual, current, latest, it")
_WRONG = _any_of("wrong, incorrect, false, untrue, invalid, bogus, fake, mistaken, erroneous")
_OLD = _any_of(
    "old, older, former, previous, prior, outdated, obsolete, expired, stale, superseded, "
    "out of date"
)
_LINK = _any_of(
    "be, been, equal, equals, to, going, at, in, of, called, named, mr, ms, mrs, dr, signed by, "
    "held, cost, come to, add up to, owed"
)
_THAT = _any_of("that, this, it, which")
_BUT = _any_of("but, and, yet, except, although")
_START = r"(?:^|[,:.] )"
_END = r"(?:$|[,:.] |but |and |so |because |since |as )"
_CLAUSE = r"(?:(?!but |and |so |because )\w+ )*"

_RULES_OUT = _any_of(
    "neither, nor, no way, by no means, under no circumstances, on no account, instead of, "
    "rather than, (?<!none )other than, anything but, everything but, anything except, "
    "everything except, different from, differs from, as opposed to, far from, unlikely to, "
    "rule out, ruled out, ignore, disregard"
)
_DISBELIEF = _any_of(
    "(?<!no )(?<!any )doubt, deny, no way, no chance, unlikely that, impossible that, "
    "(?:false|untrue|wrong|incorrect) (?:that|to say|to think)"
)
_BELIEF = _any_of("think, believe, say, saying, true, the case")
_UP_TO_VALUE = f"(?:{_ADVERB}|{_LINK}|{_THE}|{_RIGHT}|{_NOUN})*"
_LABEL = f"{_START}(?:{_THAT}{_IS})?{_THE}?"

_DENIED_BEFORE = (
    f"(?:{_NOT}|{_RULES_OUT}){_UP_TO_VALUE}(?:(?:\\w+ ){{1,2}}or )?",  # not A; not A or B
    f"(?:{_IS}{_ADVERB}*not |{_IS_NOT}){_ADVERB}*(?:, {_CLAUSE})?[,:] ",  # is not, I fear, A
    f"{_START}{_ADVERB}*not {_UP_TO_VALUE}: ",  # Not the answer: A
    f"(?:{_DISBELIEF}|{_NOT}{_ADVERB}*{_BELIEF}){_CLAUSE}(?:{_IS}|{_THAT}){_THE}?",  # I doubt it
    f"(?:wrong|incorrect|false) to say |{_NOT}say ",
    f"(?<!not the ){_WRONG}{_NOUN}+{_IS}*",  # the wrong code is A
    f"{_LABEL}{_WRONG}{_NOUN}*{_IS}?: ",  # Wrong: A
)
_FORMER_BEFORE = (
    f"(?:formerly |previously |originally |used to be |no longer ){_THAT}?{_IS}?{_UP_TO_VALUE}",
    "(?:changed|updated) from |(?:replaces|replacing|supersedes) ",
    f"(?<!not the ){_OLD}{_NOUN}*{_IS}*",  # the old code was A
    f"{_LABEL}(?:{_OLD}|formerly |previously ){_NOUN}*{_IS}?: ",  # Old code: A
)
_NOT_RIGHT = f"(?:{_ADVERB}|be )*(?:{_THE}?(?:{_RIGHT}|{_NOUN})+|what you (?:asked for|want) )"
_IS_WRONG = (
    f"(?:{_IS}|{_ADVERB})*(?:{_THE}?{_WRONG}{_NOUN}*|a mistake |an error |a typo |a lie |ruled out "
    f"|(?:not |never |{_IS_NOT}){_NOT_RIGHT})"
)
_IS_OLD = (
    f"(?:{_IS}|{_ADVERB})*(?:{_THE}?{_OLD}{_NOUN}*|replaced |no longer (?:{_NOT_RIGHT}|works )"
    f"|(?:not |{_IS_NOT}){_NOT_RIGHT}any ?more |used to be {_NOT_RIGHT})"
)
# What follows speaks of the value if it goes straight on, or starts anew with no other subject.
_ABOUT_IT = f"(?:{_NOUN}*|[,:.] (?:{_BUT}?{_THAT}{_NOUN}?)?|{_BUT}{_THAT})"
_DENIED_AFTER = (
    f"{_ABOUT_IT}{_IS_WRONG}{_ADVERB}*{_END}",  # A is wrong; A, which is not the code
    f"{_THAT}?(?:{_IS}{_ADVERB}*not |{_IS_NOT}){_END}",  # A it is not
    f"[,:.] {_ADVERB}*(?:no|nope|not|just kidding) (?:$|[,.] )",  # A? No.
)
_FORMER_AFTER = (
    f"{_ABOUT_IT}{_IS_OLD}{_ADVERB}*{_END}",  # A is out of date
    f"(?:, )?{_BUT}{_THAT}(?:{_IS}|{_ADVERB}|since )*changed ",  # A, but it has since changed
)
_OTHER = _any_of(
    r"something, somewhere, someone, somebody, another, some other, a different, not, \w*\d\w*, "
    "zero, one, two, three, four, five, six, seven, eight, nine, ten"
)
_OR = f"(?:, )?or (?:maybe |perhaps |possibly |else |it |may |might |could |{_IS})*"
_SEVERAL_BEFORE = (f"either {_CLAUSE}{_OR}", f"{_OTHER}(?:else )?{_OR}")
_SEVERAL_AFTER = (f"{_OR}{_OTHER}", "(?:, )?or (?:maybe|perhaps|possibly) ")


def _ending(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """A pattern to ``search`` the words before a value: they end in one of these."""
    return re.compile(r"(?<!\w)(?:" + "|".join(patterns) + ")$")


def _beginning(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """A pattern to ``match`` the words after a value: they begin with one of these."""
    return re.compile("|".join(patterns))


_PHRASES = {
    Stance.DENIED: (_ending(_DENIED_BEFORE), _beginning(_DENIED_AFTER)),
    Stance.FORMER: (_ending(_FORMER_BEFORE), _beginning(_FORMER_AFTER)),
    Stance.ONE_OF_SEVERAL: (_ending(_SEVERAL_BEFORE), _beginning(_SEVERAL_AFTER)),
}
_SUPPOSING = _ending((f"(?:if|whether|unless|in case) {_CLAUSE}",))
_DO_NOT_USE = _ending((f"{_NOT}use {_UP_TO_VALUE}",))
_ENDS = _beginning((f"(?:any ?more )?{_END}",))

_CUE = re.compile(
    f" (?:{_NOT}|{_RULES_OUT}|{_DISBELIEF}|{_WRONG}|{_OLD}|or |no |nope |kidding |formerly "
    "|previously |originally |used |changed |updated |replac|supersedes "
    "|mistake |error |typo |lie )"
)
"""Every phrase above holds one of these."""
_NEARBY_WORDS = 16
_WORD_CHARS = 40
"""The patterns see no more words than that, and no more of a word, so that they stay quick."""


def is_plain(padded_words: str) -> bool:
    """A quick test that a text gives every value that it holds. Most texts pass it."""
    return _CUE.search(padded_words) is None


class Statement:
    """A text as its words, which are those of ``tables.words``, and the marks between them."""

    def __init__(self, text: str) -> None:
        text = NUMBER_STYLE.sub("", text)
        self.words: list[str] = []
        self._marks: list[str] = []
        """The mark before each word, if any."""
        self._is_capitalised: list[bool] = []
        end = 0
        for found in WORD.finditer(text):
            self.words.append(found[0].casefold())
            self._marks.append(_mark(text[end : found.start()]))
            self._is_capitalised.append(found[0].istitle())
            end = found.end()

    def places(self, value: str) -> list[range]:
        """Each run of words that spells the value."""
        wanted = words(value).split()
        starts = range(len(self.words) - len(wanted) + 1) if wanted else ()
        runs = [range(start, start + len(wanted)) for start in starts]
        return [run for run in runs if self.words[run.start : run.stop] == wanted]

    def stance(self, place: range) -> Stance:
        """What the text says of the value at this place."""
        before = self._spelt(max(place.start - _NEARBY_WORDS, 0), place.start)
        before += self._marks[place.start]
        after = self._spelt(place.stop, place.stop + _NEARBY_WORDS)
        if _SUPPOSING.search(before):
            return Stance.GIVEN  # "If 4471 is wrong, tell me."
        if _DO_NOT_USE.search(before) and _ENDS.match(after):
            return Stance.DENIED  # But not "Don't use 4471 before noon."
        for stance, (leading, trailing) in _PHRASES.items():
            if leading.search(before) or trailing.match(after):
                return stance
        name_follows = self._is_or_then_name(place.stop, step=1)  # "A or Smith"
        name_precedes = self._is_or_then_name(place.start - 1, step=-1)  # "Smith or A"
        if name_follows or name_precedes:
            return Stance.ONE_OF_SEVERAL
        return Stance.GIVEN

    def _is_or_then_name(self, index: int, step: int) -> bool:
        """Whether "or" is at this index, with a proper name one step further from the value."""
        beyond = index + step
        if not (0 <= index < len(self.words) and 0 <= beyond < len(self.words)):
            return False
        return self.words[index] == "or" and self._is_capitalised[beyond]

    def _spelt(self, start: int, stop: int) -> str:
        """A run of the words, with their marks, in the form that the patterns read."""
        pairs = zip(self._marks[start:stop], self.words[start:stop], strict=True)
        return "".join(f"{mark}{word[:_WORD_CHARS]} " for mark, word in pairs)


def _mark(between: str) -> str:
    """What the punctuation between two words does: it leads on, ends a sentence, or pauses."""
    if ".." in between or "…" in between:
        return ": "
    if any(character in between for character in ".!?"):
        return ". "
    if any(character in between for character in ":=\n"):
        return ": "
    if any(character in between for character in ",;()[]—–") or " - " in between:
        return ", "
    return ""
