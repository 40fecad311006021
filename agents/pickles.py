"""Reading the pickles of stock Stable-Baselines3 models, without running code of theirs.

A pickle runs code by naming a function to call. Here it may name only what rebuilds arrays,
spaces and scalers, and the stock classes of which a policy is made.
"""

import io
import pickle
from pathlib import Path
from typing import Any

from ..core.errors import LongTaskError

_NUMPY_CORE = {
    "multiarray": ("_reconstruct", "scalar"),
    "numeric": ("_frombuffer",),
}
_NAMES = {
    "collections": ("OrderedDict",),
    "numpy": ("dtype", "ndarray"),
    # NumPy 1 wrote "core", and NumPy 2 writes "_core".
    **{f"numpy.core.{module}": names for module, names in _NUMPY_CORE.items()},
    **{f"numpy._core.{module}": names for module, names in _NUMPY_CORE.items()},
    # A space holds a generator for its samples.
    "numpy.random._pickle": ("__generator_ctor", "__bit_generator_ctor"),
    "numpy.random._pcg64": ("PCG64",),
    "numpy.random.bit_generator": ("SeedSequence", "__pyx_unpickle_SeedSequence"),
    "stable_baselines3.common.running_mean_std": ("RunningMeanStd",),
    "stable_baselines3.common.vec_env.vec_normalize": ("VecNormalize",),
    "longtask.agents.networks": ("Features", "CareerFeatures", "NotebookPolicy", "LstmPolicy"),
}
_SPACES = ("box", "dict", "discrete", "multi_binary", "multi_discrete", "tuple")
_OPTIMIZERS = ("adagrad", "adam", "adamax", "adamw", "nadam", "radam", "rmsprop", "sgd")
_SB3_POLICIES = ("common", "dqn", "sac", "td3")
_CONTRIB_POLICIES = ("ars", "common.maskable", "common.recurrent", "crossq", "qrdqn", "tqc")
_MODULES_OF_CLASSES = {
    *(f"gymnasium.spaces.{name}" for name in _SPACES),
    *(f"torch.optim.{name}" for name in _OPTIMIZERS),
    *(f"stable_baselines3.{name}.policies" for name in _SB3_POLICIES),
    *(f"sb3_contrib.{name}.policies" for name in _CONTRIB_POLICIES),
    "stable_baselines3.common.sb2_compat.rmsprop_tf_like",
    "stable_baselines3.common.torch_layers",
    "torch.nn.modules.activation",
    "longtask.agents.extractors",
}
"""Any class that one of these defines is allowed, and nothing that it only imports."""


def unpickle(content: bytes, path: Path, trust: bool) -> Any:
    """The object in a pickle that came from ``path``. With ``trust``, it may run any code."""
    if trust:
        return pickle.loads(content)
    return _StockUnpickler(content, path).load()


class _StockUnpickler(pickle.Unpickler):
    def __init__(self, content: bytes, path: Path) -> None:
        super().__init__(io.BytesIO(content))
        self._path = path

    def find_class(self, module: str, name: str) -> Any:
        if name in _NAMES.get(module, ()):
            return super().find_class(module, name)
        if module in _MODULES_OF_CLASSES and name.isidentifier():
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        named = "code of its own" if module.startswith("cloudpickle") else f"{module}.{name}"
        raise LongTaskError(
            f"{self._path} holds a pickle that names {named}, which is no part of a stock "
            "Stable-Baselines3 model. Loading it runs code. If you trust the file, add --trust "
            "(in Python, trust=True)"
        )
