"""The env ids. A preset is a set of keyword arguments; an id's behaviour never changes."""

from typing import Any

import gymnasium as gym

_STILL = {"changes_per_minute": 0.0, "requests_per_minute": 0.0}
# Only memory can fail. With no irreversible step, a task goes on after its first miss, so old facts
# are tested as often on an agent that forgets as on one that doesn't.
_CLEAR = {**_STILL, "clarity": 1.0, "irreversible_share": 0.0, "asks": 0}
_MEMORY = {**_CLEAR, "trap_kinds": 0, "blind_share": 0.0}
_CAREER = {**_CLEAR, "length": 4, "blind_share": 1.0, "kind_slots": 32}

CHAIN_PRESETS: dict[str, dict[str, Any]] = {
    "LongTask-v0": {},
    "LongTaskCalm-v0": _STILL,
    "LongTaskRealtime-v0": {"requests_per_minute": 0.5, "request_seconds": 60},
    "LongTaskRecall-v0": dict(
        _STILL, length=32, gap=4, clarity=1.0, trap_kinds=0, blind_share=0.0, asks=0
    ),
    "LongTaskCareer-v0": dict(
        _STILL,
        length=4,
        tasks=8,
        kinds=4,
        trap_kinds=1,
        clarity=(0.8, 1.0),
        blind_share=1.0,
        asks=0,
    ),
    "LongTaskNines-v0": {"blind_share": 0.0, "minutes_per_step": 3, "asks": 0},
    "LongTaskMemoryEasy-v0": dict(_MEMORY, length=64, facts=4, age=(1, 16)),
    "LongTaskMemoryMedium-v0": dict(_MEMORY, length=256, facts=16, age=(1, 64)),
    "LongTaskMemoryHard-v0": dict(_MEMORY, length=2048, facts=32, age=(1, 1024), updates=0.5),
    "LongTaskCount-v0": dict(_MEMORY, length=64, facts=3, age=(1, 8), operation="count"),
    "LongTaskSwap-v0": dict(_MEMORY, length=64, facts=4, age=(1, 8), operation="swap"),
    "LongTaskVote-v0": dict(_MEMORY, length=128, facts=8, age=(1, 8), operation="vote"),
    "LongTaskCareerEasy-v0": dict(_CAREER, tasks=8, kinds=4, trap_kinds=1),
    "LongTaskCareerMedium-v0": dict(_CAREER, tasks=16, kinds=16, trap_kinds=4),
    "LongTaskCareerHard-v0": dict(_CAREER, tasks=64, kinds=32, trap_kinds=16, drift=0.01),
    "LongTaskFull-v0": {"facts": 4},
    "LongTaskFullHard-v0": {
        "length": 256,
        "facts": 32,
        "age": (1, 128),
        "updates": 0.25,
        "minutes_per_step": 4,
        # The rates of Noise("low").
        "action_failure": 0.03,
        "corruption": 0.01,
        "distractors_per_minute": 0.5,
    },
}

ASSISTANT_PRESETS: dict[str, dict[str, Any]] = {
    "LongTaskAssistant-v1": {},
    "LongTaskAssistantCareer-v0": {
        "phrasing": "natural",
        "difficulty": "easy",
        "length": 12,
        "tasks": 24,
        "facts": 8,
        "gap_chars": (10_000, 1_000_000),
    },
}


def register_all() -> None:
    for env_id, settings in CHAIN_PRESETS.items():
        gym.register(
            env_id,
            entry_point="longtask.envs.chain.env:LongTaskEnv",
            vector_entry_point="longtask.envs.chain.vector:LongTaskVectorEnv",
            kwargs=settings,
        )
    for env_id, settings in ASSISTANT_PRESETS.items():
        gym.register(env_id, "longtask.envs.assistant.env:AssistantEnv", kwargs=settings)
    gym.register("LongTaskLedger-v0", entry_point="longtask.envs.ledger.env:LedgerEnv")
