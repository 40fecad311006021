"""How a memory is made and called: awaited, billed, and retried after a service's fault."""

import sys
import time
import traceback
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ...core.awaiting import awaited
from ...core.errors import LongTaskError, unknown, whole_number
from ...core.loading import is_reference, load_attribute
from ...core.secrets import blank
from .billing import Bill, BudgetSpent, ModelError, current_log
from .embedding import Embedding
from .faults import MemoryBug, SetupError, retry_seconds, service_fault, shown
from .memory import Memory, Retrieval, copy_of
from .usage import also_billed_to, declares_reports, not_reported

MemorySetting = str | Memory | Callable[[], Any] | None

_METHODS = ("remember", "recall")
_BUILT_IN: dict[str, Callable[[], Memory] | None] = {
    "none": None,
    "transcript": None,
    "notes": partial(Retrieval, 20),
    "retrieval": Retrieval,
    "embedding": Embedding,
}


class MemorySystem:
    """The setting ``memory``, of ``React`` or the probe. It makes a memory for each episode.

    Attributes:
        keeps_transcript: Earlier tasks stay in the prompt.
        takes_notes: The memory is given the model's notes, and not the turns.
        unbilled: Why a budget can't be held with this memory, or None if it can.
    """

    def __init__(self, setting: MemorySetting, retries: int, bill: Bill) -> None:
        if setting is None:  # The command line reads none as None.
            setting = "none"
        self.keeps_transcript = setting == "transcript"
        self.takes_notes = setting == "notes"
        self._source = _source_of(setting)
        self._retries = retries
        self._bill = bill
        try:
            first = self.fresh()
        except ModelError as error:
            raise SetupError(f"{error}. Check its service") from error
        self.unbilled: str | None = None
        if first is not None and not declares_reports(first):
            self.unbilled = not_reported("memory", first)

    def fresh(self) -> Memory | None:
        """What a class or function makes, or a deep copy of an object: episodes share nothing."""
        source = self._source
        if source is None:
            return None
        if isinstance(source, type) or (callable(source) and not hasattr(source, "recall")):
            name = getattr(source, "__name__", "function")
            memory = self._call(f"making the memory {name}", source)
        else:
            memory = copy_of(
                source, "each episode", "Pass a class or function that makes an empty one"
            )
        lacking = [name for name in _METHODS if not callable(getattr(memory, name, None))]
        if lacking:
            raise LongTaskError(
                f"a memory needs remember(text) and recall(query), and {type(memory).__name__} "
                f"lacks {' and '.join(lacking)}. Add {'it' if len(lacking) == 1 else 'them'}, or "
                "wrap it in a class that has both"
            )
        _learn_secrets(memory)
        return memory

    def remember(self, memory: Memory | None, texts: Iterable[str]) -> None:
        if memory is not None:
            for text in texts:
                self._call_method(memory, "remember", text)

    def recall(self, memory: Memory | None, query: str) -> list[str]:
        if memory is None:
            return []
        found = self._call_method(memory, "recall", query)
        problem = _why_no_texts(found)
        if problem:
            raise MemoryBug(
                f"the memory's {type(memory).__name__}.recall must return a list of strings, and "
                f"returned {problem}. Return [] for nothing, and [text] for one text"
            )
        return [text for text in found if text]

    def end_task(self, memory: Memory | None) -> None:
        if memory is not None and callable(getattr(memory, "end_task", None)):
            self._call_method(memory, "end_task")

    def stored_chars(self, memory: Memory | None) -> int | None:
        """The size of all that the memory keeps, if it says."""
        if memory is None or not callable(getattr(memory, "stored_chars", None)):
            return None
        size = self._call_method(memory, "stored_chars")
        return whole_number(f"{type(memory).__name__}.stored_chars()", size, 0, 10**15)

    def _call_method(self, memory: Memory, method: str, *arguments: str) -> Any:
        what = f"the memory's {type(memory).__name__}.{method}"
        return self._call(what, partial(getattr(memory, method), *arguments))

    def _call(self, what: str, function: Callable[[], Any]) -> Any:
        """Call the function, and retry after a passing outage. ``what`` names it in an error."""
        log = current_log()
        retries = 0
        while True:
            began = time.perf_counter()
            try:
                with also_billed_to(self._bill):
                    return awaited(function())
            except (BudgetSpent, LongTaskError):  # Each of these says what to do already.
                raise
            except Exception as error:
                problem = f"{what} raised {type(error).__name__}: {shown(str(error))}"
                fault = service_fault(error)
                if fault is None:
                    raise MemoryBug(problem + _place_and_advice(error)) from error
                if fault == "refused" or retries >= self._retries:
                    log.add({"failed_calls": 1}, self._bill)
                    raise ModelError(problem) from None
                time.sleep(retry_seconds(error, retries))
            retries += 1
            log.add({"retries": 1}, self._bill)
            log.lost_seconds += time.perf_counter() - began


def _place_and_advice(error: Exception) -> str:
    """The end of the message for a memory's own error."""
    _our_call, *frames = traceback.extract_tb(error.__traceback__)
    if not frames:  # The call never began, as its arguments don't fit.
        return (
            ". Its methods are called as remember(text), recall(query) and end_task(), and its "
            "class or function with no argument but the settings that follow its name"
        )
    # Name the user's own line, and not that of a library which it called.
    installed = (sys.prefix, sys.base_prefix)
    own = [frame for frame in frames if not frame.filename.startswith(installed)]
    place = (own or frames)[-1]
    return (
        f", in {place.filename}, line {place.lineno}. If a service is at fault, raise "
        "longtask.agents.ModelError, and the call is tried again"
    )


def _why_no_texts(found: object) -> str | None:
    """What a recall returned, in words, unless that is a list of strings."""
    if not isinstance(found, list | tuple):
        return "None" if found is None else f"a {type(found).__name__}"
    for item in found:
        if not isinstance(item, str):
            return f"a list that holds a {type(item).__name__}"
    return None


def _source_of(setting: MemorySetting) -> Any:
    """The class, function or object that a setting names, or None if it needs no memory."""
    if not isinstance(setting, str):
        return setting
    if setting in _BUILT_IN:
        return _BUILT_IN[setting]
    if not is_reference(setting):
        raise unknown("memory", blank(setting), _BUILT_IN, ", or module:attribute")
    return load_attribute(setting, "memory")


def _learn_secrets(memory: object) -> None:
    """Have the keys among a memory's attributes blanked wherever they turn up later."""
    attributes = getattr(memory, "__dict__", {})
    # A list or a long text is the memory's content, and no setting.
    for name, value in attributes.items():
        if isinstance(value, str | dict) and len(value) <= 1000:
            blank({name: value})
