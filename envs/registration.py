"""The env ids. A preset is a set of keyword arguments; an id's behaviour never changes."""

from typing import Any

import gymnasium as gym

_STILL = {"changes_per_minute": 0.0, "requests_per_minute": 0.0}

CHAIN_PRESETS: dict[str, dict[str, Any]] = {
    "LongTask-v0": {},
    "LongTaskCalm-v0": _STILL,
}


def register_all() -> None:
    for env_id, settings in CHAIN_PRESETS.items():
        gym.register(
            env_id,
            entry_point="longtask.envs.chain.env:LongTaskEnv",
            vector_entry_point="longtask.envs.chain.vector:LongTaskVectorEnv",
            kwargs=settings,
        )
    gym.register("LongTaskAssistant-v0", entry_point="longtask.envs.assistant.env:AssistantEnv")
