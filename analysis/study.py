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
import pyarrow as pa

from ..core.errors import LongTaskError, number, unknown, whole_number
from ..core.records import CENSORED
from .estimators import seeds, shapes
from .estimators.agent import AgentAnalysis, FitSettings
from .estimators.clusters import clusters, codes, pairs, tasks
from .estimators.curves import CURVES
from .estimators.doubling import doubling_time
from .estimators.fits import CurveFit
from .estimators.paired import success_difference, success_sentence
from .estimators.repeats import same_task
from .estimators.survival import log_rank
from .readers.reading import from_frame

MAX_AGENTS = 200
MAX_ALL_PAIRS = 30
_IN_JSON = ("causes", "position", "pass_at_k", "budget", "training", "incoherence", "miss_rate_by")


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
    unscored: str = "drop",
) -> "Analysis":
    """Fit horizons, test the shape of hazard and compare the agents in a table of runs.

    An agent whose failures have a ``progress`` is fitted to its failing steps. Any other is
    fitted to pass or fail at each length. Runs with no length still give success rates, pass@k,
    pass^k and paired differences.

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
        unscored: ``"drop"`` leaves out the runs that have no outcome, and ``"fail"`` counts them
            as failures. A task that was censored stays so.
    """
    for what, value, options in (
        ("weights", weights, ["family", "none"]),
        ("resampling", resample, ["clusters", "nested"]),
        ("treatment of unscored runs", unscored, ["drop", "fail"]),
    ):
        if value not in options:
            raise unknown(what, value, options)
    if bootstrap != 0:
        whole_number("bootstrap (or 0 for no intervals)", bootstrap, 100, 100_000)
    penalty, seed = number("penalty", penalty, 0, 100), whole_number("seed", seed, 0, 2**63 - 1)
    if not isinstance(runs, pd.DataFrame):
        raise LongTaskError(f"analyze takes a data frame; got {runs!r:.80}. read_runs makes one")
    settings = FitSettings(weights, int(bootstrap), resample, penalty, seed, bool(pass_fail))
    runs, about = from_frame(runs)
    notes, seeded = [*about["notes"], *_about(runs)], "seed" in runs
    agents, envs = [], {}
    for name, part in _by_agent(runs):
        if failed := _errors(part).sum() if unscored == "fail" else 0:
            notes.append(
                f"{name}: {failed:,} of {len(part):,} runs have no outcome, and count as failures."
            )
            part = part.assign(success=part["success"].mask(_errors(part), 0))
        if 0 < (bare := part["length"].isna().sum()) < len(part):
            notes.append(
                f"{name}: {bare:,} of {len(part):,} runs have no length. They count in the success "
                "rate, but not in the horizons."
            )
        if seeded and (replays := _replays(part)):
            notes.append(
                f"{name}: {replays:,} runs have the task and the seed of another, as when two "
                "evaluations share a --seed. If the agent is deterministic they are copies, which "
                "inflate the counts and spoil pass@k and incoherence."
            )
        agents.append(AgentAnalysis(name, part, settings))
        agents[-1].summary["simulated"] = simulated = _is_simulated(part)
        if simulated:
            notes.append(f"{name} is simulated: it reads the answers, and says nothing of models.")
        envs[name] = part["env"].iloc[0] if "env" in part else None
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
        self._agents, self._settings, self._about = agents, settings, about
        self.has_lengths: bool = about["has_lengths"]
        self.notes = notes + [f"{agent.name}: {note}" for agent in agents for note in agent.notes]
        if any(agent.summary["unscored"] for agent in agents):
            self.notes.append("To count runs with no outcome as failures, use --unscored fail.")
        self.tables = _tables(agents)
        self.notes += _uneven_tries(self.tables.get("pass_at_k"))
        if len(comparisons := self._compare()):
            self.tables["comparisons"] = comparisons
        self._trend = None if dates is None else self._follow(dates)
        if simulated := [agent.name for agent in agents if agent.summary["simulated"]]:
            for table in self.tables.values():
                names = table[[name for name in ("agent", "other") if name in table]]
                table["simulated"] = names.isin(simulated).any(axis=1)
        if about["sources"]:
            self.tables["sources"] = pd.DataFrame(
                source | {"columns": ", ".join(map("=".join, source["columns"].items()))}
                for source in about["sources"]
            )

    def to_dict(self) -> dict[str, Any]:
        """The results as ``--json`` prints them, with None for what can't be estimated."""
        agents = {}
        for agent in self._agents:
            shown = {name: rows for name, rows in agent.tables.items() if name.startswith(_IN_JSON)}
            halving = {"halving": asdict(agent.halving)} if agent.halving else {}
            agents[agent.name] = agent.summary | shown | halving
        return _plain(
            {
                "agents": agents,
                "comparisons": self.tables.get("comparisons", []),
                **({"trend": self._trend} if self._trend else {}),
                "settings": asdict(self._settings) | {"unscored": self._about["unscored"]},
                "sources": self._about["sources"],
                "missing_lengths": self._about["missing_lengths"],
                "notes": self.notes,
            }
        )

    def save(self, folder: str | Path) -> Path:
        """Write ``report.html``, ``analysis.json``, ``tables/`` and ``plots/``.

        An earlier analysis in the folder is replaced. A run folder is refused, and so is any
        other that has files of those names. Returns the path of the report.
        """
        from .reports.export import save

        return save(self, Path(folder))

    def _compare(self) -> pd.DataFrame:
        couples = list(itertools.combinations(self._agents, 2))
        if len(self._agents) > MAX_ALL_PAIRS:
            most = max(self._agents, key=lambda agent: agent.summary["runs"])
            couples = [(agent, most) for agent in self._agents if agent is not most]
            self.notes.append(
                f"With over {MAX_ALL_PAIRS} agents, each is compared only with {most.name}."
            )
        if len({agent.by_step for agent in self._agents}) > 1:
            self.notes.append("Agents with known failing steps aren't compared with the others.")
        rows = []
        for a, b in couples:
            if a.by_step == b.by_step:
                rank = log_rank(a.durations, b.durations) if a.durations and b.durations else None
                rows.append(
                    {"agent": a.name, "other": b.name}
                    | shapes.differences(a.fits["weibull"], b.fits["weibull"])
                    | dict(zip(("log_rank", "log_rank_p"), rank or (math.nan,) * 2, strict=True))
                    | self._paired(a, b)
                    | seeds.improvement(
                        (a.name, b.name), *(x.tables.get("training_seeds") for x in (a, b))
                    )
                )
        table = pd.DataFrame(rows)
        if rows:
            for name in ("shape_p", "t50_p", "log_rank_p", "success_p"):
                table[f"{name}_holm"] = shapes.holm(table[name].to_numpy())
            records = table.to_dict("records")
            table["sentence"] = [shapes.difference_sentence(r, len(rows) > 1) for r in records]
            table["success_sentence"] = [success_sentence(r, len(rows) > 1) for r in records]
        return table

    def _paired(self, a: AgentAnalysis, b: AgentAnalysis) -> dict[str, Any]:
        """Two envs may both have a task 0, which is then no reason to pair their runs."""
        envs = {env for x in (a, b) if pd.notna(env := self._about["envs"][x.name])}
        return success_difference(a.task_means, b.task_means if len(envs) < 2 else None)

    def _follow(self, given: Mapping[str, dt.date]) -> dict[str, Any]:
        for name, date in given.items():
            if not isinstance(date, dt.date) or date is pd.NaT:
                raise LongTaskError(f"{name}'s date must be a datetime.date; got {date!r}")
        dates = {}
        for agent in self._agents:
            alike = {v for k, v in given.items() if k.casefold() == agent.name.casefold()}
            if day := given.get(agent.name) or (alike.pop() if len(alike) == 1 else None):
                dates[agent.name] = dt.date(day.year, day.month, day.day)
        fits = {
            a.name: fit for a in self._agents if isinstance(fit := a.fits["logistic"], CurveFit)
        }
        for has, what in ((dates, "release date"), (fits, "logistic T50")):
            if lacking := [agent.name for agent in self._agents if agent.name not in has]:
                self.notes.append(f"Not in the trend, with no {what}: {', '.join(lacking)}.")
        trend = doubling_time(fits, dates, self._settings.bootstrap, self._settings.seed)
        table = self.tables["fits"].query("curve == 'logistic'")
        table = table.loc[table["agent"].isin(dates), ["agent", "t50", "t50_low", "t50_high"]]
        table = table.assign(
            date=table["agent"].map(dates), led=table["agent"].isin(trend["agents"])
        )
        self.tables["trend"] = table.sort_values("date", kind="stable", ignore_index=True)
        beyond = [a.name for a in self._agents if "t50" in a.summary["logistic"]["outside"]]
        if beyond := [name for name in beyond if name in trend["agents"]]:
            trend["sentence"] += f" It rests on a T50 outside the data for {', '.join(beyond)}."
        return trend


