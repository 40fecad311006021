import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from command import run
from outside_envs import DOORS, TOTAL, Doors, door_in, total_of

from longtask.agents.react.tools import api_name
from longtask.core.errors import LongTaskError
from longtask.runner.config import EnvConfig
from longtask.runner.sources import make_for
from longtask.runner.text.episode import play_episode
from longtask.runner.text.session import TextSession

EXAMPLE = Path(__file__).parents[2] / "examples" / "grpo.py"
QUICK = {"use_cpu": True, "bf16": False, "gradient_checkpointing": False, "report_to": "none"}
QUICK |= {"max_steps": 1, "logging_steps": 1, "save_strategy": "no", "disable_tqdm": True}


@pytest.fixture(scope="module")
def trl():
    return pytest.importorskip("trl")


@pytest.fixture
def grpo(trl):
    from longtask.integrations import grpo

    return grpo


@pytest.fixture(scope="module")
def tiny(trl, tmp_path_factory):
    """The folder of a random model with Qwen3's chat template."""
    import tokenizers
    import transformers
    from trl.chat_template_utils import qwen3_chat_template

    learned = tokenizers.ByteLevelBPETokenizer()
    episodes = [TextSession(EnvConfig(x), 0, 0) for x in ("LongTask-v0", "LongTaskAssistant-v1")]
    texts = [text for x in episodes for text in (x.observation, json.dumps(x.tools()))]
    learned.train_from_iterator(texts, 2000, show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=learned._tokenizer, eos_token="<|im_end|>", pad_token="<|endoftext|>"
    )
    tokenizer.add_tokens(["<|im_start|>", "<tool_call>", "</tool_call>", "<think>", "</think>"])
    tokenizer.chat_template = qwen3_chat_template
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "head_dim": 8}
    heads = {"num_attention_heads": 1, "num_key_value_heads": 1}
    config = transformers.Qwen3Config(vocab_size=len(tokenizer), **sizes, **heads)
    folder = tmp_path_factory.mktemp("tiny")
    transformers.Qwen3ForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def weights(trainer):
    return trainer.model.lm_head.weight.detach().clone()


def test_the_example_steps_and_scripted_rollouts_earn_their_share(tiny, capsys, monkeypatch):
    assert len(EXAMPLE.read_text().splitlines()) < 40
    options = {"num_generations": 2, "per_device_train_batch_size": 2, "shuffle_dataset": False}
    trainer = runpy.run_path(str(EXAMPLE))["make_trainer"](
        tiny, **QUICK, **options, learning_rate=0.01
    )
    run(capsys, "export", "--agent", "careful", "--length", 4, "--episodes", 1, "--out", "a.jsonl")
    chat = json.loads(Path("a.jsonl").read_text())
    calls = [x["tool_calls"][0]["function"] for x in chat["messages"] if "tool_calls" in x]
    assert chat["success"] and sum(call["name"] == "do" for call in calls) == 4
    first_step = 1 + [call["name"] for call in calls].index("do")
    turns, tokenizer = [], trainer.processing_class

    def scripted(prompt_ids, *_, **__):
        """In place of sampling: the first rollout plays the whole task, and the second one step."""
        turns.append(len(turns))
        texts = [
            f"<tool_call>\n{json.dumps(script[turns[-1]])}\n</tool_call>"
            if turns[-1] < len(script)
            else "Done."
            for script in (calls, calls[:first_step])
        ]
        return [tokenizer.encode(x + "<|im_end|>") for x in texts[: len(prompt_ids)]], None, None

    monkeypatch.setattr(trainer, "_generate_single_turn", scripted)
    before = weights(trainer)
    trainer.train()
    assert [env.get_reward() for env in trainer.environments] == [1, 0.25]
    assert trainer.state.log_history[0]["reward"] == 0.625
    assert not weights(trainer).equal(before)


def test_a_model_that_makes_no_call_earns_nothing(tiny):
    options = {"num_generations": 2, "per_device_train_batch_size": 2, "max_completion_length": 4}
    trainer = runpy.run_path(str(EXAMPLE))["make_trainer"](tiny, **QUICK, **options)
    trainer.train()
    assert trainer.state.log_history[0]["reward"] == 0


