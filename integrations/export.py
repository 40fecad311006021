"""``longtask export``: any agent's episodes as chats, for fine-tuning."""

import shutil
import threading
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from ..agents.protocol import Agent, abilities, explained
from ..agents.react.billing import Bill
from ..agents.react.prompts import HOW_TO_CALL
from ..core.errors import LongTaskError, unknown, whole_number
from ..core.runs import claim
from ..core.secrets import blank
from ..core.seeds import MAX_RUN_SEED, training_seed
from ..runner.config import EnvConfig
from ..runner.engines import INLINE
from ..runner.eval_run import MAX_ERRORS_IN_A_ROW, lasting_name
from ..runner.played import Played
from ..runner.sources import AgentSource, Live
from ..runner.text.episode import play_episode
from ..runner.text.numeric import NumbersToCalls
from ..runner.text.preflight import preflight
from ..runner.text.rollout import play_text, width_for
from .chat_file import ChatFile
from .chats import DecisionChats, EpisodeChat

MAX_EPISODES = 2**20
"""More would reach the training seeds of the next ``seed``."""
GO_ON = "run the same command again to go on"


class _TooManyErrors(Exception):
    """The model has stopped answering."""


def training_seeds(episodes: int, seed: int) -> range:
    """A seed for each episode. Evaluation uses none of them."""
    first = training_seed(whole_number("seed", seed, 0, MAX_RUN_SEED), 0)
    return range(first, first + whole_number("episodes", episodes, 1, MAX_EPISODES))


@explained()
def export(
    name: str,
    config: EnvConfig,
    out: Path,
    *,
    episodes: int = 100,
    seed: int = 0,
    prompt: str = "full",
    calls: str = "native",
    trust: bool = False,
) -> dict[str, Any]:
    """Write each episode to ``out`` as it ends, on seeds that evaluation never uses.

    Until the last has been played, a hidden run folder beside ``out`` holds the export's identity
    and its bill. So the same command goes on after a stop, and any other is refused.
    """
    first = config.first_seed(training_seeds(episodes, seed)[0])
    seeds = range(first, first + episodes)
    if calls not in HOW_TO_CALL:
        raise unknown("kind of calls", calls, HOW_TO_CALL)
    out = out.expanduser()
    folder = out.parent / f".{out.name}.unfinished"
    if out.exists() and not folder.exists():
        raise LongTaskError(f"{out} exists already. Give another --out, or remove it")
    if folder.exists() and not out.exists():  # The user removed the file, to start again.
        shutil.rmtree(folder)

    # Load the agent, and check its budget and its endpoint.
    shown_name = blank(lasting_name(name))
    source = AgentSource.pack(name, [config], trust=trust)
    agent = source.load(config)
    able = abilities(agent)
    budget = able.bill.budget if able.bill else None
    if budget is not None and able.unbilled:
        raise LongTaskError(able.unbilled)
    player = _as_text_agent(agent, config, prompt)
    live = Live(agent, shown_name, owns_process=True)
    paid = [(live, config, episodes)] if able.cost_model else []
    bill = preflight(INLINE, paid, folder, budget, None)

    # Play the episodes that the file lacks.
    settings = {"agent": shown_name, "world": config.to_json(), "seed": seed}
    settings |= {"prompt": prompt, "calls": calls}
    try:
        seed_range = {"training": [seeds[0], seeds[-1]]}
        with claim(folder, "export", settings, seed_range, resume=True, code=source.fingerprints):
            bill.keep_in(folder / "bill.json")
            file = ChatFile(out)
            writer = _Writer(player, config.for_agent(able), bill, file, prompt, calls)
            missing = [each for each in seeds if each not in file.outcomes]
            stopped = writer.play(missing, width_for(able, config))
    except OSError as error:
        if not out.exists():
            raise
        raise LongTaskError(
            f"the export stopped ({error}). {out} holds whole episodes. Mend that, and {GO_ON}"
        ) from error
    finally:  # An export that wrote nothing leaves nothing behind.
        if out.exists() and not out.stat().st_size:
            out.unlink()
        if not out.exists():
            shutil.rmtree(folder, ignore_errors=True)
    if stopped is None:
        shutil.rmtree(folder, ignore_errors=True)

    return {
        "lines": file.lines,
        "episodes": len(file.outcomes),
        "succeeded": sum(file.outcomes.values()),
        "unscored": writer.unscored,
        "stopped": stopped,
        "simulated": able.simulated,
    }


def _as_text_agent(agent: Agent, config: EnvConfig, prompt: str) -> Agent:
    if not config.is_text_for(abilities(agent)):
        return NumbersToCalls(agent, prompt)
    own_prompt = getattr(agent, "prompt_form", "full")
    if own_prompt != prompt:
        raise LongTaskError(f"this agent reads the {own_prompt} prompt. Give --prompt {own_prompt}")
    return agent


class _Writer:
    """Plays episodes, and appends the chats of those that are scored."""

    def __init__(
        self, agent: Agent, config: EnvConfig, bill: Bill, file: ChatFile, prompt: str, calls: str
    ) -> None:
        self._agent = agent
        self._config = config
        self._bill = bill
        self._file = file
        self._prompt = prompt
        self._calls = calls
        self._lock = threading.Lock()
        self._errors_in_a_row = 0
        self.unscored = 0

    def play(self, seeds: list[int], width: int) -> str | None:
        """Play these episodes. Return why it stopped before the last, or None."""
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("Episodes", total=len(seeds))

            def count(played: Played) -> None:
                bar.advance(task)
                self._count(played)

            episodes = [(seed, seed) for seed in seeds]
            try:
                unplayed = play_text(self._play_one, episodes, width, self._bill, count)
            except _TooManyErrors:
                return f"{MAX_ERRORS_IN_A_ROW} episodes in a row ended in a failed model call"
        return "The budget has no room for another episode" if unplayed else None

    def _play_one(self, seed: int, task: int, stop: threading.Event) -> Played:
        AgentSource.seed_globals(seed)
        log = DecisionChats() if self._prompt == "short" else EpisodeChat(self._calls)
        played = play_episode(
            self._agent, self._config, seed, task, self._bill, stop, before_step=log.add
        )
        if not (played.error or stop.is_set()):
            success = all(played.records["success"].to_pylist())
            self._file.append(log.chats(), seed, success)
        return played

    def _count(self, played: Played) -> None:
        with self._lock:
            if not played.error:
                self._errors_in_a_row = 0
                return
            self.unscored += 1
            self._errors_in_a_row += 1
            if self._errors_in_a_row >= MAX_ERRORS_IN_A_ROW:
                raise _TooManyErrors
