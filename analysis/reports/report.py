"""The sections and figures of an analysis's report."""

from collections.abc import Iterator
from typing import Any, Protocol

import pandas as pd

from ..estimators.agent import AgentAnalysis
from ..estimators.agent_curves import FitSettings
from ..estimators.curves import CURVES
from . import length_plots, memory, step_plots, summaries
from .page import Block, Gallery, Section, Warn, filled
from .parts import cause_table, errors, graded_steps, readable

MAX_PLOTTED = 12
"""Agents in a plot that gives each a colour or a panel. Tables hold all of them."""


class Findings(Protocol):
    """What a report reads of an `Analysis`."""

    tables: dict[str, pd.DataFrame]
    notes: list[str]
    has_lengths: bool
    _agents: list[AgentAnalysis]
    _settings: FitSettings
    _trend: dict[str, Any] | None

    def to_dict(self) -> dict[str, Any]: ...


class AnalysisReport:
    """The ``sections`` and ``figures`` of the report. A method yields each section's blocks."""

    def __init__(self, analysis: Findings) -> None:
        self.analysis = analysis
        self.tables = analysis.tables
        self.agents = analysis._agents
        self.figures = Gallery()
        self.picture = self.figures.picture
        parts = {
            "Summary": self.summary(),
            "Horizons": self.horizons(),
            "Training seeds": self.seeds(),
            "Is hazard constant?": self.constant_hazard(),
            "Do agents differ in shape?": self.shape_differences(),
            "Survival by step": self.survival(),
            "Wrong steps": self.wrong_steps(),
            "Forgetting": self.forgetting(),
            "Trends": self.trends(),
            "Outcomes": self.outcomes(),
            "Do agents differ in success?": self.success_differences(),
            "Bias and variance": self.bias_and_variance(),
            "Method": self.method(),
        }
        if not (analysis.has_lengths and summaries.has_curves(self.tables)):
            for title in ("Horizons", "Is hazard constant?", "Do agents differ in shape?"):
                del parts[title]
        self.sections = filled(parts)

    def by_agent(self, name: str) -> dict[str, pd.DataFrame]:
        """The table ``name`` of each agent that has one, for as many agents as a plot shows."""
        having = [agent for agent in self.agents if name in agent.tables]
        return {agent.name: agent.tables[name] for agent in having[:MAX_PLOTTED]}

    def summary(self) -> Iterator[Block]:
        if self.analysis.has_lengths:
            names = dict.fromkeys(summaries.t50_names(self.tables))
            yield " ".join(summaries.T50[name] for name in names)
            headline = summaries.headline(self.tables)
            yield headline
            yield from summaries.footnotes(headline)
        if self.analysis.has_lengths and summaries.has_curves(self.tables):
            yield from map(Warn, summaries.reasons(self.tables["fits"]))
        yield from map(Warn, self.analysis.notes)
        if len(self.agents) > MAX_PLOTTED:
            yield f"Plots with a colour or a panel for each agent show the first {MAX_PLOTTED}."

    def horizons(self) -> Iterator[Block]:
        fits = self.tables["fits"]
        plottable = [
            agent for agent in self.agents if agent.durations or "success_by_length" in agent.tables
        ]
        if plottable:
            figure = length_plots.fitted_curves(plottable[:MAX_PLOTTED])
            yield self.picture(
                "curves",
                figure,
                "Observed success with 95% intervals (weighted means in bins of length, or "
                "Kaplan–Meier where failing steps are known), and the fitted curves.",
            )

        # T50 by the main curve as a plot, and then a table of horizons for each curve.
        t50_title = " or ".join(dict.fromkeys(summaries.t50_names(self.tables)))
        main_curve = "exponential" if all(agent.by_step for agent in self.agents) else "logistic"
        shown = fits[(fits["curve"] == main_curve) & (fits["t50"] > 0)]
        if len(shown) > 1:
            figure = length_plots.forest(shown, "t50", f"{t50_title} ({main_curve})")
            yield self.picture("t50", figure, "With 95% intervals. A dotted end is unknown.")
        for name in dict.fromkeys([main_curve, *CURVES]):
            table = summaries.horizons(fits[fits["curve"] == name]).rename(
                columns={"T50": t50_title}
            )
            yield Section(
                f"Horizons: {name.capitalize()}",
                [table, *summaries.footnotes(table)],
                folded=name != main_curve,
            )

        if fits["loglik"].notna().any():
            explanation = (
                "Held out is the log-likelihood of each cluster under a fit to the others; "
                "higher is better. Trust it over AIC, which counts every run as independent."
            )
            yield Section(
                "Which curve fits?", [explanation, summaries.curve_scores(self.tables)], folded=True
            )

    def seeds(self) -> Iterator[Block]:
        if "training_seeds" in self.tables:
            yield readable(self.tables["training_seeds"])
            if "comparisons" in self.tables:
                yield list(self.tables["comparisons"]["improvement_sentence"].dropna())

    def constant_hazard(self) -> Iterator[Block]:
        tests = self.tables["constant_hazard"]
        tested = tests.dropna(subset="shape")
        if len(tested) > 1:
            figure = length_plots.forest(tested, "shape", "Weibull shape", mark=1)
            yield self.picture("shapes", figure, "Below 1 hazard falls; above 1 it rises.")
        yield [f"{row.agent}: {row.sentence}" for row in tests.itertuples()]

    def shape_differences(self) -> Iterator[Block]:
        pairs = self.tables.get("comparisons")
        if pairs is None:
            return
        yield summaries.shape_count(pairs)
        yield Section("Every pair", [list(pairs["sentence"])], folded=len(pairs) > 6)

    def survival(self) -> Iterator[Block]:
        curves = self.by_agent("survival")
        if not curves:
            return
        caption = "Kaplan–Meier curves with pointwise 95% bands."
        yield self.picture("survival", step_plots.survival(curves), caption)
        spans = {agent.name: agent.tables.get("hazard_by_step") for agent in self.agents}
        figure = step_plots.by_step({name: spans[name] for name in curves})
        yield self.picture(
            "hazard_by_step", figure, "Hazard along the task. A triangle is a bound."
        )
        positions = self.by_agent("position")
        if positions:
            figure = step_plots.by_position(positions)
            yield self.picture("position", figure, "Hazard by position in the career.")
        for number, agent in enumerate(self.agents[:MAX_PLOTTED], 1):
            if "causes" in agent.tables:
                figure = step_plots.incidence(agent.incidence)
                picture = self.picture(f"causes_{number}", figure, "Causes as competing risks.")
                blocks: list[Block] = [picture, cause_table(agent.tables["causes"])]
                yield Section(f"Failures by cause: {agent.name}", blocks, folded=len(curves) > 1)

    def wrong_steps(self) -> Iterator[Block]:
        results = self.analysis.to_dict()
        names = [agent.name for agent in self.agents if agent.goes_on][:MAX_PLOTTED]
        if not names:
            return
        yield from graded_steps(self.figures, {name: results["agents"][name] for name in names})
        sentences = list(filter(None, (pair["hazard_sentence"] for pair in results["comparisons"])))
        if sentences:
            yield Section("Do agents differ in hazard?", [sentences], folded=len(sentences) > 6)

    def forgetting(self) -> Iterator[Block]:
        agents = self.analysis.to_dict()["agents"]
        found = {name: summary for name, summary in agents.items() if "miss_rate" in summary}
        if found:
            yield from memory.blocks(self.figures, found)

    def trends(self) -> Iterator[Block]:
        """T50 over release dates, and then hazard or success over training."""
        trend = self.analysis._trend
        if trend:
            yield trend["sentence"]
            if trend["doubling_days"]:
                caption = "Filled points led when released, and the dashed line is fitted to them."
                yield self.picture("trend", length_plots.trend(self.tables["trend"]), caption)

        runs = {
            agent.name: (agent.tables["training"], agent.halving)
            for agent in self.agents
            if agent.halving
        }
        if runs:
            figure = step_plots.training(dict(list(runs.items())[:MAX_PLOTTED]), {})
            yield self.picture(
                "training", figure, "Hazard and half-life over training, with 95% bands."
            )
        curves = self.by_agent("training_success")
        if curves:
            figure = step_plots.success_in_training(curves)
            yield self.picture("training_success", figure, "Success over training.")
        for name, (table, halving) in runs.items():
            yield f"{name}: {halving.sentence}"
            yield Section("Every checkpoint", [readable(table)], folded=True)

    def outcomes(self) -> Iterator[Block]:
        yield "These take no account of the fits' weights for families."
        yield summaries.outcomes(self.tables["agents"])
        tries = self.by_agent("pass_at_k")
        if tries:
            caption = "Up to the fewest runs on any task, so that each line is of one set of tasks."
            if any(len(length_plots.on_all_tasks(table)) > 1 for table in tries.values()):
                yield self.picture("pass_at_k", length_plots.tries(tries), caption)
            shown = summaries.tries(self.tables["pass_at_k"])
            yield Section("pass@k and pass^k, over tasks with k runs or more", [shown], folded=True)
        budgets = self.by_agent("budget")
        if any(table["solved"].max() > 0 for table in budgets.values()):
            caption = "The share of all runs that succeeded within each budget, with 95% bands."
            yield self.picture("budget", length_plots.budgets(budgets), caption)

    def success_differences(self) -> Iterator[Block]:
        pairs = self.tables.get("comparisons")
        sentences = [] if pairs is None else list(pairs["success_sentence"].dropna())
        if sentences:
            yield Section("On the tasks that both ran", [sentences], folded=len(sentences) > 6)

    def bias_and_variance(self) -> Iterator[Block]:
        if "incoherence" in self.tables:
            splits = {by: self.by_agent(f"incoherence_by_{by}") for by in ("length", "thoughts")}
            yield from errors(self.figures, self.tables["incoherence"], splits)

    def method(self) -> Iterator[Block]:
        yield (
            "Runs that share a family, a task or a seed are one cluster, and every interval and "
            "test counts clusters. Where failing steps are known, curves are fitted to them "
            "without weights, and a success is censored at its length. Otherwise they are fitted "
            "to pass or fail at each length. The mixture is a gamma spread of constant hazards."
        )
        settings = vars(self.analysis._settings).items()
        yield pd.DataFrame(
            [(name, str(value)) for name, value in settings], columns=["Setting", "Value"]
        )
        read = summaries.sources(self.tables)
        if read:
            yield Section("What was read", [read])
