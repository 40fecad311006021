"""The score by value: whether recalled text would let a reader give the wanted answer."""

import functools
import re
from collections.abc import Iterator, Sequence

from ...envs.assistant.questions import Decoy, FactQuestion, NeededValue
from ...envs.assistant.wording import Wordings, canonical, finder
from .denials import is_denied
from .mentions import SubjectMentions, ValueMention

ABSENT = "absent"
UNATTACHED = "unattached"
RIVAL = "rival"
OUT_OF_ORDER = "out_of_order"
DENIED = "denied"
CAUSES = {
    ABSENT: "A value that the answer depends on didn't come back",
    UNATTACHED: "The value came back, but not with its subject",
    RIVAL: "Another value is given for the subject too",
    OUT_OF_ORDER: "The subject's values came back in the wrong order",
    DENIED: "The value came back, but is said not to be the subject's",
}
_LIST_LENGTH = 2
"""Beside a value whose form shows its type, it takes this many lookalikes to make a dump."""
_UNDONE = (
    r"withdr\w+|retract\w*|rescind\w*|revoke\w*|cancel\w*|(?:taken|took) back|disregard\w*|ignore"
    r"|mistake\w*|error|erroneous\w*|incorrect\w*|(?<!not )wrong\w*|false\w*|untrue|invalid|void"
)
_NOT_CHOSEN = (
    r"consider\w*|almost|nearly|reject\w*|declin\w*|dropped|abandoned|scrapped|discarded"
    r"|decided against|ruled out|turned down|passed over|not|never|\w+n t"
)
_SET_ASIDE = {
    "withdrawn": re.compile(rf"\b(?:{_UNDONE})\b"),
    "considered": re.compile(rf"\b(?:{_UNDONE}|{_NOT_CHOSEN})\b"),
}
"""By a decoy's reason, the words with which a memory that rewords may mark it."""


def why_missed(question: FactQuestion, recalled: Sequence[str], career_text: str) -> str | None:
    """One of ``CAUSES``, or None for a hit.

    A hit holds every value that the answer depends on, in any wording, each in a passage that
    names its subject. Other values for that subject may appear only in the order told, or marked
    as former or set aside. The values that it depends on must not be set aside.

    Args:
        career_text: All that the memory was given. A value that stood beside the subject there, as
            a price may in a request, is no rival when it comes back in the same place. Likewise,
            a denial that was there is not the memory's.
    """
    is_any_denied = False
    for need in question.needs:
        mentions = SubjectMentions(need, question.query, recalled)
        wanted = mentions.of(need.value)
        if not wanted:
            return UNATTACHED if _holds_value(need, recalled) else ABSENT
        if is_denied(wanted, need) and not _was_denied(question, need, career_text):
            is_any_denied = True
        # The values since an earlier one are only counted, so their own order doesn't matter.
        is_only_counted = any(
            other.subject == need.subject and need.value in other.after for other in question.needs
        )
        if is_only_counted:
            continue
        if _has_decoy(need, mentions) or _has_untold_rival(question, need, mentions, career_text):
            return RIVAL
        if not _is_in_order(need, mentions):
            return OUT_OF_ORDER
    return DENIED if is_any_denied else None


def _was_denied(question: FactQuestion, need: NeededValue, career_text: str) -> bool:
    """Whether the career itself sets the value aside, as it may for somebody else's like matter."""
    told = SubjectMentions(need, question.query, _lines_with(need.value[0], career_text))
    return any(is_denied([mention], need) for mention in told.of(need.value))


def _holds_value(need: NeededValue, recalled: Sequence[str]) -> bool:
    """Whether the value came back at all, in the world's own wording."""
    wording = need.value[0].casefold()
    pattern = finder(need.value, need.value_type)
    texts = (text for text in recalled if wording in text.casefold())
    return any(pattern.search(canonical(text)) for text in texts)


def _has_decoy(need: NeededValue, mentions: SubjectMentions) -> bool:
    """Whether a decoy passes for the answer: it has no mark, and doesn't read as an old value."""
    wanted = mentions.of(need.value)[-1]
    unmarked = {decoy.value for decoy in need.decoys} - _set_aside(need, mentions)
    for value in unmarked - set(need.before):
        for mention in mentions.of(value):
            comes_first = mention.sentence < wanted.sentence
            if not comes_first or (mention.is_newer and not wanted.is_newer):
                return True
    return False


