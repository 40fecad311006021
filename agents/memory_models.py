"""The stock memory models. Nothing in them knows a task. ``memory.py`` says what a model is.

A model's keywords are its settings.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm, linear, logsigmoid, normalize

from ..core.errors import number, whole_number
from .delta_rule import DeltaInputs, delta_rule
from .scans import GruScan, LstmScan

_MAX_HEADS = 32
_MAX_SIZE = 4096
_MAX_WINDOW = 4096
_MAX_MATRIX_NUMBERS = 2**20
_ALIBI_HALVINGS = (2, 5)
"""A step of age lowers a score by 1/4 in attention's first head, and by 1/32 in its last."""
_FIRST_RETENTION_LOGIT = 5.0
"""A delta rule starts out keeping 99% of its state at each step."""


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
    """The last ``window`` steps side by side, each as ``size`` learned values."""

    def __init__(self, width: int, window: int = 16, size: int | None = None) -> None:
        super().__init__()
        size = _size(size, width)
        self.window = whole_number("window", window, 1, _MAX_WINDOW)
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

    def __init__(
        self, width: int, window: int = 128, heads: int = 2, size: int | None = None
    ) -> None:
        super().__init__()
        heads = whole_number("heads", heads, 1, _MAX_HEADS)
        self.window = whole_number("window", window, 1, _MAX_WINDOW)
        self.size = _size(size, width)
        self.state_size = (window - 1) * 2 * self.size + 1
        self.query = nn.Linear(width, heads * self.size)
        self.key_value = nn.Linear(width, 2 * self.size)
        self.read = nn.Linear(heads * self.size, width)
        slopes = 0.5 ** torch.linspace(*_ALIBI_HALVINGS, heads)
        self.register_buffer("slopes", slopes[:, None, None])

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        inputs = layer_norm(inputs, inputs.shape[2:])
        history = _append(state, self.key_value(inputs), starts)
        keys, values = history.items.chunk(2, 2)
        queries = self.query(inputs).unflatten(2, (-1, self.size))
        queries = queries.permute(1, 2, 0, 3)  # (envs, heads, steps, size)
        bias = self._bias(history, steps=len(inputs))
        # With keys in common, the heads are just more rows of queries.
        scale = self.size**-0.5
        scores = torch.baddbmm(bias.flatten(1, 2), queries.flatten(1, 2), keys.mT, alpha=scale)
        attended = scores.softmax(2) @ values
        heads_side_by_side = attended.reshape(queries.shape).permute(2, 0, 1, 3).flatten(2)
        return self.read(heads_side_by_side), history.state

    def _bias(self, history: "_LatestItems", steps: int) -> Tensor:
        """What is added to the scores, of the shape (envs, heads, steps, items).

        It is -slope * age, or -inf for an item that is outside the window or the episode.
        """
        places = torch.arange(history.items.shape[1], device=self.slopes.device)
        ages = places[-steps:, None] - places
        outside_window = (ages < 0) | (ages >= self.window)
        by_age = (-self.slopes * ages).masked_fill(outside_window, -torch.inf)
        by_episode = torch.where(ages > history.reach, -torch.inf, 0.0)
        return by_age + by_episode[:, None]


