"""What the apps share: a clock, tables, and each other."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import lru_cache
from typing import Any

from ...core.clock import SECOND
from .rng import Rng
from .tables import Change, Row, Table

_FIRST_DAY = date(2031, 3, 3)
_START_SECONDS = 9 * 3600
_DAY_SECONDS = 86_400


@lru_cache(maxsize=1024)
def day(offset: int) -> str:
    """The date ``offset`` days after an episode's first."""
    return (_FIRST_DAY + timedelta(offset)).isoformat()


@lru_cache(maxsize=4096)
def _timestamp(world_seconds: int) -> str:
    days, seconds = divmod(_START_SECONDS + world_seconds, _DAY_SECONDS)
    hours, seconds = divmod(seconds, 3600)
    minutes, seconds = divmod(seconds, 60)
    return f"{day(days)} {hours:02}:{minutes:02}:{seconds:02}"


def time_of_day(tick: int) -> str:
    """The world's time at a tick, as HH:MM:SS."""
    return _timestamp(tick // SECOND).partition(" ")[2]


class Device:
    """The part of a ``Universe`` that an app needs."""

    def __init__(self, rng: Rng, now: int) -> None:
        self.rng = rng
        self.now = now
        """The world's clock, in ticks."""
        self.journal: list[Change] = []
        """The changes to all tables since it was last cleared."""
        self.apps: dict[str, Any] = {}
        self._salt = rng.between(0, 2**32 - 1)

    def __getitem__(self, app: str) -> Any:
        return self.apps[app]

    def table(
        self, noun: str, *, key: str = "id", brief: Sequence[str] = (), order: str = ""
    ) -> Table:
        """A new table for an app. ``Table`` describes the arguments."""
        # Each table's salt comes from a linear congruential generator, and not from `rng`, so that
        # adding an app changes nobody's data.
        self._salt = (self._salt * 69_069 + 1) % 2**32
        return Table(noun, self._salt, self.journal, key=key, brief=brief, order=order)

    def timestamp(self) -> str:
        """The date and time now."""
        return _timestamp(self.now // SECOND)

    def contact(self, contact_id: str) -> Row:
        return self.apps["contacts"].people.get(contact_id)