def test_the_assistants_reward_is_the_return_of_its_own_progress_reward(grpo):
    env, rewards = "LongTaskAssistant-v1", []
    config = EnvConfig(env, {"length": 4, "reward": "progress"})
    dense, sparse = (grpo.environment(env, length=4, reward=x)() for x in ("progress", "success"))
    for row in grpo.dataset(6):
        agent, own, paid = make_for("fallible:error_rate=0.2", config), config.make(), 0
        trace = play_episode(agent, config, row["seed"], row["seed"]).traces[0]
        own.reset(seed=row["seed"]), dense.reset(**row), sparse.reset(**row)
        for action in (x["text"] for x in trace["transcript"] if x["kind"] == "call"):
            paid, call = paid + own.step(action)[1], json.loads(action)
            for environment in (dense, sparse):
                getattr(environment, api_name(call["tool"]))(**call["args"])
        rewards.append(dense.get_reward())
        assert rewards[-1] == paid and sparse.get_reward() == (paid == 1)
    assert 1 in rewards and any(0 < reward < 1 for reward in rewards)


def test_quitting_a_career_forfeits_its_other_tasks(grpo):
    environment = grpo.environment("LongTaskCalm-v0", clarity=1.0, length=1, tasks=4)()
    environment.do(option=int(environment.reset(seed=0).partition(": leads")[0][-1]))
    environment.submit()
    assert environment.get_reward() == 0.25


def test_work_that_is_not_submitted_earns_less_than_a_success(grpo):
    still = {"clarity": 1.0, "trap_kinds": 0, "length": 2}
    environment = grpo.environment("LongTaskCalm-v0", **still)()
    for submits in (False, True):
        seen = environment.reset(seed=0)
        for _ in range(2):
            seen = environment.do(option=int(seen.partition(": leads")[0][-1]))
        if submits:
            environment.submit()
            assert "is over" in environment.submit()
        assert environment.get_reward() == (1 if submits else 0.5)


def test_an_outside_env_without_tools_is_trained_on_through_reply(trl, grpo, tiny, monkeypatch):
    factory = grpo.environment(TOTAL, length=4)
    probe = factory()
    seen = [probe.reset(seed=0)]
    replies = []
    for _ in range(4):
        replies.append(total_of(seen))
        seen.append(probe.reply(text=replies[-1]))
    options = {"num_generations": 2, "per_device_train_batch_size": 2, "max_completion_length": 999}
    trainer = trl.GRPOTrainer(
        tiny,
        args=trl.GRPOConfig("out", **QUICK, **options),
        train_dataset=grpo.dataset(1),
        environment_factory=factory,
    )
    scripts = [replies, replies[:1]]

    def scripted(prompt_ids, *_, **__):
        calls = [{"name": "reply", "arguments": {"text": x.pop(0)}} if x else None for x in scripts]
        texts = [f"<tool_call>\n{json.dumps(x)}\n</tool_call>" if x else "Done." for x in calls]
        encode = trainer.processing_class.encode
        return [encode(x + "<|im_end|>") for x in texts[: len(prompt_ids)]], None, None

    monkeypatch.setattr(trainer, "_generate_single_turn", scripted)
    trainer.train()
    assert [env.get_reward() for env in trainer.environments] == [1, 0.25]


@pytest.mark.parametrize(
    ("settings", "reward"),
    [
        ({}, 0.5),
        ({"reward": "success"}, 0),
        ({"shifts": 2}, 0.25),
        ({"leaving": "unscored"}, None),
        ({"outage_at": 1}, None),
    ],
)
def test_stopping_is_a_failure_and_an_outage_has_no_reward(grpo, settings, reward):
    environment = grpo.environment(DOORS, length=4, **settings)()
    seen = environment.reset(seed=0)
    for _ in range(2):
        seen = environment.open(door=door_in(seen))
    assert environment.get_reward() == environment.get_reward() == reward


