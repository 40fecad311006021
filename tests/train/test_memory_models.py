"""The memory models of ``fast-ppo``, and the check of a user's own."""

from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from longtask.agents.delta_rule import DeltaInputs, delta_rule
from longtask.agents.memory import MODELS, Gru, make_memory
from longtask.agents.policy import Network
from longtask.agents.recipe import Recipe
from longtask.cli import main
from longtask.core.errors import LongTaskError
from longtask.core.runs import RunFolder
from longtask.core.trained import FAST
from longtask.runner.config import EnvConfig
from longtask.train import evaluate, memory_size
from longtask.train.recipes import find_recipe
from longtask.train.rollout import Collector, Mixture
from longtask.train.training_envs import network_inputs
from longtask.wrappers.features import Encoder

WIDTH, STEPS, ENVS = 8, 40, 5  # More steps than in one chunk of the delta rule.
OWN = "examples.memory_model:Leaky"
PLAIN = [*(name for name in MODELS if name != "none"), OWN]
WITH_SETTINGS = ["delta:heads=3,size=5", "attention:heads=3,size=5", "lru:size=3,min_radius=0.9"]
NAMES = [*PLAIN, *WITH_SETTINGS, *(f"{name}:layers=2" for name in PLAIN)]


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


@pytest.mark.parametrize("name", ["delta", "lru", "delta:layers=2", "lru:layers=2"])
def test_gradients_are_the_same_step_by_step(name):
    model, inputs, starts, blank = setting(name)
    model, inputs = model.double(), inputs.double()
    state = first = torch.randn_like(blank).double()
    whole = model(inputs.requires_grad_(), starts, first)[0]
    steps = []
    for step in zip(inputs.split(1), starts.split(1), strict=True):
        output, state = model(*step, state)
        steps.append(output)
    by = [inputs, *model.parameters()], torch.randn_like(inputs)
    expected = torch.autograd.grad(torch.cat(steps), *by)
    assert_close(torch.autograd.grad(whole, *by), expected)


@pytest.mark.parametrize(("strength", "expected"), [(1, [5.0, 7.0]), (2, [9.0, 12.0])])
@pytest.mark.parametrize("steps", [1, 3])
def test_a_delta_write_replaces_or_reflects_its_keys_value_alone(steps, strength, expected):
    def each_step(*values):
        return torch.tensor(values).expand(1, 1, steps, -1)

    key = each_step(1.0, 0.0)
    writes = DeltaInputs(
        key, key, each_step(5.0, 7.0), each_step(strength), each_step(0.0), each_step(False)
    )
    outputs, matrix = delta_rule(writes, torch.tensor([[[[1.0, 2.0], [3.0, 4.0]]]]))
    assert matrix[0, 0].tolist() == [expected, [3.0, 4.0]]
    assert outputs[0, 0, -1].tolist() == expected


@pytest.mark.parametrize("retention_logit", [-200, 200])
def test_a_delta_rule_stays_finite_with_its_gates_at_their_ends(retention_logit):
    model, inputs, starts, blank = setting("delta")
    torch.nn.init.constant_(model.retention.bias, retention_logit)
    torch.nn.init.constant_(model.strength.bias, 200)
    outputs = model(inputs, starts, blank)[0]
    gradients = torch.autograd.grad(outputs.sum(), list(model.parameters()))
    assert all(tensor.isfinite().all() for tensor in (outputs, *gradients))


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


class Tuned(torch.nn.Module):
    """Its weights and its state are complex, and it stacks nothing."""

    def __init__(self, width, copies=1, layers=1):
        super().__init__()
        self.state_size = copies * layers
        self.turn = torch.nn.Parameter(torch.ones(3, dtype=torch.cfloat))

    def forward(self, inputs, starts, state):
        return inputs, state * self.turn[0]