def _about(runs: pd.DataFrame) -> Iterator[str]:
    if not {"task_id", "family", "seed"} & set(runs.columns):
        yield (
            "There is no task_id, so every run counts as a separate task. If tasks were run more "
            "than once, the intervals are too narrow: add that column."
        )
    elif "task_id" in runs and (blank := runs["task_id"].isna().sum()):
        yield (
            f"{blank:,} runs have no task_id, and each counts as a separate task. If they repeat "
            "the row above, fill the ids in, or the intervals are too narrow."
        )
    if runs["length"].isna().all():
        yield (
            "The runs have no lengths, so there are no horizons. Give a table of them with "
            "--lengths FILE, or name their column with --column length=HEADER."
        )
    agents = runs["agent"].cat.categories
    folded = agents.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if len(alike := agents[folded.duplicated(keep=False)]):
        yield f"These names are nearly alike, and count as different agents: {', '.join(alike)}."


def _uneven_tries(table: pd.DataFrame | None) -> Iterator[str]:
    """If the easy tasks were run more often, pass^5 can be far above pass^4."""
    if table is not None:
        most = table.groupby("agent")["tasks"].transform("max")
        if len(thin := table[table["tasks"] < 0.9 * most]):
            row = thin.iloc[0]
            yield (
                "Some tasks were run more often than others. pass@k and pass^k use only those with "
                f"k runs, so a higher k may be of easier or harder tasks: for {row['agent']}, "
                f"k = {row['k']} has {row['tasks']:,} of {most[thin.index[0]]:,}. The success rate "
                "counts runs, while pass@k and paired differences count each task once."
            )


