"""The memory of ``fast-ppo``: a stock model or a user's, made from its name and settings.

A model is a ``torch.nn.Module`` that is made as ``Model(width, **settings)`` and has:

- ``state_size``, the length of one env's state, which is all zeros at first;
- ``forward(inputs, starts, state) -> (outputs, state)``. ``inputs`` and ``outputs`` have the shape
  (steps, envs, width), and ``state`` (envs, state_size). ``starts`` is (steps, envs), and true
  where an input is the first of an episode: nothing from before it may reach its output.

Playing calls it with one step at a time, in eval mode. Learning calls it with a whole rollout, in
train mode. Its weights and its state may be complex, and its outputs are real.
"""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..core.errors import LongTaskError, unknown, whole_number
from ..core.loading import is_reference, load_attribute
from ..core.secrets import blank, redact
from .memory_models import Attention, Delta, Gru, Lru, Lstm, MinGru, Stack
from .memory_name import MATCHED_PARAMETERS, MemoryName

MODELS: dict[str, type[nn.Module] | None] = {
    "none": None,
    "stack": Stack,
    "gru": Gru,
    "lstm": Lstm,
    "mingru": MinGru,
    "attention": Attention,
    "delta": Delta,
    "lru": Lru,
}
MAX_LAYERS = 16
MAX_WIDTH = 4096
_MATCHED_WIDTHS = range(4, 257, 4)
_NEAR = 0.5
_USUAL_WIDTH = 64
_TOLERANCE = 1e-4


class MemorySize(NamedTuple):
    """The real numbers in a model's weights and in one env's state. A complex one counts twice."""

    parameters: int
    state: int


class Layers(nn.Module):
    """Models in a stack, whose outputs add up.

    Each later one reads the inputs and the outputs so far through a layer of its own, as the first
    reads the observation. Without that, a stack of linear models would be linear.
    """

    def __init__(self, models: Sequence[Any], width: int) -> None:
        super().__init__()
        self.models = nn.ModuleList(models)
        self.between = nn.ModuleList(nn.Linear(width, width) for _ in models[1:])
        self._state_sizes = [model.state_size for model in models]
        self.state_size = sum(self._state_sizes)

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        # Copies, as a model may change its state in place.
        states = [part.clone() for part in state.split(self._state_sizes, 1)]
        total, states[0] = self.models[0](inputs, starts, states[0])
        for layer, between in enumerate(self.between, 1):
            mixed = between(inputs + total).relu()
            outputs, states[layer] = self.models[layer](mixed, starts, states[layer])
            total = total + outputs
        return total, torch.cat(states, 1)


def width_of(name: str, default: int) -> int:
    """The width of the named model's inputs and outputs."""
    width = MemoryName.parse(name).settings.get("width", default)
    return whole_number("width", width, 1, MAX_WIDTH)


def make_memory(name: str, width: int, window: int | None = None) -> Any:
    """Make the named model, or None for "none". A user's own model must first pass ``_check``.

    A width or a window in the name overrides the argument.
    """
    model_name, settings = MemoryName.parse(name)
    if window is not None:
        settings.setdefault("window", window)
    kind = _model_class(model_name)
    if kind is None:
        if settings:
            raise LongTaskError(f"the memory model none has no {min(settings)}. Leave that out")
        return None
    _check_settings(model_name, kind, settings)
    width = width_of(name, width)
    settings.pop("width", None)
    if model_name in MODELS:
        return _stacked(kind, width, settings)
    try:
        model = _stacked(kind, width, settings)
        _check(model, width)
    except LongTaskError:
        raise
    except Exception as error:
        raise _unfit(blank(name), f"{type(error).__name__}: {redact(str(error))}") from error
    return model


@torch.no_grad()
def memory_size(name: str, width: int = _USUAL_WIDTH, window: int | None = None) -> MemorySize:
    """How many parameters a memory model has, and how many numbers are in one env's state.

    Args:
        name: As for ``--memory``, such as "delta:heads=4".
        width: The hyperparameter, for a name that doesn't set it.
        window: The hyperparameter, for a name that doesn't set it.
    """
    with torch.random.fork_rng(devices=[]):
        model = make_memory(name, width, window)
        if model is None:
            return MemorySize(0, 0)
        # Only a step shows whether the state is complex.
        inputs = torch.zeros(1, 1, width_of(name, width))
        starts = torch.ones(1, 1, dtype=torch.bool)
        _, state = model.eval()(inputs, starts, torch.zeros(1, model.state_size))
    parameters = sum(_real_numbers(weight) for weight in model.parameters())
    return MemorySize(parameters, _real_numbers(state))