@pytest.mark.parametrize(
    ("name", "parameters", "state"),
    [
        ("none", 0, 0),
        ("gru", 6 * 64 * 65, 64),
        ("gru:width=10,layers=3", 3 * 6 * 10 * 11 + 2 * 10 * 11, 30),
        ("delta:heads=4", 65 * (3 * 64 + 2 * 4 + 64), 4 * 16 * 16),
        ("lru:size=5", 3 * 5 + 64 * 10 + 11 * 64 + 64, 10),
        ("stack:window=3,size=2", 65 * 2 + 7 * 64, 5),
        (f"{OWN}:layers=2", 2 * 64 + 64 * 65, 128),
        (f"{__name__}:Tuned:copies=2,layers=5", 6, 20),
    ],
)
def test_settings_reach_the_model_whose_size_is_counted(name, parameters, state):
    assert memory_size(name) == (parameters, state)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gru:heads=4", "unknown setting of gru 'heads'.*width, layers$"),
        ("delta:head=4", "Did you mean 'heads'"),
        ("delta:heads", "write delta:heads=VALUE"),
        ("delta:heads=0", "heads must be a whole number"),
        ("delta:size=4000", "heads times the square of size"),
        ("delta:heads=2,heads=3", "given twice"),
        ("deltas:heads=2", "Did you mean 'delta'"),
        ("attention:window=1.5", "window must be a whole number"),
        ("lru:max_radius=1", "max_radius must be"),
        ("lru:layers=1000", "layers must be a whole number from 1 to 16"),
        ("lstm:width=wide", "width must be a whole number"),
        ("none:layers=2", "none has no layers"),
        (f"{OWN}:pace=2", "unknown setting of examples.memory_model:Leaky 'pace'"),
        (f"{__name__}:Tuned:copies=many", "doesn't work as a memory model"),
    ],
)
def test_a_setting_that_a_model_lacks_or_cant_take_is_refused(name, message):
    with pytest.raises(LongTaskError, match=message):
        make_memory(name, WIDTH)


def test_a_width_in_the_name_is_the_recipes_too():
    recipe = find_recipe("fast-ppo", "memory", "stack:width=12,window=3")
    assert (recipe.width, recipe.window) == (12, 3)
    with pytest.raises(LongTaskError, match="give width once"):
        recipe.with_hyper({"width": 32})


def test_memory_implies_fast_ppo_and_a_stock_models_settings_need_no_trust(tmp_path, capsys):
    name = "delta:width=8,heads=1,layers=2"
    out = tmp_path / "run"
    command = ["train", "--env", "LongTaskMemoryEasy-v0", "--steps", "64", "--out", str(out)]
    command += ["--wandb", "disabled", "--hyper", "n_envs=2"]
    assert main([*command, "--memory", "delta:window=3"]) == 2
    assert not out.exists()
    assert main([*command, "--memory", name]) == 0
    run = RunFolder.open(out)
    assert run.settings["algo"] == "fast-ppo" and not run.manifest.get("code")
    assert run.manifest["memory_size"] == memory_size(name)._asdict()
    assert "8 numbers in its state" in capsys.readouterr().err
    assert len(evaluate(out, episodes=2)) == 2


def test_a_network_reads_only_the_keys_that_its_training_envs_use():
    config = EnvConfig("LongTaskSwap-v0")
    recipe = find_recipe("fast-ppo", "memory", "gru", config.traits)
    inputs = network_inputs(recipe.with_hyper({"mixture": ({}, {"facts": 5})}), config)
    keys = [name for name in inputs if "_key_" in name]
    assert keys == [f"{x}_key_{key}" for x in ("shown", "wanted", "swapped") for key in range(5)]


def test_a_model_that_changes_its_state_in_place_takes_each_step_once():
    config = EnvConfig("LongTaskMemoryEasy-v0")
    recipe = Recipe(FAST, n_envs=2, n_steps=3, memory="own_parts:Counting")
    envs = Mixture([config], 2)
    encoder = Encoder(envs.first)
    network = Network(len(encoder.names), encoder.actions, recipe)
    collector = Collector(envs, encoder, network, recipe, 0)
    collector.collect(recipe.at(0), torch.manual_seed(0))
    assert collector.state.tolist() == [[3], [3]]
