"""A user's envs, each with one habit that could spoil a horizon, and agents for them."""

import random
from pathlib import Path

import gymnasium as gym
import numpy as np

from longtask.agents import ModelError


class Walk(gym.Env):
    """Action 1 takes a step, which fails by ``hazard``. ``tells`` names the counts in its infos."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, length=100, hazard=0.002, tells=("task_length", "progress"), key=None):
        self.length = length
        self.hazard = hazard
        self.tells = tells or ()
        self.key = key

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        np.random.seed(seed)  # It takes only 32 bits.
        self.done = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        fell = bool(action != 1 or self.np_random.random() < self.hazard)
        self.done += not fell
        arrived = self.done == self.length
        counts = {"task_length": self.length, "progress": self.done}
        info = {name: count for name, count in counts.items() if name in self.tells}
        if fell or arrived:
            info[self.key or "is_success"] = arrived
        return np.zeros(1, np.float32), float(arrived), fell or arrived, False, info


class Lasting(Walk):
    """It is truncated at its length, as the rule "survived" expects."""

    def step(self, action):
        observation, _, ended, _, _ = super().step(action)
        arrived = self.done == self.length
        return observation, 1.0, ended and not arrived, arrived, {}


def swallowing(hazard=0.002, tells=("task_length", "progress"), **others):
    return Walk(20, hazard, tells)


def clipping(length):
    return Walk(min(length, 100))


def doubling(length):
    return Walk(2 * length, hazard=0.02)


def from_five(length, hazard):
    if length < 5:
        raise ValueError("too short")
    return Walk(length, hazard)


def with_key(length, api_key):
    return Walk(length, hazard=0.2)


for name, maker in {
    "Walk": Walk,
    "Lasting": Lasting,
    "Swallowing": swallowing,
    "Clipping": clipping,
    "Doubling": doubling,
    "FromFive": from_five,
    "WithKey": with_key,
}.items():
    gym.register(f"Bench{name}-v0", maker)


def arrived(rewards, infos, terminated):
    return rewards[-1] > 0


class Walker:
    def __init__(self, api_key=None, weights=None):
        self.action = int(Path(weights).read_text()) if weights else 1

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return np.full(len(observation), self.action), None


class Wilful(Walker):
    """Its habit lies in no file."""

    habit = 1

    def __init__(self):
        self.action = Wilful.habit


class Adder:
    """Plays RunningTotal, with these chances of a wrong sum, a failed call and an error."""

    reads_text = True

    def __init__(self, slips=0.0, outages=0.0, crashes=0.0):
        self.slips = slips
        self.outages = outages
        self.crashes = crashes

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        if random.random() < self.outages:
            raise ModelError("the endpoint is down")
        if random.random() < self.crashes:
            raise KeyError("lost")
        total = (state or 0) + int(observation.rpartition("Add ")[2].rstrip("."))
        return str(total + (random.random() < self.slips)), total
