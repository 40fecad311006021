"""The whole analysis of a table of runs."""

import datetime as dt
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import LongTaskError, number, unknown, whole_number
from . import agent_runs
from .estimators import seeds, shapes
from .estimators.agent import AgentAnalysis
from .estimators.agent_curves import FitSettings
from .estimators.curves import CURVES
from .estimators.doubling import doubling_time
from .estimators.fits import CurveFit
from .estimators.hazard import HazardRatio, hazard_ratio
from .estimators.intervals import Estimate
from .estimators.paired import success_difference, success_sentence
from .estimators.survival import log_rank
from .readers.reading import from_frame
from .words import MISSING, p_value

MAX_ALL_PAIRS = 30
_IN_JSON = (
    *("causes", "position", "pass_at_k", "budget", "training"),
    *("incoherence", "miss_rate_by", "hazard_by_step"),
)
"""How the names begin of an agent's tables that go into the JSON."""


def analyze(
    runs: pd.DataFrame,
    *,
    weights: str = "family",
    dates: Mapping[str, dt.date] | None = None,
    bootstrap: int = 1000,
    resample: str = "clusters",
    penalty: float = 1e-5,
    pass_fail: bool = False,
    seed: int = 0,
    unscored: str = "harness",
) -> "Analysis":
    """Fit horizons, test the shape of hazard and compare the agents in a table of runs.

    An agent whose failures have a ``progress`` is fitted to its failing steps. Any other is
    fitted to pass or fail at each length. Runs with no length still give success rates, pass@k,
    pass^k and paired differences. Runs with ``step_mistakes`` give the share of wrong steps.

    Args:
        runs: From `read_runs`, or any data frame with the columns that it knows.
        weights: ``"family"`` for METR's weights, or ``"none"``. Fits to steps are never weighted.
        dates: Release dates by agent, as from `read_dates`, for the doubling time.
        bootstrap: Draws for the horizons' intervals: 100 to 100,000, or 0 for no intervals.
        resample: ``"clusters"`` draws whole families, tasks or careers. ``"nested"`` then draws
            tasks and runs within them, as METR does, which gives wider intervals.
        penalty: On the square of the logistic's slope. METR's was 0.1 before March 2026.
        pass_fail: Fit to pass or fail even where the failing steps are known.
        seed: For the bootstrap.
        unscored: What becomes of runs that ended in an error or have no outcome. ``"harness"``
            does as the harness that wrote the log, and leaves them out of a table or a run folder.
            ``"drop"`` leaves out all of them, and ``"fail"`` counts all as failures. A task that
            was censored stays so.
    """
    _check_choice("weights", weights, ("family", "none"))
    _check_choice("resampling", resample, ("clusters", "nested"))
    _check_choice("treatment of unscored runs", unscored, agent_runs.UNSCORED)
    if bootstrap != 0:
        whole_number("bootstrap (or 0 for no intervals)", bootstrap, 100, 100_000)
    penalty = number("penalty", penalty, 0, 100)
    seed = whole_number("seed", seed, 0, 2**63 - 1)
    if not isinstance(runs, pd.DataFrame):
        raise LongTaskError(f"analyze takes a data frame; got {runs!r:.80}. read_runs makes one")
    settings = FitSettings(weights, int(bootstrap), resample, penalty, seed, bool(pass_fail))

    runs, about = from_frame(runs)
    notes = [*about["notes"], *agent_runs.about_table(runs)]
    has_seeds = "seed" in runs
    agents = []
    envs = {}
    for name, own in agent_runs.by_agent(runs):
        agent_runs.check_reported(name, own)
        own, own_notes = agent_runs.treat_errors(own, unscored)
        own_notes += agent_runs.about_agent(own, has_seeds)
        agent = AgentAnalysis(name, own, settings)
        if own["agent"].iloc[0] in about["rate_by_task"]:
            own_notes += _average_by_task(agent, own)
        notes += [f"{name}: {note}" for note in own_notes]
        agent.summary["simulated"] = agent_runs.is_simulated(own)
        if agent.summary["simulated"]:
            notes.append(f"{name} is simulated: it follows a script, and says nothing of models.")
        agents.append(agent)
        envs[name] = own["env"].iloc[0] if "env" in own else None
    about |= {"unscored": unscored, "envs": envs, "has_lengths": bool(runs["length"].notna().any())}
    return Analysis(agents, settings, notes, dates, about)


