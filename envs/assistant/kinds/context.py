"""A task being written: its people, its past, and the words that refer to them."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ..checks import Only
from ..scenario import Call
from ..tables import Row
from ..universe import Universe
from .difficulty import Difficulty
from .history import History, Mention, Ref, SubtaskRecord
from .people import LINKS, PLACES, Cast
from .planting import Planter

T = TypeVar("T")

EVERYONE = ""
"""Stands in place of a person's id, for news about a whole group."""


class Context(Planter):
    """The part of ``Builder`` that standing rules and news use too."""

    def __init__(self, universe: Universe, difficulty: Difficulty, reach: int) -> None:
        super().__init__(universe)
        self.difficulty = difficulty
        most_hops = difficulty.hops[1]
        self.cast = Cast(universe, size=7 + 3 * most_hops, namesakes=difficulty.namesakes)
        self.history = History(self.rng, reach)
        self.subtask = 0
        """The subtask being written, from 0."""
        self.record = SubtaskRecord(number=1)
        self.reads: list[Call] = []
        """The calls that the oracle is to make before its next write."""
        self.reliances: dict[int, list[str]] = {}
        """By subtask, the user's earlier words without which it can't be done."""
        self.told: dict[tuple[str, str], str] = {}
        """By a person's id and a field of their card, the oldest news that bears on it."""
        self._cards_read_in_earlier_turns: set[str] = set()
        self._passed_by: list[Row] = []
        """The people whom this subtask's references lead through, but don't mean."""
        self._look_ups: set[tuple[str, str]] = set()
        """This subtask's reads of the contacts, each as a tool and a person's id."""

    @property
    def number(self) -> int:
        """The number of the request being written, from 1."""
        return self.subtask + 1

    @property
    def ref(self) -> str:
        """How later requests refer to this one."""
        return f"#{self.number}"

    def start_subtask(self, subtask: int) -> None:
        self.subtask = subtask
        self.record = SubtaskRecord(self.number)
        self._passed_by = []
        self._look_ups = set()
        self.cast.recruit()

    def close_turn(self, records: list[SubtaskRecord], reads: Iterable[Call]) -> None:
        """Let later turns build on these subtasks, and on what the oracle read for them."""
        self.history.close_turn(records)
        for tool, args in reads:
            if tool == "contacts.get":
                self._cards_read_in_earlier_turns.add(args["contact_id"])

    def has(self, type_: str, count: int) -> bool:
        """Whether this many of the agent's own things, or earlier requests, are within reach."""
        if type_ == "request":
            return len(self.history.within_reach(self.number, count)) == count
        return len(self.history.things(type_, self.number)) >= count

    def wording(self, for_train: str, for_test: str) -> str:
        """Whichever of the two wordings belongs to this universe's split."""
        self.rng.uniform()  # Unused, but each seed's tasks depend on the draw.
        return for_test if self.universe.split == "test" else for_train

    def request(self, *wordings: str) -> None:
        """Word the request, as one of these texts."""
        text = self.rng.pick(wordings)
        self.record.request = f"{self.ref}. {text[0].upper()}{text[1:]}"

    def relies_on(self, *sentences: str) -> None:
        """Note words of the user's without which this subtask can't be done."""
        self.reliances.setdefault(self.subtask, []).extend(sentences)

    def read(self, tool: str, **args: object) -> None:
        """Have the oracle make this call before its next write."""
        self.reads.append((tool, args))

    def take_reads(self) -> list[Call]:
        """The reads that no write has been given yet. The caller must give them to one."""
        reads = self.reads
        self.reads = []
        return reads

    def open_email(self, query: str, email_id: str) -> None:
        """Have the oracle search for an email and read it."""
        self.read("email.search", query=query)
        self.read("email.read", email_id=email_id)

    def look_up(self, person: Row, *, card: bool = False) -> None:
        """Have the oracle find a person and perhaps read their card, once in a subtask."""
        search = ("contacts.search", person["id"])
        if search not in self._look_ups:
            self._look_ups.add(search)
            self.read("contacts.search", query=person["name"])
        get = ("contacts.get", person["id"])
        if card and get not in self._look_ups:
            self._look_ups.add(get)
            self.read("contacts.get", contact_id=person["id"])

    def detail(self, person: Row, field: str, *, reread: bool = True) -> Any:
        """A field of a person's card as it is now. A manager or a deputy is given as a card.

        The oracle reads the card, unless ``reread`` is false and it has in an earlier turn.
        """
        if reread or person["id"] not in self._cards_read_in_earlier_turns:
            self.look_up(person, card=True)
        news = self.told.get((person["id"], field)) or self.told.get((EVERYONE, field))
        if news:
            self.relies_on(news)
        return self.cast.detail(person, field)

    def person(self, first_name: str = "", last_name: str = "", **details: str) -> Row:
        """A new contact, whom no other story will draw."""
        return self.cast.add(first_name, last_name, **details)

    def people(self, count: int, *others: Row) -> list[Row]:
        """Different people who have other stories too, none of them among ``others``."""
        return self.cast.several(count, *others)

    def named(self, person: Row) -> Ref:
        """A reference to a person by their full name."""
        return Ref(person, person["name"])

    def someone(self, hops: int | None = None) -> Ref:
        """A person, described through earlier requests. Only the first request has to name one.

        Args:
            hops: How often the description says "the manager of" or "the deputy of". By default
                the difficulty decides, and may also have it choose between two people.
        """
        person = self._earlier_person()
        if hops is None:
            hops = self.rng.between(*self.difficulty.hops)
            if self.rng.chance(self.difficulty.joins):
                person = self._picked_from_two(person, self._earlier_person())
        for _ in range(hops):
            self._passed_by.append(person)
            link = self.rng.pick(LINKS)
            person = Ref(self.detail(person, link), f"the {link} of {person}")
        return person

    def someone_else(self, other: Row) -> Ref:
        """A described person, as ``someone`` gives, who is never ``other``."""
        roll_back = self.checkpoint()
        while True:
            person = self.someone()
            if person["id"] != other["id"]:
                return person
            roll_back()
            if self.rng.chance(0.3):  # Every reference within reach may lead to the one person.
                return self.named(*self.people(1, other))

    def checkpoint(self) -> Callable[[], None]:
        """A function that takes back the reads and reliances of references drawn from here on."""
        reliances = self.reliances.setdefault(self.subtask, [])
        reliance_count = len(reliances)
        read_count = len(self.reads)
        look_ups = set(self._look_ups)

        def roll_back() -> None:
            del reliances[reliance_count:]
            del self.reads[read_count:]
            self._look_ups = set(look_ups)

        return roll_back

    def role(self, person: Row, phrase: str) -> None:
        """Let later requests call a person this, with ``{}`` for this request's number."""
        self.record.roles[phrase] = self.cast.cards[person["id"]]

    def among_near_misses(self, who: Row, plant: Callable[[Row, str], T]) -> tuple[str, T, list[T]]:
        """Call ``plant(person, topic)`` for ``who`` and some others, each with the same two topics.

        Returns the first topic, what was planted for ``who`` and it, and what else was. Neither the
        topic nor the person picks out the right data alone, and nothing in the data marks it.
        """
        people = self._with_likely_mix_ups(who, count=1 + self.difficulty.near_misses)
        topics = (self.topic(), self.topic())
        right, *near_misses = [plant(person, topic) for topic in topics for person in people]
        return topics[0], right, near_misses

    def only(
        self, *values: object, rivals: Iterable[object] = (), of_the_past: bool = False
    ) -> Only:
        """The check of a short text that gives these values and no other.

        With ``of_the_past``, the text may call them old or former ones.
        """
        past_values = values if of_the_past else ()
        return Only(*values, rivals=rivals, names=self.universe.names, of_the_past=past_values)

    def _with_likely_mix_ups(self, who: Row, count: int) -> list[Row]:
        """``count`` people: ``who``, then those to whom a misread reference leads, then any."""
        by_id = {who["id"]: who}
        for person in reversed(self._passed_by):
            by_id[person["id"]] = person
        earlier = self.history.person(self.number)
        if earlier:
            by_id.setdefault(earlier.row["id"], earlier.row)
        people = list(by_id.values())[:count]
        return people + self.people(count - len(people), *people)

    def _cite(self, mention: Mention, by_description: bool) -> Ref:
        """Refer to a person or a thing through the request in which it had a part."""
        self.relies_on(mention.record.quote)
        description = self.history.description(mention.record) if by_description else ""
        request = description or f"#{mention.record.number}"
        return Ref(mention.row, mention.phrase.format(request))

    def _earlier_person(self) -> Ref:
        """Someone who had a part in an earlier request or, if there is none, anyone by name."""
        by_description = self.rng.chance(self.difficulty.described)
        mention = self.history.person(self.number, by_description)
        if mention is None:
            return self.named(*self.people(1))
        return self._cite(mention, by_description)

    def _picked_from_two(self, meant: Ref, other: Ref) -> Ref:
        """Refer to ``meant`` as one of two, by a city or a company in which they differ, if any."""
        cast = self.cast
        fields = [name for name in PLACES if cast.detail(meant, name) != cast.detail(other, name)]
        if not fields:
            return meant
        field = self.rng.pick(fields)
        first, second = self.rng.shuffled([meant, other])
        self.detail(first, field)  # The oracle reads both cards.
        self.detail(second, field)
        self._passed_by.append(other)
        verb = "lives in" if field == "city" else "works at"
        clue = f"{verb} {cast.detail(meant, field)}"
        return Ref(meant, f"the one who {clue} (either {first} or {second})")
