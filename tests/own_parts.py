"""Envs and memory models as other people write them."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from torch import nn


class Guess(gym.Env):
    """One step, drawn from NumPy's global generator, which takes no seed above 32 bits."""

    observation_space = spaces.Box(0, 1, (2,))
    observation_names = ("left", "right")

    def __init__(self, pair=False, api_key=None, needs_key=False):
        if needs_key and not api_key.startswith("hunter2"):
            raise PermissionError("wrong key")
        self.action_space = spaces.MultiDiscrete([2, 2]) if pair else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            np.random.seed(seed)
        self.shown = np.random.rand(2).astype(np.float32)
        return self.shown, {}

    def step(self, action):
        right = bool(np.ravel(action)[0] == self.shown.argmax())
        return self.shown.copy(), float(right), True, False, {"is_success": right}


gym.register("Guess-v0", Guess, disable_env_checker=True)


class Lru(nn.Module):
    """Complex weights and state, dropout, and a weight that nothing uses."""

    def __init__(self, width):
        super().__init__()
        self.state_size = width
        self.unused = nn.Parameter(torch.zeros(1))
        self.turn = nn.Parameter(torch.polar(torch.full([width], 0.9), torch.rand(width)))
        self.dropout = nn.Dropout(0.5)
        self.modes = set()

    def forward(self, inputs, starts, state):
        self.modes.add((self.training, torch.is_grad_enabled()))
        outputs = []
        for step, start in zip(inputs, starts, strict=True):
            state = self.turn * (state * ~start[:, None] + step)
            outputs.append(state.real + state.imag)
        return self.dropout(torch.stack(outputs)), state


class Exploding(nn.Module):
    """It plays well enough, and its gradient is not a number."""

    state_size = 1

    def __init__(self, width):
        super().__init__()
        self.zero = nn.Parameter(torch.zeros(1))

    def forward(self, inputs, starts, state):
        return inputs + self.zero.sqrt(), state


class Counting(nn.Module):
    """It counts its steps, in place."""

    state_size = 1

    def __init__(self, width):
        super().__init__()

    def forward(self, inputs, starts, state):
        return inputs, state.add_(len(inputs))
