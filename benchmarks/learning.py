"""The manual's figures for learned agents: on unseen seeds.

    python benchmarks/learning.py --runs runs/baselines [PART...]

A run that the folder lacks is trained first, with the `longtask train` line that is printed.
Figures use evaluation block 7, which neither the checkpoints nor the search for settings met.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import pandas as pd

from longtask.analysis import hazard, hazard_ratio
from longtask.analysis.words import estimate
from longtask.train import evaluate

SEEDS, BLOCK = (0, 1, 2), 7
CAREER, RECALL, NINES = (f"LongTask{name}-v0" for name in ("Career", "Recall", "Nines"))
RUNS = {
    **{algo: f"--algo {algo}" for algo in ("ppo", "maskable-ppo", "dqn")},
    **{algo: f"--algo {algo}" for algo in ("recurrent-ppo", "framestack-ppo", "notebook-ppo")},
    "ppo-tuned": "--preset tuned",
    "ppo-career": f"--env {CAREER} --steps 1000000",
    "ppo-recall": f"--env {RECALL} --steps 1000000",
    "framestack-ppo-gap8": "--algo framestack-ppo --set gap=8",
    "ppo-nines": f"--env {NINES} --preset tuned",
}


def trained(name):
    for seed in SEEDS:
        folder = args.runs / f"{name}-seed{seed}"
        if not (folder / "report.html").exists():
            flags = [*RUNS[name].split(), "--seed", str(seed), "--resume", "--out", str(folder)]
            print("longtask train", *flags, file=sys.stderr)
            command = [sys.executable, "-m", "longtask", "train", *flags, "--wandb", "disabled"]
            subprocess.run(command, check=True, stdout=sys.stderr)
        yield str(folder)


def play(agent, env="LongTask-v0", episodes=4000, **world):
    return evaluate(agent, env, episodes=episodes, seed=BLOCK, **world)


def level(records):
    found = hazard(records)
    return estimate(found.hazard, found.low, found.high)


def row(name, *cells):
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def falling():
    for name in ("ppo", "maskable-ppo", "dqn", "ppo-tuned"):
        folders = list(trained(name))
        row(name, *(level(play(folder)) for folder in folders))
        curves = [pd.read_csv(Path(folder, "hazard.csv")).hazard for folder in folders]
        row("untrained over last checkpoint", *(f"{x.iloc[0] / x.iloc[-1]:.0f}" for x in curves))


def longer():
    row("ppo-tuned, length 2,048", *(level(play(x, length=2048)) for x in trained("ppo-tuned")))


def nines():
    for seed, folder in enumerate(trained("ppo-nines")):
        row(f"ppo-nines, seed {seed}", level(play(folder, NINES)))
    for name in ("hasty", "checker", "careful", "thrifty"):
        row(name, level(play(name, NINES)))


def career():
    def report(name, agent, **world):
        records = play(agent, CAREER, **world)
        first, last = (records[records.position == position] for position in (0, 7))
        found = hazard_ratio(last, first)
        row(name, level(first), level(last), estimate(found.ratio, found.low, found.high))

    report("rememberer", "rememberer")
    report("rememberer, drift 0.1", "rememberer", drift=0.1)
    report("rememberer, control", "rememberer", control=True)
    report("amnesiac", "amnesiac")
    for name in ("notebook-ppo", "recurrent-ppo", "ppo-career"):
        for seed, folder in enumerate(trained(name)):
            report(f"{name}, seed {seed}", folder)


def recall():
    def from_the_gap_on(agent, gap):
        records = play(agent, RECALL, gap=gap)
        records = records[records.progress >= gap]
        return level(records.assign(length=records.length - gap, progress=records.progress - gap))

    stackers = {4: "framestack-ppo", 8: "framestack-ppo-gap8"}
    for name in ("rememberer", "hasty"):
        row(name, *(from_the_gap_on(name, gap) for gap in stackers))
    for seed, folder in enumerate(trained("ppo-recall")):
        row(f"ppo, seed {seed}", *(from_the_gap_on(folder, gap) for gap in stackers))
    for seed, folders in enumerate(zip(*map(trained, stackers.values()), strict=True)):
        row(f"framestack-ppo, seed {seed}", *map(from_the_gap_on, folders, stackers))


PARTS = {part.__name__: part for part in (falling, longer, nines, career, recall)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--runs", type=Path, default=Path("runs/baselines"))
    args = parser.parse_args()
    for part in args.parts or PARTS:
        print(f"\n{part}")
        PARTS[part]()
