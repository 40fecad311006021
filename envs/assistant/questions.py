"""What a request for a fact wants, in the terms in which a memory's recall can be scored."""

import re
from dataclasses import dataclass
from typing import Literal

from .checks import Check
from .wording import ValueType, Wordings

DecoyReason = Literal["other_person", "considered", "withdrawn"]


@dataclass(frozen=True)
class Decoy:
    """A value that was said of a subject, or of somebody else's like it, and isn't the answer."""

    value: Wordings
    reason: DecoyReason
    marks: Wordings
    """Any one of these in its passage shows a reader that the value is to be set aside."""
    passage: str
    """The sentence that said it."""


@dataclass(frozen=True)
class NeededValue:
    """A value that an answer depends on."""

    subject: tuple[Wordings, ...]
    """A passage names the subject if it has one of the wordings of each part."""
    value: Wordings
    value_type: ValueType
    pattern: re.Pattern[str] | None = None
    """Finds any value that could stand in this one's place, in the world's own wording."""
    before: tuple[Wordings, ...] = ()
    """The values that the subject had before this one, oldest first."""
    after: tuple[Wordings, ...] = ()
    """The values that it has had since, oldest first."""
    decoys: tuple[Decoy, ...] = ()
    """Those that have been shown so far."""


@dataclass(frozen=True)
class FactQuestion:
    """A request that wants a fact, at the moment when the agent is first shown it."""

    kind: str
    """One of ``MEMORY_KINDS``."""
    query: str
    """The one request, as it was shown. In natural phrasing, only its words for what is wanted."""
    age_chars: int
    load: int
    said: tuple[str, ...]
    """The passages that the answer depends on, oldest first. Each was part of an observation."""
    needs: tuple[NeededValue, ...]
    """Empty if the agent must ask."""
    answer: str
    """The value that is wanted. Empty if the agent must ask."""
    check: Check
    """Grades an answer in free text or, if the agent must ask, its question."""

    @property
    def must_ask(self) -> bool:
        """Whether the fact was never told or was to be forgotten, so that no miss is counted."""
        return not self.needs
