"""Random draws that are a pure function of (key, purpose, entity, occurrence).

No generator is advanced, so one more draw for one purpose leaves all other luck as it was.
"""

import math

import numpy as np

from .jit import exactly, rule
from .seeds import FOLLOW_ON

# Numba turns ``uint64 + 1`` into a signed number, so every constant here is typed.
_PURPOSE = np.uint64(0x9E3779B97F4A7C15)
_ENTITY = np.uint64(0xD1B54A32D192ED03)
_OCCURRENCE = np.uint64(0x8CB92BA72F3D8DD7)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(0xFFFFFFFF)


@rule
def scramble(value: int | np.uint64) -> np.uint64:
    """SplitMix64's finaliser: a one-to-one map under which near numbers become unrelated."""
    bits = np.uint64(value)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@rule
def draw(key: np.uint64, purpose: int, entity: int, occurrence: int) -> np.uint64:
    """64 random bits. ``key`` must come from ``scramble`` or from another draw."""
    return scramble(
        np.uint64(key)
        + np.uint64(purpose) * _PURPOSE
        + np.uint64(entity) * _ENTITY
        + np.uint64(occurrence) * _OCCURRENCE
    )


@rule
def unit(bits: np.uint64) -> float:
    """A number in [0, 1) from the high half of a draw, independent of ``below``."""
    return exactly(bits >> _HALF) * 2.0**-32


@rule
def below(bits: np.uint64, count: int) -> int:
    """A whole number in [0, count) from the low half of a draw."""
    return np.int64(((bits & _LOW_HALF) * np.uint64(count)) >> _HALF)  # type: ignore[return-value]


@rule
def exponential(bits: np.uint64, mean: float) -> int:
    """An exponential waiting time with this mean, rounded up to a whole number of ticks."""
    return 1 + int(-math.log(1.0 - unit(bits)) * mean)


@rule
def follow_on(bits: np.uint64) -> int:
    """A seed in the range that is kept for episodes which follow another."""
    return np.int64(bits >> np.uint64(2)) | FOLLOW_ON  # type: ignore[return-value]
