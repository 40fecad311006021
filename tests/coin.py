"""The least env that has a hazard, for tests to vary."""

import gymnasium as gym
from gymnasium import spaces

from longtask.train import evaluate


class Coin(gym.Env):
    """Each step is the last with a chance of 0.1. Subclasses differ in where that comes from."""

    observation_space = action_space = spaces.Discrete(2)
    chance = 0.1

    def __init__(self, api_key=None):
        self.api_key = api_key

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def draw(self):
        return self.np_random.random()

    def step(self, action):
        return 0, 1.0, bool(self.draw() < self.chance), False, {}


def survived(env_id, agent="random", **options):
    return evaluate(agent, env_id, success="survived", max_episode_steps=30, **options)