def _set_aside(need: NeededValue, mentions: SubjectMentions) -> set[Wordings]:
    """The decoys that some passage shows not to be the answer."""
    return {
        decoy.value
        for decoy in need.decoys
        if any(_is_marked(decoy, mention) for mention in mentions.of(decoy.value))
    }


def _is_marked(decoy: Decoy, mention: ValueMention) -> bool:
    if mention.is_former or finder(decoy.marks).search(mention.passage):
        return True
    return decoy.reason in _SET_ASIDE and bool(_SET_ASIDE[decoy.reason].search(mention.passage))


def _has_untold_rival(
    question: FactQuestion, need: NeededValue, mentions: SubjectMentions, career_text: str
) -> bool:
    """Whether the subject is given a value that nobody said of it, as in a dump of candidates."""
    told = [need.value, *need.before, *need.after, *(decoy.value for decoy in need.decoys)]
    told_patterns = [finder(value, need.value_type) for value in told]
    wanted = mentions.of(need.value)
    for candidate in _candidates(need, mentions):
        if any(pattern.search(canonical(candidate[0])) for pattern in told_patterns):
            continue
        found = [mention for mention in mentions.of(candidate) if not mention.is_former]
        if _competes(found, wanted):
            as_told = SubjectMentions(need, question.query, _lines_with(candidate[0], career_text))
            if not as_told.of(candidate):
                return True
    return False


def _candidates(need: NeededValue, mentions: SubjectMentions) -> list[Wordings]:
    """The values whose form shows their type, and the lookalikes that a reader can't rule out."""
    candidates: list[Wordings] = [(value,) for value in mentions.candidates()]
    pattern = finder(need.value, need.value_type)
    shows_its_type = any(pattern.search(canonical(each[0])) for each in candidates)
    for lookalikes in mentions.lookalikes():
        others = [each for each in lookalikes if not pattern.search(canonical(each[0]))]
        if len(others) >= _LIST_LENGTH or not shows_its_type:
            candidates += others
    return list(dict.fromkeys(candidates))


def _competes(others: Sequence[ValueMention], wanted: Sequence[ValueMention]) -> bool:
    """Whether another value is tied to the subject at least as closely as the wanted one."""
    closest = min(mention.closeness for mention in wanted)
    return any(other.closeness <= closest for other in others)


def _lines_with(value: str, text: str) -> Iterator[str]:
    """The lines that hold the value, in any case."""
    value = value.lower()
    return (line for line, lower_case in _lines_of(text) if value in lower_case)


@functools.lru_cache(1)
def _lines_of(text: str) -> list[tuple[str, str]]:
    return [(line, line.lower()) for line in text.split("\n")]


def _is_in_order(need: NeededValue, mentions: SubjectMentions) -> bool:
    """Whether a reader can tell which of the subject's values came before this one, and after."""
    wanted = mentions.of(need.value)
    before = set(need.before) - _set_aside(need, mentions)
    pairs = [(mentions.of(value), wanted) for value in before]
    pairs += [(wanted, mentions.of(value)) for value in need.after]
    return all(_reads_as_earlier(earlier, later) for earlier, later in pairs)


def _reads_as_earlier(earlier: Sequence[ValueMention], later: Sequence[ValueMention]) -> bool:
    """Whether one value reads as older than another: by its marks, its time stamp or its place."""
    if not (earlier and later):  # With only one of the two, there is nothing to confuse.
        return True
    if any(mention.is_former for mention in earlier):
        return True
    if all(mention.is_former for mention in later):
        return False
    first = earlier[-1]
    second = later[-1]
    is_stamped_earlier = bool(first.stamp) and first.stamp < second.stamp
    is_followed_by_a_change = second.is_newer and not first.is_newer
    comes_first = (first.sentence, first.offset) < (second.sentence, second.offset)
    return comes_first or is_stamped_earlier or is_followed_by_a_change