class Analysis:
    """What `analyze` found.

    Attributes:
        tables: Data frames by name, with NaN for what can't be estimated. ``agents``, ``fits``
            and ``constant_hazard`` are always there, and the rest where the runs allow them.
        notes: Whatever was left out or assumed, in sentences. Read them before quoting a number.
        has_lengths: Whether any run has a length. If none has, there are no horizons.
    """

    def __init__(
        self,
        agents: list[AgentAnalysis],
        settings: FitSettings,
        notes: list[str],
        dates: Mapping[str, dt.date] | None,
        about: Mapping[str, Any],
    ) -> None:
        self._agents = agents
        self._settings = settings
        self._about = about
        self.has_lengths: bool = about["has_lengths"]
        self.notes = notes + [f"{agent.name}: {note}" for agent in agents for note in agent.notes]
        if any(agent.summary["unscored"] for agent in agents):
            self.notes.append("To count runs with no outcome as failures, use --unscored fail.")

        self.tables = _joined_tables(agents)
        if "pass_at_k" in self.tables:
            self.notes += _uneven_tries_note(self.tables["pass_at_k"])
        comparisons = self._compare()
        if len(comparisons):
            self.tables["comparisons"] = comparisons
        self._trend = None if dates is None else self._fit_trend(dates)
        self._mark_simulated()
        if about["sources"]:
            self.tables["sources"] = pd.DataFrame(map(_source_row, about["sources"]))

    def to_dict(self) -> dict[str, Any]:
        """The results as ``--json`` prints them, with None for what can't be estimated."""
        agents = {}
        for agent in self._agents:
            tables = {
                name: rows for name, rows in agent.tables.items() if name.startswith(_IN_JSON)
            }
            agents[agent.name] = agent.summary | tables
            if agent.halving:
                agents[agent.name]["halving"] = asdict(agent.halving)
        results = {"agents": agents, "comparisons": self.tables.get("comparisons", [])}
        if self._trend:
            results["trend"] = self._trend
        results["settings"] = asdict(self._settings) | {"unscored": self._about["unscored"]}
        for key in ("sources", "kept_apart", "missing_lengths"):
            results[key] = self._about[key]
        results["notes"] = self.notes
        return _as_json(results)

    def save(self, folder: str | Path) -> Path:
        """Write ``report.html``, ``analysis.json``, ``tables/`` and ``plots/``.

        An earlier analysis in the folder is replaced. A run folder is refused, and so is any
        other that has files of those names. Returns the path of the report.
        """
        from .reports.export import save

        return save(self, Path(folder))

    def _mark_simulated(self) -> None:
        """If any agent is simulated, give each table a column that marks the rows about one."""
        simulated = [agent.name for agent in self._agents if agent.summary["simulated"]]
        if simulated:
            for table in self.tables.values():
                table["simulated"] = table.filter(["agent", "other"]).isin(simulated).any(axis=1)

    def _compare(self) -> pd.DataFrame:
        """The table of comparisons: a row for each pair of agents, with Holm-adjusted p-values."""
        couples = list(itertools.combinations(self._agents, 2))
        if len(self._agents) > MAX_ALL_PAIRS:
            most_run = max(self._agents, key=lambda agent: agent.summary["runs"])
            couples = [(agent, most_run) for agent in self._agents if agent is not most_run]
            self.notes.append(
                f"With over {MAX_ALL_PAIRS} agents, each is compared only with {most_run.name}."
            )
        if len({agent.by_step for agent in self._agents}) > 1:
            self.notes.append("Agents with known failing steps aren't compared with the others.")
        if len({agent.goes_on for agent in self._agents if agent.by_step}) > 1:
            self.notes.append(
                "Agents whose tasks go on after a mistake aren't compared with the others."
            )
        table = pd.DataFrame(
            self._comparison(agent, other)
            for agent, other in couples
            if agent.summary["likelihood"] == other.summary["likelihood"]
        )
        if table.empty:
            return table
        for name in ("shape_p", "t50_p", "log_rank_p", "success_p", "hazard_p"):
            table[f"{name}_holm"] = shapes.holm(table[name].to_numpy())
        rows = table.to_dict("records")
        is_one_of_many = len(rows) > 1
        table["sentence"] = [shapes.difference_sentence(row, is_one_of_many) for row in rows]
        table["success_sentence"] = [success_sentence(row, is_one_of_many) for row in rows]
        table["hazard_sentence"] = [_hazard_sentence(row, is_one_of_many) for row in rows]
        return table

    def _comparison(self, agent: AgentAnalysis, other: AgentAnalysis) -> dict[str, Any]:
        """One pair's row: Weibull ratios, log-rank test, success gap and chance of improvement."""
        test = None
        if agent.durations and other.durations:
            test = log_rank(agent.durations, other.durations)
        statistic, log_rank_p = test or (math.nan, math.nan)
        hazards = HazardRatio(None, None, None, paired=False)
        if agent.graded_tasks is not None and other.graded_tasks is not None:
            hazards = hazard_ratio(agent.graded_tasks, other.graded_tasks)

        # Two envs may both have a task 0, which is then no reason to pair their runs.
        envs = pd.Series([self._about["envs"][agent.name], self._about["envs"][other.name]])
        others_tasks = other.task_means if envs.nunique() < 2 else None
        return {
            "agent": agent.name,
            "other": other.name,
            **shapes.differences(agent.fits["weibull"], other.fits["weibull"]),
            "log_rank": statistic,
            "log_rank_p": log_rank_p,
            **Estimate(hazards.ratio, hazards.low, hazards.high).or_nan().fields("hazard_ratio"),
            "hazard_p": math.nan if hazards.p is None else hazards.p,
            **success_difference(agent.task_means, others_tasks),
            **seeds.improvement(
                (agent.name, other.name),
                agent.tables.get("training_seeds"),
                other.tables.get("training_seeds"),
            ),
        }

    def _fit_trend(self, given: Mapping[str, dt.date]) -> dict[str, Any]:
        """Fit the doubling time of the 50% horizon over release dates, and add the table ``trend``.

        Returns the trend's entry in the JSON.
        """
        names = [agent.name for agent in self._agents]
        dates = _dates_of(names, given)
        fits = {}
        for agent in self._agents:
            fit = agent.fits["logistic"]
            if isinstance(fit, CurveFit):
                fits[agent.name] = fit
        for by_agent, what in ((dates, "release date"), (fits, "logistic T50")):
            lacking = [name for name in names if name not in by_agent]
            if lacking:
                self.notes.append(f"Not in the trend, with no {what}: {', '.join(lacking)}.")
        trend = doubling_time(fits, dates, self._settings.bootstrap, self._settings.seed)

        table = self.tables["fits"].query("curve == 'logistic'")
        table = table.loc[table["agent"].isin(dates), ["agent", "t50", "t50_low", "t50_high"]]
        table["date"] = table["agent"].map(dates)
        table["led"] = table["agent"].isin(trend["agents"])
        self.tables["trend"] = table.sort_values("date", kind="stable", ignore_index=True)

        extrapolated = [
            agent.name
            for agent in self._agents
            if agent.name in trend["agents"] and "t50" in agent.summary["logistic"]["outside"]
        ]
        if extrapolated:
            trend["sentence"] += (
                f" It rests on a T50 outside the data for {', '.join(extrapolated)}."
            )
        return trend


