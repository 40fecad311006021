"""What `longtask probe` shows of memories that are known, and how fast it is.

python benchmarks/memory_systems.py PART [--episodes N] [--seed N] [--out DIR]

rewording  The oracle, and two memories beside copies of them that reword all that they recall
windows    The half-life of a window of W characters
searches   Memories whose recalls go on the sheets of probe_agreement.py. Give it --out
speed      CPU time for 1,000 probes of `retrieval`, and for careers that are ten times as long
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time

from probe_memories import BestFirst, Careless, RewordedThesaurus, RewordedTranscript, Thesaurus

from longtask.suites.probe import probe
from longtask.suites.probe.careers import DEFAULT_ENV, career_config

WINDOWS = (25_000, 50_000, 100_000, 200_000)
MEMORIES = {
    "rewording": ["oracle", "transcript", RewordedTranscript, Thesaurus, RewordedThesaurus],
    "windows": [f"transcript:limit_chars={chars}" for chars in WINDOWS],
    "searches": [Thesaurus, BestFirst, Careless, RewordedThesaurus],
}
ROUNDS = 3


def whole_command(episodes, seed):
    """The CPU seconds of the command, from its imports to its report."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "longtask", "probe", "--memory", "retrieval"]
        command += ["--episodes", str(episodes), "--seed", str(seed), "--out", folder]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print("\n".join(printed.splitlines()[:4]))
    print(f"The whole command took {usage.ru_utime + usage.ru_stime:.1f} CPU-seconds.")


def cpu_seconds(tasks, episodes, seed):
    began = time.process_time()
    results = probe("retrieval", settings={"tasks": tasks}, episodes=episodes, seed=seed)
    return (time.process_time() - began) / episodes, len(results.probes) / episodes


def scaling(seed):
    """Each round times five careers of the usual length, and then a long one."""
    tasks = career_config(DEFAULT_ENV, {}).career.tasks
    cpu_seconds(2, 1, seed)  # Whatever is loaded on first use.
    ratios = []
    for number in range(ROUNDS):
        short_seconds, short_probes = cpu_seconds(tasks, 5, seed + number)
        long_seconds, long_probes = cpu_seconds(10 * tasks, 1, seed + number)
        ratios.append(long_seconds / short_seconds)
        print(
            f"{tasks} tasks: {short_probes:.0f} probes in {short_seconds:.2f} s. "
            f"{10 * tasks} tasks: {long_probes:.0f} probes in {long_seconds:.1f} s."
        )
    print(f"Ratio: {statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=[*MEMORIES, "speed"])
    parser.add_argument("--episodes", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out")
    args = parser.parse_args()
    if args.part == "speed":
        whole_command(args.episodes, args.seed)
        scaling(args.seed)
    else:
        print(probe(MEMORIES[args.part], episodes=args.episodes, seed=args.seed, out=args.out))


if __name__ == "__main__":
    main()
