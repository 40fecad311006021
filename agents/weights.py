"""``model.npz``: a ``fast-ppo`` checkpoint as plain arrays.

It holds ``steps``, ``network/NAME`` for the network's state, and ``optimizer/NUMBER/NAME`` for
Adam's state of each weight that has learned. The action space is in ``choices`` if it is
``Discrete``, ``nvec`` and ``start`` if ``MultiDiscrete``, and ``low`` and ``high`` if a ``Box``.
"""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor
from torch.optim import Optimizer

from ..core.errors import CannotPlay
from ..core.files import whole_file
from ..core.runs import RunFolder
from ..core.trained import WEIGHTS
from .model_files import checkpoint_of
from .policy import Network
from .recipe import Recipe
from .sb3_agents import in_short
from .stages import stage_at


def save_weights(folder: Path, network: Network, optimizer: Optimizer, steps: int) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for number, state in optimizer.state_dict()["state"].items():
        for name, tensor in state.items():
            tensors[f"optimizer/{number}/{name}"] = tensor
    arrays: dict[str, Any] = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
    arrays |= _arrays_of(network.distribution.space)
    with whole_file(folder / WEIGHTS) as draft, draft.open("wb") as file:
        np.savez(file, steps=steps, **arrays)


def load_network(run: RunFolder, recipe: Recipe, env_actions: spaces.Space) -> Network:
    """The run's network, ready to play. Whether it fits the env is for its agent to check."""
    with checkpoint_of(run, WEIGHTS) as path:
        stored = _read(path)
        recipe = stage_at(recipe, int(stored["steps"])).recipe  # Each stage has its own critic.
        network = Network(len(run.settings["inputs"]), _actions_in(stored, env_actions), recipe)
        network.load_state_dict(_under("network/", stored))
    return network.eval()


def load_weights(run: RunFolder, network: Network, optimizer: Optimizer) -> int:
    """Put the run's checkpoint into a network and its optimiser. Return the steps trained."""
    with checkpoint_of(run, WEIGHTS) as path:
        stored = _read(path)
        actions = network.distribution.space
        trained_on = _actions_in(stored, actions)
        if trained_on != actions:
            raise CannotPlay(
                f"{run.path} was trained on the actions {in_short(trained_on)}, and its env now "
                f"has {in_short(actions)}. Go back to the env as it was, or choose another --out"
            )
        network.load_state_dict(_under("network/", stored))
        if "moments" in stored:
            stored |= _migrated_moments(stored, optimizer.param_groups[0]["params"])
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in _under("optimizer/", stored).items():
            number, name = key.split("/")
            state[int(number)][name] = tensor
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        return int(stored["steps"])


def _arrays_of(actions: Any) -> dict[str, Any]:
    """What a checkpoint keeps of an action space."""
    if isinstance(actions, spaces.Box):
        return {"low": actions.low, "high": actions.high}
    if isinstance(actions, spaces.MultiDiscrete):
        return {"nvec": actions.nvec, "start": actions.start}
    return {"choices": int(actions.n)}


def _actions_in(stored: Mapping[str, Tensor], env_actions: spaces.Space) -> spaces.Space:
    """A checkpoint's action space. Of a ``Discrete`` it has the size, and the env the rest."""
    if "low" in stored:
        low = stored["low"].numpy()
        return spaces.Box(low, stored["high"].numpy(), low.shape, low.dtype.type)
    if "nvec" in stored:
        nvec = stored["nvec"].numpy()
        return spaces.MultiDiscrete(nvec, nvec.dtype.type, start=stored["start"].numpy())
    choices = int(stored["choices"])
    if isinstance(env_actions, spaces.Discrete) and env_actions.n == choices:
        return env_actions
    return spaces.Discrete(choices)


def _read(path: Path) -> dict[str, Tensor]:
    with np.load(path, allow_pickle=False) as arrays:
        return {name: torch.tensor(array) for name, array in arrays.items()}


def _under(prefix: str, stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose names have this prefix, by the rest of their names."""
    return {name.removeprefix(prefix): stored[name] for name in stored if name.startswith(prefix)}


def _migrated_moments(stored: Mapping[str, Tensor], weights: list[Tensor]) -> dict[str, Tensor]:
    """Adam's state under today's names, from a checkpoint of format 2.

    That holds the two moments as two rows, with all the weights end to end.
    """
    migrated = {}
    pieces = stored["moments"].split([weight.numel() for weight in weights], dim=1)
    for number, (mean, mean_square) in enumerate(pieces):
        shape = weights[number].shape
        migrated[f"optimizer/{number}/step"] = stored["updates"].float()
        migrated[f"optimizer/{number}/exp_avg"] = mean.reshape(shape)
        migrated[f"optimizer/{number}/exp_avg_sq"] = mean_square.reshape(shape)
    return migrated
