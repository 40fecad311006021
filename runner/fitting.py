"""Loading an agent before any work is done, to see which envs it plays and how."""

from dataclasses import dataclass

from ..agents.protocol import Abilities, abilities
from ..core.errors import CannotPlay, LongTaskError
from .config import EnvConfig
from .guard import describe
from .shards import Report, load_in_time
from .sources import AgentSource, Source
from .worker import NotLoaded

_NO_TEXT = "it doesn't have reads_text = True"


@dataclass(frozen=True)
class AgentFit:
    """Whether an agent plays an env in a ``batch``, as ``text``, or else why not."""

    form: str | None = None
    reason: str = ""
    broken: bool = False
    """It failed to load, which is not the same as being made for other envs."""
    simulated: bool = False


def abilities_in(source: Source, config: EnvConfig, timeout: float | None, _: Report) -> Abilities:
    """A job that loads the agent for this env, and returns its abilities."""
    return abilities(load_in_time(source, config, timeout))


def check_budget_in(source: Source, config: EnvConfig, timeout: float | None, _: Report) -> None:
    """A job that loads the agent for this env, and runs ``check_budget``."""
    check_budget(abilities(load_in_time(source, config, timeout)), config)


def check_budget(able: Abilities, config: EnvConfig) -> None:
    """Refuse a budget that can't be held for this agent."""
    if able.unbilled:
        raise LongTaskError(able.unbilled)
    if able.reports_usage and not config.is_text_for(able):
        raise LongTaskError(
            "the budget can't be held in a batch, whose episodes would all be cut off at once. "
            "Leave out the budget, and limit the cost with --episodes"
        )


def fits(
    source: AgentSource, configs: list[EnvConfig], timeout: float | None, _: Report
) -> list[AgentFit]:
    """How an agent fits each env. One that loads in none of them raises the reason."""
    source.unpack()
    needs_text = [not source.is_built_in and config.traits.form == "text" for config in configs]
    # An env of numbers shows whether a user's agent reads text at all.
    probes = [_fit(source, EnvConfig(), timeout, needs_text=False)] if any(needs_text) else []
    found: list[AgentFit] = []
    for config, is_text in zip(configs, needs_text, strict=True):
        reads_numbers = any(fit.form == "batch" for fit in probes + found)
        if is_text and reads_numbers:
            found.append(AgentFit(reason=_NO_TEXT))
        else:
            found.append(_fit(source, config, timeout, is_text))
    broken = [fit for fit in probes + found if fit.broken]
    if broken and not any(fit.form for fit in probes + found):
        raise NotLoaded(broken[0].reason)
    return found


def _fit(source: Source, config: EnvConfig, timeout: float | None, needs_text: bool) -> AgentFit:
    try:
        agent = load_in_time(source, config, timeout)
        able = abilities(agent)
    except CannotPlay as error:
        return AgentFit(reason=str(error).partition(". ")[0])
    except Exception as error:
        return AgentFit(reason=describe(error), broken=True)
    if able.bill is not None and able.bill.budget is not None:
        raise LongTaskError(
            "an agent's own budget can't be held here, as each shard has its own copy of the "
            "agent. Give --budget for the whole run instead"
        )
    if needs_text and not (able.reads_text or able.simulated):
        return AgentFit(reason=_NO_TEXT)
    if config.is_text_for(able):
        return AgentFit("text", simulated=able.simulated)
    with config.for_agent(able).make() as env:
        shape = env.observation_space.shape
    own_space = getattr(agent, "observation_space", None)
    if getattr(own_space, "shape", shape) != shape:
        return AgentFit(reason=f"its observation_space doesn't have this env's shape, {shape}")
    return AgentFit("batch", simulated=able.simulated)
