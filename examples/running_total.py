"""A text env of your own: keep a running total, one number at a time.

    longtask eval --env examples.running_total:RunningTotal-v0 --agent react:model=NAME,base_url=URL

It imports nothing from longtask.
"""

import string

import gymnasium as gym


class RunningTotal(gym.Env):
    def __init__(self, length=10):
        self.length = length
        self.observation_space = gym.spaces.Text(200, charset=string.printable)
        self.action_space = gym.spaces.Text(200, min_length=0, charset=string.printable)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.total = 0
        self.progress = 0
        rules = "Keep a running total, which starts at 0. Reply with the new total alone."
        return f"{rules}\nTask:\n{self._next_entry()}", self._info()

    def step(self, action):
        if action.strip() != str(self.total):
            return "That is wrong.", 0.0, True, False, self._info() | {"is_success": False}
        self.progress += 1
        if self.progress == self.length:
            return "All correct.", 1.0, True, False, self._info() | {"is_success": True}
        return self._next_entry(), 0.0, False, False, self._info()

    def _next_entry(self):
        amount = int(self.np_random.integers(1, 100))
        self.total += amount
        return f"Add {amount}."

    def _info(self):
        return {"task_length": self.length, "progress": self.progress}


gym.register("RunningTotal-v0", entry_point=RunningTotal)
