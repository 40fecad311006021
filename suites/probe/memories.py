"""The memories that a probe compares: by name, as ``module:attribute``, or as objects."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...agents.react.billing import Bill
from ...agents.react.compaction import TranscriptWindow
from ...agents.react.embedding import Embedding
from ...agents.react.memory import Memory, Retrieval
from ...agents.react.memory_system import MemorySystem
from ...agents.registry import reference_in, settings_in
from ...core.errors import LongTaskError, unknown
from ...core.keywords import parse_keywords
from ...core.loading import load_attribute
from ...core.secrets import blank
from ...runner.sources import AgentSource

GivenMemory = str | Memory | Callable[[], Any]
GivenMemories = GivenMemory | Sequence[GivenMemory] | Mapping[str, GivenMemory]
MAX_MEMORIES = 32


class OracleMemory:
    """Is handed the passages that each question needs, so it shows the best that can be scored."""

    reports_usage = True

    def __init__(self) -> None:
        self.passages: Sequence[str] = ()

    def remember(self, text: str) -> None:
        """It has no need to."""

    def recall(self, query: str) -> list[str]:
        return list(self.passages)


BUILT_IN: dict[str, Callable[..., Memory]] = {
    "transcript": TranscriptWindow,
    "retrieval": Retrieval,
    "embedding": Embedding,
    "oracle": OracleMemory,
}


@dataclass(frozen=True)
class ProbedMemory:
    name: str
    """With no secret in it."""
    system: MemorySystem
    code: dict[str, str]
    """Digests of the user's files behind it."""


def load_memories(given: GivenMemories, retries: int, bill: Bill) -> list[ProbedMemory]:
    """Make one of each memory, so that a faulty one is refused before any work is done."""
    named = _named(given)
    if not named:
        raise LongTaskError('there is no memory to probe. Give one, such as "retrieval"')
    if len(named) > MAX_MEMORIES:
        raise LongTaskError(f"a probe compares up to {MAX_MEMORIES} memories. Give fewer")
    memories = []
    for name, memory in named.items():
        source = _source_named(memory) if isinstance(memory, str) else memory
        if source is None:
            raise LongTaskError(f"the memory {name} is None. Give a class, a function or an object")
        system = MemorySystem(source, retries, bill)
        if bill.budget is not None and system.unbilled:
            raise LongTaskError(system.unbilled)
        is_users_code = isinstance(memory, str) and reference_in(memory) is not None
        code = AgentSource.pack(str(memory)).fingerprints if is_users_code else {}
        memories.append(ProbedMemory(name, system, code))
    return memories


def _named(given: GivenMemories) -> dict[str, GivenMemory]:
    if type(given) is dict:  # A memory may itself be a kind of dict, or of list.
        return {blank(str(name)): memory for name, memory in given.items()}
    listed: Any = given if type(given) in (list, tuple) else [given]
    named = {}
    for memory in listed:
        if isinstance(memory, str):
            name = blank(memory)
        else:
            name = getattr(memory, "__name__", type(memory).__name__)
        if name in named:
            raise LongTaskError(
                f"the memory {name} is given twice. Give it once or, in Python, name each in a dict"
            )
        named[name] = memory
    return named


def _source_named(name: str) -> Any:
    """The class, function or object that a name stands for, with the settings that follow it."""
    reference = reference_in(name)
    head, _, tail = name.partition(":")
    if reference:
        source = load_attribute(reference, "memory")
        if isinstance(source, str):
            raise LongTaskError(f"{reference} is a string. Name a class, a function or an object")
        return _with_settings(reference, source, settings_in(name))
    if head in BUILT_IN:
        return _with_settings(head, BUILT_IN[head], parse_keywords(tail))
    if name.endswith(".py"):
        raise LongTaskError(f"name the memory in that file too, as in {blank(name)}:Memory")
    raise unknown("memory", blank(name), BUILT_IN, ", or module:attribute")


def _with_settings(name: str, source: Any, settings: dict[str, Any]) -> Any:
    if not settings:
        return source
    if not callable(source):
        raise LongTaskError(f"{name} takes no settings. Name a class or function that does")
    parameters = inspect.signature(source).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    for key in settings:
        if key not in parameters and not takes_any:
            raise unknown(f"setting of {name}", key, list(parameters) or ["none"])
    configured = functools.partial(source, **settings)
    return functools.update_wrapper(configured, source, updated=())  # Errors then have its name.
