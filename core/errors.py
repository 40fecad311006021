"""Errors that a user can fix, and the checks that raise them."""

import difflib
import importlib
from collections.abc import Iterable
from numbers import Integral, Real
from types import ModuleType
from typing import Any


class LongTaskError(ValueError):
    """Bad input. The message names the cause and the fix; the command line prints it alone."""


class CannotMeasure(LongTaskError):
    """An env whose episodes give no outcome, whichever agent plays."""


class CannotPlay(LongTaskError):
    """An agent and a world that don't fit each other."""


class UnknownSetting(LongTaskError, TypeError):
    """A keyword that an env doesn't take.

    TorchRL tries keywords of its own, and drops those that raise a TypeError in Python's wording.
    """

    def __init__(self, message: str) -> None:
        # ``gym.make`` raises a TypeError anew, with all the env's settings after its message.
        super().__init__(message.partition(" was raised from the environment creator")[0])


def unknown_setting(name: str, known: Iterable[str]) -> UnknownSetting:
    wording = f". The env got an unexpected keyword argument {name!r}"
    return UnknownSetting(str(unknown("setting", name, known, wording)))


def plain(value: Any) -> Any:
    """``value`` with NumPy's scalars and arrays as Python's, also within lists, tuples and dicts.

    A NumPy scalar keeps its type through arithmetic, so ``np.int16(60) * 1000`` would overflow.
    """
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return value.tolist()
    if type(value) is dict:
        return {key: plain(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(plain(item) for item in value)
    return value


def flag(name: str, value: Any) -> bool:
    """Return ``value`` as a bool if it is true or false."""
    given = plain(value)
    if not isinstance(given, bool):
        raise LongTaskError(f"{name} must be true or false; got {value!r}")
    return given


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """Return ``value`` as an int if it is a whole number from ``low`` to ``high``."""
    value = plain(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise LongTaskError(
            f"{name} must be a whole number from {low:,} to {high:,}; got {value!r}"
        )
    return int(value)


def number(name: str, value: Any, low: float, high: float, *, above: bool = False) -> float:
    """Return ``value`` as a float if it lies in the range; ``above`` leaves ``low`` out."""
    given = plain(value)
    real = isinstance(given, Real) and not isinstance(given, bool)
    is_in_range = real and low <= given <= high
    if not is_in_range or (above and given == low):
        start = "above" if above else "at least"
        raise LongTaskError(
            f"{name} must be a number {start} {low:,.10g} and at most {high:,.10g}; got {given!r}"
        )
    return float(given)


def unknown(what: str, name: Any, known: Iterable[str], also: str = "") -> LongTaskError:
    """The error for a name that isn't among ``known``, with the nearest one if there is any."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return LongTaskError(f"unknown {what} {name!r}.{hint} Choose from: {', '.join(names)}{also}")


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise LongTaskError(
            f"this needs the {extra!r} extra ({error}). "
            f'In your clone of longtask, run: pip install ".[{extra}]"'
        ) from error
