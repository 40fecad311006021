import configparser
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

inspect_ai = pytest.importorskip("inspect_ai")

from command import run  # noqa: E402
from inspect_ai.log import read_eval_log  # noqa: E402
from inspect_ai.model import ModelOutput, ModelUsage, get_model  # noqa: E402
from inspect_ai.solver import generate  # noqa: E402
from outside_envs import DOORS, TOTAL, Adder, Doors, door_in, total_of  # noqa: E402

from longtask.agents.react.tools import api_name  # noqa: E402
from longtask.core.errors import LongTaskError  # noqa: E402
from longtask.core.seeds import evaluation_seed  # noqa: E402
from longtask.integrations import inspect_tasks  # noqa: E402
from longtask.integrations.inspect_tasks import assistant, chain, text  # noqa: E402
from longtask.runner.config import EnvConfig  # noqa: E402
from longtask.runner.sources import make_for  # noqa: E402
from longtask.runner.text.episode import play_episode  # noqa: E402
from longtask.train import evaluate  # noqa: E402

ROOT = Path(__file__).parents[2]
OUTCOME = ["task_id", "seed", "length", "success", "progress", "cause"]


def calling(tool, /, **arguments):
    return ModelOutput.for_tool_call("mock", tool, arguments)


def hasty(messages, tools):
    seen = messages[-1].text.rpartition("Steps left")[2]
    if "inbox has unread" in seen:
        return calling("read")
    if leader := re.search(r"Option (\d): leads", seen):
        return calling("do", option=int(leader[1]))
    return calling("submit")


def play(task, script, **options):
    def answer(messages, tools, *_):
        output = script(messages, tools)
        output.usage = ModelUsage()  # Or Inspect would download an encoding, to count tokens.
        return output

    model = get_model("mockllm/model", custom_outputs=answer, memoize=False)
    return inspect_ai.eval(task, model, log_dir="logs", display="none", **options)[0]


def tasks_of(log):
    rows = [x for sample in log.samples for x in sample.scores["verdict"].metadata["tasks"]]
    return [{key: x[key] for key in OUTCOME} for x in sorted(rows, key=lambda x: x["seed"])]


def figures(log):
    return {name: x.value for score in log.results.scores for name, x in score.metrics.items()}


def test_verdicts_and_figures_are_those_of_longtask_eval(capsys):
    settings = {"length": [1, 3], "episodes": 4, "repeats": 2, "seed": 3, "noise": "low"}
    log = play(chain(**settings), hasty)
    records = evaluate("hasty", **settings)
    assert tasks_of(log) == records[OUTCOME].to_dict("records")
    assert 0 < records["success"].sum() < 8

    flags = "--agent hasty --length 1,3 --episodes 4 --repeats 2 --seed 3 --noise low --json"
    ours, theirs = json.loads(run(capsys, "eval", *flags.split())), figures(log)
    for name, key in ("hazard", "hazard"), ("half_life", "t50"), ("success_rate", "success_rate"):
        for end in ("", "_low", "_high"):
            assert theirs[name + end] == pytest.approx(ours[key + end])
    assert (theirs["tasks"], theirs["stopped"]) == (8, 0)

    again = inspect_ai.score(
        read_eval_log(log.location),
        inspect_tasks.verdict(),
        model="none/none",
        action="overwrite",
        display="none",
    )
    assert figures(again) == theirs
    analysis = json.loads(run(capsys, "analyze", log.location, "--bootstrap", "0", "--json"))
    read = analysis["agents"]["mockllm/model"]
    assert (read["runs"], read["tasks"], read["success_rate"]) == (8, 4, ours["success_rate"])
    assert read["longest"] == records["length"].max()
    assert not inspect_tasks._in_play


