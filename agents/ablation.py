"""An agent that has lost one of its remedies, to show what that remedy was worth."""

from typing import Any

import numpy as np

from ..core.errors import CannotPlay, unknown
from ..core.traits import AnyEnv, traits_of
from ..envs.chain.actions import ACTION_NAMES
from .around import AroundAgent
from .protocol import Agent, takes_masks

MEMORY = "memory"
_VERBS = {
    "thinking": ("THINK", "PONDER"),
    "checking": ("TRY", "VERIFY"),
    "asking": ("ASK",),
}


class Ablated(AroundAgent):
    """Plays another agent with its memory wiped before each action, or with some actions masked.

    Args:
        agent: An agent that plays numbers. For a mask, its ``predict`` must take ``action_masks``.
        env: An env like the one that it will play.
        without: "memory" or, on a chain id, "thinking", "checking" or "asking". Commas join them.
    """

    def __init__(self, agent: Agent, env: AnyEnv, without: str) -> None:
        remedies = [remedy.strip() for remedy in without.split(",")]
        for remedy in remedies:
            if remedy not in (MEMORY, *_VERBS):
                raise unknown("remedy", remedy, (MEMORY, *_VERBS))
        masked = [remedy for remedy in remedies if remedy != MEMORY]
        self.agent = agent
        self._wipes = MEMORY in remedies
        self._takes_masks = takes_masks(agent)
        if getattr(agent, "reads_text", False):
            raise CannotPlay("ablated is for agents that play numbers. Choose another agent")
        if masked and traits_of(env).family != "chain":
            raise CannotPlay(f"only the chain ids have {masked[0]} to mask. Give without=memory")
        if masked and not self._takes_masks:
            raise CannotPlay(
                f"{masked[0]} can't be masked for an agent that takes no action_masks. Give one "
                "that fast-ppo or maskable-ppo trained, or change a scripted agent's own settings"
            )
        verbs = {verb for remedy in masked for verb in _VERBS[remedy]}
        self._barred = [
            action for action, name in enumerate(ACTION_NAMES) if name.split("_")[0] in verbs
        ]

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = True,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Any, Any]:
        if self._wipes:  # To the agent, every observation is the first of an episode.
            state = None
            episode_start = None if episode_start is None else np.ones_like(episode_start)
        if not self._takes_masks:
            return self.agent.predict(observation, state, episode_start, deterministic)
        if self._barred:
            if action_masks is None:
                raise CannotPlay("an agent with masked actions needs the env's action_masks")
            action_masks = np.array(action_masks, bool)
            action_masks[..., self._barred] = False
        masks: dict[str, Any] = {"action_masks": action_masks}
        return self.agent.predict(observation, state, episode_start, deterministic, **masks)
