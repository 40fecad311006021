"""A shard is a fixed list of episodes. Its records depend on nothing else, wherever it plays."""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..agents.protocol import Abilities, abilities, seed_agent
from ..agents.react.billing import Bill, ModelError
from ..agents.react.faults import SetupError
from ..core.errors import CannotMeasure, CannotPlay, LongTaskError
from ..core.records import ERROR, label, make_table
from ..core.secrets import redact
from .config import EnvConfig
from .played import Played
from .rollout import play_batch
from .sources import AgentSource, Live, Source
from .text.rollout import play_text
from .worker import Lost, NotLoaded, time_limit

BATCH_SECONDS = 60.0
TEXT_SECONDS = 1800.0
"""Limits on one decision. A model's call may wait for its endpoint and try again several times."""
LOADING_SECONDS = 300.0
Report = Callable[[str, Any], None]
"""Tells the driver of what was ``played``, or of a change to the bill by the method's name."""


@dataclass(frozen=True)
class Shard:
    """Some episodes of a block of seeds. Each task is played ``repeats`` times in a row.

    Attributes:
        part: Its file in the run folder, without the ending.
        labels: The columns that all its records share, such as ``agent``.
        episodes: Counted from the block's ``first`` seed.
        timeout: Seconds for one decision, or None for the default.
        strict: An agent's error is raised. Otherwise it leaves tasks unscored, and play goes on.
    """

    part: str
    labels: Mapping[str, Any]
    agent: Source
    config: EnvConfig
    first: int
    episodes: Sequence[int]
    repeats: int = 1
    timeout: float | None = None
    strict: bool = field(default=False, kw_only=True)

    def seeds_and_tasks(self) -> tuple[np.ndarray, np.ndarray]:
        index = np.array(self.episodes)
        return self.first + index, self.first + index // self.repeats

    def play(self, source: Source, bill: Bill, report: Report) -> int:
        """Report episodes as they end, and return how many the budget had no room to start."""
        try:
            agent = _load(source, self.config, self.timeout)
        except Exception as error:
            raise NotLoaded(describe(error)) from error
        try:
            return self.play_with(agent, source, bill, report)
        except Exception as error:
            if self.strict or isinstance(error, SetupError | CannotMeasure):
                raise
            raise Lost(describe(error)) from None

    def play_with(self, agent: Any, source: Source, bill: Bill, report: Report) -> int:
        able, (seeds, tasks) = abilities(agent), self.seeds_and_tasks()
        config, text = self.config.for_agent(able), self.config.is_text_for(able)
        labels = {} if able.train_seed is None else {"train_seed": able.train_seed}
        seconds = self.timeout or (TEXT_SECONDS if text else BATCH_SECONDS)
        if not (self.strict and isinstance(source, Live)):  # Or else nobody watches the clock.
            agent = _Guarded(agent, seconds, not self.strict)

        def deliver(played: Played) -> None:
            records = label(played.records, **labels | dict(self.labels))
            # A simulated agent's transcripts are large, and its seeds give them again.
            traces = played.traces if self.strict or not able.reads_key else []
            report("played", replace(played, records=records, traces=traces))

        source.seed_globals(int(seeds[0]))
        seed_agent(agent, int(seeds[0]))
        if not text:
            deliver(play_batch(agent, config, seeds, tasks))
            return 0
        from .text.episode import play_episode

        def play_one(seed: int, task: int, stop: Any) -> Played:
            source.seed_globals(seed)
            return play_episode(agent, config, seed, task, bill, stop)

        bill, episodes = (
            _Relayed(bill, report),
            list(zip(seeds.tolist(), tasks.tolist(), strict=True)),
        )
        if not able.reads_key:
            return play_text(play_one, episodes, able.concurrency, bill, deliver)
        ended: list[Played] = []  # They cost nothing, and a write for each would slow them.
        try:
            return play_text(play_one, episodes, able.concurrency, bill, ended.append)
        finally:
            if ended:
                deliver(Played.join(ended))

    def unscored(self, reason: str) -> Played:
        """A record with no outcome for each task, so that denominators stay whole."""
        count, (shortest, longest) = self.config.career.tasks, self.config.traits.lengths or (0, 1)
        seeds = np.repeat(self.seeds_and_tasks()[0], count or 1)
        columns = {"seed": seeds, "length": [longest if shortest == longest else None] * len(seeds)}
        if count:
            columns["position"] = np.arange(len(seeds)) % count
        records = make_table(columns, env=self.config.env, cause=ERROR, **self.labels)
        return Played(records, error=reason)


