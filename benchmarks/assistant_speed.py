"""The oracle's steps a second in the assistant world, set-up included; and growth with length.

python benchmarks/assistant_speed.py

Times are process CPU time. Each round times CartPole and each difficulty back to back, and the
table has the median and the range of the rounds.
"""

import statistics
import sys
import time
import tracemalloc
from pathlib import Path

import gymnasium as gym

from longtask.agents.simulated import Oracle

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from assistant.playing import DIFFICULTIES, make, steps

ROUNDS = 5


def cartpole_rate(count=10_000):
    env = gym.make("CartPole-v1")
    start = time.process_time()
    env.reset(seed=0)
    for step in range(count):
        _, _, terminated, truncated, _ = env.step(step & 1)
        if terminated or truncated:
            env.reset()
    return count / (time.process_time() - start)


def play(level, length, episodes):
    """Steps a second and seconds an episode, with the env's resets and the oracle's work."""
    start = time.process_time()
    count = 0
    env = make(difficulty=level, length=length)
    for seed in range(episodes):
        for action, _, info in steps(env, Oracle(), seed):  # noqa: B007
            count += action is not None
        assert info["is_success"]
    seconds = time.process_time() - start
    return count / seconds, seconds / episodes


def peak_megabytes(level, length):
    tracemalloc.start()
    play(level, length, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def spread(values, digits):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def row(name, cells):
    print("|", name, "|", " | ".join(cells), "|", flush=True)


def main():
    play("easy", 1, 1)  # Imports and the tools' validators are paid for once in a process.
    shares = {level: [] for level in DIFFICULTIES}
    rates = {level: [] for level in DIFFICULTIES}
    growths = {level: [] for level in DIFFICULTIES}
    for _ in range(ROUNDS):
        peer_rate = cartpole_rate()
        for level in DIFFICULTIES:
            rate, _ = play(level, length=10, episodes=30)
            _, short_seconds = play(level, length=100, episodes=3)
            _, long_seconds = play(level, length=1000, episodes=1)
            rates[level].append(rate)
            shares[level].append(rate / peer_rate)
            growths[level].append(long_seconds / short_seconds)
    row("", DIFFICULTIES)
    print("|---" * (len(DIFFICULTIES) + 1) + "|")
    row("Steps a second, length 10", [spread(each, 0) for each in rates.values()])
    row("Over CartPole's", [spread(each, 2) for each in shares.values()])
    row("Time at length 1,000, over that at 100", [spread(each, 1) for each in growths.values()])
    for length in (100, 1000):
        peaks = [f"{peak_megabytes(level, length):.1f}" for level in DIFFICULTIES]
        row(f"Peak MB at length {length:,}", peaks)


if __name__ == "__main__":
    main()
