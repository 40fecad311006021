"""The manual's figures for learned agents, on unseen seeds.

    python benchmarks/learning.py --runs runs/baselines [PART...]

A run that the folder lacks is trained first, with the `longtask train` line that is printed.
Figures use evaluation block 7, which neither the checkpoints nor the search for settings met.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd

from longtask.analysis import hazard, hazard_ratio
from longtask.analysis.estimators.intervals import mean
from longtask.analysis.words import estimate
from longtask.core.runs import RunFolder
from longtask.core.seeds import evaluation_seed
from longtask.core.trained import unfinished
from longtask.runner.config import EnvConfig
from longtask.train import evaluate
from longtask.train.learner import Learner
from longtask.train.recipes import find_recipe
from longtask.train.training import checkpoints

SEEDS, BLOCK = (0, 1, 2), 7
POPGYM = {"gamma": 0.5, "gae_lambda": 0.5, "steps": 400_000}
CAREER, RECALL, NINES = (f"LongTask{name}-v0" for name in ("Career", "Recall", "Nines"))
RUNS = {
    "ppo": "--algo ppo",
    "framestack-ppo": "--algo framestack-ppo",
    "fast-ppo": "--algo fast-ppo",
    "ppo-cartpole": "--env CartPole-v1 --success survived",
    "fast-ppo-cartpole": "--env CartPole-v1 --success survived --algo fast-ppo",
    "ppo-career": f"--env {CAREER} --steps 1000000",
    "ppo-recall": f"--env {RECALL} --steps 1000000",
    "framestack-ppo-gap8": "--algo framestack-ppo --set gap=8",
    "ppo-nines": f"--env {NINES} --preset tuned",
}


def longtask(*flags):
    """Run a command, and return what it prints and the CPU seconds that it takes."""
    print("longtask", *flags, file=sys.stderr)
    command = [sys.executable, "-m", "longtask", *map(str, flags)]
    began = children_seconds()
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return printed, children_seconds() - began


def children_seconds():
    times = os.times()
    return times.children_user + times.children_system


def trained(name, seeds=None):
    for seed in seeds or args.seeds:
        folder = args.runs / f"{name}-seed{seed}"
        is_new = not folder.exists()
        if is_new or unfinished(RunFolder.open(folder)):
            flags = RUNS[name].split()
            _, seconds = longtask("train", *flags, "--seed", seed, "--resume", "--out", folder)
            if is_new:  # The time of a resumed run is only a part.
                folder.with_suffix(".seconds").write_text(f"{seconds:.1f}")
        yield str(folder)


def learned(recipe, config, seed):
    """The agent that `longtask train` would save, without its checkpoints, and the CPU seconds."""
    began = time.process_time()
    learner = Learner(recipe, config, seed)
    list(learner.run(checkpoints(recipe)))
    return learner.agent, time.process_time() - began


def play(agent, env="LongTask-v0", episodes=4000, **world):
    return evaluate(agent, env, episodes=episodes, seed=BLOCK, **world)


def level(records):
    found = hazard(records)
    return estimate(found.hazard, found.low, found.high)


def row(name, *cells):
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def command():
    """Whole commands, one after the other."""
    for agent in ("careful", "hasty"):  # Warm the compiler's cache.
        evaluate(agent, episodes=1)
    for name, seed in (("ppo", 0), ("fast-ppo", 0)):
        (folder,) = trained(name, [seed])
        seconds = Path(f"{folder}.seconds").read_text()
        row(f"{name}, seed {seed}", f"{seconds} s", level(play(folder)))


def fast(name="default", recipe=None, seeds=range(30, 40), episodes=4000):
    hazards = []
    for seed in seeds:
        agent, seconds = learned(recipe or find_recipe("fast-ppo", name), EnvConfig(), seed)
        records = play(agent, episodes=episodes)
        hazards.append(hazard(records).hazard)
        causes = records.cause.value_counts(normalize=True).drop("success")
        shares = ", ".join(f"{cause} {share:.2%}" for cause, share in causes.items())
        longest = f"at most {records.actions.max()} actions"  # A stall takes thousands.
        row(f"{name}, seed {seed}", f"{seconds:.0f} s", level(records), shares, longest)
    row("median", f"{statistics.median(hazards):.3g}")


def tuned():
    fast("tuned", seeds=range(30, 35), episodes=8000)


def cartpole():
    for name in ("ppo-cartpole", "fast-ppo-cartpole"):
        (folder,) = trained(name, [0])
        ends = pd.read_csv(Path(folder, "hazard.csv")).iloc[[0, -1], 1:4]
        row(name, *(estimate(*end) for end in ends.to_numpy()))


def never_wrong(rewards, infos, terminated):
    return min(rewards) >= 0


def popgym():
    """The mean return of 200 episodes. Guessing earns -0.5, and the best is 1."""
    config = EnvConfig("popgym:popgym-RepeatPreviousEasy-v0", success="learning:never_wrong")
    for memory in ("gru", "none"):
        recipe = find_recipe("fast-ppo", "default", memory, config.traits).with_hyper(POPGYM)
        for seed in range(30, 35):
            agent, seconds = learned(recipe, config, seed)
            envs = gym.make_vec(config.spec.id, 200)
            observations, _ = envs.reset(seed=config.first_seed(evaluation_seed(BLOCK)))
            returns = np.zeros(200)
            state = None
            ended = [False]
            while not any(ended):  # All its episodes are of one length.
                actions, state = agent.predict(observations, state)
                observations, rewards, ended, _, _ = envs.step(actions)
                returns += rewards
            found = mean(returns)
            level = f"{found.value:.3f} ({found.low:.3f} to {found.high:.3f})"
            row(f"{memory}, seed {seed}", f"{seconds:.0f} s", level)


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
    for seed, folder in enumerate(trained("ppo-career")):
        report(f"ppo-career, seed {seed}", folder)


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


FAST_PARTS = command, fast, tuned, cartpole, popgym
PARTS = {part.__name__: part for part in (*FAST_PARTS, nines, career, recall)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--runs", type=Path, default=Path("runs/baselines"))
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    args = parser.parse_args()
    for part in args.parts or PARTS:
        print(f"\n{part}")
        PARTS[part]()
