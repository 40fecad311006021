"""What evaluation asks of an agent."""

import inspect
from typing import Any, Protocol

import numpy as np

from ..core.errors import LongTaskError

RAISED_BY_AGENT = "This was raised by the agent's predict."
"""The note that tells an agent's own exception from one of ours."""


class Agent(Protocol):
    """Any object with this ``predict``, which is Stable-Baselines3's.

    An agent may also have:

    - an ``action_masks`` parameter in ``predict``, to be given the masks;
    - ``set_random_seed(seed)``, called before each shard of episodes;
    - ``decision_seconds``, world time that is charged for each ``predict``;
    - ``reads_text = True``, to play every world as text;
    - ``concurrency``, how many text episodes are played at once;
    - ``uses_notebook = True``, to have ``Notebook`` applied.
    """

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        """Return the action and the next state.

        Numeric observations come as a batch, one row for each env. Text comes one string at a
        time. ``state`` is what the last call returned, at first None; where ``episode_start`` is
        true, a new episode has begun and the agent must forget the old one.
        """


def check_agent(agent: Any, name: str) -> Agent:
    if isinstance(agent, type) or not callable(getattr(agent, "predict", None)):
        raise LongTaskError(
            f"{name} is no agent. An agent is an object with "
            "predict(observation, state, episode_start, deterministic) -> (action, state)"
        )
    return agent


def decide(
    agent: Agent, observation: Any, state: Any, episode_start: np.ndarray, **masks: Any
) -> tuple[Any, Any]:
    """One decision in evaluation: the action and the next state."""
    try:
        answer = agent.predict(observation, state, episode_start, True, **masks)
    except Exception as error:
        error.add_note(RAISED_BY_AGENT)
        raise
    if not isinstance(answer, tuple) or len(answer) != 2:
        raise LongTaskError("an agent's predict must return a pair: (action, state)")
    return answer


def takes_masks(agent: Any) -> bool:
    return "action_masks" in inspect.signature(agent.predict).parameters


def seed_agent(agent: Any, seed: int) -> None:
    if hasattr(agent, "set_random_seed"):
        agent.set_random_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))
