"""The score by value: whether recalled text would let a reader give the wanted answer."""

import re
from collections.abc import Iterator, Sequence

from ...envs.assistant.questions import Decoy, FactQuestion, NeededValue
from .mentions import SubjectMentions, ValueMention
from .wording import canonical, finder

ABSENT = "absent"
UNATTACHED = "unattached"
RIVAL = "rival"
OUT_OF_ORDER = "out_of_order"
CAUSES = {
    ABSENT: "A value that the answer depends on didn't come back",
    UNATTACHED: "The value came back, but not with its subject",
    RIVAL: "Another value is given for the subject too",
    OUT_OF_ORDER: "The subject's values came back in the wrong order",
}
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
    as former or set aside.

    Args:
        career_text: All that the memory was given. A value that stood beside the subject there, as
            a price may in a request, is no rival when it comes back in the same place.
    """
    for need in question.needs:
        mentions = SubjectMentions(need, question.query, recalled)
        wanted = mentions.of(need.value)
        if not wanted:
            return UNATTACHED if _holds_value(need, recalled) else ABSENT
        set_aside = {decoy.value for decoy in need.decoys if _is_set_aside(decoy, mentions)}
        # A withdrawn value that a later one replaced needs no mark, if it comes in its order.
        decoys = {decoy.value for decoy in need.decoys} - set_aside - set(need.before)
        has_decoy = any(mentions.of(value) for value in decoys)
        if has_decoy or _has_untold_rival(question, need, mentions, career_text):
            return RIVAL
        before = [value for value in need.before if value not in set_aside]
        pairs = [(mentions.of(value), wanted) for value in before]
        pairs += [(wanted, mentions.of(value)) for value in need.after]
        if not all(_reads_as_earlier(earlier, later) for earlier, later in pairs):
            return OUT_OF_ORDER
    return None


def _holds_value(need: NeededValue, recalled: Sequence[str]) -> bool:
    """Whether the value came back at all, in the world's own wording."""
    wording = need.value[0].casefold()
    pattern = finder(need.value, need.value_type)
    texts = (text for text in recalled if wording in text.casefold())
    return any(pattern.search(canonical(text)) for text in texts)


def _is_set_aside(decoy: Decoy, mentions: SubjectMentions) -> bool:
    """Whether some passage shows that this value isn't the answer."""
    for mention in mentions.of(decoy.value):
        if mention.is_former or finder(decoy.marks).search(mention.passage):
            return True
        if decoy.reason in _SET_ASIDE and _SET_ASIDE[decoy.reason].search(mention.passage):
            return True
    return False


def _has_untold_rival(
    question: FactQuestion, need: NeededValue, mentions: SubjectMentions, career_text: str
) -> bool:
    """Whether the subject is given a value that nobody said of it, as in a dump of candidates."""
    told = [need.value, *need.before, *need.after, *(decoy.value for decoy in need.decoys)]
    told_patterns = [finder(value, need.value_type) for value in told]
    wanted = mentions.of(need.value)
    for candidate in mentions.candidates():
        if any(pattern.search(canonical(candidate)) for pattern in told_patterns):
            continue
        found = [mention for mention in mentions.of((candidate,)) if not mention.is_former]
        if _competes(found, wanted):
            as_told = SubjectMentions(need, question.query, _lines_with(candidate, career_text))
            if not as_told.of((candidate,)):
                return True
    return False


def _competes(others: Sequence[ValueMention], wanted: Sequence[ValueMention]) -> bool:
    """Whether another value is tied to the subject at least as closely as the wanted one."""
    closest = min(mention.closeness for mention in wanted)
    return any(other.closeness <= closest for other in others)


def _lines_with(value: str, text: str) -> Iterator[str]:
    position = text.find(value)
    while position >= 0:
        start = text.rfind("\n", 0, position) + 1
        end = text.find("\n", position)
        if end < 0:
            end = len(text)
        yield text[start:end]
        position = text.find(value, end)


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
    return first.place < second.place or is_stamped_earlier or is_followed_by_a_change
