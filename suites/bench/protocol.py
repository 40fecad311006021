"""What is played. Any change to it, or to how it is measured, needs a new protocol."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from ...core.errors import LongTaskError, whole_number
from ...runner.config import EnvConfig

VERSION = 1
"""The default protocol."""
_OWN_BLOCK = 998


@dataclass(frozen=True)
class Axis:
    """A world, and what it asks. Its place in ``PROTOCOLS`` picks its seeds, so new ones go last.

    Attributes:
        longest: The longest task that is ever played.
        fixed: Every agent plays just that length, and no horizon is measured.
        length_setting: The env's keyword that sets the length of a task.
    """

    name: str
    question: str
    world: EnvConfig
    longest: int = 1_000_000
    fixed: bool = False
    length_setting: str = "length"

    def at(self, length: int) -> EnvConfig:
        return self.world.with_settings(**{self.length_setting: length})

    @property
    def block(self) -> int:
        """The block of seeds that is scored. The pilot has the next."""
        for version, axes in PROTOCOLS.items():  # An axis keeps its seeds in later protocols.
            if self.name in axes:
                return 1000 * version + 2 * list(axes).index(self.name)
        return _OWN_BLOCK

    @property
    def floor(self) -> str:
        """The agent that scores 0."""
        return self.world.traits.floor_agent


@dataclass(frozen=True)
class MemoryAxis(Axis):
    """A ladder of demands on memory. Its figure is where the miss rate is halfway to chance.

    Attributes:
        longest: A figure past it is given as "above" it. The top rung reaches a little further.
        by: What the miss rate is read against.
        rungs: Each tests the ages or loads between the one below it and itself.
        settings: Those of a rung.
    """

    _: KW_ONLY
    by: Literal["age", "load"]
    unit: str
    rungs: tuple[int, ...]
    settings: Callable[[int], dict[str, Any]]

    def at(self, length: int) -> EnvConfig:
        return self.world.with_settings(**self.settings(length))


def own_axis(config: EnvConfig, length_setting: str, longest: int) -> Axis:
    """A user's axis, named after its env. It has no baselines, and so no score."""
    if length_setting in config.settings:
        raise LongTaskError(f"bench chooses the {length_setting} itself. Leave it out of --set")
    whole_number("longest", longest, 1, 1_000_000)
    name = config.spec.id.replace("/", "-")
    config = config.with_settings(**{length_setting: longest})
    axis = Axis(name, "How long a task can it finish?", config, longest, False, length_setting)
    for length in (longest, 1):
        try:
            axis.at(length).make().close()
        except Exception as error:
            raise LongTaskError(
                f"bench plays {length_setting} from 1 to {longest:,}, and {length_setting}="
                f"{length} fails ({error.__cause__ or error}). Name the keyword that sets a task's "
                "length with --length-setting, and its highest value with --longest"
            ) from error
    return axis


@dataclass(frozen=True)
class Size:
    """Tasks at each length: scored, in the pilot, and on a fixed axis."""

    tasks: int
    pilot: int
    fixed: int
    longest: int
    episodes: int
    """On each rung of a memory axis."""


QUICK_RUNGS = 3
# By whether the run is quick, and the form in which the agent plays.
SIZES = {
    (False, "batch"): Size(800, 64, 4000, 1_000_000, 200),
    (False, "text"): Size(200, 16, 200, 1_000_000, 24),
    (True, "batch"): Size(200, 32, 500, 4096, 50),
    (True, "text"): Size(24, 8, 24, 32, 6),
}


def _apps(capability: str, **settings: float) -> EnvConfig:
    return EnvConfig(
        "LongTaskAssistant-v0", {"capability": capability, "split": "test", **settings}
    )


def _assistant(name: str, question: str, world: EnvConfig | None = None) -> Axis:
    return Axis(name, question, world or _apps(name), longest=256)


_ONLY_THOUGHT = {"clarity": (0.35, 0.65), "trap_kinds": 0, "blind_share": 1.0, "asks": 0}
_OFTEN_MISLED = {"trap_kinds": 8, "irreversible_share": 0.0, "asks": 0}

