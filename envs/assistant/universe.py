"""One user's apps, and the supply of new people and names."""

import json
from collections.abc import Sequence
from functools import cache
from importlib import resources

from .apps import APPS
from .device import Device
from .rng import Rng
from .tables import Row
from .tools import App

SPLITS = ("train", "test")
_NAME_DRAWS = 20


@cache
def _vocabulary(split: str) -> dict[str, list[str]]:
    """The split's lists of names, places and products. The splits take alternate words."""
    lists = json.loads(resources.files(__package__).joinpath("words.json").read_bytes())
    del lists["credit"]
    first = SPLITS.index(split)
    return {name: words[first::2] for name, words in lists.items()}


class Universe(Device):
    """The apps and what they hold. A scenario function gets one, and adds what its story needs.

    ``universe["email"]`` is an app, and ``universe.rng`` the stream that fixes the content.
    """

    def __init__(
        self, rng: Rng, split: str, extra_apps: Sequence[type[App]] = (), now: int = 0
    ) -> None:
        super().__init__(rng, now)
        self.split = split
        self.words = _vocabulary(split)
        """The lists from which names, places and products are drawn."""
        self.names: set[str] = set()
        """Everyone's full name, in lower case."""
        self._topics: set[str] = set()
        for app in (*APPS, *extra_apps):
            self.apps[app.name] = app(self)

    def stranger(self, first_name: str = "", last_name: str = "") -> Row:
        """A person whose full name is new, and who is not in the contacts."""
        name = self.new_name(first_name, last_name)
        return {
            "id": self.apps["contacts"].people.new_id(name),
            "name": name,
            "email": f"{name.lower().replace(' ', '.')}@example.org",
            "phone": self.phone(),
            "city": self._word("cities"),
            "job": self._word("jobs"),
        }

    def person(self, first_name: str = "", last_name: str = "", **details: str) -> Row:
        """Add a contact whose full name is new. ``details`` add to the card or replace parts."""
        return self.apps["contacts"].people.put(self.stranger(first_name, last_name) | details)

    def phone(self) -> str:
        """A number from the block that North America keeps for fiction."""
        area, line = divmod(self.rng.between(20_100, 98_999), 100)
        return f"{area}-555-01{line:02}"

    def topic(self) -> str:
        """A new two-word name, for a project, a brand or a place. It never holds a digit."""
        topic = f"{self._word('adjectives')} {self._word('nouns')}"
        while topic in self._topics:
            topic += self._word("nouns").lower()
        self._topics.add(topic)
        return topic

    def new_name(self, first_name: str = "", last_name: str = "") -> str:
        """A full name that nobody has. A given last name is dropped if need be."""
        for _ in range(_NAME_DRAWS):
            first = first_name or self._word("first_names")
            last = last_name or self._word("last_names")
            name = f"{first} {last}"
            if name.lower() not in self.names:
                break
            last_name = ""
        while name.lower() in self.names:  # A very long career has used most of the pairs.
            name += f"-{self._word('last_names')}"
        self.names.add(name.lower())
        return name

    def _word(self, list_name: str) -> str:
        return self.rng.pick(self.words[list_name])
