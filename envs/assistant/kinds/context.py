"""A task being written: its people, its past, and the words that refer to them."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ..checks import Only
from ..stories.draft import Draft
from ..tables import Row
from ..universe import Universe
from .difficulty import Difficulty
from .history import History, Record, Ref, Source
from .people import LINKS, Cast

T = TypeVar("T")


class Context(Draft):
    """The part of ``Builder`` that standing rules use too."""

    def __init__(self, universe: Universe, split: str, difficulty: Difficulty, reach: int) -> None:
        super().__init__(universe, split)
        self.difficulty = difficulty
        self.cast = Cast(universe, self.rng, 7 + 3 * difficulty.hops[1], difficulty.namesakes)
        self.person = self.cast.add
        self.history = History(self.rng, reach)
        self.record = Record(1)
        self.reliances: dict[int, list[str]] = {}
        self.told: dict[tuple[str, str], str] = {}
        """The oldest news that bears on a person's detail. An empty id stands for everyone."""
        self._cards_read: set[str] = set()
        """Those of turns that have ended."""
        self._turn_start = 0
        self._passed_by: list[Row] = []
        self._looked_up: set[tuple[str, bool]] = set()

    @property
    def number(self) -> int:
        return self.subtask + 1

    def start(self, subtask: int) -> None:
        self.subtask, self.record = subtask, Record(subtask + 1)
        self._passed_by, self._looked_up = [], set()
        self.cast.recruit()

    def close_turn(self, records: list[Record]) -> None:
        self.history.close_turn(records)
        reads = [
            x for event in self.events[self._turn_start :] for x in getattr(event, "reads", ())
        ]
        self._cards_read.update(
            args["contact_id"] for tool, args in reads if tool == "contacts.get"
        )
        self._turn_start = len(self.events)

    def has(self, type_: str, count: int) -> bool:
        """Whether this many of the agent's own things, or earlier requests, are within reach."""
        if type_ == "request":
            return len(self.history.within_reach(self.number, count)) == count
        return len(self.history.things(type_, self.number)) >= count

    def request(self, *templates: str, **fields: object) -> None:
        """Word the request, as one of these texts."""
        text = self.rng.pick(templates)
        text = text.format(**fields) if fields else text
        self.record.request = f"{self.ref}. {text[0].upper()}{text[1:]}"

    def relies_on(self, *sentences: str) -> None:
        """Note words of the user's without which this subtask can't be done."""
        self.reliances.setdefault(self.subtask, []).extend(sentences)

    def look_up(self, person: Row, *, card: bool = False) -> None:
        key = person["id"]
        if (key, False) not in self._looked_up:
            self._looked_up.add((key, False))
            self.read("contacts.search", query=person["name"])
        if card and (key, True) not in self._looked_up:
            self._looked_up.add((key, True))
            self.read("contacts.get", contact_id=key)

    def detail(self, person: Row, field: str, *, reread: bool = True) -> Any:
        """A person's present city or company, or the card of their manager or deputy."""
        if reread or person["id"] not in self._cards_read:
            self.look_up(person, card=True)
        if told := self.told.get((person["id"], field)) or self.told.get(("", field)):
            self.relies_on(told)
        return self.cast.detail(person, field)

    def people(self, count: int, *others: Row) -> list[Row]:
        """Different people who have other stories too, none of them among ``others``."""
        return self.cast.several(count, *others)

    def named(self, person: Row) -> Ref:
        return Ref(person, person["name"])

    def someone(self, hops: int | None = None) -> Ref:
        """A person, described through earlier requests. Only the first request has to name one."""
        person = self._earlier_person()
        if hops is None:
            hops = self.rng.between(*self.difficulty.hops)
            if self.rng.chance(self.difficulty.joins):
                person = self._either(person, self._earlier_person())
        for _ in range(hops):
            self._passed_by.append(person)
            link = self.rng.pick(LINKS)
            person = Ref(self.detail(person, link), f"the {link} of {person}")
        return person

    def someone_else(self, other: Row) -> Ref:
        """As ``someone``, but never ``other``."""
        discard = self.tentative()
        while (person := self.someone())["id"] == other["id"]:
            discard()
            if self.rng.chance(0.3):  # Every reference within reach may lead to the one person.
                return self.named(*self.people(1, other))
        return person

    def tentative(self) -> Callable[[], None]:
        """A function that takes back the reads and reliances of references drawn from here on."""
        reads, looked_up = len(self.reads), set(self._looked_up)
        reliances = self.reliances.setdefault(self.subtask, [])
        relied = len(reliances)

        def discard() -> None:
            del self.reads[reads:], reliances[relied:]
            self._looked_up = set(looked_up)

        return discard

    def role(self, person: Row, phrase: str) -> None:
        """Let later requests call a person this, with ``{}`` for this request's number."""
        self.record.roles[phrase] = self.cast.cards[person["id"]]

    def among_near_misses(self, who: Row, plant: Callable[[Row, str], T]) -> tuple[str, T, list[T]]:
        """Call ``plant(person, topic)`` for ``who`` and some others, each with the same two topics.

        Returns the first topic, what was planted for ``who`` and it, and what else was. Neither the
        topic nor the person picks out the right data alone, and nothing in the data marks it.
        """
        people = {who["id"]: who} | {person["id"]: person for person in self._passed_by[::-1]}
        wanted = 1 + self.difficulty.near_misses
        if source := self.history.person(self.number):
            people.setdefault(source.row["id"], source.row)
        chosen = list(people.values())[:wanted]
        chosen += self.people(wanted - len(chosen), *chosen)
        topics = self.topic(), self.topic()
        right, *others = [plant(person, topic) for topic in topics for person in chosen]
        return topics[0], right, others

    def only(self, *values: object, rivals: Iterable[object] = (), of_the_past: bool = False) -> Only:
        """The check of a short text that holds these values and no other."""
        return Only(*values, rivals=rivals, names=self.universe.names, of_the_past=values if of_the_past else ())

    def _describes(self) -> bool:
        return self.rng.chance(self.difficulty.described)

    def _cite(self, source: Source, described: bool) -> str:
        self.relies_on(source.record.quote)
        description = self.history.description(source.record) if described else ""
        return source.phrase.format(description or f"#{source.record.number}")

    def _earlier_person(self) -> Ref:
        described = self._describes()
        if source := self.history.person(self.number, described):
            return Ref(source.row, self._cite(source, described))
        return self.named(*self.people(1))

    def _either(self, one: Ref, other: Ref) -> Ref:
        """``one``, picked out of two by a field in which their cards differ."""
        detail = self.cast.detail
        fields = [x for x in self.cast.choices if detail(one, x) != detail(other, x)]
        if not fields:
            return one
        field = self.rng.pick(fields)
        first, second = self.rng.shuffled([one, other])
        for person in (first, second):
            self.detail(person, field)
        self._passed_by.append(other)
        clue = f"{'lives in' if field == 'city' else 'works at'} {detail(one, field)}"
        return Ref(one, f"the one who {clue} (either {first} or {second})")
