"""The built-in kinds of subtask, and the setting ``kinds``."""

from typing import Any, NamedTuple

from ....core.errors import LongTaskError, unknown
from ....core.loading import is_reference, load_attribute
from . import adaptability, ambiguity, execution, planning, search, timing
from .builder import Kind
from .difficulty import Difficulty
from .facts import MEMORY_KINDS

_MODULES = {
    "execution": execution,
    "search": search,
    "adaptability": adaptability,
    "time": timing,
    "ambiguity": ambiguity,
    "planning": planning,
}
_BY_SPLIT: dict[str, dict[str, tuple[Kind, ...]]] = {
    "train": {capability: module.TRAIN for capability, module in _MODULES.items()},
    "test": {capability: module.TEST for capability, module in _MODULES.items()},
}


def _names(split: str) -> dict[str, tuple[str, ...]]:
    return {
        capability: tuple(kind.__name__ for kind in kinds)
        for capability, kinds in _BY_SPLIT[split].items()
    }


CAPABILITIES = (*_MODULES, "mixed")
"""The values of ``capability``."""
KINDS = {split: _names(split) for split in _BY_SPLIT}
"""The names of the built-in kinds, by split and capability."""


class ChosenKinds(NamedTuple):
    work: tuple[Kind, ...]
    """Each is drawn equally often, so one may be listed twice."""
    memory: tuple[str, ...]
    names_work: bool
    """Whether the setting ``kinds`` chose the work. If not, ``capability`` did."""
    names_memory: bool
    has_users_own: bool


def choose_kinds(given: object, capability: str, split: str, difficulty: Difficulty) -> ChosenKinds:
    """Resolve the setting ``kinds``. If it names no work, or no memory, that has its default."""
    items = _as_list(given)
    by_name = _built_in_by_name(split, difficulty)
    work: list[Kind] = []
    has_users_own = False
    for item in items:
        if item in MEMORY_KINDS:
            continue
        if isinstance(item, str) and item in by_name:
            work += by_name[item]
        else:
            work.append(_users_own(item, split, known=[*by_name, *MEMORY_KINDS]))
            has_users_own = True
    memory = tuple(kind for kind in MEMORY_KINDS if kind in items)
    return ChosenKinds(
        work=tuple(work) or by_name[capability],
        memory=memory or MEMORY_KINDS,
        names_work=bool(work),
        names_memory=bool(memory),
        has_users_own=has_users_own,
    )


def _as_list(given: object) -> list[Any]:
    if given is None:
        return []
    if isinstance(given, str):
        return [name.strip() for name in given.split(",")]
    if not isinstance(given, list | tuple):
        return [given]
    if not given:
        raise LongTaskError("kinds is empty. Name a kind, or leave kinds out")
    return list(given)


def _built_in_by_name(split: str, difficulty: Difficulty) -> dict[str, tuple[Kind, ...]]:
    """What each name stands for: ``mixed``, a capability or one kind."""
    mixed: list[Kind] = []
    singles: dict[str, tuple[Kind, ...]] = {}
    for capability, kinds in _BY_SPLIT[split].items():
        weight = difficulty.planning_weight if capability == "planning" else 1
        mixed += kinds * weight
        singles |= {kind.__name__: (kind,) for kind in kinds}
    return {"mixed": tuple(mixed)} | _BY_SPLIT[split] | singles


def _users_own(item: Any, split: str, known: list[str]) -> Kind:
    """The user's own kind, from a function or a ``module:function`` string."""
    if isinstance(item, str):
        other_split = "test" if split == "train" else "train"
        if any(item in names for names in KINDS[other_split].values()):
            raise LongTaskError(
                f"the kind {item!r} belongs to the {other_split} split alone. "
                f"Set split={other_split!r}, or choose another kind"
            )
        if not is_reference(item):
            raise unknown("kind", item, known, ", or module:function")
        item = load_attribute(item, "kind")
    if not (callable(item) and hasattr(item, "__name__")):
        raise LongTaskError(f"a kind is a name, or a function of a Builder; got {item!r}")
    return item
