"""The keyword arguments of the chain world, checked."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ...core.conditions import Conditions
from ...core.errors import (
    LongTaskError,
    flag,
    number,
    plain,
    unknown,
    unknown_setting,
    whole_number,
)
from ...core.seeds import MAX_SEED

MAX_LENGTH = 1_000_000
MAX_KINDS = 32
MAX_GAP = 1000
MAX_FACTS = 32
MAX_AGE = 100_000
MAX_DEPTH = 10_000
FEWEST_SHOWINGS = 5
"""Before a vote is wanted. Among fewer, any one showing would mostly be the winner."""
_USUAL_DEPTH = (0, 8)
_USUAL_VOTE_NOISE = 0.7
_LEAST_VOTE_NOISE = 0.1  # With less, a key's showings would seldom disagree, and none be wanted.
_USUAL_AGE = (1, 16)
_REWARDS = ("steps", "success")
_RESET_OPTIONS = ("length", "task", "facts", "age", "updates", "depth", "vote_noise")
_CAREER = ("tasks", "drift", "control")


class Operation(IntEnum):
    """What can happen to a keyed fact. The setting is the name in lower case."""

    SET = 0
    COUNT = 1
    SWAP = 2
    VOTE = 3


OPERATION_NAMES = tuple(operation.name.lower() for operation in Operation)


@dataclass(frozen=True)
class Settings:
    """What can be set on any chain id. A pair is (lowest, highest); one number means both.

    To add a setting, declare and check it here. If it is a number or a flag, the rules can then
    read it as ``params.name``.
    """

    length: tuple[int, int] = (64, 64)
    clarity: tuple[float, float] = (0.45, 0.85)
    irreversible_share: float = 0.15
    blind_share: float = 0.02
    kinds: int = 32
    trap_kinds: int = 2
    changes_per_minute: float = 0.02
    requests_per_minute: float = 0.02
    request_seconds: float = 300
    minutes_per_step: float = 8
    extra_minutes: float = 20
    asks: int = 3
    gap: int = 0
    recall_share: float = 0.25
    reward: str = "steps"
    facts: int | None = None
    age: tuple[int, int] | None = None
    updates: float = 0.0
    observed: bool = False
    practice: bool = False
    supervised: bool = False
    kind_slots: int | None = None
    operation: str = "set"
    depth: tuple[int, int] | None = None
    vote_noise: float | None = None

    def __post_init__(self) -> None:
        self._check_steps()
        self._check_world()
        self._check_training_aids()
        self._check_facts()
        self._check_operation()

    def _check_steps(self) -> None:
        low, high = (number("clarity", end, 0.25, 1, above=True) for end in _pair(self.clarity))
        if low > high:
            raise LongTaskError(f"clarity must be (lowest, highest); got {self.clarity!r}")
        self._normalise("clarity", (low, high))
        self._normalise("length", _range("length", self.length, MAX_LENGTH))
        number("irreversible_share", self.irreversible_share, 0, 1)
        number("blind_share", self.blind_share, 0, 1)
        number("recall_share", self.recall_share, 0, 1)
        whole_number("gap", self.gap, 0, MAX_GAP)
        whole_number("kinds", self.kinds, 1, MAX_KINDS)
        whole_number("trap_kinds", self.trap_kinds, 0, self.kinds)
        if self.kind_slots is not None:
            whole_number("kind_slots", self.kind_slots, self.kinds, MAX_KINDS)

    def _check_world(self) -> None:
        number("changes_per_minute", self.changes_per_minute, 0, 600)
        number("requests_per_minute", self.requests_per_minute, 0, 600)
        number("request_seconds", self.request_seconds, 0, 1e6, above=True)
        number("minutes_per_step", self.minutes_per_step, 0, 1e6, above=True)
        number("extra_minutes", self.extra_minutes, 0, 1e6)
        whole_number("asks", self.asks, 0, MAX_LENGTH)
        if self.reward not in _REWARDS:
            raise unknown("reward", self.reward, _REWARDS)

    def _check_training_aids(self) -> None:
        flag("observed", self.observed)
        flag("practice", self.practice)
        flag("supervised", self.supervised)
        if self.practice and self.reward == "success":
            raise LongTaskError('practice pays for each step; leave out reward="success"')

    def _check_facts(self) -> None:
        number("updates", self.updates, 0, 1)
        if self.facts is None:
            if self.age is not None or self.updates:
                raise LongTaskError("age and updates apply to keyed facts; set facts as well")
            return
        whole_number("facts", self.facts, 1, MAX_FACTS)
        youngest, oldest = _range("age", _USUAL_AGE if self.age is None else self.age, MAX_AGE)
        self._normalise("age", (youngest, oldest))
        # An update comes about ``facts`` steps after the fact that it replaces.
        wait = self.facts if self.updates else 0
        steps = max(oldest, youngest + wait)
        if steps >= self.length[1]:
            raise LongTaskError(self._too_short("age", oldest, steps))

    def _check_operation(self) -> None:
        if self.operation not in OPERATION_NAMES:
            raise unknown("operation", self.operation, OPERATION_NAMES)
        if self.depth is not None and not self.has_depth:
            raise LongTaskError(
                f'depth applies to operation "count" or "swap"; this env\'s is "{self.operation}"'
            )
        if self.vote_noise is not None and self.operation != "vote":
            raise LongTaskError(
                f'vote_noise applies to operation "vote"; this env\'s is "{self.operation}"'
            )
        if self.operation == "set":
            return
        if self.facts is None:
            raise LongTaskError("operation applies to keyed facts; set facts as well")
        if self.updates:
            raise LongTaskError(
                f'"{self.operation}" changes facts in its own way; set updates to 0'
            )
        if self.operation == "swap" and self.facts < 3:
            raise LongTaskError("between two keys, a swap only undoes the last; set facts above 2")
        if self.has_depth:
            self._check_depth(self.facts)
        else:
            self._check_vote(self.facts)

    def _check_vote(self, keys: int) -> None:
        noise = _USUAL_VOTE_NOISE if self.vote_noise is None else self.vote_noise
        self._normalise("vote_noise", number("vote_noise", noise, _LEAST_VOTE_NOISE, 1))
        steps = self._steps_until_wanted(keys, FEWEST_SHOWINGS)
        if steps >= self.length[1]:
            raise LongTaskError(self._too_short("facts", keys, steps))

    def _check_depth(self, keys: int) -> None:
        given = _USUAL_DEPTH if self.depth is None else self.depth
        shallowest, deepest = _range("depth", given, MAX_DEPTH, least=0)
        self._normalise("depth", (shallowest, deepest))
        # Half of a fact's swaps come on another key's turn.
        operations = deepest if self.operation == "count" else (deepest + 1) // 2
        steps = self._steps_until_wanted(keys, 1 + operations)
        if steps >= self.length[1]:
            raise LongTaskError(self._too_short("depth", deepest, steps))

    def _steps_until_wanted(self, keys: int, turns: int) -> int:
        """About how long a fact takes that needs this many of its key's turns."""
        youngest, _ = self.age or _USUAL_AGE
        return keys * turns + youngest

    def _normalise(self, name: str, value: object) -> None:
        """Store a setting in its one form, although the class is frozen."""
        object.__setattr__(self, name, value)

    @property
    def has_depth(self) -> bool:
        """Whether a recall's answer depends on a number of operations."""
        return self.operation in ("count", "swap")

    @property
    def unfit(self) -> str | None:
        """Why no evaluation may use these settings."""
        for aid in ("practice", "supervised"):
            if getattr(self, aid):
                return f"{aid} is for training, and no evaluation may use it. Leave it out"
        if self.gap >= self.length[1]:
            return self._too_short("gap", self.gap, self.gap)
        return None

    def _too_short(self, name: str, value: int, steps: int) -> str:
        return (
            f"a task of {self.length[1]:,} steps is too short for {name} {value:,}: it would end "
            f"before memory is tested. Set length above {steps:,}, or lower {name}"
        )

    @property
    def floor(self) -> float:
        """The share of steps that are both a trap and a blind spot.

        Without memory or questions, no agent fails less often than this.
        """
        return self.trap_kinds / self.kinds * self.blind_share


