"""Simulation speed through the public API, each row as a ratio to a peer in the same run."""

import argparse
import tempfile
import time
from functools import partial
from itertools import product

import gymnasium as gym
from timing import HEADER, batch_steps, compare, machine, single_steps

from longtask.train import evaluate
from longtask.wrappers import vector

NUM_ENVS = 4096
THREADED_ENVS = 65_536
CALLS = 500


def batch(env_id="LongTask-v0", wrap=lambda envs: envs, **settings):
    return batch_steps(wrap(gym.make_vec(env_id, NUM_ENVS, **settings)), CALLS)


def single(env_id, **settings):
    return single_steps(gym.make(env_id, **settings), 20_000)


def threaded(threads):
    return batch_steps(gym.make_vec("LongTask-v0", THREADED_ENVS, threads=threads), 60)


def evaluation():
    return int(evaluate("careful", episodes=32_768)["actions"].sum())


def recorded(folder):
    """Each round closes its writer, so that it pays for all its rows."""
    envs = vector.RecordEpisodes(gym.make_vec("LongTask-v0", NUM_ENVS), folder)
    steps = batch_steps(envs, 4 * CALLS)

    def work():
        count = steps()
        envs.close()
        return count

    return work


def rows(folder):
    """For each row: its name, the target, and what builds our workload and the peer's."""
    yield "batch / CartPole batch", 1.0, batch, partial(batch, "CartPole-v1")
    yield "two threads / one", 1.6, partial(threaded, 2), partial(threaded, 1)
    yield "single / CartPole", 1.0, partial(single, "LongTask-v0"), partial(single, "CartPole-v1")
    yield "evaluate careful / batch", 0.5, lambda: evaluation, batch
    for name, make in ("batch", batch), ("single", single):
        long, short = (partial(make, "LongTask-v0", length=n) for n in (100_000, 100))
        yield f"{name}, length 100,000 / 100", 1 / 1.1, long, short
    wrappers = {
        **{f"Noise {x}": partial(vector.Noise, level=x) for x in ("low", "medium", "high")},
        "Deadline 4": partial(vector.Deadline, slack=4),
        "Latency 5": partial(vector.Latency, seconds=5),
        "SequentialMemory 8": partial(vector.SequentialMemory, tasks=8),
        "Notebook": vector.Notebook,
    }
    for name, wrap in wrappers.items():
        yield f"{name} / batch", 0.5, partial(batch, wrap=wrap), batch
    yield "RecordEpisodes / batch", 0.5, partial(recorded, folder), batch
    for family, level in product(("Memory", "Career"), ("Easy", "Medium", "Hard")):
        name = family + level
        yield f"{name} / batch", 1 / 3, partial(batch, f"LongTask{name}-v0"), batch
    for name in ("Count", "Swap", "Vote"):
        yield f"{name} / batch", 1 / 3, partial(batch, f"LongTask{name}-v0"), batch


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", default="", help="run the rows whose names contain this")
    arguments = parser.parse_args()
    print(f"{machine()}\n{'':30} target {HEADER}")
    with tempfile.TemporaryDirectory() as folder:
        for name, target, ours, peer in rows(folder):
            if arguments.only in name:
                clock = time.perf_counter if "threads" in name else time.process_time
                result = compare(ours(), peer(), arguments.rounds, clock)
                print(f"{name:30} {target:5.2f}x {result}", flush=True)


if __name__ == "__main__":
    main()
