"""POPGym's Autoencode with its recalls reported, so that an agent gets a forgetting curve on it.

pip install popgym
longtask eval --env examples.popgym_recalls:Autoencode-v0 --agent random
"""

import gymnasium as gym
from popgym.envs.autoencode import AutoencodeEasy


class Autoencode(AutoencodeEasy):
    """The agent watches 52 cards, and then names their suits from the last back to the first."""

    def reset(self, *, seed=None, options=None):
        self.misses = []
        return super().reset(seed=seed, options=options)

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        if reward != 0:  # POPGym pays for each card that is named, and for nothing else.
            self.misses.append(reward < 0)
        if terminated:
            cards = len(self.misses)
            info = {
                "is_success": not any(self.misses),
                "task_length": cards,
                "progress": [*self.misses, True].index(True),
                # The first is in view. Each next one came a step earlier, and is due a step later.
                "recall_ages": [2 * card for card in range(cards)],
                "recall_misses": self.misses,
                "recall_chance": 0.75,
            }
        return observation, reward, terminated, truncated, info


gym.register("Autoencode-v0", Autoencode)
