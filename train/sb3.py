"""For Stable-Baselines3: the compiled batch as a ``VecEnv``, and ``Monitor`` as a callback."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorObservationWrapper, VectorWrapper
from gymnasium.wrappers.vector import NormalizeObservation, NormalizeReward
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from ..core.errors import LongTaskError, whole_number
from ..envs.chain.world import ChainWorld
from ..wrappers.base import autoreset_mode, layers
from .monitor import Monitor


class SB3VecEnv(VecEnv):
    """Lets Stable-Baselines3 train on ``gymnasium.make_vec("LongTask-v0", num_envs=N)``.

    Args:
        envs: The compiled batch, with any vector wrappers and in any autoreset mode.

    Stable-Baselines3 logs the ``is_success`` of an episode's last step, so on a career its success
    rate is the last task's. Put ``RecordEpisodes`` round the batch to get every task's.
    """

    def __init__(self, envs: VectorEnv) -> None:
        if not isinstance(envs, VectorEnv) or not isinstance(envs.unwrapped, ChainWorld):
            raise LongTaskError('SB3VecEnv takes the batch of gymnasium.make_vec("LongTask-v0", N)')
        self.envs = envs
        self._same_step = autoreset_mode(envs) is AutoresetMode.SAME_STEP
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> np.ndarray:
        options = self._options[0]
        if any(other != options for other in self._options):
            raise LongTaskError("the batch takes one set of reset options for all its envs")
        observations, _ = self.envs.reset(seed=list(self._seeds), options=options)  # type: ignore[arg-type]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        dones = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        final_observations = info.pop("final_obs", observations)
        _deal_out(info.pop("final_info", {}), infos)
        _deal_out(info, infos)

        # SB3 wants an env that has ended to be reset at once, with its last observation in info.
        ended = np.flatnonzero(dones).tolist()
        for index in ended:
            infos[index]["terminal_observation"] = final_observations[index].copy()
            infos[index]["TimeLimit.truncated"] = not terminated[index]
        if ended and not self._same_step:
            with _partial_resets(self.envs, dones):
                observations, _ = self.envs.reset(options={"reset_mask": dones})
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.envs.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name in ("observation_space", "action_space"):
            attr_name = f"single_{attr_name}"
        owners = [layer for layer in layers(self.envs) if hasattr(layer, attr_name)]
        owner = owners[0] if owners else self.envs.unwrapped
        return [getattr(owner, attr_name)] * len(self._chosen(indices))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise LongTaskError("the batch's settings are fixed: pass them to gymnasium.make_vec")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        if method_name != "action_masks":
            raise LongTaskError(f"the batch's envs offer action_masks alone, not {method_name}")
        masks = self.envs.unwrapped.action_masks()  # type: ignore[attr-defined]
        return masks if indices is None else masks[self._chosen(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        wrapped = any(isinstance(layer, wrapper_class) for layer in layers(self.envs))
        return [wrapped] * len(self._chosen(indices))

    def _chosen(self, indices: VecEnvIndices) -> Sequence[int]:
        return list(self._get_indices(indices))


@contextmanager
def _partial_resets(envs: VectorEnv, dones: np.ndarray) -> Iterator[None]:
    """Within this block, let ``reset`` with a mask reset only the envs that are done.

    Two of Gymnasium's wrappers can't do that: one refuses, and one resets all its envs. So each
    gets the ``reset`` of its base class for the time being.
    """
    changed: list[VectorEnv] = []
    for layer in layers(envs):
        if isinstance(layer, NormalizeObservation):
            _borrow_reset(layer, VectorObservationWrapper)
            changed.append(layer)
        elif isinstance(layer, NormalizeReward):
            layer.accumulated_reward[dones] = 0
            if hasattr(layer, "_prev_dones"):  # Only some versions of Gymnasium keep it.
                layer._prev_dones[dones] = 0
            _borrow_reset(layer, VectorWrapper)
            changed.append(layer)
    try:
        yield
    finally:
        for layer in changed:
            del layer.reset  # Its own class's shows again.


def _borrow_reset(layer: VectorWrapper, base: type[VectorWrapper]) -> None:
    """Hide this one wrapper's ``reset`` behind that of a base class."""
    layer.reset = partial(base.reset, layer)  # type: ignore[assignment, method-assign]


def _deal_out(
    info: dict[str, Any], infos: list[dict[str, Any]], outer_mask: np.ndarray | None = None
) -> None:
    """Copy the values of a vector env's ``info`` into ``infos``, which has a dict for each env.

    ``info["_key"]`` marks the envs that have ``key``. A key in a nested dict that has no such mask
    takes the dict's, which is ``outer_mask``.
    """
    for key, values in info.items():
        mask = info.get(f"_{key}", outer_mask)
        if key.startswith("_") or mask is None:
            continue
        if isinstance(values, dict):
            inner: list[dict[str, Any]] = [{} for _ in infos]
            _deal_out(values, inner, mask)
            values = np.array(inner)
        indices = np.flatnonzero(mask).tolist()
        for index, value in zip(indices, values[indices].tolist(), strict=True):
            infos[index][key] = value


class MonitorCallback(BaseCallback):
    """Has a ``Monitor`` play the model at the start, at intervals and at the end of ``learn``.

    Args:
        monitor: It is closed when ``learn`` ends, which writes the report.
        every: Training steps between two checkpoints.
    """

    def __init__(self, monitor: Monitor, every: int) -> None:
        super().__init__()
        self._monitor = monitor
        self._every = whole_number("every", every, 1, 2**62)
        self._last = -self._every  # The steps at the last checkpoint, so the first is due at once.

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps >= self._last + self._every:
            self._checkpoint()

    def _on_training_end(self) -> None:
        if self.model.num_timesteps > self._last:
            self._checkpoint()
        self._monitor.close()

    def _checkpoint(self) -> None:
        self._last = self.model.num_timesteps
        self._monitor.checkpoint(self.model, self._last)

    def _on_step(self) -> bool:
        return True
