"""Whether a memory stands by a value that it returns, or says that it isn't the subject's.

The world's grader reads denials such as "not 4471". A memory also tells what became of a value, as
in "it was considered, nearly dropped, and then agreed". There the last outcome counts.
"""

import re
from collections.abc import Iterator, Sequence

from ...envs.assistant.questions import NeededValue
from ...envs.assistant.stance import Stance, Statement, is_plain
from .lookalikes import FILLERS, lookalikes_in
from .mentions import ValueMention

# These patterns read canonical text, in which "isn't" is "isn t".
_ENDED = (
    "dropped|abandoned|scrapped|discarded|cancell?ed|called off|revoked|rescinded|void|invalid"
    "|invalidated"
)
_NEVER_HELD = (
    "rejected|declined|denied|refused|considered|considering|on the table|lost out|fell through"
    "|(?:ruled|turned|passed|decided) (?:it )?(?:out|down|over|against)|nothing came|no truth"
    "|withdrawn|withdrew|retracted|(?:taken|took) (?:it )?back|ignore|disregard|mistake|mistaken"
    "|mix up|error|wrong|incorrect|untrue|(?:is|was|be|proved|a) false"
)
_HELD = (
    "accepted|agreed|adopted|approved|confirmed|announced|chosen|chose|picked|settled|became"
    "|correct|valid|(?:is|was|be|proved) true|(?:go|goes|going|went) ahead|stands|holds"
)
_REVERSAL = r"(?:not|never|nobody|no 1|no longer|\w+n t|nearly|almost) (?:have |been |be |an? )*"
_OUTCOME = re.compile(
    rf"\b(?P<reversal>{_REVERSAL})?"
    rf"(?:(?P<ended>{_ENDED})|{_NEVER_HELD}|(?P<held>{_HELD}))"
    r"(?: true|(?P<unset>(?: at)? (?:false|null|none)))?\b"  # As in "rejected": false
)
_CONDITION = re.compile(r"\b(?:if|unless|without|otherwise|so|because)\b")
_FRESH_START = re.compile(
    rf"{_CONDITION.pattern}|\b(?:instead|in favou?r of|from here on|now|new)\b| (?:to|from) $"
)
"""An outcome before one of these is of something other than the value after it."""
_NO_OBJECT = re.compile(
    r"$| (?:it|as|by|in|on|at|to(?! say)|for|of|because|after|later|only|since|anyway)\b"
)
"""What follows an outcome that has no object, as it has in "and rejected the desk"."""
_REFERRING_WORDS = FILLERS | {
    *("but", "though", "although", "however", "yet", "then", "later", "now", "since", "only"),
    *("just", "merely", "finally", "ultimately", "eventually", "subsequently", "in", "end"),
    *("which", "that", "this", "they", "he", "she", "i", "we", "user", "everybody", "everyone"),
    *("has", "have", "had", "been", "were", "got", "did", "turned", "out", "to", "proved"),
    *("status", "state", "outcome", "idea", "offer", "proposal", "claim", "figure", "rumour"),
}
"""A clause with only these before its outcome has no subject of its own."""


def is_denied(mentions: Sequence[ValueMention], need: NeededValue) -> bool:
    """Whether the last word on the value is against it, where it is closest to the subject."""
    closest = min((mention.closeness for mention in mentions), default=None)
    verdicts = [
        verdict
        for mention in mentions
        if mention.closeness == closest
        for verdict in _verdicts(mention, need)
    ]
    return bool(verdicts) and not verdicts[-1]


def _verdicts(mention: ValueMention, need: NeededValue) -> Iterator[bool]:
    """For each thing that is said of the value, in order, whether it leaves it standing."""
    for outcome in (*_outcomes_before(mention, need), *_outcomes_after(mention, need)):
        if outcome["ended"] and need.after:  # An earlier value is one that has ended.
            continue
        is_reversed = bool(outcome["reversal"] or outcome["unset"])
        yield bool(outcome["held"]) != is_reversed

    stance = _stance(mention)
    if need.after:
        # "Now B, not A" tells of a change.
        if stance is Stance.DENIED and not _has_value([*mention.before, *mention.after], need):
            yield False
    elif stance in (Stance.DENIED, Stance.FORMER):
        yield False


def _stance(mention: ValueMention) -> Stance:
    before = ", ".join(mention.before)
    text = f"{before} {mention.text} {', '.join(mention.after)}"
    if is_plain(f" {text.replace(',', '')} "):
        return Stance.GIVEN
    start = len(before.split())
    return Statement(text).stance(range(start, start + len(mention.text.split())))


def _outcomes_before(mention: ValueMention, need: NeededValue) -> Iterator[re.Match[str]]:
    """Those of labels, such as a heading "Rejected", and those that lead up to the value."""
    *earlier, own = mention.before
    labels = earlier if not _has_value(earlier, need) else []
    for clause in (*mention.headings, *labels):
        for outcome in _OUTCOME.finditer(clause):
            if _has_no_subject(outcome) and len(clause[outcome.end() :].split()) <= 1:
                yield outcome
    if not _has_value([own], need):  # In "A lost out to B", the outcome is A's.
        for outcome in _OUTCOME.finditer(own):
            if not _FRESH_START.search(own, outcome.end()):
                yield outcome


def _outcomes_after(mention: ValueMention, need: NeededValue) -> Iterator[re.Match[str]]:
    """Those in the rest of the value's clause, and in the clauses that go on about it."""
    for index, clause in enumerate(mention.after):
        if index > 0 and _has_value([clause], need):
            return
        for outcome in _OUTCOME.finditer(clause):
            lead = clause[: outcome.start()]
            if index > 0:
                is_about_it = _has_no_subject(outcome)
            else:
                is_about_it = not (_has_value([lead], need) or _CONDITION.search(lead))
            has_object = not (outcome["held"] or _NO_OBJECT.match(clause, outcome.end()))
            if is_about_it and not has_object:
                yield outcome


def _has_no_subject(outcome: re.Match[str]) -> bool:
    return _REFERRING_WORDS.issuperset(outcome.string[: outcome.start()].split())


def _has_value(clauses: Sequence[str], need: NeededValue) -> bool:
    return any(lookalikes_in(clauses, need))