def test_an_assistant_task_ends_as_in_longtask_eval_though_noise_renames_a_tool():
    name, env = "fallible:error_rate=0.3", "LongTaskAssistant-v1"
    settings = {"length": 2, "difficulty": "easy"}
    config, offered = EnvConfig(env, settings, "high"), set()
    for block in range(100):  # The first short episode with a subtask done and a new name used.
        seed = evaluation_seed(block)
        trace = play_episode(make_for(name, config), config, seed, seed).traces[0]
        calls = [json.loads(x["text"]) for x in trace["transcript"] if x["kind"] == "call"]
        if len(calls) < 25 and trace["tasks"][0]["progress"] and "_v2" in str(calls):
            break

    def replay(messages, tools):
        offered.update(tool.name for tool in tools)
        call = calls[len(messages) // 2 - 1]
        return calling(api_name(call["tool"]), **call["args"])

    settings |= {"episodes": 1, "seed": block, "noise": "high"}
    records = evaluate(name, env, **settings)
    assert tasks_of(play(assistant(**settings), replay)) == records[OUTCOME].to_dict("records")
    assert any(name.endswith("_v2") for name in offered) and records["progress"].any()


def test_a_career_counts_each_of_its_tasks():
    log = play(chain("LongTaskCareer-v0", episodes=1, tasks=3, length=2), hasty)
    records = evaluate("hasty", "LongTaskCareer-v0", episodes=1, tasks=3, length=2)
    assert tasks_of(log) == records[OUTCOME].to_dict("records") and figures(log)["tasks"] == 3
    assert sum(message.text.count("Rules:") for message in log.samples[0].messages) == 1


def test_bad_replies_reach_the_env_and_are_the_models_failure():
    cut_off, broken = calling("do", option=0), calling("do")
    cut_off.choices[0].stop_reason = "max_tokens"
    broken.message.tool_calls[0].parse_error = "not JSON"
    replies = [calling("do", option=9), calling("jump"), ModelOutput.from_content("mock", "")]
    replies += [cut_off, broken]
    log = play(chain(episodes=1), lambda seen, _: replies[len(seen) // 2 % 5].model_copy(deep=True))
    assert len(log.samples[0].messages) == 2 + 2 * 10
    assert "After 10 malformed calls" in log.samples[0].messages[-1].text
    assert (figures(log)["hazard"], figures(log)["stopped"]) == (1, 0)


def test_a_full_context_loses_old_turns_and_keeps_the_open_request():
    prompts = []

    def small(messages, tools):
        if len(messages) > 6:
            return ModelOutput.from_content("mock", "Too long", "model_length")
        prompts.append(messages)
        if len(prompts) == 6:
            return calling("user__reply", text="No idea")
        return calling("think", text=f"Thought {len(prompts)}." + " Hm." * 500)

    task = assistant(episodes=1, length=1)
    sample = play(task, small).samples[0]
    request = task.dataset[0].input[1].text.rpartition("#1.")[2].splitlines()[0]
    rules, _, rest = prompts[-1][1].text.partition("were cut here")
    assert (rules.count(request), rest.count(request)) == (0, 1) and len(rules) > 500
    assert prompts[-1][-2].tool_calls[0].arguments["text"].startswith("Thought 5")
    assert prompts[-1][2].role == "assistant" and len(sample.messages) == 14
    assert sample.metadata["context_overflows"] >= 1


def test_a_call_that_the_provider_refuses_as_malformed_is_the_models_failure():
    def refused(*_):
        raise RuntimeError("Error code: 400 - {'error': {'code': 'tool_use_failed'}}")

    found = figures(play(chain(episodes=1), refused))
    assert (found["tasks"], found["hazard"]) == (1, 1)


def test_a_providers_fault_leaves_its_sample_unscored():
    reasons = ["content_filter", "model_length"]

    def faulty(messages, tools):
        if reasons:
            return ModelOutput.from_content("mock", "", reasons.pop())
        return hasty(messages, tools)

    log = play(chain(episodes=5, length=1), faulty)
    assert sum(sample.error is not None for sample in log.samples) == 2
    assert (figures(log)["tasks"], figures(log)["unscored"]) == (3, 2)
    assert not inspect_tasks._in_play


def adding(messages, tools):
    total = total_of([message.text for message in messages if message.role != "assistant"])
    return calling("reply", text=total) if tools else ModelOutput.from_content("mock", total)


@pytest.mark.parametrize("options", [{}, {"solver": generate()}])
def test_an_outside_env_without_tools_is_played_as_in_longtask_eval(options):
    log = play(text(TOTAL, episodes=4), adding, **options)
    assert tasks_of(log) == evaluate(Adder(), TOTAL, episodes=4)[OUTCOME].to_dict("records")
    used_tools = any(message.role == "tool" for message in log.samples[0].messages)
    assert used_tools == bool(options), "our solver takes plain replies"


@pytest.mark.parametrize("options", [{}, {"solver": generate()}])
def test_an_outage_is_charged_to_nobody_and_the_steps_before_it_are_at_risk(options, capsys):
    doors = []

    def opening(messages, tools):
        doors.append(door_in(messages[-1].text))
        if len(doors) == 4:
            raise ConnectionError("no answer")
        return calling("open", door=-1 if len(doors) == 5 else doors[-1])

    log = play(text(DOORS, episodes=3, length=6), opening, max_samples=1, **options)
    played = [(x["success"], x["progress"]) for x in tasks_of(log)]
    assert sorted(played, key=str) == [(False, 0), (None, 3), (True, 6)]
    assert (figures(log)["hazard"], figures(log)["unscored"]) == (pytest.approx(1 / 10), 1)
    analysis = json.loads(run(capsys, "analyze", log.location, "--bootstrap", "0", "--json"))
    assert analysis["agents"]["mockllm/model"]["runs"] == 2, "the cut sample isn't read as 0"
    replayed = [sample for sample in log.samples if sample.error]
    assert len(replayed) == bool(options), "under our solver, eval-retry can't replace that try"


def test_an_env_that_raises_at_a_mistake_gives_no_figure(monkeypatch):
    step, doors = Doors.step, [-1]
    monkeypatch.setattr(Doors, "step", lambda self, x: 1 / 0 if "-1" in x else step(self, x))

    def opening(messages, tools):
        return calling("open", door=doors.pop() if doors else door_in(messages[-1].text))

    log = play(text(DOORS, episodes=3, length=1), opening)
    assert log.status == "error" and 'clause "text"' in log.error.message
    assert log.results is None


def test_the_user_can_have_tasks_that_meet_a_limit_left_unscored():
    task = text(DOORS, episodes=1, leaving="unscored")
    log = play(task, lambda seen, _: calling("open", door=door_in(seen[-1].text)), message_limit=6)
    assert [(x["success"], x["progress"]) for x in tasks_of(log)] == [(None, 2)]
    assert log.samples[0].scores["verdict"].value != "I"


def test_a_secret_from_the_environment_reaches_no_log_and_is_never_blanked_in_a_task(monkeypatch):
    monkeypatch.setenv("DOOR_TOKEN", key := "open-sesame-0123456789")
    monkeypatch.setattr(Doors.__init__, "__defaults__", (3, None, "open", None, key))
    with pytest.raises(LongTaskError, match="shows the value of DOOR_TOKEN"):
        text(DOORS, episodes=1)

    shown = Doors._next_door
    monkeypatch.setattr(
        Doors, "_next_door", lambda self: shown(self).replace(key, key * self.progress)
    )
    log = play(
        text(DOORS, episodes=1), lambda seen, _: calling("open", door=door_in(seen[-1].text))
    )
    assert [(x["success"], x["progress"]) for x in tasks_of(log)] == [(None, 1)]
    assert key not in read_eval_log(log.location).model_dump_json()


@pytest.mark.parametrize("window", [1500, 10**6])
def test_a_server_that_cuts_prompts_in_silence_gives_no_figure(window, monkeypatch):
    def answer(messages, *_):
        output = calling("open", door=door_in(messages[-1].text))
        tokens = 1400 + sum(len(message.text) for message in messages) // 2
        output.usage = ModelUsage(input_tokens=min(tokens, window))
        return output

    model = get_model("mockllm/model", custom_outputs=answer, memoize=False)
    shown = Doors._next_door
    monkeypatch.setattr(Doors, "_next_door", lambda self: shown(self) + " Mind the step." * 4)
    (log,) = inspect_ai.eval(text(DOORS, episodes=1), model, log_dir="logs", display="none")
    if window == 1500:
        assert "cuts prompts" in log.error.message and log.results is None
    else:
        assert figures(log)["success_rate"] == 1


def test_a_users_solver_or_agent_can_replace_ours():
    def agent(messages, tools):
        if "The episode is over" in messages[-1].text:
            return calling("finish", answer="Done")
        return hasty(messages, tools)

    expected = evaluate("hasty", episodes=2, length=2, clarity=1.0)[OUTCOME].to_dict("records")
    manual, names = (ROOT / "docs" / "integrations.md").read_text("utf-8"), {}
    exec(re.search("```python\n(.*?)```", manual, re.DOTALL)[1], names)
    for solver in (generate(), names["mine"]()):
        log = play(chain(episodes=2, length=2, clarity=1.0), agent, solver=solver)
        assert tasks_of(log) == expected


@pytest.mark.parametrize("options", [{"solver": generate("single")}, {"message_limit": 4}])
def test_a_task_that_is_left_open_fails_and_is_counted_as_stopped(options):
    log = play(chain(episodes=1, length=8, clarity=1.0, trap_kinds=0), hasty, **options)
    assert [(x["success"], x["progress"], x["cause"]) for x in tasks_of(log)] == [(0, 1, "stopped")]
    assert (figures(log)["hazard"], figures(log)["stopped"]) == (0.5, 1)


def test_tasks_of_a_career_that_were_never_shown_are_unscored():
    task = chain(episodes=1, tasks=3, length=8, clarity=1.0, trap_kinds=0)
    log = play(task, hasty, message_limit=4)
    assert [x["success"] for x in tasks_of(log)] == [False, None, None]
    assert (figures(log)["hazard"], figures(log)["tasks"]) == (0.5, 1)


def test_a_memory_task_has_the_miss_rate_of_longtask_eval(capsys):
    flags = "--agent hasty --env LongTaskMemoryEasy-v0 --episodes 2 --length 20 --json"
    ours = json.loads(run(capsys, "eval", *flags.split()))
    theirs = figures(play(chain("LongTaskMemoryEasy-v0", episodes=2, length=20), hasty))
    assert 0 < theirs["miss_rate_low"] == pytest.approx(ours["miss_rate_low"])


def test_with_no_failure_the_half_life_has_only_a_lower_bound():
    found = figures(play(chain(episodes=2, length=1, clarity=1.0, trap_kinds=0), hasty))
    assert found["hazard_high"] < 1 and found["half_life_low"] > 0 and "half_life" not in found


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"lenght": 3}, "Did you mean 'length'"),
        ({"episodes": 10**9}, "episodes must be"),
        ({"latency": "measured"}, "use longtask eval"),
        ({"leaving": "drop"}, "Choose from: failure, unscored"),
        ({"env": DOORS, "api_key": "0123456789"}, "from an environment variable"),
        ({"env": TOTAL, "repeats": 2}, "can't repeat"),
        ({"env": "CartPole-v1"}, "can't be put into words"),
    ],
)
def test_bad_settings_are_refused_before_any_model_call(settings, words):
    with pytest.raises(LongTaskError, match=words):
        chain(**settings)


