"""``longtask eval``: play a plan into a run folder, and sum it up."""

import re
import tempfile
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from ..agents.protocol import Abilities, explained
from ..analysis.estimators.summary import summarise, summarise_repeats
from ..analysis.estimators.twin import against_twin
from ..core.errors import LongTaskError
from ..core.runs import RunFolder, claim
from ..core.secrets import blank
from ..core.trained import MODELS, unfinished
from ..wrappers.success import check_reported
from .config import EnvConfig
from .driver import Stopped, drive, loaded
from .engines import INLINE, Engine
from .fitting import abilities_in, check_budget
from .plan import EvaluationPlan, playing
from .references import control_of, references, twin_of
from .sources import AgentSource, Live, Source, run_behind
from .store import Store
from .text.preflight import preflight
from .trained_env import where_training_ended

BATCH_EPISODES = 2000
TEXT_EPISODES = 20
MAX_ERRORS_IN_A_ROW = 32
_LIMIT = re.compile(r"(?<=[:,])\s*(budget|concurrency|retries|timeout)=[^,]*(,|$)")
Summary = dict[str, Any]


def lasting_name(name: str) -> str:
    """An agent's name, less its secrets and the settings of ``react`` that a resume may change."""
    if name.startswith("react:"):
        name = _LIMIT.sub("", name).rstrip(",")
    return blank(name)


def label_for(name: str) -> str:
    """What records call the named agent. A training that stopped short is called so."""
    run = run_behind(name)
    shortfall = run and unfinished(run)
    return f"{lasting_name(name)} ({shortfall})" if shortfall else lasting_name(name)


@explained()
def run_eval(
    name: str,
    config: EnvConfig,
    engine: Engine = INLINE,
    *,
    episodes: int | None = None,
    repeats: int = 1,
    seed: int = 0,
    out: Path | None = None,
    resume: bool = False,
    timeout: float | None = None,
    budget: float | None = None,
    trust: bool = False,
) -> Summary:
    """Evaluate the agent called ``name``, and write a report if ``out`` is given."""
    config.check_for_evaluation(repeats)

    # Load the agent, and learn what it can do.
    packed = AgentSource.pack(name, [config], trust=trust)
    source: Source = packed
    if engine is INLINE:
        source = Live(packed.load(config), name, owns_process=True)
    able = loaded(engine.submit(abilities_in, source, config, timeout), source)
    config.for_agent(able)  # It refuses a setting that has no effect on this agent.

    # Settle the episodes and the budget. Before a long run, check a paid model's endpoint.
    if episodes is None:
        episodes = TEXT_EPISODES if config.is_text_for(able) else BATCH_EPISODES
    plan = EvaluationPlan(episodes, repeats, seed)
    if budget is None and able.bill is not None:
        budget = able.bill.budget
    if budget is not None:
        check_budget(able, config)
    paid = [(source, config, plan.total)] if able.cost_model else []
    bill = preflight(engine, paid, out, budget, timeout)

    # Claim the run folder, or a temporary one, and play.
    with ExitStack() as stack:
        folder = out or stack.enter_context(tempfile.TemporaryDirectory(prefix="longtask-"))
        settings = _settings(packed, config, plan)
        seeds = {"evaluation": plan.seeds_in(config)}
        claimed = claim(folder, "eval", settings, seeds, resume=resume, code=packed.fingerprints)
        run = stack.enter_context(claimed)
        about = _about_agent(packed, able, config)
        run.update(**about)
        evaluation = _Evaluation(run, Store(run, bill), config, plan, able, has_report=bool(out))
        label = label_for(name)
        summary = evaluation.play(engine, source, label, timeout)
        return {"agent": label} | summary | about


def _settings(source: AgentSource, config: EnvConfig, plan: EvaluationPlan) -> dict[str, Any]:
    """What ``run.json`` stores, and a resume must repeat."""
    settings = {"agent": lasting_name(source.name), "world": config.to_json(), **asdict(plan)}
    for file in MODELS:  # Further training changes the agent, and not its name.
        digest = source.fingerprints.get(f"{source.folder}/{file}")
        if digest:
            settings["model"] = digest
    return settings


