"""What is found in tasks that go on after a mistake, beside their hazard."""

from collections.abc import Mapping
from typing import Any

from .along_task import constant_share, hazard_by_span
from .dependence import STRICT_ALPHA, dependence, planted_effect
from .marks import StepMarks

LIKELIHOOD = "every_step"
"""What an analysis says that such an agent's figures rest on."""
TESTS = ("dependence", "constant_hazard", "planted")
"""The keys of `describe` that hold a test, each with its ``verdict``, ``p`` and ``sentence``."""


def describe(marks: StepMarks) -> dict[str, Any]:
    """The keys that ``eval`` and ``analyze`` both give. ``planted`` is None if no error was."""
    tests = {"dependence": dependence(marks), "constant_hazard": constant_share(marks)}
    return {
        "t50_withheld": _why_no_half_life(**tests),
        **tests,
        "planted": planted_effect(marks),
        "hazard_by_step": hazard_by_span(marks),
    }


def why_no_half_life(marks: StepMarks) -> str | None:
    """Why the share of wrong steps doesn't tell when the first mistake comes, if it doesn't."""
    return _why_no_half_life(dependence(marks), constant_share(marks))


def _why_no_half_life(dependence: dict[str, Any], constant_hazard: dict[str, Any]) -> str | None:
    if dependence["verdict"] == "dependent":
        return "mistakes depend on earlier ones"
    if constant_hazard["p"] is not None and constant_hazard["p"] < STRICT_ALPHA:
        return "hazard changes along the task"
    return None


def withheld_sentence(reason: str) -> str:
    return (
        f"The half-life is withheld because {reason}, so the share of wrong steps doesn't tell "
        "when the first comes. To measure it, end each task at its first mistake (on_mistake=end)."
    )


def sentences(summary: Mapping[str, Any]) -> list[str]:
    """What each test found, from a summary that has the keys of `describe`."""
    return [summary[test]["sentence"] for test in TESTS if summary[test]]
