"""Whether two runs are the same agent under the same conditions.

Whoever pools, groups or resumes runs states all that it knows of each as an ``Identity``, and asks
``differences``. A fact that is known of only one of them is a difference too.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .secrets import blank

UNKNOWN = "unknown"
_SHOWN_CHARACTERS = 60


@dataclass(frozen=True)
class Identity:
    """What is known of an agent and its conditions. Equal identities have no ``differences``."""

    facts: tuple[tuple[str, str], ...] = ()
    """Pairs of a dotted name and its value as text, sorted by name."""

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> "Identity":
        """The identity that these nested facts describe. None stands for unknown.

        Leave out what can't change an outcome, such as a limit on connections. Where the facts
        name no agent, add the place that they came from. Secrets are blanked, so a new key makes
        no difference.
        """
        return cls(tuple(sorted(_flatten(blank(facts)))))

    def __or__(self, other: "Identity") -> "Identity":
        """The facts of both. Where both state one, ``other``'s holds."""
        return Identity(tuple(sorted((dict(self.facts) | dict(other.facts)).items())))


class Difference(NamedTuple):
    """A fact on which two identities disagree. A value is None where it isn't known."""

    name: str
    first: str | None
    second: str | None

    def __str__(self) -> str:
        return f"{self.name} ({_shown(self.first)} against {_shown(self.second)})"


def differences(first: Identity, second: Identity) -> list[Difference]:
    """What sets two runs apart. They may be pooled, grouped or resumed only if nothing does."""
    first_facts = dict(first.facts)
    second_facts = dict(second.facts)
    return [
        Difference(name, first_facts.get(name), second_facts.get(name))
        for name in sorted(first_facts.keys() | second_facts.keys())
        if first_facts.get(name) != second_facts.get(name)
    ]


def distinctions(identities: Sequence[Identity]) -> list[str]:
    """For each identity, its values of the facts on which they disagree, as ``a=1, b=2``.

    Long values are cut short, so two of these may read alike.
    """
    names: set[str] = set()
    for other in identities:
        names.update(difference.name for difference in differences(identities[0], other))
    described = []
    for identity in identities:
        facts = dict(identity.facts)
        described.append(", ".join(f"{name}={_shown(facts.get(name))}" for name in sorted(names)))
    return described


def _flatten(facts: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each known fact as its dotted name and its value as text."""
    for name, value in facts.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{name}", _as_text(value)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # One writer of JSON gives 2.0 where another gives 2.
    return json.dumps(value, sort_keys=True, default=str)


def _shown(value: str | None) -> str:
    if value is None:
        return UNKNOWN
    if len(value) > _SHOWN_CHARACTERS:
        return value[: _SHOWN_CHARACTERS - 3] + "..."
    return value