def parse(keywords: dict[str, Any]) -> tuple[Settings, Conditions]:
    """Split an env's keyword arguments into its settings and its career."""
    keywords = plain(keywords)
    known = [field.name for field in dataclasses.fields(Settings)]
    for name in keywords:
        if name not in (*known, *_CAREER):
            raise unknown_setting(name, (*known, *_CAREER))
    settings = Settings(**{name: keywords[name] for name in known if name in keywords})
    conditions = Conditions(**{name: keywords[name] for name in _CAREER if name in keywords})
    if conditions.tasks is None and (conditions.drift or conditions.control):
        raise LongTaskError("drift and control apply to a career; set tasks as well")
    return settings, conditions


def copy_options(options: object) -> dict[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise LongTaskError(
            f'options must be one dict, such as {{"length": 8}}; got a {type(options).__name__}. '
            'In a batch, "task" may be an array and "reset_mask" picks the envs'
        )
    return dict(options or {})


def parse_options(options: dict[str, Any], settings: Settings) -> tuple[int, Settings]:
    """``reset``'s options as a task and the episode's settings. Task -1 means the seed."""
    if not options:
        return -1, settings
    options = plain(options)
    for name in options:
        if name not in _RESET_OPTIONS:
            raise unknown("reset option", name, _RESET_OPTIONS)
    task = -1
    if "task" in options:
        task = whole_number("task", options.pop("task"), 0, MAX_SEED)
    if "facts" in options and (options["facts"] is None or settings.facts is None):
        raise LongTaskError(
            "a reset can't add or remove keyed facts, since they widen the observation. "
            "Set facts when you make the env"
        )
    if options:
        settings = dataclasses.replace(settings, **options)
    return task, settings


def _range(name: str, value: object, most: int, least: int = 1) -> tuple[int, int]:
    """A setting that is a whole number or a pair of them, as a checked (lowest, highest)."""
    low, high = (whole_number(name, end, least, most) for end in _pair(value))
    if low > high:
        raise LongTaskError(f"{name} must be (shortest, longest); got {value!r}")
    return low, high


def _pair(value: object) -> tuple[object, object]:
    if isinstance(value, tuple | list) and len(value) == 2:
        return value[0], value[1]
    return value, value