def _about_agent(source: AgentSource, able: Abilities, config: EnvConfig) -> dict[str, Any]:
    """What ``run.json`` and the summary say of the agent and of the run that trained it."""
    run = run_behind(source.name)
    about: dict[str, Any] = {"unfinished": run and unfinished(run), "scaler": source.scaler}
    about = {key: value for key, value in about.items() if value}
    if run is not None:
        about |= where_training_ended(run, config)
    return {"simulated": able.simulated} | about


class _Evaluation:
    """An evaluation whose folder is open."""

    def __init__(
        self,
        run: RunFolder,
        store: Store,
        config: EnvConfig,
        plan: EvaluationPlan,
        able: Abilities,
        has_report: bool,
    ) -> None:
        self._run = run
        self._store = store
        self._config = config
        self._plan = plan
        self._able = able
        self._has_report = has_report
        self._as_text = config.is_text_for(able)

    def play(self, engine: Engine, source: Source, label: str, timeout: float | None) -> Summary:
        store = self._store
        procedures = {}
        for folder, config in self._envs().items():
            parts = self._plan.parts(self._able, config, store, folder)
            procedures[folder] = playing(
                parts, {"agent": label}, source, config, self._plan, timeout
            )
        total = self._plan.total * len(procedures)
        stopped = None
        try:
            drive(procedures, engine, store, episodes=total, patience=MAX_ERRORS_IN_A_ROW)
        except Stopped as stop:
            stopped = str(stop)
        except KeyboardInterrupt:
            self._conclude(None)
            raise
        summary = self._summarise()
        if self._has_report and not self._as_text:
            self._run.update(references=references(self._config, self._plan.seed))
        return summary | self._conclude(stopped)

    def _envs(self) -> dict[str, EnvConfig]:
        """The envs to play, by the folder of their records.

        A control and a twin are added only in a batch, since a language model would pay for them.
        """
        envs: dict[str, EnvConfig | None] = {"episodes": self._config}
        if not self._as_text:
            envs["control"] = control_of(self._config) if self._has_report else None
            envs["twin"] = twin_of(self._config)
        return {folder: config for folder, config in envs.items() if config is not None}

    def _summarise(self) -> Summary:
        store = self._store
        summary = summarise(store.tables(store.parts()))
        if store.lost and summary["episodes"]:
            reason = next(iter(store.lost.values()))
            raise LongTaskError(
                f"some episodes were lost to the agent ({reason}), and a figure from the others "
                "would flatter it. Mend the cause, then run again"
            )
        lengths = set()
        causes = set()
        for records in store.tables(store.parts(), ["length", "cause"]):
            lengths.update(pc.min_max(records["length"]).as_py().values())
            causes.update(records["cause"].unique().to_pylist())
        check_reported(causes, self._config.success)
        if self._plan.repeats > 1:
            summary |= summarise_repeats(store.tables(store.parts()))
        twin_parts = store.parts("twin")
        if twin_parts:
            summary |= against_twin(summary, summarise(store.tables(twin_parts)))
        return self._about_env(lengths - {None}) | summary

    def _about_env(self, lengths_seen: set[int]) -> Summary:
        """``length`` is a number, the ends of a range, or None if the env doesn't tell."""
        ends = self._config.traits.lengths or lengths_seen
        length: int | list[int] | None = None
        if ends:
            length = min(ends) if min(ends) == max(ends) else [min(ends), max(ends)]
        return {"env": self._config.env, "length": length, "world": self._run.settings["world"]}

    def _conclude(self, stopped: str | None) -> Summary:
        """Write the report, and return what the summary says beside the estimates."""
        store = self._store
        status: Summary = {}
        if self._as_text or store.bill.sums:
            tables = store.tables(store.parts(), ["seed"])
            played = sum(len(records["seed"].unique()) for records in tables)
            status["unplayed"] = self._plan.total - played
            status["stopped"] = stopped
            status["usage"] = store.bill.totals() if store.bill.sums else None
            self._run.update(**status, budget=store.bill.budget)
        if self._has_report:
            store.write_report()
        return status
