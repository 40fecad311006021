"""Lets a language model with a shell play the assistant world, seeing its observations alone.

    python benchmarks/model_played.py LOG                  the score so far
    python benchmarks/model_played.py LOG --play < MOVES   go on

Each line of MOVES is an episode's name, such as "search-2-501" (capability, length, seed), and an
action. A name alone shows the latest observation. LOG keeps the actions, and every run replays
them, so no move can be taken back.
"""

import argparse
import json
import re
import sys
from pathlib import Path

import gymnasium as gym

from longtask.core.errors import LongTaskError


def replay(name, actions):
    """The last observation and info. An episode that is over has "is_success" in its info."""
    if not (parts := re.fullmatch(r"(\w+)-(\d+)-(\d+)", name)):
        raise LongTaskError("an episode's name is CAPABILITY-LENGTH-SEED, such as search-2-501")
    capability, length, seed = parts.groups()
    settings = {"capability": capability, "length": int(length), "split": "test"}
    env = gym.make("longtask:LongTaskAssistant-v0", **settings)
    observation, info = env.reset(seed=int(seed))
    for action in actions:
        observation, _, _, _, info = env.step(action)
    return observation, info


def play(log, line):
    """Add a line's action to the log, unless its episode is over, and return what is shown."""
    name, _, action = line.strip().partition(" ")
    actions = log.get(name, [])
    try:
        observation, info = replay(name, actions)
    except LongTaskError as error:
        return f"=== {name}\nError: {error}"
    if action and "is_success" not in info:
        actions.append(action)
        observation = replay(name, actions)[0]
    log[name] = actions
    return f"=== {name}\n{observation}"


def score(log):
    """Print each verdict, then the successes. An unfinished episode counts as a failure."""
    from scipy.stats import binomtest  # Slow to import, and playing doesn't need it.

    results = {}
    for name, actions in sorted(log.items()):
        info = replay(name, actions)[1]
        print(name, len(actions), info.get("cause", "unfinished"), *info.get("reasons", ()))
        results.setdefault(name.partition("-")[0], []).append(info.get("is_success", False))
    for capability, each in results.items():
        print(f"{capability}: {sum(each)}/{len(each)}")
    if log:
        passed = sum(map(sum, results.values()))
        low, high = binomtest(passed, len(log)).proportion_ci(method="exact")
        print(f"all: {passed}/{len(log)}, exact 95% interval {low:.3f} to {high:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("--play", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", help="score only these")
    args = parser.parse_args()
    log = json.loads(args.log.read_text()) if args.log.exists() else {}
    if args.play:
        for line in filter(str.strip, sys.stdin):
            print(play(log, line))
            args.log.write_text(json.dumps(log, indent=1) + "\n")
    else:
        seeds = {name: int(name.rpartition("-")[2]) for name in log}
        score({name: log[name] for name in log if not args.seeds or seeds[name] in args.seeds})
