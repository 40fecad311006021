"""The memory models of ``fast-ppo``, and the check of a user's own."""

from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from longtask.agents import memory
from longtask.agents.memory import MODELS, Gru, make_memory

WIDTH, STEPS, ENVS = 8, 24, 5
OWN = "examples.memory_model:Leaky"
NAMES = [*(name for name in MODELS if name != "none"), OWN]


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])


def setting(name, window=6):
    torch.manual_seed(0)
    model = make_memory(name, WIDTH, window if name in ("stack", "attention") else None)
    starts = torch.rand(STEPS, ENVS) < 0.12
    return model, torch.randn(STEPS, ENVS, WIDTH), starts, torch.zeros(ENVS, model.state_size)


@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.parametrize("name", NAMES)
def test_a_sequence_in_pieces_gives_what_the_whole_does(name, size):
    model, inputs, starts, state = setting(name)
    whole, pieces = model(inputs, starts, state), []
    for piece in zip(inputs.split(size), starts.split(size), strict=True):
        outputs, state = model(*piece, state)
        pieces.append(outputs)
    assert_close((torch.cat(pieces), state), whole)


@pytest.mark.parametrize("name", NAMES)
def test_an_output_depends_on_the_past_of_its_own_episode_alone(name):
    model, inputs, starts, blank = setting(name, window=STEPS)
    starts[:, 0] = torch.arange(STEPS) == 9
    outputs = model(inputs.requires_grad_(), starts, blank)[0]
    reached = torch.autograd.grad(outputs[13, 0].sum(), inputs)[0].abs().sum(2).nonzero()
    assert reached.tolist() == [[step, 0] for step in range(9, 14)]
    assert_close(model(inputs[9:], starts[9:], blank)[0][:, 0], outputs[9:, 0])


@pytest.mark.parametrize("window", [1, 4])
@pytest.mark.parametrize("name", ["stack", "attention"])
def test_a_window_reaches_exactly_that_many_steps(name, window):
    model, inputs, starts, blank = setting(name, window)
    outputs = model(inputs.requires_grad_(), starts & False, blank)[0]
    reached = torch.autograd.grad(outputs[13].sum(), inputs)[0].abs().sum((1, 2)).nonzero()
    assert reached.ravel().tolist() == list(range(14 - window, 14))


def test_attention_does_not_saturate_as_its_inputs_grow():
    model, inputs, starts, blank = setting("attention")
    assert_close(model(100 * inputs, starts, blank), model(10 * inputs, starts, blank))


def test_attention_hands_contiguous_keys_to_torchs_kernel(monkeypatch):
    real, given = memory.scaled_dot_product_attention, []

    def spy(queries, keys, values, bias):
        given.extend([keys, values])
        return real(queries, keys, values, bias)

    monkeypatch.setattr(memory, "scaled_dot_product_attention", spy)
    model, *arguments = setting("attention")
    model(*arguments)
    assert [tensor.is_contiguous() for tensor in given] == [True, True]


@pytest.mark.parametrize("name", ["gru", "lstm"])
def test_outputs_and_gradients_are_those_of_torchs_own_cell(name):
    model, inputs, starts, blank = setting(name)
    state, expected = torch.randn_like(blank), []
    found = model(inputs.requires_grad_(), starts, state)
    for step, start in zip(inputs, starts, strict=True):
        state = state * ~start[:, None]
        if name == "gru":
            state = model.cell(step, state)
        else:
            state = torch.cat(model.cell(step, state.chunk(2, 1)), 1)
        expected.append(state[:, :WIDTH])
    assert_close(found, (expected := torch.stack(expected), state))
    by = [inputs, *model.parameters()], torch.randn_like(inputs)
    assert_close(torch.autograd.grad(found[0], *by), torch.autograd.grad(expected, *by))


class Narrow(Gru):
    def forward(self, *arguments):
        outputs, state = super().forward(*arguments)
        return outputs[..., :3], state


class Leaking(Gru):
    def forward(self, inputs, starts, state):
        return super().forward(inputs, starts & False, state)


class Peeking(Gru):
    def forward(self, inputs, starts, state):
        return super().forward(inputs + inputs[-1], starts, state)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("grue", "Did you mean 'gru'"),
        ("nowhere:Model", "can't load the memory model"),
        ("math:pi", "no subclass of torch.nn.Module"),
        ("torch.nn:Identity", "state_size"),
        (f"{__name__}:Narrow", r"shape \[5, 3, 3\], not \[5, 3, 8\]"),
        (f"{__name__}:Leaking", "across the start of an episode"),
        (f"{__name__}:Peeking", "step by step"),
    ],
)
def test_a_faulty_model_is_refused_with_the_cause(name, message):
    with pytest.raises(ValueError, match=message):
        make_memory(name, WIDTH)
