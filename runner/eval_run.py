"""``longtask eval``: play a plan into a run folder, and sum it up."""

import re
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..agents.learned import MODELS
from ..agents.protocol import explained
from ..analysis.estimators.forgetting import against_twin
from ..analysis.estimators.summary import summarise
from ..core.runs import RunFolder, claim
from .config import EnvConfig
from .driver import Stopped, drive, loaded
from .engines import INLINE, Engine
from .plan import Plan, playing
from .references import control_of, references, twin_of
from .shards import abilities_in
from .sources import AgentSource, Live, Source
from .store import Store
from .text.preflight import preflight

BATCH_EPISODES, TEXT_EPISODES = 2000, 20
MAX_ERRORS_IN_A_ROW = 32
_LIMIT = re.compile(r"(?<=[:,])\s*(budget|concurrency|retries|timeout)=[^,]*(,|$)")


def lasting_name(name: str) -> str:
    """``react``'s name without the settings that a resume may change."""
    return _LIMIT.sub("", name).rstrip(",") if name.startswith("react:") else name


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
) -> dict[str, Any]:
    """Evaluate the agent called ``name``, and write a report if ``out`` is given."""
    config.check_for_evaluation(repeats)
    packed = AgentSource.pack(name, [config])
    source: Source = Live(packed.load(config), name, True) if engine is INLINE else packed
    able = loaded(engine.submit(abilities_in, source, config, timeout), source)
    as_text = config.is_text_for(able)
    if episodes is None:
        episodes = TEXT_EPISODES if as_text else BATCH_EPISODES
    plan, labels = Plan(episodes, repeats, seed), {"agent": lasting_name(name)}
    settings = labels | {"world": config.to_json(), **vars(plan)}
    # Further training changes the agent, and not its name.
    for model in (f"{packed.folder}/{file}" for file in MODELS):
        settings |= {"model": packed.fingerprints[model]} if model in packed.fingerprints else {}
    paid = [(source, config, plan.total)] if able.cost_model else []
    bill = preflight(engine, paid, out, budget or (able.bill and able.bill.budget), timeout)

    with ExitStack() as stack:
        folder = out or stack.enter_context(tempfile.TemporaryDirectory(prefix="longtask-"))
        seeds, code = {"evaluation": plan.seed_range}, packed.fingerprints
        run = stack.enter_context(claim(folder, "eval", settings, seeds, resume=resume, code=code))
        run.update(simulated=able.reads_key)
        store = Store(run, bill)
        wanted = {"episodes": config}
        if out and not as_text:  # These are free in a batch, but not with a language model.
            wanted |= {"control": control} if (control := control_of(config)) else {}
        if not as_text and (twin := twin_of(config)):
            wanted["twin"] = twin
        procedures = {
            key: playing(plan.parts(able, x, store, key), labels, source, x, plan, timeout=timeout)
            for key, x in wanted.items()
        }
        stopped, total = None, plan.total * len(wanted)
        try:
            drive(procedures, engine, store, episodes=total, patience=MAX_ERRORS_IN_A_ROW)
        except Stopped as stop:
            stopped = str(stop)
        except KeyboardInterrupt:
            _conclude(run, store, plan, as_text, None, bool(out))
            raise
        if out and not as_text:
            run.update(references=references(config, plan.seed))
        status = _conclude(run, store, plan, as_text, stopped, bool(out))
        summary = summarise(store.tables(store.parts()))
        if parts := store.parts("twin"):
            summary |= against_twin(summary, summarise(store.tables(parts)))
        return summary | status | {"simulated": able.reads_key}


def _conclude(
    run: RunFolder, store: Store, plan: Plan, as_text: bool, stopped: str | None, report: bool
) -> dict[str, Any]:
    """Write the report, and return what a summary of text episodes says beside the estimates."""
    status = {}
    if as_text:
        played = sum(len(x["seed"].unique()) for x in store.tables(store.parts(), ["seed"]))
        usage = store.bill.totals() if store.bill.sums else None
        status = {"unplayed": plan.total - played, "stopped": stopped, "usage": usage}
        run.update(**status, budget=store.bill.budget)
    if report:
        store.write_report()
    return status
