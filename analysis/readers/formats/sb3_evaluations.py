"""The ``evaluations.npz`` of Stable-Baselines3's EvalCallback: episodes at each checkpoint."""

import zipfile
import zlib
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ....core.errors import LongTaskError
from ..cells import Cells, NoRuns, listing
from ..log import LogFile
from ..text import check_unpacked_size

NAME = "sb3-evaluations"


def read(log: LogFile) -> Iterator[Cells]:
    if log.path.suffix.lower() != ".npz":
        return
    field = log.choose.named.get("success", "successes")
    try:
        check_unpacked_size(log.path)
        with np.load(log.path, allow_pickle=False) as arrays:
            if "timesteps" not in arrays or "results" not in arrays:
                return
            if field not in arrays:
                raise NoRuns(
                    f"{log.path} has no {field!r}, only {listing(arrays)}. EvalCallback stores "
                    "successes if the env's info has is_success. If the return is 0 or 1, use "
                    "--column success=results"
                )
            steps = arrays["timesteps"]
            outcomes = arrays[field]
            shape = arrays["results"].shape
    except LongTaskError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise NoRuns(
            f"{log.path} is not an archive of plain arrays ({error}). Copy it again. Pickled "
            "arrays are never loaded, since they could run code"
        ) from error
    if outcomes.shape != shape or len(shape) != 2 or steps.shape != shape[:1]:
        raise NoRuns(
            f"{log.path} doesn't have {field!r} for every episode of every checkpoint, so the rate "
            "is unknown. Have the env give is_success at the end of each episode"
        )

    frame = pd.DataFrame({"train_steps": np.repeat(steps, shape[1]), "success": outcomes.ravel()})
    frame.index += 1
    home = log.folder if log.path.stem == "evaluations" else log.folder / log.path.stem
    headers = {"train_steps": "timesteps", "success": field}
    # The place keeps these apart from the episodes of training, in Monitor files beside them.
    yield Cells(frame, headers, str(log.path), home=home, place=log.path.resolve())
