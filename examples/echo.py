"""A memory task from outside the package. It reports its recalls, so it gets a forgetting curve.

longtask eval --env examples.echo:Echo-v0 --agent examples.echo:Window
"""

import gymnasium as gym
import numpy as np

SYMBOLS = 4
OLDEST = 32


class Echo(gym.Env):
    """Each step shows a symbol and an age. Answer with the symbol of that many steps ago."""

    observation_space = gym.spaces.MultiDiscrete([SYMBOLS, OLDEST + 1])
    action_space = gym.spaces.Discrete(SYMBOLS)

    def __init__(self, length=64):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.symbols = []
        self.ages = []
        self.misses = []
        return self.show(), {}

    def step(self, action):
        missed = bool(action != self.symbols[-1 - self.ages[-1]])
        self.misses.append(missed)
        if len(self.misses) < self.length:
            return self.show(), float(not missed), False, False, {}
        info = {
            "is_success": not any(self.misses),
            "task_length": self.length,
            "progress": [*self.misses, True].index(True),
            "recall_ages": self.ages,
            "recall_misses": self.misses,
            "recall_chance": 1 - 1 / SYMBOLS,
        }
        return np.array([0, 0]), float(not missed), True, False, info

    def show(self):
        self.ages.append(int(self.np_random.integers(min(len(self.symbols), OLDEST) + 1)))
        self.symbols.append(int(self.np_random.integers(SYMBOLS)))
        return np.array([self.symbols[-1], self.ages[-1]])


class Window:
    """Keeps the symbols of the last 8 steps beside the present one, and otherwise answers 0."""

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        symbols, ages = observation.T
        kept = np.zeros((len(symbols), 9), int) if state is None else state
        kept = np.column_stack([symbols, kept[:, :-1]])
        return np.where(ages <= 8, kept[np.arange(len(ages)), np.minimum(ages, 8)], 0), kept


gym.register("Echo-v0", Echo)
