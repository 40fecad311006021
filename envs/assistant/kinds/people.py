"""A task's people: who they are, how their cards link them, and how the cards change."""

from collections import deque
from itertools import product
from typing import Any, NamedTuple

from ..tables import Row
from ..universe import Universe

LINKS = ("manager", "deputy")
PLACES = ("city", "company")
_OTHER_LINK = {"manager": "deputy", "deputy": "manager"}
_RECENT = 16
_NEIGHBOURS = 6
"""A link that no request needs leads to someone who joined at most this many before or after."""


class PersonState(NamedTuple):
    """What news about a whole group can change in a person."""

    city: str
    company: str
    flipped: bool = False
    """Whether their manager and deputy have traded places."""

    def with_place(self, field: str, place: str) -> "PersonState":
        if field == "city":
            return self._replace(city=place)
        return self._replace(company=place)


class Cast:
    """A task's people. Each subtask brings a new one, and stories draw on the most recent.

    So everyone has several stories, and nobody's data grows with the task's length. The app has
    each card as it stands at first, and never learns of a change.

    News about a group is applied without a loop over people. It permutes the few possible states,
    and a person's present state is wherever the permutations so far have taken their starting one.
    """

    def __init__(self, universe: Universe, size: int, namesakes: float) -> None:
        self._universe = universe
        self._rng = universe.rng
        self._namesakes = namesakes
        cities = self._rng.several(universe.words["cities"], 3)
        companies = [f"{noun} Ltd" for noun in self._rng.several(universe.words["nouns"], 3)]
        self.choices = {"city": cities, "company": companies}
        self.cards: dict[str, Row] = {}
        """By id. ``_manager`` and ``_deputy`` hold the ids of the links that have been drawn."""
        self.by_address: dict[str, Row] = {}
        self._start_by_id: dict[str, PersonState] = {}
        states = map(PersonState._make, product(cities, companies, (False, True)))
        self._present_by_start = {state: state for state in states}
        self._recent: deque[Row] = deque(maxlen=_RECENT)
        for _ in range(size):
            self.recruit()

    def add(self, first_name: str = "", last_name: str = "", **details: str) -> Row:
        """A new contact, whom no other story will draw."""
        drawn = {field: self._rng.pick(values) for field, values in self.choices.items()}
        card = dict(self._universe.person(first_name, last_name, **(drawn | details)))
        self.cards[card["id"]] = card
        self.by_address[card["email"]] = card
        self._start_by_id[card["id"]] = PersonState(card["city"], card["company"])
        return card

    def recruit(self) -> None:
        """Add a person whom stories may draw."""
        first_name = self._maybe_shared_name(part=0)
        last_name = self._maybe_shared_name(part=1)
        self._recent.append(self.add(first_name, last_name))

    def several(self, count: int, *others: Row) -> list[Row]:
        """Draw different people from the most recent, none of them among ``others``."""
        taken = {other["id"] for other in others}
        free = [person for person in self._recent if person["id"] not in taken]
        return self._rng.several(free, count)

    def states(self) -> list[PersonState]:
        """Every state that a person can be in."""
        return list(self._present_by_start)

    def state(self, person: Row) -> PersonState:
        """A person's present state, after all the news so far."""
        start = self._start_by_id[person["id"]]
        # A user's kind may give someone another city, which no news touches.
        return self._present_by_start.get(start, start)

    def linked(self, person: Row, link: str) -> Row:
        """A person's manager or deputy. Links are drawn when first needed, so they lead forward."""
        card = self.cards[person["id"]]
        field = self._field_of(person, link)
        id_field = f"_{field}"
        if id_field not in card:
            (other,) = self.several(1, card)
            card[id_field] = other["id"]
            self._universe["contacts"].people.update(card["id"], **{field: other["name"]})
        return self.cards[card[id_field]]

    def detail(self, person: Row, field: str) -> Any:
        """What is true now of a field of a person's card. A link gives that person's card."""
        if field in LINKS:
            return self.linked(person, field)
        if field in PLACES:
            return getattr(self.state(person), field)
        return self.cards[person["id"]][field]

    def set(self, person: Row, field: str, value: Any) -> None:
        """Change a person's city, company, manager or deputy from here on."""
        if field in LINKS:
            self.linked(person, field)  # The app's card gets the link as it was until now.
            id_field = f"_{self._field_of(person, field)}"
            self.cards[person["id"]][id_field] = value["id"]
        else:
            # Only starting states are stored, so give them the one that now stands for this.
            wanted = self.state(person).with_place(field, value)
            self._start_by_id[person["id"]] = self._start_that_leads_to(wanted)

    def move_everyone(self, moves: dict[PersonState, PersonState]) -> None:
        """Move the people in each state to another. ``moves`` must be a permutation of its keys."""
        self._present_by_start = {
            start: moves.get(present, present) for start, present in self._present_by_start.items()
        }

    def complete_cards(self) -> None:
        """Link everyone, so that having a link doesn't mark the people whom requests lead to."""
        cards = list(self.cards.values())
        contacts = self._universe["contacts"].people
        for index, card in enumerate(cards):
            before = cards[max(index - _NEIGHBOURS, 0) : index]
            after = cards[index + 1 : index + 1 + _NEIGHBOURS]
            row = dict(contacts.get(card["id"]))
            for link in LINKS:
                # Put back at the end, so that the order of the fields tells nothing either.
                row[link] = row.pop(link, None) or self._rng.pick(before + after)["name"]
            contacts.put(row)

    def _maybe_shared_name(self, part: int) -> str:
        """Someone's first name (0) or last name (1), or "" for a new one."""
        if self._namesakes and self._recent and self._rng.chance(self._namesakes):
            return self._rng.pick(self._recent)["name"].split()[part]
        return ""

    def _field_of(self, person: Row, link: str) -> str:
        """The field of the card that holds this link now."""
        return _OTHER_LINK[link] if self.state(person).flipped else link

    def _start_that_leads_to(self, state: PersonState) -> PersonState:
        """The starting state that the news so far has taken to this one."""
        for start, present in self._present_by_start.items():
            if present == state:
                return start
        return state
