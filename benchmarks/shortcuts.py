"""How often shortcuts miss on each kind of memory. A guess misses 0.75 of recalls.

    python benchmarks/shortcuts.py [--episodes N] [--seed N]

On ``count`` and ``swap`` it gives the recalls of depth 1 and above too. Intervals are 95%, and
allow for the recalls that share a task.
"""

import argparse

import gymnasium as gym
import numpy as np

from longtask.core.seeds import evaluation_seed
from longtask.envs.chain import layout
from longtask.envs.chain.actions import OPTIONS
from longtask.envs.chain.settings import MAX_FACTS

KINDS = ("MemoryMedium", "MemoryHard", "Count", "Swap", "Vote")


class Shortcuts:
    """What each shortcut would answer, in a batch of envs that all do a step at a time."""

    def __init__(self, size):
        self.envs = np.arange(size)
        self.last = np.zeros(size, int)
        self.latest = np.full((size, MAX_FACTS), -1)
        self.previous = np.full((size, MAX_FACTS), -1)
        self.first = np.full((size, MAX_FACTS), -1)

    def see(self, keys, options):
        envs = np.flatnonzero(options >= 0)
        self.last[envs] = options[envs]
        self.previous[envs, keys[envs]] = self.latest[envs, keys[envs]]
        self.latest[envs, keys[envs]] = options[envs]
        unseen = envs[self.first[envs, keys[envs]] < 0]
        self.first[unseen, keys[unseen]] = options[unseen]

    def answers(self, keys):
        latest = self.latest[self.envs, keys]
        counts = [(self.latest == option).sum(1) for option in range(OPTIONS)]
        return {
            "always 0": np.zeros_like(latest),
            "last option shown": self.last.copy(),
            "the key's latest": latest,
            "the key's latest, plus 1": (latest + 1) % OPTIONS,
            "the key's last but one": self.previous[self.envs, keys],
            "the key's first": self.first[self.envs, keys],
            "commonest of all keys' latest": np.argmax(counts, 0),
        }


def marked(observations, start, size):
    block = observations[:, start : start + size]
    return np.where(block.any(1), block.argmax(1), -1)


def play(env_id, episodes, seed):
    """For each shortcut, its misses; and each recall's task and depth, if it has one."""
    envs = gym.make_vec(env_id, episodes, supervised=True)
    facts = envs.unwrapped.observation_names.index(layout.FACTS[0])
    observations, info = envs.reset(seed=evaluation_seed(seed))
    shortcuts = Shortcuts(episodes)
    asked = []
    misses = {}
    for _ in range(envs.unwrapped.settings.length[1]):
        wanted = marked(observations, facts + layout.WANTED_KEY, MAX_FACTS)
        asked.append(wanted >= 0)
        for name, answers in shortcuts.answers(wanted).items():
            misses.setdefault(name, []).append(answers != info["right_option"])
        shown_keys = marked(observations, facts, MAX_FACTS)
        shortcuts.see(shown_keys, marked(observations, facts + layout.SHOWN_OPTION, OPTIONS))
        observations, *_, info = envs.step(info["right_option"])
    envs.step(np.full(episodes, envs.unwrapped.action_names.index("SUBMIT")))

    # By task and then by step, which is the order of the records' recalls.
    is_recall = np.transpose(asked)
    misses = {name: np.transpose(rows)[is_recall] for name, rows in misses.items()}
    depths = envs.unwrapped.finished_tasks().get("recall_depths")
    return misses, is_recall.nonzero()[0], None if depths is None else depths.values.to_numpy()


def miss_rate(misses, tasks):
    residuals = np.bincount(tasks, misses - misses.mean())
    return f"{misses.mean():.3f} ± {1.96 * np.linalg.norm(residuals) / len(misses):.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for kind in KINDS:
        misses, tasks, depths = play(f"LongTask{kind}-v0", arguments.episodes, arguments.seed)
        print(f"\n{kind}: {len(tasks) / arguments.episodes:.1f} recalls a task")
        if depths is not None:
            print(f"  recalls by depth: {np.bincount(depths).tolist()}")
        for name, missed in misses.items():
            line = f"  {name:30} {miss_rate(missed, tasks)}"
            if depths is not None:
                deep = depths > 0
                line += f"   from depth 1: {miss_rate(missed[deep], tasks[deep])}"
            print(line)


if __name__ == "__main__":
    main()