@dataclass(frozen=True)
class Fit:
    """Whether an agent plays an env in a ``batch``, as ``text``, or else why not."""

    form: str | None = None
    reason: str = ""
    broken: bool = False
    """It failed to load, which is not the same as being made for other envs."""
    simulated: bool = False


def abilities_in(source: Source, config: EnvConfig, timeout: float | None, _: Report) -> Abilities:
    return abilities(_load(source, config, timeout))


def fits(
    source: AgentSource, configs: list[EnvConfig], timeout: float | None, _: Report
) -> list[Fit]:
    """How an agent fits each env. One that loads in none of them raises the reason."""
    source.unpack()
    found: list[Fit] = []
    texts = [not source.is_built_in and config.traits.form == "text" for config in configs]
    # An env of numbers comes first. It shows whether a user's agent reads text at all.
    for config, text in [(EnvConfig(), False)] * any(texts) + list(
        zip(configs, texts, strict=True)
    ):
        if text and any(x.form == "batch" for x in found):
            found.append(Fit(reason=_NO_TEXT))
        else:
            found.append(_fit(source, config, timeout, text))
    if not any(fit.form for fit in found) and (broken := [fit for fit in found if fit.broken]):
        raise NotLoaded(broken[0].reason)
    return found[any(texts) :]


_NO_TEXT = "it doesn't have reads_text = True"


def _fit(source: Source, config: EnvConfig, timeout: float | None, needs_text: bool) -> Fit:
    try:
        agent = _load(source, config, timeout)
        able = abilities(agent)
    except CannotPlay as error:
        return Fit(reason=str(error).partition(". ")[0])
    except Exception as error:
        return Fit(reason=describe(error), broken=True)
    if able.bill is not None and able.bill.budget is not None:
        raise LongTaskError(
            "an agent's own budget can't be held here, as each shard has its own copy of the "
            "agent. Give --budget for the whole run instead"
        )
    if needs_text and not (able.reads_text or able.reads_key):
        return Fit(reason=_NO_TEXT)
    if config.is_text_for(able):
        return Fit("text", simulated=able.reads_key)
    shown = config.for_agent(able).make().observation_space.shape
    if getattr(getattr(agent, "observation_space", None), "shape", shown) != shown:
        return Fit(reason=f"its observation_space doesn't have this env's shape, {shown}")
    return Fit("batch", simulated=able.reads_key)


def describe(error: BaseException) -> str:
    """An error in one line, fit for the run folder."""
    plain = isinstance(error, LongTaskError | ModelError)
    text = str(error) if plain else f"{type(error).__name__}: {error}"
    return " ".join(redact(text).split())[:500]


def _load(source: Source, config: EnvConfig, timeout: float | None) -> Any:
    with time_limit(max(timeout or 0, LOADING_SECONDS)):
        return source.load(config)


class _Guarded:
    """An agent with a limit on each decision, whose errors can count as failed model calls.

    In text, such an error costs only its own episode.
    """

    def __init__(self, agent: Any, seconds: float, lenient: bool) -> None:
        self.agent, self._limits = agent, (seconds, lenient)

        @functools.wraps(agent.predict)  # The signature says whether it takes masks.
        def predict(*arguments: Any, **keywords: Any) -> Any:
            with time_limit(seconds):
                try:
                    return agent.predict(*arguments, **keywords)
                except (Exception, SystemExit) as error:
                    if not lenient or isinstance(error, ModelError):
                        raise
                    raise ModelError(describe(error)) from None

        self.predict = predict

    def __getattr__(self, name: str) -> Any:
        return getattr(self.agent, name)

    def __copy__(self) -> "_Guarded":
        return _Guarded(copy.copy(self.agent), *self._limits)


class _Relayed(Bill):
    """A shard's copy of the run's bill. The driver hears of each change, and stores it."""

    def __init__(self, bill: Bill, report: Report) -> None:
        vars(self).update(vars(copy.deepcopy(bill)), _path=None, _report=report)

    def add(self, amounts: Mapping[str, float]) -> None:
        super().add(amounts)
        self._report("add", dict(amounts))  # type: ignore[attr-defined]

    def saw_episode(self, cost: float) -> None:
        super().saw_episode(cost)
        self._report("saw_episode", cost)  # type: ignore[attr-defined]
