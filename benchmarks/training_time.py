"""Training steps a second: fast-ppo beside Stable-Baselines3, and beside PufferLib if it is there.

    python benchmarks/training_time.py

The two sides of a row take turns, in this process's CPU time on one core. PufferLib is no
dependency: its row needs `pufferlib-core` 3.0.23, with its extension built for this torch.
"""

import argparse
import contextlib
import importlib.util
import io

import gymnasium as gym
from sb3_contrib import RecurrentPPO
from timing import HEADER, compare, machine

from longtask.runner.config import EnvConfig
from longtask.train import SB3VecEnv
from longtask.train.learner import Learner
from longtask.train.recipes import find_recipe
from longtask.train.training_envs import training_configs

PLAIN = find_recipe("fast-ppo", "default")
GRU = find_recipe("fast-ppo", "memory", "gru")
PUFFER_CONFIG = {
    "env": "longtask",
    "seed": 0,
    "device": "cpu",
    "precision": "float32",
    "torch_deterministic": False,
    "cpu_offload": False,
    "use_rnn": False,
    "compile": False,
    "batch_size": "auto",
    "total_timesteps": 10**9,
    "checkpoint_interval": 10**9,
    "optimizer": "adam",
    "learning_rate": 0.003,
    "anneal_lr": True,
    "max_grad_norm": 0.5,
    "adam_beta1": 0.9,
    "adam_beta2": 0.999,
    "adam_eps": 1e-05,
    "gamma": 0.995,
    "gae_lambda": 0.9,
    "clip_coef": 0.2,
    "vf_clip_coef": 0.2,
    "vf_coef": 0.5,
    "ent_coef": 0.035,
    "prio_alpha": 0.8,
    "prio_beta0": 0.2,
    "vtrace_rho_clip": 1.0,
    "vtrace_c_clip": 1.0,
}


def ours(recipe, steps):
    learner = Learner(recipe, EnvConfig(recipe.env), seed=0)

    def work():
        first = learner.steps
        learner.learn(first + steps, first % 251)
        return learner.steps - first

    return work


def batch_for(recipe):
    config = training_configs(recipe, EnvConfig(recipe.env))[0]
    return config.make_vec(recipe.n_envs, autoreset_mode=gym.vector.AutoresetMode.SAME_STEP)


def recurrent_ppo(recipe, steps, **policy):
    """The stock policy, with our recipe's loop and width."""
    loop = {"n_steps": recipe.n_steps, "batch_size": recipe.batch_size, "n_epochs": recipe.n_epochs}
    envs = SB3VecEnv(batch_for(recipe))
    policy["lstm_hidden_size"] = recipe.width
    model = RecurrentPPO("MlpLstmPolicy", envs, **loop, policy_kwargs=policy)

    def work():
        first = model.num_timesteps
        return model.learn(steps, reset_num_timesteps=False).num_timesteps - first

    return work


@contextlib.contextmanager
def puffer(recipe):
    """PufferLib's default policy of one layer, on our batch with our recipe's sizes."""
    import pufferlib
    from pufferlib.pufferl import PuffeRL

    envs = batch_for(recipe)

    class PufferBatch(pufferlib.PufferEnv):
        single_observation_space = envs.single_observation_space
        single_action_space = envs.single_action_space
        num_agents = envs.num_envs

        def reset(self, seed=None):
            self.observations[:] = envs.reset(seed=seed)[0]
            return self.observations, []

        def step(self, actions):
            *results, _ = envs.step(actions)
            self.observations, self.rewards, self.terminals, self.truncations = results
            return *results, []

    config = PUFFER_CONFIG | {
        "bptt_horizon": recipe.n_steps,
        "update_epochs": recipe.n_epochs,
        "minibatch_size": recipe.batch_size,
        "max_minibatch_size": recipe.batch_size,
    }
    with contextlib.redirect_stdout(io.StringIO()):
        batch = PufferBatch()
        trainer = PuffeRL(config, batch, pufferlib.models.Default(batch, 64))
    trainer.print_dashboard = lambda: None

    def work():
        first = trainer.global_step
        for _ in range(2):
            trainer.evaluate()
            trainer.train()
        return trainer.global_step - first

    try:
        yield work
    finally:
        trainer.utilization.stop()


def row(name, mine, peer):
    print(f"{name:<44}", compare(mine, peer, args.rounds), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    print(f"{machine()}\n{'':<44} {HEADER}")
    plain = ours(PLAIN, 130_000)
    gru = ours(GRU, 16_000)
    row("none, against --algo ppo", plain, ours(find_recipe("ppo", "default"), 32_000))
    row("gru, against stock RecurrentPPO", gru, recurrent_ppo(GRU, 8000))
    shared = recurrent_ppo(GRU, 8000, shared_lstm=True, enable_critic_lstm=False)
    row("gru, against RecurrentPPO with one LSTM", gru, shared)
    if importlib.util.find_spec("pufferlib"):
        with puffer(PLAIN) as peer:
            row("none, against PufferLib", plain, peer)