PROVIDER = """
from inspect_ai.model import ModelOutput, ModelUsage, modelapi
from inspect_ai.model._providers.mockllm import MockLLM

def answer(*_):
    output = ModelOutput.for_tool_call("mock", "user__reply", {"text": "No idea"})
    return output.model_copy(update={"usage": ModelUsage()})

@modelapi(name="scripted")
class Scripted(MockLLM):
    def __init__(self, **keywords):
        super().__init__(**keywords, custom_outputs=answer)
"""


def test_the_inspect_command_finds_our_tasks_through_the_entry_point(tmp_path):
    # The entry points of setup.cfg, which an older editable install may lack.
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    points = setup["options.entry_points"]["inspect_ai"]
    (info := tmp_path / "site" / "ours-0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: ours\nVersion: 0\n")
    (info / "entry_points.txt").write_text(f"[inspect_ai]{points}\nscripted = scripted\n")
    (info.parent / "scripted.py").write_text(PROVIDER)
    path = os.pathsep.join([str(info.parent), *filter(None, [os.environ.get("PYTHONPATH")])])
    command = "eval longtask/assistant --model scripted/model -T length=2,3 -T episodes=2"
    done = subprocess.run(
        [Path(sys.executable).with_name("inspect"), *command.split(), "--display", "plain"],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert "half_life_low" in done.stdout, done.stdout + done.stderr
    log = read_eval_log(next(tmp_path.glob("logs/*.eval")))
    assert log.eval.task_registry_name == "longtask/assistant" and log.eval.task_file is None
    assert {sample.metadata["length"] for sample in log.samples} <= {2, 3}
