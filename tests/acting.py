"""An env for each kind of action space."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

LARGEST = np.finfo(np.float32).max
SPACES = {
    "choice": spaces.Discrete(3, start=-1),
    "grid": spaces.MultiDiscrete([[2, 3], [1, 4]], np.int8, start=[[-1, 5], [7, 0]]),
    "box": spaces.Box(np.float32([[0], [-0.01]]), np.float32([[1000], [0.03]])),
    "scalar": spaces.Box(-2, 2, (), np.float64),
    "open": spaces.Box(
        np.float32([-np.inf, 5, -LARGEST, 3]), np.float32([np.inf, np.inf, LARGEST, 3])
    ),
    "whole": spaces.Box(0, 4, (2,), np.uint8),
}
UNSUPPORTED = {
    "binary": spaces.MultiBinary(3),
    "dict": spaces.Dict({"move": spaces.Discrete(2)}),
    "huge": spaces.MultiDiscrete([10**9, 2]),
    "empty": spaces.Box(0, 1, (0,)),
}


class Aim(gym.Env):
    """Shows one of two targets, hides it, and then wants it as the action. A miss costs."""

    observation_space = spaces.Discrete(3)

    def __init__(self, actions="box", pay=1):
        self.action_space = (SPACES | UNSUPPORTED)[actions]
        self.pay = pay
        self.targets = [0, 1]
        self.tolerance = 0.5
        if actions == "grid":
            self.targets = np.array([[[-1, 7], [7, 0]], [[0, 5], [7, 3]]])
        elif actions == "box":
            self.targets = np.array([[[200], [0.03]], [[700], [0.0]]])
            self.tolerance = np.array([[100], [0.004]])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = int(self.np_random.integers(2))
        self.is_hidden = False
        return self.shown, {}

    def step(self, action):
        assert action.dtype == self.action_space.dtype
        assert np.asarray(action) in self.action_space
        if not self.is_hidden:
            self.is_hidden = True
            return 2, 0.0, False, False, {}
        misses = np.abs(np.float64(action) - self.targets[self.shown]) / self.tolerance
        return 2, -self.pay * misses.sum(), True, False, {"is_success": bool((misses < 1).all())}


class MaskedAim(Aim):
    def __init__(self, masks):
        super().__init__("grid")
        self.masks = np.array(masks, bool)

    def action_masks(self):
        return self.masks


gym.register("Aim-v0", "acting:Aim", disable_env_checker=True)
gym.register("MaskedAim-v0", "acting:MaskedAim", disable_env_checker=True)
