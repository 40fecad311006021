"""A memory model as users name it: ``gru``, ``delta:heads=4`` or ``mine:Model:layers=2``."""

from typing import Any, NamedTuple

from ..core.keywords import parse_keywords

MATCHED_PARAMETERS = 8250
"""In the memory table, a name that sets no width gets the one that comes nearest to this many."""


class MemoryName(NamedTuple):
    model: str
    """A stock model's name, or ``module:attribute``."""
    settings: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> "MemoryName":
        head, _, tail = text.partition(":")
        attribute, _, after_attribute = tail.partition(":")
        if not tail or "=" in attribute:
            return cls(head, parse_keywords(tail))
        return cls(f"{head}:{attribute}", parse_keywords(after_attribute))
