"""What evaluation asks of an agent."""

import inspect
from typing import Any, Protocol

import numpy as np


class Agent(Protocol):
    """Any object with this ``predict``, which is Stable-Baselines3's.

    An agent may also have:

    - an ``action_masks`` parameter in ``predict``, to be given the masks;
    - ``set_random_seed(seed)``, called before each shard of episodes;
    - ``decision_seconds``, world time that is charged for each ``predict``;
    - ``reads_text = True``, to play every world as text;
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


def takes_masks(agent: Any) -> bool:
    return "action_masks" in inspect.signature(agent.predict).parameters


def seed_agent(agent: Any, seed: int) -> None:
    if hasattr(agent, "set_random_seed"):
        agent.set_random_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))
