"""The oracle's steps a second, set-up included, over CartPole's; and growth with length.

python benchmarks/assistant_speed.py

Times are process CPU time. Each round times CartPole and the assistant world back to back, and
the table has the median and the range of the rounds.
"""

import statistics
import sys
import time
import tracemalloc
from pathlib import Path

import gymnasium as gym

from longtask.agents.simulated import Oracle

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from assistant.playing import FIVE, make, steps

ROUNDS = 5


def cartpole_rate(count=20_000):
    env = gym.make("CartPole-v1")
    start = time.process_time()
    env.reset(seed=0)
    for step in range(count):
        _, _, terminated, truncated, _ = env.step(step & 1)
        if terminated or truncated:
            env.reset()
    return count / (time.process_time() - start)


def play(capability, length, episodes):
    """The steps and the seconds, with the env's construction, its resets and the oracle's work."""
    start, count = time.process_time(), 0
    env = make(capability=capability, length=length)
    for seed in range(episodes):
        for action, _, info in steps(env, Oracle(), seed):  # noqa: B007
            count += action is not None
        assert info["is_success"]
    return count, time.process_time() - start


def peak_bytes(length):
    tracemalloc.start()
    play("mixed", length, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def spread(values, digits):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def main():
    play("mixed", 1, 1)  # Imports and the tools' validators are paid for once in a process.
    print("| Capability | Length | Steps a second | Share of CartPole's |\n|---|---|---|---|")
    cases = [*((name, 8) for name in FIVE), *(("mixed", length) for length in (1, 3, 100, 1000))]
    for capability, length in cases:
        rates, shares = [], []
        for _ in range(ROUNDS):
            peer = cartpole_rate()
            count, seconds = play(capability, length, max(400 // length, 1))
            rates.append(count / seconds)
            shares.append(count / seconds / peer)
        print(
            f"| {capability} | {length} | {statistics.median(rates):,.0f} | {spread(shares, 3)} |"
        )
    growth = [10 * play("mixed", 1000, 1)[1] / play("mixed", 100, 10)[1] for _ in range(ROUNDS)]
    print(f"\nTime for 1,000 subtasks over that for 100: {spread(growth, 1)}")
    small, large = peak_bytes(100), peak_bytes(1000)
    print(
        f"Peak memory: {small / 1e6:.1f} MB, then {large / 1e6:.1f} MB: {large / small:.1f} times"
    )


if __name__ == "__main__":
    main()
