"""Stable-Baselines3 on the compiled batch, with a vector wrapper, then measured on unseen seeds."""

import gymnasium as gym
from stable_baselines3 import PPO

from longtask.analysis import hazard
from longtask.train import SB3VecEnv, evaluate
from longtask.wrappers.vector import Noise

envs = gym.make_vec("LongTask-v0", num_envs=256, length=(2, 16), autoreset_mode="SameStep")
model = PPO("MlpPolicy", SB3VecEnv(Noise(envs, "low")), n_steps=32, batch_size=1024, n_epochs=2)
model.learn(50_000)  # Enough to run, not to learn: `longtask train` takes millions.
print(hazard(evaluate(model, length=16, noise="low", episodes=200)))
