"""What is played. Any change to it, or to how it is measured, needs a new ``PROTOCOL``."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from ...core.errors import unknown
from ...runner.config import EnvConfig

PROTOCOL = 3
MAX_LENGTH = 1_000_000


@dataclass(frozen=True)
class Axis:
    """A world, and what it asks.

    Attributes:
        block: The block of test seeds that is scored. The pilot has the next.
        shortest: The shortest task that is ever played.
        longest: The longest.
        fixed: Every agent plays just the longest, and no horizon is measured.
        length_setting: The env's keyword that sets the length of a task.
    """

    name: str
    question: str
    world: EnvConfig
    _: KW_ONLY
    block: int
    shortest: int = 1
    longest: int = MAX_LENGTH
    fixed: bool = False
    length_setting: str = "length"

    def at(self, length: int) -> EnvConfig:
        return self.world.with_settings(**{self.length_setting: length})

    @property
    def floor(self) -> str:
        """The agent that scores 0."""
        return self.world.traits.floor_agent


@dataclass(frozen=True, kw_only=True)
class MemoryAxis(Axis):
    """A ladder of demands on memory. Its figure is where the miss rate is halfway to chance.

    Attributes:
        longest: A figure past it is given as "above" it. The top rung reaches a little further.
        by: What the miss rate is read against.
        rungs: Each tests the ages or loads between the one below it and itself.
        settings: From a rung to the env's settings for it.
    """

    by: Literal["age", "load"]
    unit: str
    rungs: tuple[int, ...]
    settings: Callable[[int], dict[str, Any]]

    def at(self, length: int) -> EnvConfig:
        """The world for one rung. Here ``length`` is that rung: an age or a load."""
        return self.world.with_settings(**self.settings(length))


@dataclass(frozen=True)
class SampleSize:
    """How much an agent plays.

    Attributes:
        tasks: At each length that is scored.
        pilot: Tasks at each length of the pilot.
        fixed: Tasks on a fixed axis.
        longest: No longer task is played.
        episodes: On each rung of a memory axis.
    """

    tasks: int
    pilot: int
    fixed: int
    longest: int
    episodes: int


# By the form in which the agent plays.
FULL_SIZES = {
    "batch": SampleSize(tasks=800, pilot=64, fixed=4000, longest=MAX_LENGTH, episodes=200),
    "text": SampleSize(tasks=200, pilot=16, fixed=200, longest=MAX_LENGTH, episodes=24),
}
QUICK_SIZES = {
    "batch": SampleSize(tasks=200, pilot=32, fixed=500, longest=4096, episodes=50),
    "text": SampleSize(tasks=24, pilot=8, fixed=24, longest=32, episodes=6),
}
QUICK_RUNGS = 3
"""A quick run plays only this many of a memory axis's lowest rungs."""


def _assistant(**settings: Any) -> EnvConfig:
    return EnvConfig("LongTaskAssistant-v1", {"split": "test", **settings})


def _capability_axis(name: str, question: str, block: int) -> Axis:
    return Axis(name, question, _assistant(capability=name), block=block, longest=256)


_CHAIN_AXES = (
    Axis("horizon", "How long a task can it finish?", EnvConfig(), block=1000),
    Axis(
        "reasoning",
        "Does it think enough, when steps are unclear and no check can help?",
        EnvConfig(
            "LongTaskCalm-v0",
            {"clarity": (0.35, 0.65), "trap_kinds": 0, "blind_share": 1.0, "asks": 0},
        ),
        block=1002,
    ),
    Axis(
        "recovery",
        "Does it find and repair mistakes, when they are common and can be undone?",
        EnvConfig(settings={"trap_kinds": 8, "irreversible_share": 0.0, "asks": 0}),
        block=1004,
    ),
    Axis(
        "noise",
        "Does it cope with failed actions, corrupt observations and distractors?",
        EnvConfig(noise="medium"),
        block=1006,
    ),
    Axis(
        "deadlines",
        "Can it finish in four times a human's time?",
        EnvConfig(deadline=4),
        block=1008,
    ),
    Axis(
        "recall",
        "Can it use what it was shown four steps ago?",
        EnvConfig("LongTaskRecall-v0"),
        block=1010,
        longest=4096,
    ),
    Axis(
        "memory",
        "How long a task can it finish, after seven others in the same workplace?",
        EnvConfig("LongTaskCareer-v0"),
        block=1012,
        longest=256,
    ),
    Axis(
        "calm",
        "How far is it from the optimum, and what does success cost it?",
        EnvConfig("LongTaskCalm-v0"),
        block=1014,
        longest=64,
        fixed=True,
    ),
)

