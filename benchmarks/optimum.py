"""``optimal``'s certificate, and every rival on the same tasks.

    python benchmarks/optimum.py [--length L]... [--episodes N] [--rival-episodes N] [--seed N]

It exits with 1 if the simulation contradicts the certificate, or if a rival earns more.
"""

import argparse
import itertools
import sys
import time

import gymnasium as gym
import numpy as np

from longtask.agents.optimal import Optimal
from longtask.agents.optimal.agent import PLANNED_STEPS
from longtask.analysis.estimators.hazard import hazard
from longtask.train.evaluation import evaluate

ENV = "LongTaskCalm-v0"
NAMED = ["rememberer", "careful", "thrifty", "checker", "thinker", "hasty", "random"]
VARIANTS = [
    f"{name}:lead={lead},verify_every={every}"
    for name, lead, every in itertools.product(("careful", "checker"), range(2, 8), (1, 2, 4, 8))
]
TOLERANCE = 3.3  # Standard errors: by chance, one check in a thousand fails.


def standard_error(values):
    return values.std(ddof=1) / np.sqrt(len(values))


def interval(values):
    return f"{values.mean():.4f} ± {1.96 * standard_error(values):.4f}"


def describe(records):
    rate = hazard(records)
    if not rate.failures:
        return f"hazard below {rate.high:.2g}"
    return f"hazard {rate.hazard:.3g} ({rate.low:.3g} to {rate.high:.3g})"


def check(length, episodes, rival_episodes, seed):
    """Print the figures for one length, and return whether all the claims hold."""
    optimal = Optimal(gym.make(ENV, length=length))
    began = time.perf_counter()
    best = optimal.certificate() if length <= PLANNED_STEPS else None
    print(f"\nlength {length}: {best or 'no certificate'} in {time.perf_counter() - began:.1f} s")
    records = evaluate(optimal, ENV, length=length, episodes=episodes, seed=seed)
    earned = optimal.returns(records)
    print(f"optimal, {episodes} tasks: return {interval(earned)}, {describe(records)}")
    print(f"  success {interval(records.success)}; {records.cause.value_counts().to_dict()}")
    holds = best is None or (
        abs(earned.mean() - best.value) <= TOLERANCE * standard_error(earned)
        and best.value <= best.upper_bound
    )
    if not rival_episodes:
        return holds

    regrets = {}
    hazards = {}
    for name in NAMED + VARIANTS:
        played = evaluate(name, ENV, length=length, episodes=rival_episodes, seed=seed)
        regrets[name] = earned[:rival_episodes] - optimal.returns(played)
        hazards[name] = describe(played)
    closest = sorted(VARIANTS, key=lambda name: regrets[name].mean())[:2]
    print(f"paired regret on {rival_episodes} tasks, with the best 2 of {len(VARIANTS)} variants:")
    for name in NAMED + closest:
        print(f"  {name:32} {interval(regrets[name])}  {hazards[name]}")
    unbeaten = all(lost.mean() > -TOLERANCE * standard_error(lost) for lost in regrets.values())
    return holds and unbeaten


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=int, action="append")
    parser.add_argument("--episodes", type=int, default=1_000_000)
    parser.add_argument("--rival-episodes", type=int, default=20_000, help="0 plays no rivals")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    rival_episodes = min(given.rival_episodes, given.episodes)
    lengths = given.length or [64]
    results = [check(length, given.episodes, rival_episodes, given.seed) for length in lengths]
    holds = all(results)
    print("\nall intervals are 95%;", "the claims hold" if holds else "A CLAIM FAILS")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
