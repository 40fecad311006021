"""Lets a language model with a shell play the ledger, seeing its observations alone.

    python benchmarks/ledger_played.py                       replay the log and score it
    python benchmarks/ledger_played.py --play < MOVES        go on

A condition is "working" or "bare" and the entries in a step, such as "bare-8". It has ten tasks of
three steps, "bare-8-0" to "bare-8-9", which go on after a mistake. Both kinds have the same tasks.
Each line of MOVES is a condition, to see all its tasks, or a task and the reply to its step.
The log keeps every reply, and none can be undone.
"""

import argparse
import json
import sys
from pathlib import Path

import gymnasium as gym
from filelock import FileLock

from longtask.core.files import write_text
from longtask.core.seeds import benchmark_seed
from longtask.core.text_env import split_opening

LEDGER = "LongTaskLedger-v0"
TASKS = 10
LENGTH = 3
BUDGETS = {"working": None, "bare": 0}
ENTRIES = (2, 8, 32)
CONDITIONS = [f"{kind}-{entries}" for kind in BUDGETS for entries in ENTRIES]


def tasks_of(condition):
    return [f"{condition}-{index}" for index in range(TASKS)]


def settings_and_seed(task):
    kind, entries, index = task.split("-")
    settings = {
        "length": LENGTH,
        "entries": int(entries),
        "on_mistake": "continue",
        "thinking_tokens": BUDGETS[kind],
        "seconds_per_token": 0,
    }
    return settings, benchmark_seed(int(entries)) + int(index)


def shown(task, replies):
    """The task's rules, and what it shows after these replies. It never tells a verdict."""
    settings, seed = settings_and_seed(task)
    env = gym.make(LEDGER, **settings)
    opening = split_opening(env.reset(seed=seed)[0])
    observation = opening.task
    for reply in replies:
        observation, *_ = env.step(reply)
    return opening.rules, "Over." if len(replies) == LENGTH else observation


def play_line(line, log):
    """Play one line of the moves, and return what it shows."""
    name, _, reply = line.strip().partition(" ")
    if name in CONDITIONS:
        rules, _ = shown(tasks_of(name)[0], [])
        return "\n".join([rules, *(play_line(task, log) for task in tasks_of(name))])
    if not any(name in tasks_of(condition) for condition in CONDITIONS):
        return f"=== {name}\nError: name one of {', '.join(CONDITIONS)}, or a task such as bare-8-0"
    if reply and len(log.get(name, [])) < LENGTH:
        log.setdefault(name, []).append(reply)
    _, observation = shown(name, log.get(name, []))
    return f"=== {name}\n{observation}"


def play(path, moves):
    with FileLock(path.with_name(f".{path.name}.lock")):  # Several players may share the log.
        log = json.loads(path.read_bytes()) if path.exists() else {}
        screens = [play_line(line, log) for line in moves.splitlines() if line.strip()]
        write_text(path, json.dumps(log, indent=0, sort_keys=True) + "\n")
    print("\n".join(screens))


def score(log):
    """Print each condition's share of wrong steps. An unfinished task keeps the steps it has."""
    from longtask.analysis.estimators.summary import summarise  # Slow, and play doesn't need it.
    from longtask.runner.config import EnvConfig
    from longtask.runner.text.rows import as_records
    from longtask.runner.text.session import TextSession

    print("| Condition | Steps | Mistakes | Hazard, with its 95% interval |\n|---|---|---|---|")
    for condition in CONDITIONS:
        rows = []
        for task in filter(log.get, tasks_of(condition)):
            settings, seed = settings_and_seed(task)
            session = TextSession(EnvConfig(LEDGER, settings), seed, seed)
            for reply in log[task]:
                session.step(reply)
            rows += session.rows_if_stopped()
        if not rows:
            continue
        found = summarise([as_records(rows)])
        interval = f"{found['hazard_low'] or 0:.3f} to {found['hazard_high']:.3f}"
        causes = [f"{count} {cause}" for cause, count in found["mistakes_by_cause"].items()]
        hazard = f"{found['hazard']:.3f} ({interval})" if found["mistakes"] else interval
        print(f"| {condition} | {found['exposure']} | {', '.join(causes) or 0} | {hazard} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--log", type=Path, default=Path(__file__).with_suffix(".json"))
    parser.add_argument("--play", action="store_true")
    args = parser.parse_args()
    if args.play:
        play(args.log, sys.stdin.read())
    else:
        score(json.loads(args.log.read_bytes()))
