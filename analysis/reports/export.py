"""Writing an analysis to a folder, without ever replacing what something else wrote."""

import json
import os
from contextlib import ExitStack
from pathlib import Path

from ...core.errors import LongTaskError
from ...core.files import whole_file
from ...core.runs import MANIFEST
from .page import figure_bytes, render_page
from .report import AnalysisReport, Findings
from .tables import csv

RESULTS = "analysis.json"


def earlier_files(folder: Path) -> list[Path]:
    """What an earlier analysis wrote in the folder. Refuses a folder that isn't ours to write."""
    fix = "which analyze never overwrites. Choose another --out"
    if folder.is_file():
        raise LongTaskError(f"{folder} is a file, {fix}")
    if (folder / MANIFEST).exists() or (folder / "episodes").exists():
        raise LongTaskError(f"{folder} holds a run, {fix}, such as {folder / 'analysis'}")
    try:
        names = set(json.loads((folder / RESULTS).read_bytes())["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError, RecursionError):
        names = set()
    places = [folder / RESULTS, folder / "report.html"]
    places += [*folder.glob("tables/[!.]*"), *folder.glob("plots/[!.]*")]
    found = [path for path in places if path.exists()]
    for path in found:
        if path.relative_to(folder).as_posix() not in names:
            raise LongTaskError(f"{path} is not from an earlier analysis, and is a file {fix}")
    return found


def save(analysis: Findings, folder: Path) -> Path:
    """Write the report, tables, plots and JSON in place of any earlier ones. Returns the report."""
    earlier = earlier_files(folder)
    report = AnalysisReport(analysis)
    subtitle = "longtask analyze. Ranges in brackets are 95% intervals."
    files = {"report.html": render_page("Horizons and hazards", report.sections, subtitle).encode()}
    for name, table in analysis.tables.items():
        files[f"tables/{name}.csv"] = csv(table).encode()
    for name, figure in report.figures.items():
        files |= {f"plots/{name}.{kind}": figure_bytes(figure, kind) for kind in ("svg", "png")}

    results = analysis.to_dict() | {"files": [RESULTS, *files]}
    files[RESULTS] = (json.dumps(results, indent=2, allow_nan=False) + "\n").encode()

    # Nothing is replaced until all is on disk, so a full disk leaves the earlier analysis whole.
    # The list of files then goes first, so that it covers all there is wherever the process dies.
    with ExitStack() as drafts:
        for name, content in files.items():
            with drafts.enter_context(whole_file(folder / name)).open("wb") as draft:
                draft.write(content)
                draft.flush()
                os.fsync(draft.fileno())
        for path in earlier:
            if path.relative_to(folder).as_posix() not in files:
                path.unlink()
    return folder / "report.html"
