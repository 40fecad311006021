"""Returns and training times with Box and MultiDiscrete actions: fast-ppo beside Stable-Baselines3.

    python benchmarks/action_spaces.py [PART...] [--minutes N] [--publish]

Nothing is tuned. "stock" is Stable-Baselines3's PPO with all its defaults, on one env. "ppo" is
`longtask train --algo ppo`: that same PPO, with the envs, batches and rates that fast-ppo has.
The learners take turns, so that they meet the same machine. Finished runs are kept in
action_spaces.json, as kept.py describes. Delete it after a change to the learner's code.
"""

import statistics
import time
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version

import gymnasium as gym
import numpy as np
import torch
from kept import KeptBenchmark, digest, in_turns, table
from learning import BLOCK, learned
from stable_baselines3 import PPO

from longtask.analysis.estimators.intervals import Estimate, interquartile_mean, mean
from longtask.analysis.words import figures
from longtask.core.seeds import evaluation_seed
from longtask.runner.config import EnvConfig
from longtask.train.recipes import recipe_for

SEEDS = (30, 31, 32)
STEPS = 200_000
EPISODES = 200
STOCK = "stock"
PENDULUM = EnvConfig("Pendulum-v1", success="survived")
MINESWEEPER = EnvConfig("popgym:popgym-MineSweeperEasy-v0", success="action_spaces:swept")


def swept(rewards, infos, terminated):
    return sum(rewards) > 0.99


@dataclass(frozen=True)
class Run:
    """One learner, trained on an env and then played on it."""

    config: EnvConfig
    algo: str
    memory: str | None
    seed: int

    @property
    def recipe(self):
        recipe = recipe_for(self.algo, "default", self.memory, self.config)
        return recipe.with_hyper({"steps": STEPS})

    @property
    def key(self):
        learner = version("stable-baselines3") if self.algo == STOCK else self.recipe.to_json()
        return digest([learner, self.config.to_json(), self.seed, STEPS, EPISODES, BLOCK])

    lock_name = key

    @property
    def title(self):
        if self.algo == STOCK:
            return "Stock PPO"
        return f"`--memory {self.memory}`" if self.memory else f"`--algo {self.algo}`"

    def __str__(self):
        return f"{self.title}, seed {self.seed}, on {self.config.spec.id}"

    def take(self, runs):
        torch.set_num_threads(1)
        torch.optim.Adam([torch.zeros(1)])  # The first one imports for seconds, which no run pays.
        if self.algo == STOCK:
            agent, seconds = stock_ppo(self.config, self.seed)
        else:
            agent, seconds = learned(self.recipe, self.config, self.seed)
        agent.set_random_seed(self.seed)
        return {
            "what": str(self),
            "cpu_seconds": round(seconds, 1),
            "greedy": mean(returns(agent, self.config, deterministic=True)),
            "sampled": mean(returns(agent, self.config, deterministic=False)),
        }


def stock_ppo(config, seed):
    """The trained model, and the CPU seconds."""
    began = time.process_time()
    model = PPO("MlpPolicy", gym.make(config.spec.id), seed=seed, device="cpu").learn(STEPS)
    return model, time.process_time() - began


def returns(agent, config, deterministic):
    """The return of each of the unseen episodes, which are the same for every agent."""
    totals = np.zeros(EPISODES)
    is_playing = np.ones(EPISODES, bool)
    state = None
    with closing(gym.make_vec(config.spec.id, EPISODES)) as envs:
        observations, _ = envs.reset(seed=config.first_seed(evaluation_seed(BLOCK)))
        while is_playing.any():
            actions, state = agent.predict(observations, state, deterministic=deterministic)
            observations, rewards, terminated, truncated, _ = envs.step(actions)
            totals[is_playing] += rewards[is_playing]
            is_playing &= ~(terminated | truncated)
    return totals


def over_seeds(entries, play):
    """The mean return, with an interval that covers the choice of seeds and of episodes."""
    seeds = [Estimate(*entry[play]) for entry in entries]
    if len(seeds) == 1:
        return f"{seeds[0]}, one seed"
    each = ", ".join(figures(seed.value) for seed in seeds)
    return f"{interquartile_mean(seeds)}; by seed, {each}"


def table_of(learners, entries):
    rows = []
    for runs in learners.values():
        taken = [entries[run.key] for run in runs if run.key in entries]
        if taken:
            seconds = [entry["cpu_seconds"] for entry in taken]
            times = f"{statistics.median(seconds):.0f} ({min(seconds):.0f} to {max(seconds):.0f})"
            greedy = over_seeds(taken, "greedy")
            rows.append([runs[0].title, greedy, over_seeds(taken, "sampled"), times])
    env_id = runs[0].config.spec.id
    return table([f"`{env_id}`", "Greedy return", "Sampled return", "CPU seconds"], rows)


def runs_on(config, memories=()):
    """Each learner's runs. One with a memory has no peer: it shows what the memory adds."""
    learners = [("fast-ppo", None), (STOCK, None), ("ppo", None)]
    learners += [("fast-ppo", memory) for memory in memories]
    return {learner: [Run(config, *learner, seed) for seed in SEEDS] for learner in learners}


LEARNERS = {"pendulum": runs_on(PENDULUM), "minesweeper": runs_on(MINESWEEPER, ["gru"])}


def tables(entries):
    return [table_of(learners, entries) for learners in LEARNERS.values()]


if __name__ == "__main__":
    parts = {name: in_turns(learners) for name, learners in LEARNERS.items()}
    KeptBenchmark(__file__, parts).main(__doc__.splitlines()[0], tables)