def matched_width(name: str) -> int:
    """The width in the model's name, or else that which is nearest to ``MATCHED_PARAMETERS``.

    It is a multiple of 4, up to 256. A model that comes near at no width gets the usual one.
    """
    if name == "none" or "width" in MemoryName.parse(name).settings:
        return width_of(name, _USUAL_WIDTH)
    distances = {}
    for width in _MATCHED_WIDTHS:
        try:
            excess = memory_size(name, width).parameters / MATCHED_PARAMETERS - 1
        except LongTaskError:  # It may need another width. If not, the error comes when it is made.
            continue
        if abs(excess) <= _NEAR:
            distances[width] = (abs(excess), abs(width - _USUAL_WIDTH))
        if excess > _NEAR:
            break
    return min(distances, key=distances.__getitem__, default=_USUAL_WIDTH)


def _real_numbers(tensor: Tensor) -> int:
    return 2 * tensor.numel() if tensor.is_complex() else tensor.numel()


def _model_class(name: str) -> type[nn.Module] | None:
    if name in MODELS:
        return MODELS[name]
    stock_name, _, tail = name.partition(":")
    if not is_reference(name):
        raise unknown("memory model", name, MODELS, ", or module:attribute")
    try:
        own = load_attribute(name, "memory model")
    except LongTaskError as error:
        if stock_name in MODELS:  # As in "delta:heads", a setting that lacks its value.
            raise LongTaskError(
                f"{error}. For a setting, write {stock_name}:{tail}=VALUE"
            ) from None
        raise
    if not (isinstance(own, type) and issubclass(own, nn.Module)):
        raise _unfit(name, "it is no subclass of torch.nn.Module")
    return own


def _unfit(name: str, reason: str) -> LongTaskError:
    return LongTaskError(
        f"{name} doesn't work as a memory model ({reason}). It is made as "
        "Model(width, **settings), has a state_size, and maps (inputs, starts, state) to "
        "(outputs, state). See examples/memory_model.py"
    )


def _own_settings(kind: type[nn.Module]) -> list[str]:
    """The named parameters of a model's class, after the width."""
    parameters = list(inspect.signature(kind).parameters.values())[1:]
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [parameter.name for parameter in parameters if parameter.kind not in starred]


def _check_settings(name: str, kind: type[nn.Module], settings: dict[str, Any]) -> None:
    parameters = inspect.signature(kind).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return
    known = list(dict.fromkeys(["width", "layers", *_own_settings(kind)]))
    for setting in settings:
        if setting not in known:
            raise unknown(f"setting of {name}", setting, known)


def _stacked(kind: type[nn.Module], width: int, settings: dict[str, Any]) -> Any:
    """Make a stack of ``layers`` models, or just one if its class takes that setting itself."""
    if "layers" in _own_settings(kind):
        return kind(width, **settings)
    keywords = dict(settings)
    layers = whole_number("layers", keywords.pop("layers", 1), 1, MAX_LAYERS)
    models = [kind(width, **keywords) for _ in range(layers)]
    return models[0] if layers == 1 else Layers(models, width)


@torch.no_grad()
def _check(model: Any, width: int) -> None:
    """Try a user's model on a short sequence, and raise ``ValueError`` if it breaks the contract.

    A model that fails one of these checks would train without an error, and give wrong figures.
    """
    model.eval()
    steps = 5
    envs = 3
    restart = 3  # The step at which the first env begins its second episode.
    inputs = torch.randn(steps, envs, width, generator=torch.Generator().manual_seed(0))
    starts = torch.zeros(steps, envs, dtype=torch.bool)
    starts[0] = True
    starts[restart, 0] = True
    zero_state = torch.zeros(envs, model.state_size)

    # The whole sequence at once must give the right shapes and type.
    outputs, state = model(inputs, starts, zero_state.clone())
    for what, got, wanted in (("outputs", outputs, inputs), ("state", state, zero_state)):
        if got.shape != wanted.shape:
            raise ValueError(f"its {what} has the shape {[*got.shape]}, not {[*wanted.shape]}")
    if outputs.dtype != inputs.dtype:
        raise ValueError(f"its outputs are {outputs.dtype}, not {inputs.dtype}")

    # One step at a time, as in play, must give the same outputs.
    state = zero_state.clone()
    for step in range(steps):
        output, state = model(inputs[step, None], starts[step, None], state)
        if not torch.allclose(output[0], outputs[step], atol=_TOLERANCE):
            raise ValueError("it gives other outputs step by step than for a whole sequence")

    # The first env's second episode must be the same without the episode before it.
    afresh, _ = model(inputs[restart:], starts[restart:], zero_state.clone())
    if not torch.allclose(afresh[:, 0], outputs[restart:, 0], atol=_TOLERANCE):
        raise ValueError("it remembers across the start of an episode")
