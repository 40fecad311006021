"""Stock memory models for ``fast-ppo``. Nothing in them knows a task.

A model is a ``torch.nn.Module`` that is made as ``Model(width)`` and has:

- ``state_size``, the length of one env's state, which is all zeros at first;
- ``forward(inputs, starts, state) -> (outputs, state)``. ``inputs`` and ``outputs`` have the shape
  (steps, envs, width), and ``state`` (envs, state_size). ``starts`` is (steps, envs), and true
  where an input is the first of an episode: nothing from before it may reach its output.

Playing calls it with one step at a time, in eval mode. Learning calls it with a whole rollout, in
train mode. Its weights and its state may be complex, and its outputs are real.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, linear, scaled_dot_product_attention

from ..core.errors import LongTaskError, unknown
from ..core.loading import is_reference, load_attribute
from .scans import GruScan, LstmScan

_ALIBI_SLOPES = (1 / 4, 1 / 32)
"""For each head of attention, how much a step of age lowers a score."""
_TOLERANCE = 1e-4


class Gru(nn.Module):
    """Torch's ``GRUCell``, over a sequence."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.state_size = width
        self.cell = nn.GRUCell(width, width)

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        cell = self.cell
        gates = linear(inputs, cell.weight_ih, cell.bias_ih)
        outputs = GruScan.apply(gates, _kept(starts), state, cell.weight_hh, cell.bias_hh)
        return outputs, outputs[-1]


class Lstm(nn.Module):
    """Torch's ``LSTMCell``, over a sequence. Its state is the hidden state, then the cell."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.state_size = 2 * width
        self.cell = nn.LSTMCell(width, width)
        self.cell.bias_hh.detach()[width : 2 * width] += 1  # The usual start for the forget gate.

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        cell = self.cell
        gates = linear(inputs, cell.weight_ih, cell.bias_ih + cell.bias_hh)
        return LstmScan.apply(gates, _kept(starts), state, cell.weight_hh)


class MinGru(nn.Module):
    """A GRU whose gate and candidate depend on the input alone (Feng et al., 2024)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.state_size = width
        self.gate = nn.Linear(width, width)
        self.candidate = nn.Linear(width, width)

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        gate = self.gate(inputs).sigmoid()
        written = gate * self.candidate(inputs)
        retained = (1 - gate) * _kept(starts)
        outputs = []
        for new, share in zip(written, retained, strict=True):
            state = torch.addcmul(new, share, state)  # new + share * state
            outputs.append(state)
        return torch.stack(outputs), state


