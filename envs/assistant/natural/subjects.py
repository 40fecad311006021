"""What facts are about: one sort of fact, of one matter, that belongs to one person."""

from dataclasses import dataclass
from typing import Literal

from ..questions import Wordings
from ..rng import Rng
from ..universe import Universe
from .lexicon import FactSort, Lexicon

SubjectGroup = Literal["name", "procedure", "other"]
"""Some kinds of memory need a fact whose value is a person, or one that is a procedure."""

_SPOKEN_WORDINGS = 2
"""A relative's further wordings are only for scoring."""
_OWNERS_AT_A_TIME = 3


@dataclass(frozen=True)
class MatterOwner:
    wordings: Wordings = ()
    """Empty for the user."""
    is_relative: bool = False

    def possessive(self, rng: Rng, users: str) -> str:
        """Such as "my mother's". ``users`` is the speaker's word for the user's: my or your."""
        if self.is_relative:
            return f"{users} {rng.pick(self.wordings[:_SPOKEN_WORDINGS])}'s"
        return f"{self.wordings[0]}'s" if self.wordings else users


THE_USER = MatterOwner()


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

    def phrase(self, rng: Rng, users: str, word: str, head: str) -> str:
        """The matter in these of its synonyms, as in "my mother's seaside trip"."""
        if self.owner is None:
            return word
        return f"{self.owner.possessive(rng, users)} {word} {head}".rstrip()

    def parts(self) -> tuple[Wordings, ...]:
        """What a passage must name to be about this subject."""
        owner = self.owner.wordings if self.owner else ()
        return tuple(part for part in (owner, self.matter, self.sort.words) if part)


class SubjectDealer:
    """Deals new subjects without end, in random order.

    It goes through all the subjects of three owners before it takes three more: first the user and
    two relatives, and then people with names. So an owner's name is shared by hundreds of facts,
    and doesn't lead a search to one.
    """

    def __init__(self, universe: Universe, lexicon: Lexicon) -> None:
        self._universe = universe
        self._lexicon = lexicon
        relatives = [MatterOwner(wordings, is_relative=True) for wordings in lexicon.relatives]
        self._owners = [THE_USER, *relatives]
        self._owners_used: dict[SubjectGroup, int] = {}
        self._decks: dict[SubjectGroup, list[FactSubject]] = {}

    def deal(self, rng: Rng, group: SubjectGroup) -> FactSubject:
        if not self._decks.get(group):
            self._decks[group] = rng.shuffled(self._next_subjects(rng, group))
        return self._decks[group].pop()

    def _next_subjects(self, rng: Rng, group: SubjectGroup) -> list[FactSubject]:
        owners = self._next_owners(group)
        subjects = []
        for area in self._lexicon.areas:
            sorts = [sort for sort in area.sorts if (sort.type == "name") == (group == "name")]
            for owner in owners:
                for matter in area.matters:
                    if group == "procedure":  # A matter has one at most.
                        sorts = [rng.pick(self._lexicon.procedures)]
                    subjects += [FactSubject(sort, matter, area.heads, owner) for sort in sorts]
        return subjects

    def _next_owners(self, group: SubjectGroup) -> list[MatterOwner]:
        first = self._owners_used.get(group, 0)
        stop = first + _OWNERS_AT_A_TIME
        self._owners_used[group] = stop
        while len(self._owners) < stop:
            self._owners.append(MatterOwner((self._universe.new_name(),)))
        return self._owners[first:stop]
