"""A task's return, recovered from its episode record."""

from typing import TYPE_CHECKING

import numpy as np

from ...core.errors import LongTaskError
from ...core.jit import kernel
from ...core.keyed import scramble
from ...envs.chain.actions import STEP_REWARD
from ...envs.chain.content import is_irreversible
from ...envs.chain.settings import Settings

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


def returns(records: "pd.DataFrame | pa.Table", settings: Settings) -> np.ndarray:
    """The sum of rewards of each task, whichever agent played it.

    Args:
        records: Episode records of a chain world, as a DataFrame or an Arrow table.
        settings: Those of the env that was played: ``env.unwrapped.settings``.
    """
    success = np.asarray(records["success"])
    if success.dtype != bool and not all(isinstance(item, bool | np.bool_) for item in success):
        raise LongTaskError("a task that wasn't scored has no return; drop rows with no success")
    success = success.astype(bool)
    if settings.reward == "success":
        return success.astype(float)
    tasks = np.asarray(records["task_id"]).astype(np.int64)
    banked = np.array(records["progress"], np.int64)  # A copy, which is cut back in place.
    _last_banked(tasks, success, float(settings.irreversible_share), banked)
    return STEP_REWARD * banked - np.asarray(records["cost"], float)


@kernel
def _last_banked(tasks: np.ndarray, success: np.ndarray, share: float, steps: np.ndarray) -> None:
    """Cut each failed task's progress back to its last irreversible step."""
    for row in range(len(tasks)):
        if success[row]:
            continue
        content = scramble(tasks[row])
        while steps[row] > 0 and not is_irreversible(content, steps[row] - 1, share):
            steps[row] -= 1
