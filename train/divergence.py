"""The error that every learner raises when its loss is no longer a number."""

from ..core.errors import LongTaskError


class Diverged(LongTaskError):
    """The loss or its gradient is infinite or not a number."""


def diverged(steps: int) -> Diverged:
    return Diverged(
        f"the loss is not a number after {steps:,} steps. The last checkpoint is kept. Check that "
        "the env's rewards and observations are finite, or train anew with a lower "
        "--hyper learning_rate"
    )
