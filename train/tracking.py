"""Sending a run's rows, tables and plots to Weights & Biases."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from PIL import Image

from ..analysis.reports.page import figure_bytes
from ..core.errors import LongTaskError, require
from ..core.runs import RunFolder

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure
    from wandb import Run


class Tracker:
    """Sends rows and plots to a W&B run, if there is one."""

    def __init__(self, run: "Run | None" = None) -> None:
        self._run = run

    def log(self, row: dict[str, Any]) -> None:
        """Send a row of ``hazard.csv``."""
        if self._run is not None:
            self._run.log(_without_none(row), step=row["train_steps"], commit=True)

    def conclude(self, values: dict[str, Any], tables: dict[str, "pd.DataFrame"]) -> None:
        """Send final values, and data frames as tables."""
        if self._run is not None:
            wandb = require("wandb", "train")
            sent = {name: wandb.Table(dataframe=table) for name, table in tables.items()}
            self._run.log(_without_none(values) | sent)

    def show(self, figures: dict[str, "Figure"]) -> None:
        """Send a report's plots."""
        if self._run is not None:
            wandb = require("wandb", "train")
            images = {}
            for name, figure in figures.items():
                picture = Image.open(io.BytesIO(figure_bytes(figure, "png")))
                images[f"plots/{name}"] = wandb.Image(picture)
            self._run.log(images)


def _without_none(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


@contextmanager
def track(run: RunFolder, mode: str) -> Iterator[Tracker]:
    """A W&B run under the run folder. Only "online" uses the network."""
    if mode == "disabled":
        yield Tracker()
        return
    if mode == "offline":
        os.environ["WANDB_ERROR_REPORTING"] = "false"
    wandb = require("wandb", "train")
    # System monitoring probes cloud hosts and stores the command line; neither is wanted.
    settings = wandb.Settings(
        mode=mode,
        silent=mode == "offline",
        console="off",
        x_disable_stats=True,
        x_disable_meta=True,
        x_disable_machine_info=True,
        disable_git=True,
    )
    try:
        started = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "longtask"),
            name=run.path.resolve().name,
            dir=run.path,
            config=run.settings,  # Their secrets are blanked.
            mode=mode,
            settings=settings,
        )
    except wandb.errors.Error as error:
        raise LongTaskError(
            f"W&B didn't start ({error}). Run `wandb login`, or use --wandb offline; "
            "then go on with --resume"
        ) from error
    # Finished by hand, since in a ``with`` block W&B would print the traceback of any error.
    exit_code = 1
    try:
        yield Tracker(started)
        exit_code = 0
    finally:
        started.finish(exit_code)