class Stack(nn.Module):
    """The last ``window`` steps side by side, each as a quarter of ``width`` learned values."""

    def __init__(self, width: int, window: int = 16) -> None:
        super().__init__()
        size = max(width // 4, 1)
        self.window = window
        self.state_size = (window - 1) * size + 1
        self.narrow = nn.Linear(width, size)
        self.read = nn.Linear(window * size, width)

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        history = _append(state, self.narrow(inputs), starts)
        frames = history.items.unfold(1, self.window, 1).transpose(2, 3)  # (envs, steps, age, size)
        ages = torch.arange(self.window - 1, -1, -1, device=inputs.device)
        in_episode = ages <= history.reach
        outputs = self.read((frames * in_episode[..., None]).flatten(2)).relu()
        return outputs.transpose(0, 1), history.state


class Attention(nn.Module):
    """One layer of attention over the last ``window`` steps, with a bias to recent ones (ALiBi).

    Its heads share their keys and values, which keeps the state small. Its inputs are normalised,
    as in a pre-norm transformer: without that, it gets worse again in a long run.
    """

    slopes: Tensor

    def __init__(self, width: int, window: int = 128) -> None:
        super().__init__()
        heads = len(_ALIBI_SLOPES)
        self.window = window
        self.size = max(width // 4, 1)
        self.state_size = (window - 1) * 2 * self.size + 1
        self.query = nn.Linear(width, heads * self.size)
        self.key_value = nn.Linear(width, 2 * self.size)
        self.read = nn.Linear(heads * self.size, width)
        self.register_buffer("slopes", torch.tensor(_ALIBI_SLOPES)[:, None, None])

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        inputs = layer_norm(inputs, inputs.shape[2:])
        history = _append(state, self.key_value(inputs), starts)
        # The history is a view with an odd stride, and a GPU's fused kernels need aligned rows.
        keys, values = (half.contiguous() for half in history.items[:, None].chunk(2, 3))
        queries = self.query(inputs).unflatten(2, (-1, self.size))
        queries = queries.permute(1, 2, 0, 3)  # (envs, heads, steps, size)
        bias = self._bias(history, steps=len(inputs))
        # With keys in common, the heads are just more rows of queries.
        attended = scaled_dot_product_attention(
            queries.flatten(1, 2)[:, None], keys, values, bias.flatten(1, 2)[:, None]
        )
        heads_side_by_side = attended.reshape(queries.shape).permute(2, 0, 1, 3).flatten(2)
        return self.read(heads_side_by_side), history.state

    def _bias(self, history: "_LatestItems", steps: int) -> Tensor:
        """Added to the scores, of the shape (envs, heads, steps, items). It bars what is unseen."""
        places = torch.arange(history.items.shape[1], device=self.slopes.device)
        ages = places[-steps:, None] - places
        outside_window = (ages < 0) | (ages >= self.window)
        by_age = (-self.slopes * ages).masked_fill(outside_window, -torch.inf)
        by_episode = torch.where(ages > history.reach, -torch.inf, 0.0)
        return by_age + by_episode[:, None]


def _kept(starts: Tensor) -> Tensor:
    """A factor for the state: 0 where an episode starts, and 1 elsewhere."""
    return (~starts)[..., None].float()


class _LatestItems(NamedTuple):
    items: Tensor
    """Those of the state, and then the new ones: (envs, items, size)."""
    reach: Tensor
    """For each new item, how many of its episode came before it: (envs, steps, 1)."""
    state: Tensor
    """The next state."""


def _append(state: Tensor, new_items: Tensor, starts: Tensor) -> _LatestItems:
    """Append to a state, which holds the latest items and then the length of their episode."""
    steps, envs, size = new_items.shape
    old_items = state[:, :-1]
    old_length = state[:, -1:].long()
    times = torch.arange(steps, device=new_items.device)
    episode_began = torch.where(starts.T, times, -old_length).cummax(1).values
    reach = times - episode_began
    new_length = reach[:, -1:] + 1.0
    # One copy serves as the items and as the next state.
    rows = torch.cat([old_items, new_items.transpose(0, 1).flatten(1), new_length], 1)
    return _LatestItems(
        rows[:, :-1].view(envs, -1, size), reach[..., None], rows[:, steps * size :]
    )


MODELS: dict[str, type[nn.Module] | None] = {
    "none": None,
    "stack": Stack,
    "gru": Gru,
    "lstm": Lstm,
    "mingru": MinGru,
    "attention": Attention,
}
_HAVE_A_WINDOW = ("stack", "attention")


def make_memory(name: str, width: int, window: int | None = None) -> Any:
    """A built-in model, or a user's ``module:attribute`` once it has passed a check."""
    keywords = {} if window is None else {"window": window}
    if name in MODELS:
        if window is not None and name not in _HAVE_A_WINDOW:
            raise LongTaskError(f"the memory model {name} has no window. Leave that setting out")
        stock = MODELS[name]
        return None if stock is None else stock(width, **keywords)
    if not is_reference(name):
        raise unknown("memory model", name, MODELS, ", or module:attribute")
    own = load_attribute(name, "memory model")
    try:
        if not (isinstance(own, type) and issubclass(own, nn.Module)):
            raise TypeError("it is no subclass of torch.nn.Module")
        model = own(width, **keywords)
        _check(model, width)
    except Exception as error:
        raise LongTaskError(
            f"{name} doesn't work as a memory model ({type(error).__name__}: {error}). It is made "
            "as Model(width), has a state_size, and maps (inputs, starts, state) to "
            "(outputs, state). See examples/memory_model.py"
        ) from error
    return model


@torch.no_grad()
def _check(model: Any, width: int) -> None:
    """A model that fails one of these would train without an error, and give wrong figures."""
    model.eval()
    steps = 5
    envs = 3
    restart = 3  # The step at which the first env begins its second episode.
    inputs = torch.randn(steps, envs, width, generator=torch.Generator().manual_seed(0))
    starts = torch.zeros(steps, envs, dtype=torch.bool)
    starts[0] = True
    starts[restart, 0] = True
    blank = torch.zeros(envs, model.state_size)

    outputs, state = model(inputs, starts, blank.clone())
    for what, got, wanted in (("outputs", outputs, inputs), ("state", state, blank)):
        if got.shape != wanted.shape:
            raise ValueError(f"its {what} has the shape {[*got.shape]}, not {[*wanted.shape]}")
    if outputs.dtype != inputs.dtype:
        raise ValueError(f"its outputs are {outputs.dtype}, not {inputs.dtype}")

    state = blank.clone()
    for step in range(steps):
        output, state = model(inputs[step, None], starts[step, None], state)
        if not torch.allclose(output[0], outputs[step], atol=_TOLERANCE):
            raise ValueError("it gives other outputs step by step than for a whole sequence")

    afresh, _ = model(inputs[restart:], starts[restart:], blank.clone())
    if not torch.allclose(afresh[:, 0], outputs[restart:, 0], atol=_TOLERANCE):
        raise ValueError("it remembers across the start of an episode")