AXES = {
    axis.name: axis
    for axis in (
        Axis("horizon", "How long a task can it finish?", EnvConfig()),
        Axis(
            "reasoning",
            "Does it think enough, when steps are unclear and no check can help?",
            EnvConfig("LongTaskCalm-v0", _ONLY_THOUGHT),
        ),
        Axis(
            "recovery",
            "Does it find and repair mistakes, when they are common and can be undone?",
            EnvConfig(settings=_OFTEN_MISLED),
        ),
        Axis(
            "noise",
            "Does it cope with failed actions, corrupt observations and distractors?",
            EnvConfig(noise="medium"),
        ),
        Axis("deadlines", "Can it finish in four times a human's time?", EnvConfig(deadline=4)),
        Axis(
            "recall",
            "Can it use what it was shown four steps ago?",
            EnvConfig("LongTaskRecall-v0"),
            longest=4096,
        ),
        Axis(
            "memory",
            "How long a task can it finish, after seven others in the same workplace?",
            EnvConfig("LongTaskCareer-v0"),
            longest=256,
        ),
        Axis(
            "calm",
            "How far is it from the optimum, and what does success cost it?",
            EnvConfig("LongTaskCalm-v0"),
            longest=64,
            fixed=True,
        ),
        _assistant("execution", "Can it carry out a chain of requests?"),
        _assistant("search", "Can it gather facts from several apps?"),
        _assistant("adaptability", "Does it follow a world that answers back?"),
        _assistant("time", "Does it act at the right moment?"),
        _assistant("ambiguity", "Does it ask when a request is unclear?"),
        _assistant(
            "delegation",
            "Can it work through experts, with no app of its own?",
            _apps("mixed", delegated=1.0),
        ),
        Axis("mixed", "What does success cost it?", _apps("mixed"), longest=4, fixed=True),
    )
}


def _ages(rung: int) -> dict[str, Any]:
    return {"age": (rung // 4 + 1 if rung > 4 else 1, rung), "length": 2 * rung + 32}


def _powers(base: int, count: int, first: int = 0) -> tuple[int, ...]:
    return tuple((first or base) * base**power for power in range(count))


_FACTS = "LongTaskMemoryEasy-v0"
_CAREER = EnvConfig(
    "LongTaskAssistant-v1",
    {"difficulty": "easy", "split": "test", "length": 2, "kinds": "recall", "tasks": 12},
)
_MEMORY_AXES = (
    MemoryAxis(
        "duration",
        "For how many steps does it keep one of four facts?",
        EnvConfig(_FACTS),
        10_000,
        by="age",
        unit="steps",
        rungs=_powers(4, 7),
        settings=_ages,
    ),
    MemoryAxis(
        "capacity",
        "How many facts does it hold at once?",
        EnvConfig(_FACTS),
        30,
        by="load",
        unit="facts",
        rungs=_powers(2, 5),
        settings=lambda n: {"facts": n, "age": (1, 6 * n), "length": 16 * n + 32},
    ),
    MemoryAxis(
        "updating",
        "For how many steps does it keep a fact that replaced another?",
        EnvConfig(_FACTS, {"updates": 1.0}),
        10_000,
        by="age",
        unit="steps",
        rungs=_powers(4, 7),
        settings=_ages,
    ),
    MemoryAxis(
        "careers",
        "How many house rules does it hold, once feedback has taught them?",
        EnvConfig("LongTaskCareerEasy-v0"),
        30,
        by="load",
        unit="rules",
        rungs=(1, *_powers(2, 5)),
        settings=lambda n: {"trap_kinds": n, "kinds": min(4 * n, 32), "tasks": 8 * n},
    ),
    MemoryAxis(
        "assistant-duration",
        "Over how many characters does it keep what the user told it?",
        _CAREER,
        1_000_000,
        by="age",
        unit="characters",
        rungs=_powers(4, 4, first=16_384),
        settings=lambda n: {
            "gap_chars": (n // 4 if n > 16_384 else 1, n),
            "tasks": n // 12_000 + 14,
        },
    ),
    MemoryAxis(
        "assistant-capacity",
        "How many of the user's facts does it hold at once?",
        _CAREER.with_settings(gap_chars=1),
        1000,
        by="load",
        unit="facts",
        rungs=(1, *_powers(2, 9), 1000),
        settings=lambda n: {"facts": n},
    ),
)
PROTOCOLS = {1: AXES, 2: AXES | {axis.name: axis for axis in _MEMORY_AXES}}
EVERY_AXIS = PROTOCOLS[max(PROTOCOLS)]