_ASSISTANT_AXES = (
    _capability_axis("execution", "Can it carry out a chain of requests?", block=1016),
    _capability_axis("search", "Can it gather facts from several apps?", block=1018),
    _capability_axis("adaptability", "Does it follow a world that answers back?", block=1020),
    _capability_axis("time", "Does it act at the right moment?", block=1022),
    _capability_axis("ambiguity", "Does it ask when a request is unclear?", block=1024),
    Axis(
        "delegation",
        "Can it work through experts, with no app of its own?",
        _assistant(capability="mixed", delegated=1.0),
        block=1026,
        longest=256,
    ),
    Axis(
        "mixed",
        "What does success cost it?",
        _assistant(capability="mixed"),
        block=1028,
        longest=4,
        fixed=True,
    ),
)

_AGE_RUNGS = (4, 16, 64, 256, 1024, 4096, 16_384)
_GAP_RUNGS = (16_384, 65_536, 262_144, 1_048_576)
_FACTS_WORLD = EnvConfig("LongTaskMemoryEasy-v0")
_ASSISTANT_CAREER = _assistant(difficulty="easy", length=2, kinds="recall", tasks=12)


def _facts_aged(steps: int) -> dict[str, Any]:
    """Ages from just above the rung below up to ``steps``, in a task over twice as long."""
    youngest = 1 if steps == _AGE_RUNGS[0] else steps // 4 + 1
    return {"age": (youngest, steps), "length": 2 * steps + 32}


def _facts_held(facts: int) -> dict[str, Any]:
    """Ages and length grow with the number of facts, so that they can all be held at once."""
    return {"facts": facts, "age": (1, 6 * facts), "length": 16 * facts + 32}


def _house_rules(rules: int) -> dict[str, Any]:
    """Each house rule is one kind of step that is a trap. The career grows with their number."""
    return {"trap_kinds": rules, "kinds": min(4 * rules, 32), "tasks": 8 * rules}


def _user_facts_aged(characters: int) -> dict[str, Any]:
    """Gaps from the rung below up to ``characters``, with a further task for each 12,000."""
    youngest = 1 if characters == _GAP_RUNGS[0] else characters // 4
    return {"gap_chars": (youngest, characters), "tasks": characters // 12_000 + 14}


def _user_facts_held(facts: int) -> dict[str, Any]:
    return {"facts": facts}


_MEMORY_AXES = (
    MemoryAxis(
        "duration",
        "For how many steps does it keep one of four facts?",
        _FACTS_WORLD,
        block=2030,
        longest=10_000,
        by="age",
        unit="steps",
        rungs=_AGE_RUNGS,
        settings=_facts_aged,
    ),
    MemoryAxis(
        "capacity",
        "How many facts does it hold at once?",
        _FACTS_WORLD,
        block=2032,
        longest=30,
        by="load",
        unit="facts",
        rungs=(2, 4, 8, 16, 32),
        settings=_facts_held,
    ),
    MemoryAxis(
        "updating",
        "For how many steps does it keep a fact that replaced another?",
        _FACTS_WORLD.with_settings(updates=1.0),
        block=2034,
        longest=10_000,
        by="age",
        unit="steps",
        rungs=_AGE_RUNGS,
        settings=_facts_aged,
    ),
    MemoryAxis(
        "careers",
        "How many house rules does it hold, once feedback has taught them?",
        EnvConfig("LongTaskCareerEasy-v0"),
        block=2036,
        longest=30,
        by="load",
        unit="rules",
        rungs=(1, 2, 4, 8, 16, 32),
        settings=_house_rules,
    ),
    MemoryAxis(
        "assistant-duration",
        "Over how many characters does it keep what the user told it?",
        _ASSISTANT_CAREER,
        block=2038,
        longest=1_000_000,
        by="age",
        unit="characters",
        rungs=_GAP_RUNGS,
        settings=_user_facts_aged,
    ),
    MemoryAxis(
        "assistant-capacity",
        "How many of the user's facts does it hold at once?",
        _ASSISTANT_CAREER.with_settings(gap_chars=1),
        block=2040,
        longest=1000,
        by="load",
        unit="facts",
        rungs=(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1000),
        settings=_user_facts_held,
    ),
)

AXES: dict[str, Axis] = {
    axis.name: axis for axis in (*_CHAIN_AXES, *_ASSISTANT_AXES, *_MEMORY_AXES)
}


def choose_axes(names: Sequence[str]) -> list[Axis]:
    """The named axes, in the protocol's order."""
    for name in names:
        if name not in AXES:
            raise unknown("axis", name, AXES)
    return [axis for name, axis in AXES.items() if name in names]
