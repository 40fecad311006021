"""An agent that reads numbers, playing the chain through ``TextInterface``."""

import copy
from typing import Any

import numpy as np

from ...agents.generators import reseed_generators
from ...agents.protocol import Agent, decide, takes_masks
from ...core.awaiting import awaited
from ...core.errors import LongTaskError
from ...wrappers import TextInterface


class NumbersToCalls:
    """Shows its agent the numbers behind the text, and words each action as a tool call."""

    reads_key = True  # Only the env has those numbers. The agent gets them and nothing else.

    def __init__(self, agent: Agent, prompt: str = "full") -> None:
        self.agent = agent
        self.prompt_form = prompt
        self._takes_masks = takes_masks(agent)

    def __copy__(self) -> "NumbersToCalls":
        return NumbersToCalls(copy.copy(self.agent), self.prompt_form)

    def bind(self, env: TextInterface) -> None:
        self._env = env

    def set_random_seed(self, seed: int) -> None:
        if hasattr(self.agent, "set_random_seed"):
            awaited(self.agent.set_random_seed(seed))
        else:
            reseed_generators(self.agent, seed)

    def predict(
        self,
        observation: str,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[str, Any]:
        env = self._env
        masks = {"action_masks": env.action_masks()[None]} if self._takes_masks else {}
        action, state = decide(self.agent, env.numbers[None], state, episode_start, **masks)
        chosen = np.ravel(action)
        space = env.unwrapped.action_space
        if chosen.size != 1 or chosen[0] not in space:
            raise LongTaskError(f"the agent's action must be one of {space}; got {action!r:.80}")
        return env.call_for(int(chosen[0])), state