def _hazard_sentence(row: Mapping[str, Any], adjusted: bool) -> str | None:
    """How two agents' shares of wrong steps compare, if both have one."""
    times = str(Estimate.read(row, "hazard_ratio"))
    if times == MISSING:
        return None
    test = "" if math.isnan(row["hazard_p"]) else f" ({p_value(row['hazard_p_holm'], adjusted)})"
    return f"The hazard of {row['agent']} is {times} times that of {row['other']}{test}."


def _check_choice(what: str, value: str, options: tuple[str, ...]) -> None:
    if value not in options:
        raise unknown(what, value, options)


def _average_by_task(agent: AgentAnalysis, runs: pd.DataFrame) -> list[str]:
    """Replace the agent's success rate by the mean of its tasks' means, as Inspect takes it.

    Returns a note if that differs from the mean of its runs.
    """
    rate = agent_runs.rate_by_task(runs)
    if rate is None:
        return []
    agent.summary |= rate.fields("success_rate")
    return ["Its tasks have unequal numbers of scored runs. As in Inspect, each task counts once."]


def _dates_of(names: list[str], given: Mapping[str, dt.date]) -> dict[str, dt.date]:
    """The date of each agent that has one, under its name or that name in another case."""
    for name, date in given.items():
        if not isinstance(date, dt.date) or date is pd.NaT:
            raise LongTaskError(f"{name}'s date must be a datetime.date; got {date!r}")
    dates = {}
    for name in names:
        alike = {date for other, date in given.items() if other.casefold() == name.casefold()}
        if name in given or len(alike) == 1:
            date = given.get(name) or alike.pop()
            dates[name] = dt.date(date.year, date.month, date.day)
    return dates


