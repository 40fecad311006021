"""What earlier subtasks leave for later requests to refer to: people, and things that were made."""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from ..rng import Rng
from ..tables import Row

DEEDS = {
    "shop.order": "placed an order",
    "calendar.add_event": "added an event",
    "calendar.move_event": "moved an event",
    "email.forward": "forwarded an email",
    "files.share": "shared a file",
    "todo.assign": "assigned a to-do",
    "bookings.cab": "made a booking",
    "bookings.table": "made a booking",
}
"""Writes by which a request can be described. No rule causes one in a request that has none."""
WHAT_IS_SENT = {
    "chats.send": "chat",
    "email.send": "email",
    "email.forward": "email",
    "calendar.invite": "invitation",
}
"""For each write that reaches a person, what the person gets."""
_RANKS = ("last", "second-to-last", "third-to-last")
_DRAWS_OF_A_ROLE = 5  # A user's kind may leave no role.


class Ref(dict):
    """A person's card or a thing's fields. In a string, it reads as the user's words for it."""

    def __init__(self, row: Row, phrase: str) -> None:
        super().__init__(row)
        self.phrase = phrase

    def __str__(self) -> str:
        return self.phrase


class Sending(NamedTuple):
    what: str
    """``chat``, ``email`` or ``invitation``."""
    recipient: Row


@dataclass
class SubtaskRecord:
    """One subtask. The phrases have ``{}`` where its number, or a description of it, will go."""

    number: int
    request: str = ""
    roles: dict[str, Row] = field(default_factory=dict)
    """The people who had a part in it, by phrase."""
    things: dict[str, Row | None] = field(default_factory=dict)
    """What it made, by phrase. None stands for a phrase that fits two, and so can't be used."""
    deeds: list[str] = field(default_factory=list)
    sendings: list[Sending] = field(default_factory=list)

    @property
    def quote(self) -> str:
        """The request as it is shown, up to any time of day."""
        return self.request.partition("{")[0]

    def recipients(self, *what: str) -> list[Row]:
        """Who was sent one of these, once for each time."""
        return [sending.recipient for sending in self.sendings if sending.what in what]


class Mention(NamedTuple):
    """A person or a thing, and the phrase by which an earlier subtask lets it be called."""

    record: SubtaskRecord
    phrase: str
    row: Row


class History:
    """The subtasks of turns that have ended. Those of one turn never depend on each other.

    A method's ``number`` is that of the request being written, which may refer ``reach`` back.
    """

    def __init__(self, rng: Rng, reach: int) -> None:
        self._rng = rng
        self._reach = reach
        self._records: list[SubtaskRecord] = []
        self._things_by_type: dict[str, deque[Mention]] = defaultdict(deque)
        self._latest_by_deed: dict[str, list[SubtaskRecord]] = {}
        """Newest first, and as many as there are ranks."""
        self._last_sending: dict[tuple[str, str], SubtaskRecord] = {}
        """From what was sent and the recipient's id to the latest subtask that sent it."""
        self._taken_ids: set[str] = set()
        """The things that a request of this turn is about."""

    def close_turn(self, records: list[SubtaskRecord]) -> None:
        """Add a turn's subtasks, and index what they sent, did and made."""
        self._records += records
        self._taken_ids.clear()
        for record in records:
            for what, recipient in record.sendings:
                self._last_sending[what, recipient["id"]] = record
            for deed in record.deeds:
                latest = [record, *self._latest_by_deed.get(deed, ())]
                self._latest_by_deed[deed] = latest[: len(_RANKS)]
            for phrase, thing in record.things.items():
                if thing is not None:
                    self._things_by_type[thing["type"]].append(Mention(record, phrase, thing))

    def within_reach(self, number: int, most: int) -> list[SubtaskRecord]:
        """The latest subtasks, ``most`` at most, to which the request may refer."""
        first = max(self._first_within_reach(number), len(self._records) - most)
        return self._records[first:]

    def latest(self, count: int) -> list[SubtaskRecord]:
        return self._records[-count:]

    def last_sending(self, person: Row, *what: str) -> SubtaskRecord | None:
        """The latest subtask in which the person was sent one of these."""
        keys = [(each, person["id"]) for each in what]
        records = [self._last_sending[key] for key in keys if key in self._last_sending]
        return max(records, key=lambda record: record.number, default=None)

    def person(self, number: int, prefer_describable: bool = False) -> Mention | None:
        """Someone who had a part in a subtask within reach."""
        first = self._first_within_reach(number)
        if first >= len(self._records):
            return None
        describable = self._describable(first) if prefer_describable else []
        for _ in range(_DRAWS_OF_A_ROLE):
            if describable:
                record = self._rng.pick(describable)
            else:
                record = self._records[self._rng.between(first, len(self._records) - 1)]
            if record.roles:
                phrase, person = self._rng.pick(list(record.roles.items()))
                return Mention(record, phrase, person)
        return None

    def things(self, type_: str, number: int) -> list[Mention]:
        """The things within reach that still stand, and that no request of this turn is about."""
        mentions = self._things_by_type[type_]
        while mentions and mentions[0].record.number < number - self._reach:
            mentions.popleft()
        latest_by_id = {mention.row["id"]: mention for mention in mentions}
        return [
            mention
            for thing_id, mention in latest_by_id.items()
            if not mention.row.get("gone") and thing_id not in self._taken_ids
        ]

    def take(self, thing: Row) -> None:
        """Keep the other requests of this turn away from a thing."""
        self._taken_ids.add(thing["id"])

    def description(self, record: SubtaskRecord) -> str:
        """Words that pick out a subtask without its number, if there are any."""
        for deed in record.deeds:
            for rank, other in zip(_RANKS, self._latest_by_deed[deed], strict=False):
                if other is record:
                    return f"the {rank} request before this message in which you {deed}"
        return ""

    def _first_within_reach(self, number: int) -> int:
        """The index of the earliest record to which the request may refer."""
        return max(number - 1 - self._reach, 0)

    def _describable(self, first: int) -> list[SubtaskRecord]:
        """The records from this index on that have a description and a role."""
        return [
            record
            for latest in self._latest_by_deed.values()
            for record in latest
            if record.number > first and record.roles
        ]
