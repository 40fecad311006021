"""A PPO of your own in one file, as CleanRL would write it. Three lines give it longtask's report.

python examples/cleanrl_ppo.py [STEPS]
"""

import sys

import gymnasium as gym
import torch
from torch import nn
from torch.distributions import Categorical

from longtask.train import Monitor
from longtask.wrappers.vector import Features

STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
N_ENVS = 128
N_STEPS = 32
MINIBATCHES = 8
GAMMA = 0.99
GAE_LAMBDA = 0.9
CLIP_RANGE = 0.2
VF_COEF = 0.5
ENT_COEF = 0.03
REWARD_SCALE = 10

torch.manual_seed(0)
envs = Features(gym.make_vec("LongTask-v0", N_ENVS, length=(1, 8), autoreset_mode="SameStep"))
inputs = envs.single_observation_space.shape[0]
actor = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, envs.single_action_space.n))
critic = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 1))
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=3e-3)


def policy(observations, masks):
    logits = actor(torch.as_tensor(observations))
    return Categorical(logits=logits.masked_fill(~torch.as_tensor(masks), -1e8))


def greedy(observations, action_masks):
    return policy(observations, action_masks).mode.numpy()


@torch.no_grad()
def collect(next_observations):
    """Play a rollout. Return the observations after it, and the arguments of ``update``."""
    observations = torch.empty(N_STEPS + 1, N_ENVS, inputs)
    masks = torch.empty(N_STEPS, N_ENVS, envs.single_action_space.n, dtype=torch.bool)
    actions = torch.empty(N_STEPS, N_ENVS, dtype=torch.long)
    log_probs = torch.empty(N_STEPS, N_ENVS)
    rewards = torch.empty(N_STEPS, N_ENVS)
    goes_on = torch.empty(N_STEPS, N_ENVS)
    for step in range(N_STEPS):
        observations[step] = torch.as_tensor(next_observations)
        masks[step] = torch.as_tensor(envs.action_masks())
        distribution = policy(observations[step], masks[step])
        actions[step] = distribution.sample()
        log_probs[step] = distribution.log_prob(actions[step])
        # This env never truncates.
        next_observations, reward, terminated, _, _ = envs.step(actions[step].numpy())
        rewards[step] = REWARD_SCALE * torch.as_tensor(reward)
        goes_on[step] = torch.as_tensor(~terminated)
    observations[-1] = torch.as_tensor(next_observations)

    values = critic(observations).squeeze(2)
    advantages = rewards + GAMMA * goes_on * values[1:] - values[:-1]
    for step in reversed(range(N_STEPS - 1)):
        advantages[step] += GAMMA * GAE_LAMBDA * goes_on[step] * advantages[step + 1]
    returns = advantages + values[:-1]
    rollout = [observations[:-1], masks, actions, log_probs, advantages, returns]
    return next_observations, [tensor.flatten(0, 1) for tensor in rollout]


def update(observations, masks, actions, old_log_probs, advantages, returns):
    distribution = policy(observations, masks)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    ratio = (distribution.log_prob(actions) - old_log_probs).exp()
    clipped_ratio = ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE)
    policy_loss = -torch.minimum(ratio * advantages, clipped_ratio * advantages).mean()
    value_loss = (critic(observations).squeeze(1) - returns).square().mean()
    loss = policy_loss + VF_COEF * value_loss - ENT_COEF * distribution.entropy().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


monitor = Monitor("LongTask-v0", "runs/own", length=8, episodes=500, features=True)  # 1
observations, _ = envs.reset(seed=0)
rollouts = STEPS // (N_ENVS * N_STEPS)
for done in range(1, rollouts + 1):
    observations, rollout = collect(observations)
    for chosen in torch.randperm(N_ENVS * N_STEPS).chunk(MINIBATCHES):
        update(*(tensor[chosen] for tensor in rollout))
    if done % 20 == 1 or done == rollouts:
        print(monitor.checkpoint(greedy, done * N_ENVS * N_STEPS))  # 2
monitor.close()  # 3
