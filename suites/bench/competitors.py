"""The agents of a run: their names, and which of them are training seeds of one agent."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.errors import LongTaskError
from ...core.runs import RunFolder
from ...runner.config import EnvConfig
from ...runner.sources import AgentSource

MAX_AGENTS = 64
MAX_CHARACTERS = 4000


@dataclass(frozen=True)
class Competitor:
    name: str
    source: AgentSource
    group: str | None = None
    simulated: bool = False

    @property
    def built_for_task(self) -> bool:
        """Whether its network was designed round one task's answer, and so is no stock model."""
        training = self.source.folder and _training(self.source.folder)
        return bool(training and training[0].startswith(("recurrent-ppo", "notebook-ppo")))


def enter(given: Sequence[str], configs: Sequence[EnvConfig] = ()) -> list[Competitor]:
    """Read ``AGENT`` or ``NAME=AGENT``.

    Agents with one NAME form a group. So do unnamed run folders that differ only in their seed.
    The modules that ``configs`` name travel with each agent.
    """
    if not 0 < len(given) <= MAX_AGENTS or max(map(len, given)) > MAX_CHARACTERS:
        raise LongTaskError(
            f"give 1 to {MAX_AGENTS} agents, each in up to {MAX_CHARACTERS:,} characters"
        )
    pairs = [_split(text) for text in given]
    for (_, agent), times in Counter(pairs).items():
        if times > 1:
            raise LongTaskError(f"{agent} is given twice. Drop one, or name each: NAME={agent}")
    labels, seen = Counter(label for label, _ in pairs if label), Counter[str]()
    competitors, families = [], defaultdict(list)
    for label, agent in pairs:
        source = AgentSource.pack(agent, configs)
        if labels[label] > 1:
            seen[label] += 1
            competitors.append(Competitor(f"{label} #{seen[label]}", source, label))
            continue
        if not label and source.folder == agent and (family := _training(agent)):
            families[family].append(len(competitors))
        competitors.append(Competitor(label or agent, source))

    taken = {competitor.name for competitor in competitors} | set(labels)
    for (name, _), members in families.items():
        seeds = {RunFolder.open(competitors[i].name).settings["seed"] for i in members}
        if len(seeds) == len(members) > 1:
            while name in taken:
                name += "'"
            taken.add(name)
            for index in members:
                competitors[index] = replace(competitors[index], group=name)

    names = Counter([x.name for x in competitors] + list({x.group for x in competitors if x.group}))
    if twice := [name for name, times in names.items() if times > 1]:
        raise LongTaskError(f"two agents are called {twice[0]}. Name one as NAME=AGENT")
    return competitors


def _split(text: str) -> tuple[str, str]:
    # A colon before the first = belongs to an agent with settings, as in thinker:lead=3.
    named = None if Path(text[:255]).is_dir() else re.fullmatch(r"([^:=]+)=(.*)", text, re.DOTALL)
    label, agent = (named[1].strip(), named[2].strip()) if named else ("", text)
    if not agent or not text.isprintable():
        raise LongTaskError(f"write an agent as AGENT or NAME=AGENT, in plain text; got {text!r}")
    return label, agent


def _training(folder: str) -> tuple[str, str] | None:
    """A name for how a run was trained, and all its settings but the seed."""
    if not Path(folder).is_dir() or (run := RunFolder.open(folder)).manifest["command"] != "train":
        return None
    with run.fields():
        settings = dict(run.settings)
        del settings["seed"]
        name = f"{settings['algo']}-{settings.get('preset', 'default')}".removesuffix("-default")
        if settings.get("agent", settings["algo"]) != settings["algo"]:
            name = settings["agent"]  # It tells the memory model and the hyperparameters too.
    return name, json.dumps(settings, sort_keys=True)
