"""The compiled batch as a Stable-Baselines3 ``VecEnv``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.vec_env import VecEnv

from ..core.errors import LongTaskError
from ..envs.chain.world import ChainWorld


class SB3VecEnv(VecEnv):
    """Lets Stable-Baselines3 train on ``gymnasium.make_vec("LongTask-v0", num_envs=N)``.

    Args:
        envs: The compiled batch, with any vector wrappers and in any autoreset mode.
    """

    def __init__(self, envs: VectorEnv) -> None:
        if not isinstance(envs, VectorEnv) or not isinstance(envs.unwrapped, ChainWorld):
            raise LongTaskError('SB3VecEnv takes the batch of gymnasium.make_vec("LongTask-v0", N)')
        self.envs = envs
        self._same_step = envs.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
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
        finals = info.pop("final_obs", observations)
        _deal(info.pop("final_info", {}), infos)
        _deal(info, infos)
        ended = np.flatnonzero(dones).tolist()
        for index in ended:
            infos[index]["terminal_observation"] = finals[index].copy()
            infos[index]["TimeLimit.truncated"] = not terminated[index]
        if ended and not self._same_step:
            observations, _ = self.envs.reset(options={"reset_mask": dones})
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.envs.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs.unwrapped, attr_name)] * len(self._chosen(indices))

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise LongTaskError("the batch's settings are fixed: pass them to gymnasium.make_vec")

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        if method_name != "action_masks":
            raise LongTaskError(f"the batch's envs offer action_masks alone, not {method_name}")
        masks = self.envs.unwrapped.action_masks()  # type: ignore[attr-defined]
        return masks if indices is None else masks[self._chosen(indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * len(self._chosen(indices))

    def _chosen(self, indices: Any) -> Sequence[int]:
        return list(self._get_indices(indices))


def _deal(info: dict[str, Any], infos: list[dict[str, Any]]) -> None:
    """Hand a vector info's values out to the envs that have them."""
    for key, values in info.items():
        if isinstance(values, np.ndarray) and f"_{key}" in info:
            indices = np.flatnonzero(info[f"_{key}"])
            for index, value in zip(indices.tolist(), values[indices].tolist(), strict=True):
                infos[index][key] = value
