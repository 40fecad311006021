"""Tables in which several columns could be the outcome, such as ``score`` beside ``resolved``."""

import re
import shlex
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import LongTaskError
from . import values
from .cells import Cells
from .headers import plain

_OUTCOME = re.compile(
    r"(is|was|task)?(success|successful|succeeded|resolved|solved|pass|passed|correct|won|win)"
    r"|outcome|result|verdict|grade|score|reward|acc|accuracy|exactmatch|em"
)
_VAGUE = ("score", "outcome")
"""Headers that we take for the outcome only for want of a plainer one."""


def may_be_outcome(header: Any) -> bool:
    return bool(_OUTCOME.fullmatch(plain(str(header).rpartition(".")[2])))


def check_rivals(cells: Cells, runs: pd.DataFrame) -> list[str]:
    """Notes on other columns that give other outcomes. Refuses if one is as likely to be meant."""
    if "success" not in cells.frame:
        return []
    chosen = cells.headers["success"]
    success = runs["success"].to_numpy(float)
    is_vague = plain(chosen) in _VAGUE
    notes = []
    for header in filter(may_be_outcome, cells.others):
        rival = values.as_scores(cells.others[header])
        if rival is None or not (np.abs(rival - success) > 1e-6).any():
            continue
        is_verdict = np.isin(rival[~np.isnan(rival)], (0, 1)).all()
        means = (
            f"{cells.source}: {chosen!r} (mean {np.nanmean(success):.3g}) and {header!r} "
            f"(mean {np.nanmean(rival):.3g}) could each be the outcome, and they disagree"
        )
        # A "success" that is always true may say only that the run didn't crash.
        if is_verdict and (is_vague or np.nanmin(success) == 1):
            raise LongTaskError(
                f"{means}. Choose with {_flag(header)} or {_flag(chosen)}. In a data frame, keep "
                "only one, and call it 'success'"
            )
        if is_verdict or is_vague:
            notes.append(f"{means}. {chosen!r} is used. For the other, add {_flag(header)}.")
    return notes


def _flag(header: str) -> str:
    return f"--column success={shlex.quote(header)}"
