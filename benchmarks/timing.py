"""Timing two workloads against each other, in turns, so that both meet the same machine."""

import platform
import statistics
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

Workload = Callable[[], int]
"""Does some work, and returns how many env steps that was."""


class Comparison(NamedTuple):
    ours_ns: float
    peer_ns: float
    ratios: list[float]
    """Our speed over the peer's, in each round."""

    def __str__(self):
        median = statistics.median(self.ratios)
        spread = f"{min(self.ratios):.2f} to {max(self.ratios):.2f}"
        return f"{self.ours_ns:9.1f} {self.peer_ns:9.1f} {median:7.2f}x  {spread}"


HEADER = f"{'ours, ns':>9} {'peer, ns':>9} {'speed':>8}  range"


def compare(ours: Workload, peer: Workload, rounds: int, clock=time.process_time) -> Comparison:
    """The default clock counts this process's CPU time, so other processes disturb it less."""
    keep_freed_memory()
    for work in (ours, peer):
        work()  # Compile, and leave the start, where all episodes are in step.
    ours_ns = []
    peer_ns = []
    turns = [(ours, ours_ns), (peer, peer_ns)]
    for _ in range(rounds):
        turns.reverse()
        for work, times in turns:
            times.append(ns_per_step(work, clock))
    ratios = [theirs / mine for mine, theirs in zip(ours_ns, peer_ns, strict=True)]
    return Comparison(statistics.median(ours_ns), statistics.median(peer_ns), ratios)


def keep_freed_memory():
    """Make glibc reuse freed arrays, as it does in any process that once freed a large one.

    Otherwise it maps each new array afresh, and page faults slow whichever side allocates more.
    """
    np.empty(30 * 2**20, np.uint8)


def batch_steps(envs, calls: int) -> Workload:
    """Random actions, drawn beforehand, on a vector env. It resets by itself."""
    envs.reset(seed=0)
    space = envs.single_action_space
    actions = list(np.random.default_rng(0).integers(space.n, size=(calls, envs.num_envs)))

    def work():
        for action in actions:
            _latest = envs.step(action)  # Like a caller, hold each result until the next.
        return calls * envs.num_envs

    return work


def single_steps(env, calls: int) -> Workload:
    """Random actions, drawn beforehand, on one env, with its resets."""
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=calls).tolist()

    def work():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return calls

    return work


def machine() -> str:
    from llvmlite.binding import get_host_cpu_name

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    packages = ", ".join(f"{name} {version(name)}" for name in ("gymnasium", "numba", "numpy"))
    cpu = names[0] if names else platform.machine()
    return f"{cpu} ({get_host_cpu_name()}), Python {platform.python_version()}, {packages}"


def ns_per_step(work: Workload, clock) -> float:
    began = clock()
    steps = work()
    return (clock() - began) / steps * 1e9
