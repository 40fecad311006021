"""A user's env that goes on after a mistake and has no clock, and an agent with an effort."""

import random

import gymnasium as gym

from longtask.core.text_env import FreeText

ENV = "own_thinker:Copying-v0"


class Copying(gym.Env):
    """Repeat each of ten numbers."""

    def __init__(self, tells_steps=True):
        self.tells_steps = tells_steps
        self.observation_space = FreeText(10)
        self.action_space = FreeText(10)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.mistakes = []
        return self._next_number(), {}

    def step(self, action):
        self.mistakes.append(action != self.number)
        info = {}
        if self.tells_steps:
            progress = [*self.mistakes, True].index(True)
            info = {"step_mistake": self.mistakes[-1], "task_length": 10, "progress": progress}
        is_over = len(self.mistakes) == 10
        if is_over:
            info["is_success"] = not any(self.mistakes)
        return self._next_number(), 0.0, is_over, False, info

    def _next_number(self):
        self.number = str(self.np_random.integers(10**6))
        return self.number


class Copier:
    reads_text = True

    def __init__(self, effort):
        self.error_rate = {"low": 0.6, "high": 0.1}[effort]

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        is_wrong = random.Random(observation).random() < self.error_rate
        return "" if is_wrong else observation, None


gym.register("Copying-v0", entry_point=Copying)
