"""``fast-ppo``'s action distributions: one for each kind of action space that it plays.

The actor's ``outputs`` are a distribution's parameters, with a row for each env or step. The
network's ``actions`` are flat, with choices counted from 0 and numbers in units of their bounds.
Only ``for_env`` gives them the space's own shape, type and range.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from ..core.errors import CannotPlay
from ..wrappers.features import MAX_ACTION_VALUES, NO_ACTION
from .sb3_agents import in_short

BARRED = -1e4
"""Added to the logit of a choice that is masked."""
_PADDING = -1e9
"""The logit of a choice that doesn't exist. It stays below the others even if all are masked."""
_FIRST_STD = 0.5
"""A quarter of a bounded range, so that few of the first actions are clipped."""
_NO_BOUND = 1e9
"""Many envs give a huge number, or their type's largest, where they mean infinity."""
_LOG_SQRT_2_PI = math.log(2 * math.pi) / 2


class ActionDistribution(nn.Module, ABC):
    """How the actor's outputs become actions of one ``space``.

    Acting takes outputs on the CPU. ``evaluate`` takes them on the network's device.
    """

    space: spaces.Space
    size: int
    """The number of the actor's outputs."""

    @abstractmethod
    def noise(self, rows: tuple[int, ...], generator: torch.Generator) -> Tensor:
        """The random numbers that ``sample`` needs, for each of these rows."""

    @abstractmethod
    def sample(
        self, outputs: Tensor, noise: Tensor, greedy_rows: np.ndarray
    ) -> tuple[np.ndarray, Tensor]:
        """A sampled action for each row, or in ``greedy_rows`` the mode; and their log chances."""

    @abstractmethod
    def mode(self, outputs: Tensor) -> np.ndarray:
        """The likeliest action for each row."""

    @abstractmethod
    def evaluate(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """For each row, the log probability of its action, and the entropy."""

    @abstractmethod
    def for_env(self, actions: np.ndarray) -> np.ndarray:
        """The actions as members of the space."""

    @abstractmethod
    def last_actions(self, actions: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The actions as ``Encoder`` takes them, with none where an episode ``starts``."""

    def no_actions(self, rows: int) -> np.ndarray:
        """The ``last_actions`` of episodes that all start now."""
        return self.last_actions(self.mode(torch.zeros(rows, self.size)), np.ones(rows, bool))

    def barred(self, masks: np.ndarray) -> np.ndarray:
        """What to add to the outputs, for a row of action masks for each env."""
        allowed = masks.reshape(len(masks), -1)
        if allowed.shape[1] != self.size:
            raise CannotPlay(
                f"the env's action_masks() has {allowed.shape[1]} flags, and the actions "
                f"{in_short(self.space)} need {self.size}. Give one for each choice of each "
                "part, side by side, as for sb3-contrib"
            )
        return np.logical_not(allowed) * np.float32(BARRED)


class Categorical(ActionDistribution):
    """One choice. The outputs are its logits."""

    def __init__(self, space: spaces.Discrete) -> None:
        super().__init__()
        self.space = space
        self.size = int(space.n)
        self._start = int(space.start)

    def noise(self, rows: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.rand(*rows, 1, generator=generator)

    def sample(
        self, outputs: Tensor, noise: Tensor, greedy_rows: np.ndarray
    ) -> tuple[np.ndarray, Tensor]:
        return _sample_choices(outputs, noise, greedy_rows, last_choice=self.size - 1)

    def mode(self, outputs: Tensor) -> np.ndarray:
        return outputs.numpy().argmax(1)

    def evaluate(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        return _evaluate_choices(outputs, actions)

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        return (actions + self._start).astype(self.space.dtype, copy=False)

    def last_actions(self, actions: np.ndarray, starts: np.ndarray) -> np.ndarray:
        return np.where(starts, NO_ACTION, actions)


class MultiCategorical(ActionDistribution):
    """An independent choice for each part of an action. The outputs are their logits in turn."""

    def __init__(self, space: spaces.MultiDiscrete) -> None:
        super().__init__()
        self.space = space
        self._start = space.start.ravel()
        self._choices = space.nvec.ravel().astype(np.int64)
        self.size = int(self._choices.sum())
        is_choice = np.arange(self._choices.max()) < self._choices[:, None]
        self._table_shape = is_choice.shape
        self._cells = torch.from_numpy(np.flatnonzero(is_choice))

    def _table(self, outputs: Tensor) -> Tensor:
        """The logits as (rows, parts, choices), padded where a part has fewer than the most."""
        table = outputs.new_full((len(outputs), math.prod(self._table_shape)), _PADDING)
        table[:, self._cells] = outputs
        return table.unflatten(1, self._table_shape)

    def noise(self, rows: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.rand(*rows, len(self._choices), 1, generator=generator)

    def sample(
        self, outputs: Tensor, noise: Tensor, greedy_rows: np.ndarray
    ) -> tuple[np.ndarray, Tensor]:
        logits = self._table(outputs)
        actions, log_probs = _sample_choices(logits, noise, greedy_rows, self._choices - 1)
        return actions, log_probs.sum(1)

    def mode(self, outputs: Tensor) -> np.ndarray:
        return self._table(outputs).numpy().argmax(2)

    def evaluate(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        log_probs, entropy = _evaluate_choices(self._table(outputs), actions)
        return log_probs.sum(1), entropy.sum(1)

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        return _in_form_of(self.space, actions + self._start)

    def last_actions(self, actions: np.ndarray, starts: np.ndarray) -> np.ndarray:
        return np.where(starts[:, None], NO_ACTION, actions)


class Gaussian(ActionDistribution):
    """Independent normal numbers. The outputs are their means, and ``log_std`` is learned too.

    A number with two bounds is in units that put them at -1 and 1. Any other is in the env's
    units, counted from its allowed value nearest to 0. As in Stable-Baselines3, the env gets an
    action clipped to its bounds, and the network learns from the action as it was sampled.
    """

    def __init__(self, space: spaces.Box) -> None:
        super().__init__()
        self.space = space
        self.size = space.low.size
        self.log_std = nn.Parameter(torch.full((self.size,), math.log(_FIRST_STD)))
        self._low = space.low.ravel().astype(float)
        self._high = space.high.ravel().astype(float)
        self._centre = np.clip(0, self._low, self._high)
        self._unit = np.ones(self.size)
        has_range = (self._low > -_NO_BOUND) & (self._high < _NO_BOUND) & (self._low < self._high)
        self._unit[has_range] = (self._high[has_range] - self._low[has_range]) / 2
        self._centre[has_range] = self._low[has_range] + self._unit[has_range]
        self._is_whole = not np.issubdtype(space.low.dtype, np.floating)

    def noise(self, rows: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.randn(*rows, self.size, generator=generator)

    def sample(
        self, outputs: Tensor, noise: Tensor, greedy_rows: np.ndarray
    ) -> tuple[np.ndarray, Tensor]:
        log_std = self.log_std.detach().cpu()
        z_scores = noise.index_fill(0, torch.from_numpy(greedy_rows), 0)
        actions = outputs + z_scores * log_std.exp()
        return actions.numpy(), _normal_log_density(z_scores, log_std)

    def mode(self, outputs: Tensor) -> np.ndarray:
        return outputs.numpy()

    def evaluate(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        z_scores = (actions - outputs) / self.log_std.exp()
        entropy = (self.log_std + _LOG_SQRT_2_PI + 1 / 2).sum()
        return _normal_log_density(z_scores, self.log_std), entropy.expand(len(outputs))

    def _played(self, actions: np.ndarray) -> np.ndarray:
        """The actions in the env's units, within its bounds, and whole if its type is."""
        played = np.clip(self._centre + self._unit * actions, self._low, self._high)
        return np.rint(played) if self._is_whole else played

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        return _in_form_of(self.space, self._played(actions))

    def last_actions(self, actions: np.ndarray, starts: np.ndarray) -> np.ndarray:
        played = (self._played(actions) - self._centre) / self._unit
        return np.where(starts[:, None], 0, played)

    def barred(self, masks: np.ndarray) -> np.ndarray:
        """Nothing, since masks are for choices."""
        return np.zeros((len(masks), self.size), np.float32)

    def widen(self, share_kept: float) -> None:
        """Move ``log_std`` back towards its first value, keeping this share of the difference."""
        log_std = self.log_std.detach()
        log_std.lerp_(torch.full_like(log_std, math.log(_FIRST_STD)), 1 - share_kept)


def distribution_for(space: spaces.Space) -> ActionDistribution:
    """The distribution that plays these actions. A space that has none is refused."""
    if isinstance(space, spaces.Discrete):
        return Categorical(space)
    if isinstance(space, spaces.MultiDiscrete):
        most_choices = int(space.nvec.max(initial=0))
        _check_size(space, space.nvec.size * most_choices, "its parts times their most choices")
        return MultiCategorical(space)
    if isinstance(space, spaces.Box):
        _check_size(space, space.low.size, "its numbers")
        return Gaussian(space)
    fix = "Wrap the env in gymnasium.wrappers.TransformAction, so that it takes one of those"
    if isinstance(space, spaces.MultiBinary):
        fix = "Declare them as a MultiDiscrete with 2 choices in each part, or use --algo ppo"
    raise CannotPlay(
        "fast-ppo plays Discrete, MultiDiscrete and Box actions, and this env's are "
        f"{in_short(space)}. {fix}"
    )


def _check_size(space: spaces.Space, size: int, counted: str) -> None:
    if not 1 <= size <= MAX_ACTION_VALUES:
        raise CannotPlay(
            f"fast-ppo can't play the actions {in_short(space)}: {counted} must come to between 1 "
            f"and {MAX_ACTION_VALUES:,}, not {size:,}. Give the env another action space"
        )


def _sample_choices(
    logits: Tensor, draws: Tensor, greedy_rows: np.ndarray, last_choice: int | np.ndarray
) -> tuple[np.ndarray, Tensor]:
    """Choices along the last axis, and their log chances. Each has a uniform number in ``draws``.

    Inverting the cumulative chances is much faster than ``multinomial``.
    """
    chances = logits.softmax(-1)
    totals = chances.cumsum(-1)
    chosen = torch.searchsorted(totals, draws * totals[..., -1:], right=True)
    choices = chosen.numpy()[..., 0]  # A view, so ``chosen`` changes with it.
    np.minimum(choices, last_choice, out=choices)  # Only NaN goes past, and the loss reports it.
    if len(greedy_rows):
        choices[greedy_rows] = logits.numpy()[greedy_rows].argmax(-1)
    return choices, chances.gather(-1, chosen).log_().squeeze(-1)


def _evaluate_choices(logits: Tensor, choices: Tensor) -> tuple[Tensor, Tensor]:
    """The log probability of each choice along the last axis, and that axis's entropy."""
    log_probs = logits.log_softmax(-1)
    chosen_log_probs = log_probs.gather(-1, choices[..., None]).squeeze(-1)
    entropy = -(logits.softmax(-1) * log_probs).sum(-1)
    return chosen_log_probs, entropy


def _normal_log_density(z_scores: Tensor, log_std: Tensor) -> Tensor:
    """The log density of each row of independent normal numbers."""
    return (-z_scores.square() / 2 - log_std - _LOG_SQRT_2_PI).sum(1)


def _in_form_of(space: spaces.Space, rows: np.ndarray) -> np.ndarray:
    """Flat rows, each in the shape and the type of the space."""
    return rows.reshape(len(rows), *(space.shape or ())).astype(space.dtype)
