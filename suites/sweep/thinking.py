"""``longtask sweep thinking``: hazard against the budget for thought, under each clock."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...analysis.estimators.hazard import hazard_ratio
from ...analysis.estimators.intervals import Estimate
from ...analysis.estimators.shapes import ALPHA
from ...analysis.reports import step_plots
from ...analysis.reports.page import new_figure
from ...analysis.words import MISSING, column, figures
from ...core.errors import LongTaskError, number
from ...runner.config import EnvConfig
from .one_agent import Cell, OneAgentSweep, Results, measured

BUDGET = "thinking_tokens"
PACE = "seconds_per_token"
BUDGETS = (0, 32, 64, 128, 256, 512, 1024)
SECONDS_PER_TOKEN = 0.02
_NO_CLOCK = (
    f"The env has no setting {PACE}, so no running clock was played. If the agent can charge for "
    f"its thought, mark the place in --agent, as in react:{PACE}={{{PACE}}}."
)
_HAZARD = ("hazard", "hazard_low", "hazard_high")


class ThinkingSweep(OneAgentSweep):
    name = "thinking"
    title = "What does thought buy, and where does it stop paying?"
    caption = (
        "Hazard against the budget for thought, and against what a step took. A line joins the "
        "budgets in order, so it turns back where a larger one took less."
    )
    default_agent = "fallible:error_rate=0.5,halving_tokens=32,floor=0.02"
    ledger_settings: ClassVar = {"on_mistake": "continue", "deadline_seconds": 10}

    def vary(self, world: EnvConfig, values: Sequence[Any] | None) -> dict[str, list]:
        if BUDGET in world.settings:
            raise LongTaskError(f"this sweep varies {BUDGET}. List them after --thinking-tokens")
        vary = {BUDGET: _in_order(values or BUDGETS)}
        pace = number(PACE, world.settings.get(PACE, SECONDS_PER_TOKEN), 0, 60)
        if PACE not in world.settings and self.refusal(world, PACE, pace):
            return vary  # Nothing charges for thought, so there is only the instant clock.
        return {PACE: [0, pace] if pace else [0]} | vary

    def findings(self, cells: list[Cell]) -> Results:
        clocks = {}
        for clock in dict.fromkeys(map(_clock, cells)):
            own = [cell for cell in cells if _clock(cell) == clock and cell.is_measured]
            clocks[clock] = _where_thought_stops_paying(clock, own)
        sentences = [found["sentence"] for found in clocks.values()]
        pace = cells[-1].point.get(PACE)
        if pace is None:
            sentences.append(_NO_CLOCK)
        elif pace:
            sentences.append(f"The running clock charges {pace:g} s for a token of thought.")
        return {
            "points": [{"clock": _clock(cell)} | measured(cell) for cell in cells],
            "clocks": clocks,
            "sentences": sentences,
        }

    def table(self, results: Results) -> pd.DataFrame:
        points = pd.DataFrame(results["points"])
        shown = pd.DataFrame(
            {
                "Clock": points["clock"],
                "Budget": [_budget_name(point[BUDGET]) for point in results["points"]],
                "Hazard": column(points, *_HAZARD),
                "Steps": points["exposure"].map("{:,}".format),
                "Failed": points["mistakes_by_cause"].map(_causes_in_words),
            }
        )
        costs = {
            "thoughts_per_step": "Thought a step",
            "cost_per_step": "Cost a step",
            "cost": "Cost",
        }
        for name, title in costs.items():
            if points[name].astype(float).gt(0).any():
                shown[title] = points[name].map(figures)
        return shown

    def draw(self, results: Results) -> Figure:
        points = pd.DataFrame(results["points"])
        names = list(dict.fromkeys(_budget_name(point[BUDGET]) for point in results["points"]))
        is_priced = points["cost_per_step"].astype(float).gt(0).any()
        spent = "cost_per_step" if is_priced else "thoughts_per_step"
        figure, (by_budget, by_cost) = new_figure(2, height=3.6, sharey=True)
        handles = {}
        for index, (clock, line) in enumerate(points.groupby("clock", sort=False)):
            shade = step_plots.colour(index)
            places = np.arange(len(line)) + 0.08 * index  # So that lines which coincide both show.
            handles[f"{clock} clock"] = step_plots.points(by_budget, places, line, _HAZARD, shade)
            step_plots.points(by_cost, line[spent].astype(float), line, _HAZARD, shade)
            found = results["clocks"][clock]
            if found["verdict"] == "stops paying":
                place = places[names.index(_budget_name(found["enough"]))]
                mark = by_budget.axvline(place, color=shade, linestyle=":", linewidth=1)
                handles[f"{clock}: stops paying"] = mark
        by_budget.set_xticks(range(len(names)), [step_plots.shorten(name, 10) for name in names])
        by_budget.set(xlabel="Budget for thought", ylabel=step_plots.LABELS["hazard"])
        by_cost.set_xlabel("Cost of a step" if is_priced else "Thought in a step")
        by_cost.locator_params("x", nbins=5)  # A cost has many digits.
        step_plots.log_scale(by_budget)
        step_plots.legend(figure, handles)
        return figure


def _in_order(budgets: Sequence[Any]) -> list[Any]:
    """The budgets from least to most. None is no limit, and words are in order already."""
    if any(isinstance(budget, tuple | list) for budget in budgets):
        raise LongTaskError("put spaces between the budgets, as in --thinking-tokens 0 64 256")
    if len(budgets) < 2:
        raise LongTaskError("--thinking-tokens needs two budgets or more, as in 0 64 256")
    if any(isinstance(budget, str) for budget in budgets):
        return list(budgets)
    return sorted(budgets, key=lambda budget: np.inf if budget is None else budget)


def _clock(cell: Cell) -> str:
    return "running" if cell.point.get(PACE) else "instant"


def _budget_name(budget: object) -> str:
    return "none" if budget is None else str(budget)


def _causes_in_words(causes: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {cause}" for cause, count in causes.items()) or MISSING


def _where_thought_stops_paying(clock: str, cells: list[Cell]) -> Results:
    """Find ``enough``, the least budget that no larger one is shown to beat, and ``too_much``.

    That is the least budget above ``enough`` that is shown to do worse. ``best`` has the lowest
    hazard that was measured. ``cells`` are in the order of their budgets.
    """
    if len(cells) < 2:
        sentence = f"With the clock {clock}, too few budgets were measured to compare them."
        return dict.fromkeys(("verdict", "enough", "best", "too_much")) | {"sentence": sentence}
    for index, enough in enumerate(cells):
        larger = cells[index + 1 :]
        differing = [cell for cell in larger if _is_shown_to_differ(cell, enough, len(larger))]
        if all(cell.share_wrong > enough.share_wrong for cell in differing):
            break

    budget = _budget_name(enough.point[BUDGET])
    if not larger:
        verdict = "still pays"
        finding = f"thought still pays at the largest budget, {budget}"
    elif enough is cells[0]:
        verdict = "no gain shown"
        finding = f"thought isn't shown to pay beyond the least budget, {budget}"
    else:
        verdict = "stops paying"
        finding = f"more thought stops paying at a budget of {budget}"
    sentences = [f"With the clock {clock}, {finding}, where hazard is {enough.hazard}."]
    rivals = [cell for cell in larger if not any(cell is worse for worse in differing)]
    if rivals:
        sentences += _what_more_may_buy(enough, min(rivals, key=lambda cell: cell.share_wrong))
    if differing:
        worse = differing[0]
        sentences.append(f"At {_budget_name(worse.point[BUDGET])} it is worse: {worse.hazard}.")
    return {
        "verdict": verdict,
        "enough": enough.point[BUDGET],
        "best": min(cells, key=lambda cell: cell.share_wrong).point[BUDGET],
        "too_much": differing[0].point[BUDGET] if differing else None,
        "sentence": " ".join(sentences),
    }


def _is_shown_to_differ(cell: Cell, other: Cell, comparisons: int) -> bool:
    """Whether their hazards differ at the 5% level, shared among this many tests (Bonferroni)."""
    p = hazard_ratio(cell.records, other.records).p
    return p is not None and p < ALPHA / comparisons


def _what_more_may_buy(enough: Cell, rival: Cell) -> list[str]:
    """Sentences on the gain that a small sample may have hidden, if a ratio can be given."""
    found = hazard_ratio(rival.records, enough.records)
    times = str(Estimate(found.ratio, found.low, found.high))
    if times == MISSING:
        return []
    budget = _budget_name(rival.point[BUDGET])
    sentences = [f"The best of the larger budgets, {budget}, has {times} times that hazard."]
    if found.high is not None and found.high < 1:
        sentences.append(
            "That interval doesn't allow for picking the best, and the test does. More --episodes "
            "would settle it."
        )
    return sentences
