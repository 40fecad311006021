"""The agents of a run: their names, and which of them are training seeds of one agent."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...core.errors import LongTaskError
from ...core.identity import Identity, differences
from ...core.secrets import blank
from ...core.trained import is_retired, unfinished
from ...runner.config import EnvConfig
from ...runner.sources import AgentSource, run_behind

MAX_AGENTS = 64
MAX_CHARACTERS = 4000
_LONGEST_FILE_NAME = 255
_SHOWN_DIFFERENCES = 5
# A colon before the first = belongs to an agent with settings, as in thinker:lead=3.
_NAMED = re.compile(r"(?P<name>[^:=]+)=(?P<agent>.*)", re.DOTALL)


@dataclass
class Competitor:
    """An agent in a run. Its ``name`` holds no secret.

    Attributes:
        group: The name of the agent of which it is one training seed.
        apart: Why it isn't grouped with an earlier one that goes by the same name.
        unfinished: How far its training came, if that stopped short.
        built_for_task: Its network was designed round one task's answer, so it is no stock model.
        simulated: It reads the answer key. That is known once it has been loaded.
    """

    name: str
    source: AgentSource
    group: str | None = None
    apart: str | None = None
    unfinished: str | None = None
    built_for_task: bool = False
    simulated: bool = False


@dataclass
class _SeedGroup:
    """Competitors that are the same agent, each with a training seed of its own."""

    identity: Identity
    members: list[Competitor] = field(default_factory=list)
    train_seeds: set[int] = field(default_factory=set)


def enter(
    given: Sequence[str], configs: Sequence[EnvConfig] = (), *, trust: bool = False
) -> list[Competitor]:
    """Read each ``AGENT`` or ``NAME=AGENT``. The modules that ``configs`` name travel with each.

    Run folders form a group if they differ only in their seed, and have the same NAME or none.
    Of other agents nothing is known, so one NAME is enough to group them.
    """
    if not 0 < len(given) <= MAX_AGENTS or max(map(len, given)) > MAX_CHARACTERS:
        raise LongTaskError(
            f"give 1 to {MAX_AGENTS} agents, each in up to {MAX_CHARACTERS:,} characters"
        )
    pairs = [_name_and_agent(text) for text in given]
    for (_, agent), times in Counter(pairs).items():
        if times > 1:
            shown = blank(agent)
            raise LongTaskError(f"{shown} is given twice. Drop one, or name each: NAME={shown}")

    # Pack each agent, and gather those that go by one name.
    uses = Counter(name for name, _ in pairs)
    competitors = []
    by_given_name = defaultdict(list)
    by_training_name = defaultdict(list)
    for name, agent in pairs:
        competitor = _competitor(name or agent, AgentSource.pack(agent, configs, trust=trust))
        competitors.append(competitor)
        training_name = _training_name(competitor.source)
        if name and uses[name] > 1:
            by_given_name[name].append(competitor)
            competitor.name += f" #{len(by_given_name[name])}"
        elif not name and training_name:
            by_training_name[training_name].append(competitor)

    # Among those, find the training seeds of one agent.
    taken = {competitor.name for competitor in competitors}
    for name, candidates in [*by_given_name.items(), *by_training_name.items()]:
        _group(blank(name), candidates, taken)
    for name, times in Counter(competitor.name for competitor in competitors).items():
        if times > 1:
            raise LongTaskError(f"two agents are called {name}. Name one as NAME=AGENT")
    return competitors


def _name_and_agent(text: str) -> tuple[str, str]:
    """The two parts of ``NAME=AGENT``. The name is empty if none is given."""
    is_folder = Path(text[:_LONGEST_FILE_NAME]).is_dir()
    named = None if is_folder else _NAMED.fullmatch(text)
    name = named["name"].strip() if named else ""
    agent = named["agent"].strip() if named else text
    if not agent or not text.isprintable():
        raise LongTaskError(
            f"write an agent as AGENT or NAME=AGENT, in plain text; got {blank(text)!r}"
        )
    return name, agent


def _competitor(name: str, source: AgentSource) -> Competitor:
    blank(source.name)  # Under another name too, its secrets must be known from here on.
    competitor = Competitor(blank(name), source)
    run = run_behind(source.name)
    if run is not None:
        with run.fields():
            competitor.unfinished = unfinished(run)
            competitor.built_for_task = is_retired(run)
    return competitor


def _training_name(source: AgentSource) -> str | None:
    """What a training run calls its agent, if the source is just that run."""
    run = run_behind(source.name)
    if run is None or source.name != source.folder:
        return None
    with run.fields():
        algo = run.settings["algo"]
        name = run.settings.get("agent", algo)
        preset = run.settings.get("preset", "default")
    if name == algo and preset != "default":
        return f"{algo}-{preset}"
    return name


def _group(name: str, candidates: list[Competitor], taken: set[str]) -> None:
    """Sort competitors that go by one name into groups, whose names are added to ``taken``."""
    found: list[_SeedGroup] = []
    for competitor in candidates:
        identity, train_seed = _identity_and_seed(competitor)
        fitting = [
            seeds
            for seeds in found
            if not differences(seeds.identity, identity) and train_seed not in seeds.train_seeds
        ]
        if fitting:
            seeds = fitting[0]
        else:
            seeds = _SeedGroup(identity)
            competitor.apart = _why_apart(identity, found) if found else None
            found.append(seeds)
        seeds.members.append(competitor)
        if train_seed is not None:
            seeds.train_seeds.add(train_seed)

    # Name each group of two or more, with primes added if the name is taken.
    for seeds in found:
        if len(seeds.members) == 1:
            continue
        group = name
        while group in taken:
            group += "'"
        taken.add(group)
        for member in seeds.members:
            member.group = group


def _identity_and_seed(competitor: Competitor) -> tuple[Identity, int | None]:
    """What a competitor must share with its group, and its training seed if it has one."""
    source = competitor.source
    run = run_behind(source.name)
    if run is None:
        return Identity(), None
    # An ensemble of a run is another agent than the run itself.
    ensemble = source.name.replace(str(source.folder), "") or None
    played_as = Identity.of({"training": competitor.unfinished or "finished", "ensemble": ensemble})
    return run.identity(across_seeds=True) | played_as, run.settings.get("seed")


def _why_apart(identity: Identity, earlier: list[_SeedGroup]) -> str:
    """Why an agent joins none of the earlier groups, going by the one most like it."""
    nearest = min(earlier, key=lambda seeds: len(differences(identity, seeds.identity)))
    other = nearest.members[0].name
    found = differences(identity, nearest.identity)
    if not found:
        return f"it isn't grouped with {other}, as that group has its training seed already"
    shown = ", ".join(str(difference) for difference in found[:_SHOWN_DIFFERENCES])
    if len(found) > _SHOWN_DIFFERENCES:
        shown += f" and {len(found) - _SHOWN_DIFFERENCES} more"
    return f"it isn't grouped with {other}, as they differ in {shown}"
