"""What facts are about: one sort of fact, of one matter, that belongs to one person."""

from collections import Counter
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

from ..rng import Rng
from ..universe import Universe
from ..wording import Wordings
from .lexicon import FactSort, Lexicon

SubjectGroup = Literal["name", "procedure", "other"]
"""Some kinds of memory need a fact whose value is a person, or one that is a procedure."""

_USERS_WEIGHT = 3
"""The user's own subjects are dealt this many times as readily as a relation's."""


@dataclass(frozen=True)
class MatterOwner:
    """The user, one of their relations, or a relation of someone with a name."""

    relation: Wordings = ()
    of_whom: str = ""

    @property
    def marks(self) -> Wordings:
        """The words that tell this owner's matters from those of the user and their relations."""
        if self.of_whom:
            return (self.of_whom,)
        return self.relation or ("my", "your", "user")


THE_USER = MatterOwner()


class SubjectWords(NamedTuple):
    """One choice among a subject's synonyms, as in my mum's (relation) seaside trip (head)."""

    relation: str
    matter: str
    head: str


@dataclass(frozen=True)
class FactSubject:
    """Such as the deposit on the user's sofa. No two facts of a career have the same."""

    sort: FactSort
    matter: Wordings
    """Its synonyms, or the name of the person whom the fact is about."""
    heads: Wordings = ("",)
    owner: MatterOwner | None = None
    """None if the fact is about a person."""

    @property
    def slot(self) -> tuple[str, str]:
        """The same for subjects that differ only in their owners."""
        return self.sort.name, self.matter[0]

    @property
    def synonyms(self) -> tuple[Wordings, Wordings, Wordings]:
        """Those that are spoken, for each field of ``SubjectWords``."""
        relation = self.owner.relation[:2] if self.owner else ()
        return relation or ("",), self.matter, self.heads

    def phrase(self, words: SubjectWords, users: str) -> str:
        """The matter in these words. ``users`` is the speaker's word for the user's: my or your."""
        if self.owner is None:
            return words.matter
        whose = f"{self.owner.of_whom}'s" if self.owner.of_whom else users
        if words.relation:
            whose += f" {words.relation}'s"
        return f"{whose} {words.matter} {words.head}".rstrip()

    def parts(self) -> tuple[Wordings, ...]:
        """What a passage must name to be about this subject."""
        owner = self.owner or THE_USER
        of_whom = (owner.of_whom,) if owner.of_whom else ()
        parts = (of_whom, owner.relation, self.matter, self.sort.words)
        return tuple(part for part in parts if part)


class SubjectDealer:
    """Deals new subjects without end, in random order.

    It goes through all the subjects of one circle of people before the next: first the user and
    their relations, and then the relations of one named person after another. So a name is shared
    by some two thousand facts, and doesn't lead a search to one.
    """

    def __init__(self, universe: Universe, lexicon: Lexicon) -> None:
        self._universe = universe
        self._lexicon = lexicon
        self._circles = [[THE_USER, *map(MatterOwner, lexicon.relations)]]
        self._circles_used: Counter[SubjectGroup] = Counter()
        self._decks: dict[SubjectGroup, list[FactSubject]] = {}

    def deal(self, rng: Rng, group: SubjectGroup) -> FactSubject:
        if not self._decks.get(group):
            subjects = self._subjects_of(rng, self._next_circle(group), group)
            self._decks[group] = sorted(subjects, key=lambda subject: _draw_rank(rng, subject))
        return self._decks[group].pop()

    def _next_circle(self, group: SubjectGroup) -> list[MatterOwner]:
        index = self._circles_used[group]
        self._circles_used[group] += 1
        if index == len(self._circles):
            name = self._universe.new_name()
            self._circles.append([MatterOwner(each, name) for each in self._lexicon.relations])
        return self._circles[index]

    def _subjects_of(
        self, rng: Rng, owners: list[MatterOwner], group: SubjectGroup
    ) -> list[FactSubject]:
        subjects = []
        for area in self._lexicon.areas:
            sorts = [sort for sort in area.sorts if (sort.type == "name") == (group == "name")]
            for owner, matter in product(owners, area.matters):
                if group == "procedure":  # A matter has one at most.
                    sorts = [rng.pick(self._lexicon.procedures)]
                subjects += [FactSubject(sort, matter, area.heads, owner) for sort in sorts]
        return subjects


def _draw_rank(rng: Rng, subject: FactSubject) -> float:
    """A key for a weighted shuffle, by Efraimidis and Spirakis's method. The highest goes first."""
    weight = _USERS_WEIGHT if subject.owner == THE_USER else 1
    return rng.uniform() ** (1 / weight)
