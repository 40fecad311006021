"""Generated tasks. A kind writes one subtask, and ``compose`` chains them."""

from .builder import Builder
from .catalogue import CAPABILITIES, KINDS, choose_kinds
from .compose import GeneratedScenario, compose
from .difficulty import DIFFICULTIES
from .facts import DRIFTING_KINDS, MEMORY_KINDS, CareerFacts, Recall
from .plain_facts import PlainFacts
from .planting import fill_in_background

__all__ = [
    "CAPABILITIES",
    "DIFFICULTIES",
    "DRIFTING_KINDS",
    "KINDS",
    "MEMORY_KINDS",
    "Builder",
    "CareerFacts",
    "GeneratedScenario",
    "PlainFacts",
    "Recall",
    "choose_kinds",
    "compose",
    "fill_in_background",
]
