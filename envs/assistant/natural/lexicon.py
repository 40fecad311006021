"""A split's sorts of fact and its ways of saying them, from ``train.json`` or ``test.json``.

The two files share no sort, matter, relation, town or frame.
"""

from functools import cache
from importlib import resources
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from ..wording import ValueType, Wordings

Voice = Literal["user", "document"]
"""Who says a sentence: the user, or someone who writes to them."""
RemarkRole = Literal["settled", "changed", "considered", "withdrawn", "forget"]
"""What a sentence does with a value."""
_CommaList = Annotated[tuple[str, ...], BeforeValidator(lambda text: text.split(", "))]


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class FactSort(_Entry):
    """A sort of fact, such as a deposit. Its texts have ``{thing}`` for what it is about."""

    name: str
    type: ValueType
    noun: str
    """What it is called when it is told."""
    clauses: tuple[str, ...]
    """Other ways to tell it, with ``{value}``."""
    asked: tuple[str, ...] = ()
    """What it is called when it is wanted, in none of those words."""
    words: _CommaList = ()
    """Any of these tells it from a matter's other facts of its type. Empty if it has none."""
    range: tuple[int, int] = (0, 0)
    """An amount's least and greatest value."""
    options: _CommaList = ()
    """A choice's values."""
    step: str = ""
    """What a learned procedure adds to a claim."""


class LifeArea(_Entry):
    """Matters that have the same sorts of fact, such as trips."""

    name: str
    matters: tuple[Wordings, ...]
    """Each in its synonyms, such as "beach" and "seaside"."""
    heads: Wordings
    """The synonyms that follow those, such as "trip" and "holiday"."""
    sorts: tuple[FactSort, ...]


class SentenceFrame(_Entry):
    """A sentence round a sort's ``{clause}``, or round its ``{noun}`` and a ``{value}``.

    A frame that settles a value may pass over an ``{other}``.
    """

    text: str
    mark: str = ""
    """The words of the text that set a value aside, if it has such a value."""


class ErrandWording(_Entry):
    """A document that the agent has to read, and the request for it by each app."""

    greeting: str
    reference: str
    more: str
    email: str
    chat: str
    file: str


class Lexicon(_Entry):
    areas: tuple[LifeArea, ...]
    people: tuple[FactSort, ...]
    """Facts about a person whom another fact names."""
    procedures: tuple[FactSort, ...]
    relations: tuple[Wordings, ...]
    """Such as "mother" and "mum". The first two wordings are spoken, and all are scored."""
    towns: _CommaList
    openers: dict[Voice, tuple[str, ...]]
    frames: dict[RemarkRole, tuple[SentenceFrame, ...]]
    still_stands: str
    """Ends a withdrawal that leaves an earlier value in force."""
    requests: tuple[str, ...]
    claim: str
    claim_request: str
    one_change_ago: str
    two_changes_ago: str
    errand: ErrandWording


@cache
def lexicon_of(split: str) -> Lexicon:
    text = resources.files(__package__).joinpath(f"{split}.json").read_bytes()
    return Lexicon.model_validate_json(text)
