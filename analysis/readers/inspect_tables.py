"""Inspect's ``samples_df``, where ``id`` names the task and ``task_id`` the whole evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from .cells import Cells, listing
from .headers import NotAHeader, plain

NAME = "inspect-samples"
_OWN = ("id", "epoch", "task_name", "eval_id")
_ABOUT_SCORES = ("_answer", "_explanation", "_metadata", "_reason")


def wants(header: str) -> bool:
    return plain(header) in map(plain, _OWN) or _is_score(header)


def headers(
    header: Sequence[Any], usual: Mapping[str, Sequence[str]], given: Mapping[str, Any]
) -> Mapping[str, Sequence[str]]:
    """The usual headers, with Inspect's too if the table may be one of its own."""
    keys = set(map(plain, header))
    if not {"id", "epoch"} <= keys:
        return usual
    own = {name: (name,) for name in _OWN}
    if "task_id" in given:
        del own["id"]
    scores = list(filter(_is_score, header))
    has_outcome = "success" in given or any(plain(name) in keys for name in usual["success"])
    if len(scores) > 1 and not has_outcome:
        raise NotAHeader(
            f"there are several scores ({listing(scores)}). Choose one with --column "
            "success=HEADER or, in a data frame, rename it to 'success'",
            len(usual),
        )
    tasks = [name for name in usual["task_id"] if name not in _OWN]
    return {**usual, **own, "task_id": tasks, "success": (*usual["success"], *scores)}


def is_inspects(cells: Cells) -> bool:
    """Whether the table is one of Inspect's: it has epochs, and an eval_id or ids of tasks."""
    frame = cells.frame
    return "epoch" in frame and ("eval_id" in frame or _ids_name_tasks(frame))


def adapt(cells: Cells) -> Cells:
    """The cells with our columns alone, filled from Inspect's if the table is its own."""
    frame = cells.frame
    own = [name for name in _OWN if name in frame]
    if not own:
        return cells
    ours = frame.drop(columns=own)
    has_both_ids = "task_id" in frame and "id" in frame
    notes = list(cells.notes)
    if not is_inspects(cells):
        if has_both_ids:
            notes.append(
                f"{cells.source}: the tasks are taken from 'task_id'. If the table is from "
                "Inspect, use --column task_id=id."
            )
        return replace(cells, frame=ours, notes=tuple(notes))

    moves = {"task_id": "id"}  # From our column to Inspect's that fills it.
    if "env" not in frame:
        moves["env"] = "task_name"
    if "agent" not in frame and "eval_id" in frame and frame["eval_id"].nunique() > 1:
        moves["agent"] = "eval_id"  # They may well be of different models.
    new_headers = dict(cells.headers)
    for name, header in moves.items():
        if header in frame:
            ours[name] = frame[header]
            new_headers[name] = cells.headers[header]
    if has_both_ids:
        notes.append(
            f"{cells.source}: the tasks are taken from 'id', since in Inspect's tables 'task_id' "
            "names a whole evaluation. To overrule that, use --column task_id=task_id."
        )
    return replace(cells, frame=ours, headers=new_headers, notes=tuple(notes), rate_by_task=True)


def _is_score(header: Any) -> bool:
    name = str(header).strip().casefold()
    return name.startswith("score_") and not name.endswith(_ABOUT_SCORES)


def _ids_name_tasks(frame: pd.DataFrame) -> bool:
    """Whether the ``id`` column names Inspect's samples, and doesn't just number the rows.

    Every sample has an epoch 1, and shares it with others. Row numbers aren't like that.
    """
    if "id" not in frame:
        return False
    text = frame.filter(["agent", "task_id", "epoch"]).astype(str)
    epochs = pd.to_numeric(text["epoch"], errors="coerce").fillna(1)
    first_epochs = epochs.groupby(frame["id"].astype(str).to_numpy()).min()
    return bool((first_epochs == 1).mean() > 0.9 and text.duplicated().any())
