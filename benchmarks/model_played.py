"""Lets a language model with a shell play the assistant world, seeing its observations alone.

    python benchmarks/model_played.py LOG                  the score so far
    python benchmarks/model_played.py LOG --play < MOVES   go on

Each line of MOVES is an episode's name, such as "search-2-501" (capability, length, seed), and an
action. A name alone shows the latest observation. LOG keeps the actions, and every run replays
them, so no move can be taken back.
"""

import argparse
import json
import sys
from pathlib import Path

import gymnasium as gym


def replay(name, actions):
    """The last observation and info. An episode that is over has "is_success" in its info."""
    capability, length, seed = name.split("-")
    settings = {"capability": capability, "length": int(length), "split": "test"}
    env = gym.make("longtask:LongTaskAssistant-v0", **settings)
    observation, info = env.reset(seed=int(seed))
    for action in actions:
        observation, _, _, _, info = env.step(action)
    return observation, info


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("--play", action="store_true")
    args = parser.parse_args()
    log = json.loads(args.log.read_text()) if args.log.exists() else {}
    if args.play:
        for line in filter(str.strip, sys.stdin):
            name, _, action = line.strip().partition(" ")
            actions = log.setdefault(name, [])
            if action and "is_success" not in replay(name, actions)[1]:
                actions.append(action)
            print(f"=== {name}\n{replay(name, actions)[0]}")
            args.log.write_text(json.dumps(log, indent=1) + "\n")
    else:
        for name, actions in sorted(log.items()):
            info = replay(name, actions)[1]
            print(name, len(actions), info.get("cause", "unfinished"), *info.get("reasons", ()))