def _uneven_tries_note(table: pd.DataFrame) -> Iterator[str]:
    """A note, if pass@k at some k rests on under 90% of an agent's tasks.

    If the easy tasks were run more often, pass^5 can be far above pass^4.
    """
    most = table.groupby("agent")["tasks"].transform("max")
    thin = table[table["tasks"] < 0.9 * most]
    if len(thin):
        row = thin.iloc[0]
        yield (
            "Some tasks were run more often than others. pass@k and pass^k use only those with "
            f"k runs, so a higher k may be of easier or harder tasks: for {row['agent']}, "
            f"k = {row['k']} has {row['tasks']:,} of {most[thin.index[0]]:,}."
        )


def _joined_tables(agents: list[AgentAnalysis]) -> dict[str, pd.DataFrame]:
    """The agents' summaries and their own tables, each as one table with a column of agents."""
    rows: dict[str, list[dict[str, Any]]] = {
        "agents": [],
        "fits": [],
        "constant_hazard": [],
        "halving": [],
    }
    for agent in agents:
        start = {"agent": agent.name}
        rows["agents"].append(start | _as_row(agent.summary))
        for curve in CURVES:
            rows["fits"].append(start | {"curve": curve} | _as_row(agent.summary[curve]))
        rows["constant_hazard"].append(start | _as_row(agent.summary["constant_hazard"]))
        if agent.halving:
            rows["halving"].append(start | _as_row(asdict(agent.halving)))
    tables = {name: pd.DataFrame(found) for name, found in rows.items() if found}
    for name in dict.fromkeys(name for agent in agents for name in agent.tables):
        parts = {agent.name: agent.tables[name] for agent in agents if name in agent.tables}
        tables[name] = pd.concat(parts, names=["agent"]).reset_index(0).reset_index(drop=True)
    return tables


def _as_row(entry: Mapping[str, Any]) -> dict[str, Any]:
    """An entry as a table's row: lists are joined, None becomes NaN, and dicts are left out."""
    row: dict[str, Any] = {}
    for key, value in entry.items():
        if isinstance(value, list):
            row[key] = " ".join(value)
        elif not isinstance(value, dict):
            row[key] = math.nan if value is None else value
    return row


def _source_row(source: Mapping[str, Any]) -> dict[str, Any]:
    columns = ", ".join(f"{name}={header}" for name, header in source["columns"].items())
    return {**source, "columns": columns}


def _as_json(value: Any) -> Any:
    """Convert to strict JSON's types: tables become lists of rows, and NaN and infinity None."""
    if isinstance(value, pd.DataFrame):
        return _as_json(value.to_dict("records"))
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
