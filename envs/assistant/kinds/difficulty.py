"""What ``difficulty`` sets. A pair is a range, from which each use draws."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Difficulty:
    reach: int
    """The default for how many subtasks back a request may refer."""
    gap_chars: tuple[int, int]
    """The default for how long a career's facts wait before they are wanted."""
    hops: tuple[int, int]
    """Steps through contact cards, such as "the manager of", in each reference to a person."""
    near_misses: int
    """Other people who have data just like that which a request is about. It also sizes plans."""
    rules: int
    """Standing rules in force."""
    overlap: tuple[int, int]
    """Requests that are open at once."""
    rule_changes: float
    """Announcements about rules, for each subtask."""
    card_changes: float = 0.0
    """Changes to people's details, which their cards don't show, for each subtask."""
    swaps: float = 0.0
    """Changes that depend on the details as they stand, such as a trade of cities, likewise."""
    namesakes: float = 0.0
    """The chance that a person has another's first name, and that they have another's last."""
    joins: float = 0.0
    """The share of references that choose between the people of two earlier requests."""
    described: float = 0.0
    """The share of references that describe an earlier request, and don't give its number."""
    planning_weight: int = 0
    """The weight of each kind of ``planning`` in ``mixed`` tasks, where other kinds have 1."""
    fine_print: bool = False
    """Whether rules depend on the past, and have two conditions, exceptions, pauses and ends."""


DIFFICULTIES = {
    "easy": Difficulty(
        reach=5,
        gap_chars=(2_000, 50_000),
        hops=(0, 1),
        near_misses=1,
        rules=2,
        overlap=(1, 1),
        rule_changes=0.2,
        joins=0.1,
    ),
    "medium": Difficulty(
        reach=15,
        gap_chars=(10_000, 300_000),
        hops=(0, 2),
        near_misses=2,
        rules=4,
        overlap=(1, 2),
        rule_changes=0.35,
        card_changes=0.15,
        joins=0.15,
        described=0.1,
    ),
    "hard": Difficulty(
        reach=40,
        gap_chars=(80_000, 2_000_000),
        hops=(1, 3),
        near_misses=3,
        rules=12,
        overlap=(2, 4),
        rule_changes=0.8,
        card_changes=0.6,
        swaps=1.5,
        namesakes=0.6,
        joins=0.25,
        described=0.5,
        planning_weight=3,
        fine_print=True,
    ),
}
