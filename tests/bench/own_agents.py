"""A user's agents. Tests copy this file to the folder that they run in."""

import os
import signal
import time
from pathlib import Path

import numpy as np

from longtask.agents import make_agent


class Dithering:
    """Uses NumPy's global generator and counts its calls, so leftover state would show."""

    def __init__(self, env):
        self.inner, self.calls = make_agent("thinker", env), 0

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        self.calls += 1
        self.act_up(observation)
        actions, _ = self.inner.predict(observation)
        dither = np.random.random(len(actions)) < 0.02 * (self.calls % 2)
        return np.where(dither, 0, actions), None

    def act_up(self, observation):
        """Ends the process that KILL names, once: this worker, its parent, or none."""
        if self.calls == 5 and (order := dict(os.environ).get("KILL")):
            try:
                Path(order).unlink()
            except FileNotFoundError:
                return
            os.kill(os.getppid() if order.endswith("parent") else os.getpid(), signal.SIGKILL)
            time.sleep(600)


class Raises(Dithering):
    def act_up(self, observation):
        print("noise on standard output")
        if observation.shape[1] > 30:  # Only on the memory axis.
            raise RuntimeError(f"bad key {os.environ.get('SOME_API_KEY')}")


class Hangs(Dithering):
    def act_up(self, observation):
        while observation.shape[1] > 30:
            pass


class Reader:
    """Waits, and raises in one episode in four."""

    reads_text = True

    def set_random_seed(self, seed):
        self.unlucky = seed % 4 == 0

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        if self.unlucky:
            raise KeyError("unlucky")
        return '{"tool": "user.reply", "args": {"text": "no"}}', None
