"""``model.npz``: a ``fast-ppo`` checkpoint as plain arrays.

It holds ``steps``, ``choices``, ``network/NAME`` for the network's state, and
``optimizer/NUMBER/NAME`` for Adam's state of each weight that has learned.
"""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from ..core.files import whole_file
from ..core.runs import RunFolder
from ..core.trained import WEIGHTS
from .model_files import checkpoint_of
from .policy import Network
from .recipe import Recipe
from .stages import stage_at


def save_weights(folder: Path, network: Network, optimizer: Optimizer, steps: int) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for number, state in optimizer.state_dict()["state"].items():
        for name, tensor in state.items():
            tensors[f"optimizer/{number}/{name}"] = tensor
    arrays: dict[str, Any] = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
    with whole_file(folder / WEIGHTS) as draft, draft.open("wb") as file:
        np.savez(file, steps=steps, choices=network.choices, **arrays)


def load_network(run: RunFolder, recipe: Recipe) -> Network:
    """The run's network, ready to play."""
    with checkpoint_of(run, WEIGHTS) as path:
        stored = _read(path)
        recipe = stage_at(recipe, int(stored["steps"])).recipe  # Each stage has its own critic.
        network = Network(len(run.settings["inputs"]), int(stored["choices"]), recipe)
        network.load_state_dict(_under("network/", stored))
    return network.eval()


def load_weights(run: RunFolder, network: Network, optimizer: Optimizer) -> int:
    """Put the run's checkpoint into a network and its optimiser. Return the steps trained."""
    with checkpoint_of(run, WEIGHTS) as path:
        stored = _read(path)
        network.load_state_dict(_under("network/", stored))
        if "moments" in stored:
            stored |= _migrated_moments(stored, optimizer.param_groups[0]["params"])
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in _under("optimizer/", stored).items():
            number, name = key.split("/")
            state[int(number)][name] = tensor
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        return int(stored["steps"])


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
