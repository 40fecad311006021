import json
import resource
from pathlib import Path

import pytest
from command import refusal, run
from language.endpoint import completion, endpoint, hasty

from longtask.agents.react import React
from longtask.cli import main
from longtask.runner.config import EnvConfig
from longtask.runner.text.episode import play_episode

ASSISTANT = "LongTaskAssistant-v1"


def export(capsys, flags, out="chats.jsonl"):
    done = json.loads(run(capsys, "export", *flags.split(), "--out", out, "--json"))
    return done, [json.loads(line) for line in Path(out).read_text("utf-8").splitlines()]


def replayed(replies, config, seed, **options):
    """Whether ``react`` succeeds with a model that gives these replies, and its requests."""
    pytest.importorskip("openai")
    requests = []

    def script(request):
        requests.append(request)
        reply = replies[len(requests) - 1]
        made = [x["function"] for x in reply.get("tool_calls", ())]
        return completion(
            reply["content"], *[(x["name"], json.dumps(x["arguments"])) for x in made], usage=None
        )

    with endpoint(script) as server:
        played = play_episode(React("model", server.url, **options), config, seed, seed)
    assert len(requests) == len(replies)
    return all(played.records["success"].to_pylist()), requests


@pytest.mark.parametrize("calls", ["native", "json"])
@pytest.mark.parametrize(
    ("agent", "env", "settings"),
    [
        ("thrifty", "LongTask-v0", {"length": 2}),
        ("rememberer", "LongTaskCareer-v0", {"length": 1, "tasks": 2}),
        ("oracle", ASSISTANT, {"length": 2, "tasks": 2}),
    ],
)
def test_a_chat_is_what_react_would_show_a_model_that_played_so(
    capsys, agent, env, settings, calls
):
    flags = " ".join(f"--set {key}={value}" for key, value in settings.items())
    done, [chat] = export(
        capsys, f"--agent {agent} --env {env} {flags} --episodes 1 --calls {calls}"
    )
    messages, config = chat["messages"], EnvConfig(env, settings)
    success, requests = replayed(messages[2::2], config, chat["seed"], calls=calls)
    assert success == chat["success"] and done["simulated"] == (agent == "oracle")
    assert requests[-1].get("tools") == chat.get("tools")
    shown = [(x["role"], x.get("content") or "") for x in requests[-1]["messages"]]
    assert shown == [(x["role"], x["content"]) for x in messages[:-1]]


def test_the_short_prompt_gives_a_chat_for_each_decision(capsys):
    done, chats = export(capsys, "--agent thrifty --length 2 --episodes 1 --prompt short")
    replies = [chat["messages"][-1] for chat in chats]
    success, requests = replayed(replies, EnvConfig(settings={"length": 2}), 0, prompt="short")
    assert [x["messages"] for x in requests] == [chat["messages"][:-1] for chat in chats]
    assert (done["lines"], done["succeeded"]) == (len(chats), success)


def test_a_seed_gives_the_same_file_and_no_task_of_evaluation(capsys):
    flags = "--agent hasty:fumble=0.5 --length 2 --episodes 20 --seed"
    (_, first), (_, again), (_, other) = (
        export(capsys, f"{flags} {x // 2}", f"{x}") for x in range(3)
    )
    seeds = {chat["seed"] for chat in first + other}
    assert first == again and len(seeds) == 40 and max(seeds) < 2**40
    assert {chat["success"] for chat in first} == {True, False}


def test_a_models_words_are_kept_without_its_key_and_lost_episodes_are_counted(capsys, monkeypatch):
    pytest.importorskip("openai")
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-0123456789abcdefghij")
    refusals = [(400, {"error": {"message": "No"}})]

    def script(request):
        if len(request["messages"]) > 2:
            return refusals.pop() if refusals else hasty(request)
        return completion(f"My key is {key}", usage=None)

    with endpoint(script) as server:
        agent = f"react:model=m,base_url={server.url},concurrency=1"
        done, chats = export(capsys, f"--agent {agent} --length 1 --episodes 3")
    assert (done["episodes"], done["unscored"], len(chats)) == (2, 1, 2)
    bad, told, good = chats[0]["messages"][2:5]
    assert bad["content"].startswith("My key is") and key not in json.dumps(chats)
    assert told["role"] == "user" and "Error" in told["content"]
    assert good["content"] == "I think so." and good["tool_calls"]


