"""``longtask sweep planted-errors``: does an agent err more after it is shown errors of its own?"""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...analysis.estimators.account import at_risk
from ...analysis.estimators.dependence import planted_effect
from ...analysis.estimators.hazard import hazard_ratio
from ...analysis.estimators.intervals import Estimate
from ...analysis.estimators.marks import StepMarks, goes_on
from ...analysis.estimators.shapes import ALPHA, holm
from ...analysis.reports import step_plots
from ...analysis.reports.page import new_figure
from ...analysis.words import column, p_value
from ...core.errors import LongTaskError, number
from ...runner.config import EnvConfig
from .one_agent import Cell, OneAgentSweep, Results, measured

SHARE = "planted_errors"
SHARES = (0.25, 0.5)
_LINES = {
    "hazard": "All steps",
    "hazard_planted": "Just after one",
    "hazard_unplanted": "Other steps",
}


class PlantedSweep(OneAgentSweep):
    """Each share of planted errors is tested in two ways.

    Against a run with none, which shows any effect, however slow. And within its own run, where
    the steps that came with a planted error are compared with the others.
    """

    name = "planted-errors"
    title = "Does the agent err more after seeing errors?"
    caption = "Hazard against the share of earlier answers that were shown wrong."
    default_agent = "fallible:error_rate=0.1,after_planted=0.3"
    ledger_settings: ClassVar = {"on_mistake": "continue"}

    def vary(self, world: EnvConfig, values: Sequence[Any] | None) -> dict[str, list]:
        if SHARE in world.settings:
            raise LongTaskError(f"this sweep varies {SHARE}. List them after --planted-errors")
        shares = [number("a planted share", share, 0, 1) for share in values or SHARES]
        if not any(shares):
            raise LongTaskError("--planted-errors needs a share above 0, as in 0.25 0.5")
        return {SHARE: [0, *filter(None, sorted(shares))]}

    def findings(self, cells: list[Cell]) -> Results:
        control = cells[0]
        points = [measured(cell) | _tests(cell, control) for cell in cells]
        verdict, p, sentence = _strongest_evidence(points)
        return {"points": points, "verdict": verdict, "p": p, "sentences": [sentence]}

    def table(self, results: Results) -> pd.DataFrame:
        points = pd.DataFrame(results["points"])
        titles = _LINES | {"hazard": "Hazard", "ratio": "Over that with none"}
        shown = pd.DataFrame({"Planted": points[SHARE].map("{:g}".format)})
        shown["Steps"] = points["exposure"].map("{:,}".format)
        for name in ("hazard", "ratio", "hazard_planted", "hazard_unplanted"):
            if points[f"{name}_high"].notna().any() or name == "hazard":
                shown[titles[name]] = column(points, *Estimate().fields(name))
        return shown

    def draw(self, results: Results) -> Figure:
        points = pd.DataFrame(results["points"])
        figure, axes = new_figure(height=3.4)
        handles = {}
        for index, (name, label) in enumerate(_LINES.items()):
            if points[f"{name}_high"].notna().any():
                columns = list(Estimate().fields(name))
                shade = step_plots.colour(index)
                handles[label] = step_plots.points(axes, points[SHARE], points, columns, shade)
        axes.set(xlabel="Share of planted errors", ylabel=step_plots.LABELS["hazard"])
        axes.set_ylim(bottom=0)
        step_plots.legend(figure, handles)
        return figure


def _tests(cell: Cell, control: Cell) -> Results:
    """A point's comparison with the control, and that among its own steps."""
    found = Estimate().fields("ratio") | {"p": None, "within_p": None}
    found |= Estimate().fields("hazard_planted") | Estimate().fields("hazard_unplanted")
    if cell is control or not cell.is_measured:
        return found
    between = hazard_ratio(cell.records, control.records)
    found |= Estimate(between.ratio, between.low, between.high).fields("ratio")
    found["p"] = between.p
    within = planted_effect(StepMarks.of(at_risk(cell.records))) if goes_on(cell.records) else None
    if within:
        found |= {key: value for key, value in within.items() if key.startswith("hazard_")}
        found["within_p"] = within["p"]
    return found


def _strongest_evidence(points: list[Results]) -> tuple[str | None, float | None, str]:
    """The verdict, p-value and sentence of the most telling test, with Holm's adjustment."""
    control, *others = points
    tests = [(point, key) for point in reversed(others) for key in ("p", "within_p")]
    adjusted = holm(np.array([point[key] for point, key in tests], float))
    if np.isnan(adjusted).all():
        return None, None, "There are too few mistakes, or right steps, to test the effect."
    point, key = tests[int(np.nanargmin(adjusted))]
    p = float(np.nanmin(adjusted))

    share = f"with a share of {point[SHARE]:g} planted"
    if key == "p":
        with_errors = Estimate.read(point, "hazard")
        without = Estimate.read(control, "hazard")
        evidence = f"{share}, hazard is {with_errors}, against {without} with none"
    else:
        with_errors = Estimate.read(point, "hazard_planted")
        without = Estimate.read(point, "hazard_unplanted")
        evidence = f"{share}, hazard is {with_errors} just after one and {without} on other steps"
    if p >= ALPHA:
        verdict = "not rejected"
        finding = "Planted errors aren't shown to change the hazard. The strongest sign"
    else:
        verdict = "more" if (with_errors.value or 0) > (without.value or 0) else "fewer"
        finding = f"The agent makes {verdict} mistakes after seeing errors"
    return verdict, p, f"{finding}: {evidence} ({p_value(p, adjusted=True)})."