class Delta(nn.Module):
    """A gated delta rule (Yang et al., 2025). Each head's state is a matrix from keys to values.

    Keys have length 1 and the write strength lies between 0 and 2. So a write can overwrite a
    value, or reflect the state, which a swap needs (Grazzi et al., 2025), and never magnifies it.
    """

    def __init__(self, width: int, heads: int = 2, size: int | None = None) -> None:
        super().__init__()
        self.heads = whole_number("heads", heads, 1, _MAX_HEADS)
        self.size = _size(size, width)
        self.state_size = self.heads * self.size**2
        whole_number("heads times the square of size", self.state_size, 1, _MAX_MATRIX_NUMBERS)
        self.query_key_value = nn.Linear(width, 3 * self.heads * self.size)
        self.strength = nn.Linear(width, self.heads)
        self.retention = nn.Linear(width, self.heads)
        self.read = nn.Linear(self.heads * self.size, width)
        nn.init.constant_(self.retention.bias, _FIRST_RETENTION_LOGIT)

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        inputs = layer_norm(inputs, inputs.shape[2:])
        projected = self.query_key_value(inputs).unflatten(2, (3, self.heads, self.size))
        queries, keys, values = projected.permute(2, 1, 3, 0, 4)  # (envs, heads, steps, size)
        sequence = DeltaInputs(
            queries=normalize(queries, dim=3),
            keys=normalize(keys, dim=3),
            values=values,
            strengths=2 * self.strength(inputs).sigmoid().permute(1, 2, 0)[..., None],
            log_retentions=logsigmoid(self.retention(inputs)).permute(1, 2, 0)[..., None],
            starts=starts.T[:, None, :, None],
        )
        matrices = state.reshape(-1, self.heads, self.size, self.size)
        recalled, matrices = delta_rule(sequence, matrices)
        return self.read(recalled.permute(2, 0, 1, 3).flatten(2)), matrices.flatten(1)


class Lru(nn.Module):
    """A linear recurrent unit (Orvieto et al., 2023), with a norm before it and a GELU after.

    Its state is ``size`` complex numbers, each of which turns and fades at a learned, fixed rate.
    At first, the rates lie on a ring between the two radii, and turn by up to ``max_phase``.
    """

    def __init__(
        self,
        width: int,
        size: int | None = None,
        min_radius: float = 0.0,
        max_radius: float = 0.999,
        max_phase: float = 2 * math.pi,
    ) -> None:
        super().__init__()
        size = width if size is None else _size(size, width)
        max_radius = number("max_radius", max_radius, 0.001, 0.99999)
        min_radius = number("min_radius", min_radius, 0, max_radius)
        max_phase = number("max_phase", max_phase, 1e-6, 2 * math.pi)
        self.state_size = 2 * size  # Real and imaginary parts.
        # Uniform squares spread the rates evenly over the ring's area.
        inner_square = torch.tensor(min_radius**2)
        outer_square = torch.tensor(max_radius**2)
        radii = torch.lerp(inner_square, outer_square, 1 - torch.rand(size)).sqrt()
        phases = max_phase * (1 - torch.rand(size))
        # In these terms, no gradient step can take a radius past 1.
        self.log_fading = nn.Parameter((-radii.log()).log())
        self.log_phase = nn.Parameter(phases.log())
        # A number that fades slowly sums many inputs, so each counts for less.
        self.log_gain = nn.Parameter((1 - radii**2).sqrt().log())
        self.write = nn.Linear(width, 2 * size, bias=False)
        self.read = nn.Linear(2 * size, width)
        self.skip = nn.Parameter(torch.randn(width))

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        inputs = layer_norm(inputs, inputs.shape[2:])
        rates = torch.complex(-self.log_fading.exp(), self.log_phase.exp()).exp()
        written = _as_complex(self.write(inputs)) * self.log_gain.exp()
        hidden = _as_complex(state)
        hiddens = []
        for new, kept in zip(written, _kept(starts), strict=True):
            hidden = new + rates * (kept * hidden)
            hiddens.append(hidden)
        states = torch.view_as_real(torch.stack(hiddens)).flatten(2)
        return gelu(self.read(states) + self.skip * inputs), states[-1]


def _as_complex(pairs: Tensor) -> Tensor:
    return torch.complex(pairs[..., 0::2], pairs[..., 1::2])


def _size(size: int | None, width: int) -> int:
    """The setting ``size``, which is a quarter of the width unless it is given."""
    return max(width // 4, 1) if size is None else whole_number("size", size, 1, _MAX_SIZE)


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
    # The time of the latest start. An episode that goes on from the state began before time 0.
    episode_began = torch.where(starts.T, times, -old_length).cummax(1).values
    reach = times - episode_began
    new_length = reach[:, -1:] + 1.0
    # One copy serves as the items and as the next state.
    rows = torch.cat([old_items, new_items.transpose(0, 1).flatten(1), new_length], 1)
    return _LatestItems(
        items=rows[:, :-1].view(envs, -1, size),
        reach=reach[..., None],
        state=rows[:, steps * size :],
    )