def test_a_bug_in_the_env_stops_the_training(grpo, monkeypatch):
    environment = grpo.environment(DOORS)()
    environment.reset(seed=0)
    monkeypatch.setattr(Doors, "step", lambda *_: 1 / 0)
    with pytest.raises(LongTaskError, match="ZeroDivisionError"):
        environment.open(door=1)  # TRL swallows this one.
    with pytest.raises(LongTaskError, match="ZeroDivisionError"):
        environment.get_reward()


@pytest.mark.parametrize("env", ["LongTask-v0", "LongTaskAssistant-v1"])
def test_trl_reads_the_schemas_that_the_env_has(grpo, env):
    from transformers.utils import get_json_schema

    environment = grpo.environment(env)()
    environment.reset(seed=0)
    for ours in environment._session.offer.functions:
        theirs = get_json_schema(getattr(environment, ours["name"]))["function"]
        assert (theirs["name"], theirs["description"]) == (ours["name"], ours["description"])
        theirs, ours = theirs["parameters"], ours["parameters"]
        assert theirs.get("required", []) == ours.get("required", [])
        assert theirs["properties"].keys() == ours["properties"].keys()
        for name, schema in ours["properties"].items():
            for key in schema.keys() & {"type", "enum", "description"}:
                assert theirs["properties"][name][key] == schema[key]


def test_what_trl_cannot_play_is_refused(grpo):
    with pytest.raises(LongTaskError, match="Leave noise out"):
        grpo.environment("LongTaskAssistant-v1", noise="high")
    with pytest.raises(LongTaskError, match="a tool that is called reset"):
        grpo.environment(DOORS, tool="reset")
    with pytest.raises(LongTaskError, match="each row needs a seed"):
        grpo.environment()().reset(prompt=[])
    environment = grpo.environment("LongTaskAssistant-v1", delegated=0.5)()
    with pytest.raises(LongTaskError, match="the same tools"):
        environment.reset(seed=1)


@pytest.mark.parametrize("flags", ["--agent hasty", "--agent oracle --env LongTaskAssistant-v1"])
def test_sft_trainer_loads_an_export_as_it_is(trl, tiny, capsys, flags):
    from datasets import Dataset

    run(capsys, "export", *flags.split(), "--length", 2, "--episodes", 2, "--out", "chats.jsonl")
    chats = [json.loads(line) for line in Path("chats.jsonl").read_text().splitlines()]
    data = Dataset.from_json("chats.jsonl", cache_dir="cache")
    config = trl.SFTConfig("out", **QUICK, max_length=None, assistant_only_loss=True)
    trainer = trl.SFTTrainer(tiny, config, train_dataset=data)
    for chat, row in zip(chats, trainer.train_dataset, strict=True):
        learned = trainer.processing_class.decode([x for x in row["labels"] if x >= 0])
        assert "Rules" not in learned
        for message in chat["messages"][2::2]:  # With no null for another tool's arguments.
            assert json.dumps(message["tool_calls"][0]["function"], ensure_ascii=False) in learned
    if "hasty" in flags:  # The assistant's prompt is too long for a quick step.
        before = weights(trainer)
        trainer.train()
        assert not weights(trainer).equal(before)


def test_a_missing_extra_gets_the_pip_line_and_trl_loses_its_telemetry():
    pytest.importorskip("trl")
    code = """
import importlib, sys
sys.modules.update(trl=None, inspect_ai=None)
for name in ("grpo", "inspect_tasks"):
    try:
        importlib.import_module(f"longtask.integrations.{name}")
    except ValueError as error:
        print(error)
from huggingface_hub import constants
print(constants.HF_HUB_DISABLE_TELEMETRY)
sys.modules["trl"] = sys
import longtask.integrations.grpo
print(constants.HF_HUB_DISABLE_TELEMETRY)
"""
    env = {key: x for key, x in os.environ.items() if "TELEMETRY" not in key and "TRACK" not in key}
    lines = subprocess.check_output([sys.executable, "-c", code], env=env, text=True).splitlines()
    assert lines[0].endswith('pip install ".[trl]"') and lines[1].endswith('".[inspect]"')
    assert lines[2:] == ["False", "True"]
