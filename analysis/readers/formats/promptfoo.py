"""promptfoo's results. It gives a pass rate for each pair of a provider and a prompt.

A test that ended in an error counts against that rate.
"""

from collections.abc import Iterator

from ....core.identity import Identity
from ..cells import Cells
from ..documents import Record, get
from ..log import LogFile

NAME = "promptfoo"
_PROVIDER = "provider.label or provider.id"
_ERROR = 2
"""The ``failureReason`` of a test that couldn't be run. A failed assertion has 1."""


def read(log: LogFile) -> Iterator[Cells]:
    if not log.has("results.results.0.provider", "results.results.0.success"):
        return
    for identity, tests in log.by_identity(_identify, "results", "results"):
        yield log.cells(
            tests,
            {"agent": _PROVIDER, "task_id": "testIdx", "success": "success"},
            derive=_derive,
            is_scored_error=lambda test: test.get("failureReason") == _ERROR,
            identity=identity,
            place=log.path.resolve(),  # Another evaluation numbers its own tests and prompts.
        )


def _identify(test: Record) -> Identity:
    return Identity.of({"promptIdx": test.get("promptIdx"), "prompt": get(test, "prompt.label")})


def _derive(test: Record) -> Record:
    return {_PROVIDER: get(test, "provider.label") or get(test, "provider.id") or test["provider"]}
