"""Text envs from outside the package, written from docs/text-envs.md."""

import json
import re

import gymnasium as gym

from longtask.agents import ModelError
from longtask.core.calls import ToolError, parse_call
from longtask.core.conditions import Conditions
from longtask.core.text_env import FreeText

TOTAL = "examples.running_total:RunningTotal-v0"
DOORS = "outside_envs:Doors-v0"


class Doors(gym.Env):
    """Open each door that is named. It has tools, a clock and careers, and declares no traits."""

    def __init__(self, length=3, shifts=None, tool="open", outage_at=None, api_key=""):
        self.length = length
        self.tool = tool
        self.outage_at = outage_at
        self.api_key = api_key
        self.conditions = Conditions(tasks=shifts)
        self.observation_space = FreeText(1000)
        self.action_space = FreeText(1000)

    def tools(self):
        door = {"door": {"type": ["integer", "null"]}}
        parameters = {"type": "object", "properties": door, "required": ["door"]}
        return [{"name": self.tool, "description": "Open a door.", "parameters": parameters}]

    def charge(self, seconds):
        self.world_seconds += seconds

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.world_seconds = 0.0
        self.position = 0
        return self._begin_task()

    def step(self, action):
        if self.task_over:
            self.position += 1
            observation, info = self._begin_task()
            return observation, 0.0, False, False, info
        if self.progress == self.outage_at:
            raise ModelError(f"the door service refused {self.api_key}")
        self.world_seconds += 2
        try:
            _, arguments = parse_call(action)
        except ToolError as error:
            return self._end_task(f"Error: {error}", False)
        if arguments.get("door") != self.door:
            return self._end_task("Wrong door.", False)
        self.progress += 1
        if self.progress == self.length:
            return self._end_task("Done.", True)
        return self._next_door(), 0.0, False, False, self._info()

    def _begin_task(self):
        self.progress = 0
        self.task_over = False
        return f"Open the doors in turn.\nTask:\n{self._next_door()}", self._info()

    def _next_door(self):
        self.door = int(self.np_random.integers(100))
        return f"Door {self.door}. {self.api_key}".strip()

    def _end_task(self, text, success):
        self.task_over = True
        info = self._info() | {"is_success": success}
        if self.conditions.tasks:
            info["position"] = self.position
        return text, float(success), self.position + 1 >= (self.conditions.tasks or 1), False, info

    def _info(self):
        return {"task_length": self.length, "progress": self.progress}


gym.register("Doors-v0", entry_point=Doors)


def total_of(texts):
    """What a simulated model replies on RunningTotal. It can't add a number above 90."""
    amounts = [int(x) for x in re.findall(r"Add (\d+)", "\n".join(texts))]
    return str(sum(amounts) + (amounts[-1] > 90))


def door_in(text):
    doors = re.findall(r"Door (\d+)", text)
    return int(doors[-1]) if doors else None


class Adder:
    reads_text = True

    def predict(self, observation, state, episode_start, deterministic):
        seen = [*(state or ()), observation]
        return total_of(seen), seen


class Opener:
    reads_text = True

    def __init__(self, api_key=""):
        self.api_key = api_key

    def predict(self, observation, state, episode_start, deterministic):
        arguments = {"door": door_in(observation), "key": self.api_key}
        return json.dumps({"tool": "open", "args": arguments}), None
