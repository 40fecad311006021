"""The people whom a standing rule covers."""

from typing import NamedTuple

from ..tables import Row
from .context import Context
from .people import PLACES

_WORDINGS = {
    "city": ("lives in {}", "does not live in {}"),
    "company": ("works at {}", "does not work at {}"),
    "manager": ("has a manager who works at {}", "has a manager who does not work at {}"),
    "deputy": ("has a deputy who lives in {}", "has a deputy who does not live in {}"),
    "sent": ("has already had {} from you", "has not already had {} from you"),
}
_DETAIL_OF_LINK = {"manager": "company", "deputy": "city"}
_SENT = {"a chat message": "chat", "an email": "email", "a calendar invitation": "invitation"}


class Criterion(NamedTuple):
    """Something that is true of a person or not. In a string, it reads as the user's words."""

    subject: str
    """A key of ``_WORDINGS``."""
    value: str
    negated: bool

    def is_met_by(self, person: Row, context: Context) -> bool:
        matches = self._matches(person, context)
        return not matches if self.negated else matches

    def _matches(self, person: Row, context: Context) -> bool:
        """Whether the criterion holds of the person, leaving ``negated`` aside."""
        if self.subject == "sent":
            request = context.history.last_sending(person, _SENT[self.value])
            if request:
                context.relies_on(request.quote)
            return request is not None
        detail = context.detail(person, self.subject)
        if self.subject in _DETAIL_OF_LINK:
            detail = context.detail(detail, _DETAIL_OF_LINK[self.subject])
        return detail == self.value

    def __str__(self) -> str:
        affirmative, negative = _WORDINGS[self.subject]
        return (negative if self.negated else affirmative).format(self.value)


class Group(NamedTuple):
    """The people who meet one criterion, or both or either of two."""

    criteria: tuple[Criterion, ...]
    needs_all: bool = True

    def includes(self, person: Row, context: Context) -> bool:
        # Lazily, so that the oracle reads no card that can't change the result.
        met = (criterion.is_met_by(person, context) for criterion in self.criteria)
        return all(met) if self.needs_all else any(met)

    def __str__(self) -> str:
        if len(self.criteria) == 1:
            return f"anyone who {self.criteria[0]}"
        first, second = self.criteria
        if self.needs_all:
            return f"anyone who both (a) {first} and (b) {second}"
        return f"anyone who (a) {first}, or (b) {second}, or both"


def draw_group(context: Context) -> Group:
    """A group that holds about half of all people."""
    rng = context.rng

    def draw_criterion(subject: str, negated: bool) -> Criterion:
        if subject == "sent":
            values = list(_SENT)
        else:
            values = context.cast.choices[_DETAIL_OF_LINK.get(subject, subject)]
        return Criterion(subject, rng.pick(values), negated)

    first_subject = rng.pick(PLACES)
    if not context.difficulty.fine_print:
        return Group((draw_criterion(first_subject, negated=rng.chance(0.75)),))
    second_subject = rng.pick(("manager", "deputy", "sent", "sent"))
    needs_all = rng.chance(0.4)
    # A third of people meet a criterion. So about half meet either of two, or both of two negated.
    first = draw_criterion(first_subject, negated=needs_all)
    second = draw_criterion(second_subject, negated=needs_all)
    return Group((first, second), needs_all)
