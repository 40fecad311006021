"""A memory model of your own: a leaky average of the inputs, at a learned pace for each.

longtask train --env LongTaskMemoryEasy-v0 --memory examples.memory_model:Leaky
"""

import torch
from torch import nn


class Leaky(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.state_size = width  # One env's state, which starts as zeros.
        self.pace = nn.Parameter(torch.linspace(-4, 2, width))

    def forward(self, inputs, starts, state):
        """inputs: (steps, envs, width). starts: (steps, envs). state: (envs, state_size)."""
        outputs = []
        for step, start in zip(inputs, starts, strict=True):
            state = torch.lerp(state * ~start[:, None], step, self.pace.sigmoid())
            outputs.append(state)
        return torch.stack(outputs), state
