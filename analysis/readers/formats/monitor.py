"""Stable-Baselines3's Monitor files. Its own loader takes only whole folders, and needs torch."""

import itertools
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from ..cells import Cells, NoRuns
from ..headers import HEADER_ROWS, NotAHeader
from ..log import LogFile
from ..strangers import check_kind
from ..tables import read_table
from ..text import lines

NAME = "sb3-monitor"
COMPANIONS = ("progress.csv",)
_COMMENT = re.compile(r"\W*#.{0,1000}t_start")
_ENV = re.compile(r'"env_id"+:\s*"+([^"]+)"')
_OVER_TRAINING = (
    "A Monitor file holds every episode that was played, so for an agent that was learning, the "
    "figures are an average over its training. evaluations.npz gives them for each checkpoint."
)


def read(log: LogFile) -> Iterator[Cells]:
    comment = _comment(log)
    if comment is None:
        return
    try:
        cells = read_table(log.path, log.choose, log.encoding)
    except NotAHeader as error:
        if log.choose.named:
            raise
        raise NoRuns(
            f"{log.path} is a Monitor file that doesn't say which episodes succeeded. Log that "
            "with Monitor(env, path, info_keywords=('is_success',)) or, if the return is 0 or 1, "
            "use --column success=r"
        ) from error
    if cells.frame.empty:
        raise NoRuns(f"{log.path} has no episodes yet. Wait for one to end, or leave it out")

    env = _ENV.search(comment)
    if env and "env" not in cells.frame and "env" not in log.choose.given:
        frame = cells.frame.assign(env=env[1])
        cells = replace(cells, frame=frame, headers={**cells.headers, "env": "env_id"})
    # A vector env writes 0.monitor.csv, 1.monitor.csv and so on, all of one agent.
    name = re.sub(r"\.?monitor$", "", log.path.stem)
    home = log.folder / name if name and not name.isdecimal() else log.folder
    yield replace(cells, home=home, notes=(_OVER_TRAINING,))


def _comment(log: LogFile) -> str | None:
    """The line of JSON that Monitor writes above the header. A spreadsheet may put others first."""
    if log.path.suffix.lower() not in (".csv", ".tsv"):
        return None
    check_kind(log.path)
    with closing(lines(log.path, log.encoding)) as text:
        return next(filter(_COMMENT.match, itertools.islice(text, HEADER_ROWS)), None)
