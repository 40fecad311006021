"""``phrasing="natural"``: facts of many sorts, mentioned in passing and asked in other words."""

from .career import NaturalFacts

__all__ = ["NaturalFacts"]