def _errors(runs: pd.DataFrame) -> pd.Series:
    """The runs that should have had an outcome. One that was cut off from outside shouldn't."""
    return runs["success"].isna() & (runs["cause"] != CENSORED if "cause" in runs else True)


def _is_simulated(runs: pd.DataFrame) -> bool:
    marks = runs["simulated"].dropna().unique() if "simulated" in runs else []
    return any(mark.casefold() in ("true", "1", "yes") for mark in marks)


def _replays(runs: pd.DataFrame) -> int:
    """How many runs play the same task with the same luck as an earlier one."""
    episode = same_task(runs)
    for name in ("train_steps", "train_seed", "seed"):
        if name in runs and episode.max() + 1 < len(runs):
            found = codes(runs[name])  # Runs with no seed all differ, and with no training don't.
            blank = runs[name].isna().to_numpy() & (name != "seed")
            episode = pairs(episode, np.where(blank, 0, found + 1))
    return len(runs) - int(episode.max()) - 1


def _by_agent(runs: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each agent's runs, with tasks and clusters numbered. An agent in two envs is two agents."""
    runs["task_id"] = tasks(runs)
    pa.default_memory_pool().release_unused()  # The ids' text, if the caller has let go of it.
    runs["cluster"] = clusters(runs)
    if "seed" not in runs:
        runs["seed"] = runs["cluster"]
    unit = codes(runs["agent"])
    if "env" in runs:
        unit = pairs(unit, runs["env"].cat.codes.to_numpy(np.int32) + 1)
    if (count := int(unit.max()) + 1) > MAX_AGENTS:
        raise LongTaskError(
            f"the table has {count:,} agents, and the limit is {MAX_AGENTS}. Analyse fewer at a "
            "time, or check that --column agent=HEADER names the right column"
        )
    firsts = runs.iloc[[int(np.argmax(unit == i)) for i in range(count)]]
    names = firsts["agent"].astype(str).tolist()
    for i, name in sorted(enumerate(names), key=lambda item: item[1].casefold()):
        label = f"{name} on {firsts['env'].iloc[i]}" if names.count(name) > 1 else name
        yield label, runs if count == 1 else runs[unit == i]


def _tables(agents: list[AgentAnalysis]) -> dict[str, pd.DataFrame]:
    def flat(entry: dict[str, Any]) -> dict[str, Any]:
        cells = {k: " ".join(v) if isinstance(v, list) else v for k, v in entry.items()}
        return {
            k: math.nan if v is None else v for k, v in cells.items() if not isinstance(v, dict)
        }

    rows = {
        "agents": [{"agent": a.name} | flat(a.summary) for a in agents],
        "fits": [
            {"agent": a.name, "curve": c} | flat(a.summary[c]) for a in agents for c in CURVES
        ],
        "constant_hazard": [{"agent": a.name} | flat(a.summary["constant_hazard"]) for a in agents],
        "halving": [{"agent": a.name} | flat(asdict(a.halving)) for a in agents if a.halving],
    }
    tables = {name: pd.DataFrame(found) for name, found in rows.items() if found}
    for name in dict.fromkeys(name for agent in agents for name in agent.tables):
        parts = {agent.name: agent.tables[name] for agent in agents if name in agent.tables}
        tables[name] = pd.concat(parts, names=["agent"]).reset_index(0).reset_index(drop=True)
    return tables


def _plain(value: Any) -> Any:
    """Only what strict JSON can hold."""
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
