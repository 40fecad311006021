"""How much text an env's episodes hold, found without a model: a built-in solver plays a few."""

from contextlib import closing
from dataclasses import dataclass, field

from ...agents import make_agent
from ...agents.react.billing import Bill
from ..config import EnvConfig
from .episode import play_episode
from .numeric import NumbersToCalls
from .session import TextSession

_MOST_EPISODES = 4
_MOST_DECISIONS = 2000


@dataclass
class SampledEpisode:
    config: EnvConfig
    weight: float = 1.0
    """How many of the run's episodes it stands for."""
    sizes: list[int | None] = field(default_factory=list)
    """For each decision, the characters of its observation, or None if that opens a task."""
    told_chars: int = 0
    """The most characters that the user's messages have in any one task."""
    is_whole: bool = False
    """Whether it was played to its end. If not, an estimate from it is a lower bound."""


class _Measurer:
    """Fills in a sample as its episode is played."""

    def __init__(self, sample: SampledEpisode) -> None:
        self._sample = sample
        self._opens_task = True
        self._open_requests: list[str] = []
        self._told_in_task = 0

    def before_step(self, session: TextSession, action: str) -> None:
        """Note the observation's size, and add any new messages of the user's to the task's sum."""
        sample = self._sample
        if session.task_over:
            self._opens_task = True
            self._open_requests = []
            self._told_in_task = 0
            return
        sample.sizes.append(None if self._opens_task else len(session.observation))
        self._opens_task = False
        requests = session.open_requests()
        self._told_in_task += sum(len(text) for text in requests if text not in self._open_requests)
        self._open_requests = requests
        sample.told_chars = max(sample.told_chars, self._told_in_task)


def sample_episodes(config: EnvConfig, episodes: int) -> list[SampledEpisode]:
    """A few episodes, weighted to stand for this many."""
    solver_name = config.traits.solver
    if solver_name is None:
        return [_at_one_action_a_step(config, episodes)]
    with closing(config.make()) as env:
        solver = make_agent(solver_name, env)
    if config.traits.form != "text":
        solver = NumbersToCalls(solver)

    samples: list[SampledEpisode] = []
    decisions_left = _MOST_DECISIONS
    # A further episode starts only if more decisions are left than the others took together.
    while len(samples) < _MOST_EPISODES and decisions_left > _MOST_DECISIONS / 2:
        sample = SampledEpisode(config)
        seed = len(samples)
        no_money = Bill(0.0)  # An expert inside the env may be a paid model.
        played = play_episode(
            solver,
            config,
            seed,
            seed,
            no_money,
            max_decisions=decisions_left,
            before_step=_Measurer(sample).before_step,
        )
        sample.is_whole = not played.error
        decisions_left -= len(sample.sizes)
        samples.append(sample)
    for sample in samples:
        sample.weight = episodes / len(samples)
    return samples


def _at_one_action_a_step(config: EnvConfig, episodes: int) -> SampledEpisode:
    """A guessed episode, for an env that has no solver to play one.

    Each step is taken to need one action, and each observation to be as long as the first.
    """
    with closing(TextSession(config, 0, 0)) as session:
        lengths = [row["length"] or 1 for row in session.rows_if_stopped()]
        # Unless the rules stand apart from it, the first observation says nothing of later ones.
        size = len(session.opening.task) if session.opening.rules else 0
    sample = SampledEpisode(config, weight=episodes)
    for length in lengths:
        later_decisions = min(length, _MOST_DECISIONS) - 1
        sample.sizes.append(None)  # The task's opening.
        sample.sizes += [size] * later_decisions
    return sample
