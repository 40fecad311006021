"""Does the measured memory half-life of the simulated `forgetful` agent follow its window?

python benchmarks/assistant_memory.py [--careers 300]

The first rows play `hard` with its own gaps. Their careers are short, which favours a window: only
the youngest facts come due. The others play fewer careers, each long enough for the window.
"""

import argparse

from longtask.analysis.estimators.forgetting import forgetting
from longtask.train.evaluation import evaluate

HARD = {"difficulty": "hard", "length": 4, "tasks": 14}
WINDOWS = (30_000, 100_000, 300_000, 1_000_000)


def cases(careers):
    yield "forgetful:window_chars=100000", careers, HARD
    yield "oracle", careers, HARD
    for window in WINDOWS:
        gaps = {"gap_chars": (window // 10, 3 * window), "tasks": 12 + window // 4000}
        settings = {"difficulty": "easy", "length": 2, **gaps}
        yield f"forgetful:window_chars={window}", max(careers // 30, 2), settings


def shown(found, key, form):
    value, low, high = (
        "–" if (each := found[key + end]) is None else format(each, form)
        for end in ("", "_low", "_high")
    )
    return f"{value} ({low} to {high})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--careers", type=int, default=300)
    print("| Agent | Careers | Recalls | Miss rate | Memory half-life |\n|---|---|---|---|---|")
    for agent, careers, settings in cases(parser.parse_args().careers):
        records = evaluate(agent, "LongTaskAssistant-v1", episodes=careers, **settings)
        found = forgetting(records)
        rate, life = shown(found, "miss_rate", ".3f"), shown(found, "memory_half_life", ",.0f")
        name = f"{careers:,} {settings['difficulty']}"
        print(f"| {agent} | {name} | {found['recalls']:,} | {rate} | {life} |", flush=True)


if __name__ == "__main__":
    main()
