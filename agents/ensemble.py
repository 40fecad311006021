"""Voting over samples of one agent."""

import copy
from collections import Counter
from typing import Any

import numpy as np

from ..core.awaiting import awaited
from ..core.errors import CannotPlay, number, whole_number
from .around import AroundAgent
from .protocol import Agent, takes_masks


class Ensemble(AroundAgent):
    """Samples an agent several times for each decision, and plays the most frequent action.

    Voting removes an agent's own randomness. It can't help an agent that has none, and it leaves
    a consistent error as it is. A tie goes to the earliest sample.

    Args:
        agent: Any agent. It is sampled with ``deterministic=False``.
        samples: Samples for each decision.
        seconds: World time for one sample. Evaluation charges the total, ``decision_seconds``.
            In a loop of your own, wrap the env in ``Latency(env, ensemble.decision_seconds)``.
    """

    def __init__(self, agent: Agent, samples: int = 5, seconds: float = 1.0) -> None:
        self.agent = agent
        self.samples = whole_number("samples", samples, 1, 1000)
        sample_seconds = number("seconds", seconds, 0, 3600) + getattr(agent, "decision_seconds", 0)
        self.decision_seconds = self.samples * sample_seconds
        self._takes_masks = takes_masks(agent)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = True,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Any, Any]:
        """Vote. In a batch, the state that goes on is the first sample's."""
        masks = {"action_masks": action_masks} if self._takes_masks else {}
        results = []
        for _ in range(self.samples):
            own_state = copy.deepcopy(state)  # An agent may change its state in place.
            result = self.agent.predict(observation, own_state, episode_start, False, **masks)
            results.append(awaited(result))

        actions = [action for action, _ in results]
        if isinstance(actions[0], dict | tuple):
            raise CannotPlay(
                "an ensemble can't vote on the actions of a Dict or a Tuple. Play its agent alone"
            )
        if np.ndim(actions[0]) == 0:  # One env's number or text. The winner's state goes on.
            texts = [str(action) for action in actions]
            winner = Counter(texts).most_common(1)[0][0]
            return results[texts.index(winner)]
        _, first_state = results[0]
        return _most_frequent(np.stack(actions)), first_state


def _most_frequent(votes: np.ndarray) -> np.ndarray:
    """For each env, the action that most samples chose. The axes are sample, env and action."""
    samples, envs = votes.shape[:2]
    flat = votes.reshape(samples, envs, -1)
    # By sample and env, how many of the samples chose that same action.
    agreement = np.stack([(flat == sample).all(axis=2).sum(axis=0) for sample in flat])
    return votes[agreement.argmax(axis=0), np.arange(envs)]