def test_a_long_export_checks_the_endpoint_with_one_call(capsys):
    pytest.importorskip("openai")
    with endpoint(lambda _: (401, {"error": {"message": "Wrong key"}})) as server:
        agent = f"react:model=m,base_url={server.url}"
        flags = f"--agent {agent} --length 4 --episodes 1000 --out chats.jsonl"
        assert "a first call failed" in refusal(capsys, "export", *flags.split())
    assert len(server.requests) == 1 and not Path("chats.jsonl").exists()


AGENTS = """
class Tired:
    reads_text, episodes = True, []
    def bind(self, view):
        assert not hasattr(view, "task")
    def predict(self, observation, state, episode_start, deterministic):
        self.episodes += [1] * int(episode_start[0])
        if len(self.episodes) > 2:
            raise KeyError("tired")
        return '{"tool": "user.reply", "args": {"text": "No"}}', None

class Wild:
    def predict(self, observation, state, episode_start, deterministic, action_masks):
        assert observation.ndim == action_masks.ndim == 2
        return [99], None
"""


def test_episodes_that_ended_outlast_an_agents_error(capsys):
    Path("export_agents.py").write_text(AGENTS)
    flags = ["--agent", "export_agents:Tired", "--env", ASSISTANT, "--out", "chats.jsonl"]
    assert "raised KeyError('tired')" in refusal(capsys, "export", *flags)
    assert "holds another run" in refusal(capsys, "export", *flags, "--length", 2)
    assert len(Path("chats.jsonl").read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--agent export_agents:Wild", "got [99]"),
        ("--agent hasty --episodes 0", "episodes must be"),
        ("--agent random --env CartPole-v1 --success survived", "can't be put into words"),
        (f"--agent oracle --env {ASSISTANT} --prompt short", "--prompt full"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_file(capsys, flags, words):
    Path("export_agents.py").write_text(AGENTS)
    assert words in refusal(capsys, "export", *flags.split(), "--out", "chats.jsonl")
    assert not Path("chats.jsonl").exists()


@pytest.mark.parametrize("prompt", ["full", "short"])
def test_a_full_disk_leaves_whole_episodes_and_the_same_command_goes_on(capsys, prompt):
    flags = f"--agent careful --length 2 --episodes 8 --prompt {prompt}"
    done, _ = export(capsys, flags, "whole.jsonl")
    whole = Path("whole.jsonl").read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) // 2 + 7, limits[1]))
    try:
        message = refusal(capsys, "export", *flags.split(), "--out", "chats.jsonl")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "run the same command again" in message
    part = Path("chats.jsonl").read_bytes()
    assert part.endswith(b"\n") and whole.startswith(part)

    Path("chats.jsonl").write_bytes(whole[: len(part) + 500])  # As after a kill in mid-write.
    assert export(capsys, flags)[0] == done
    assert Path("chats.jsonl").read_bytes() == whole and not list(Path().glob(".chats*"))
    assert "exists already" in refusal(capsys, "export", *flags.split(), "--out", "chats.jsonl")


@pytest.mark.parametrize("command", ["export --agent hasty", "serve"])
@pytest.mark.parametrize("flags", ["--seed 0 --seed 1", "--set clarity=1 --set clarity=0.5"])
def test_a_repeated_flag_is_refused(capsys, command, flags):
    try:
        status = main([*command.split(), *flags.split(), "--out", "out"])
    except SystemExit as stop:
        status = stop.code
    assert status == 2 and not Path("out").exists()


def test_the_env_may_come_first_without_a_flag(capsys):
    flags = "--agent oracle --length 1 --episodes 1"
    assert export(capsys, f"{ASSISTANT} {flags}") == export(
        capsys, f"--env {ASSISTANT} {flags}", "again.jsonl"
    )
    twice = f"export {ASSISTANT} --env {ASSISTANT} {flags} --out twice.jsonl"
    assert "give the env once" in refusal(capsys, *twice.split())
