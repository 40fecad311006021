"""What stays in a prompt, in our worlds and in other people's."""

import json
import re
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from language.endpoint import completion

from longtask.agents import React
from longtask.agents.react.context import Conversation
from longtask.agents.react.replies import Message, Reply
from longtask.agents.simulated import Fallible, Forgetful
from longtask.train import evaluate

ROOT = Path(__file__).parents[2]
HARD = {"env": "LongTaskAssistant-v1", "difficulty": "hard", "length": 100, "episodes": 1}
FIRST = {"calls": 1, "input_tokens": 5000, "output_tokens": 50}


class Reader(Forgetful):
    """Answers ``React``'s requests as ``Forgetful`` does, with the prompt as its window."""

    def bind(self, env):
        super().bind(env)
        self._react = React("none", "http://127.0.0.1", env=env)
        self._react._asker.endpoint.complete = self.complete
        self._window = self
        self._state = None

    def predict(self, *arguments):
        return self._react.predict(*arguments)

    def complete(self, request):
        self._messages = request["messages"]
        action, self._state = Fallible.predict(self, "", self._state)
        return Reply(Message(content=action))

    def text(self):
        return "\n".join(message["content"] for message in self._messages)


def test_a_perfect_reader_finishes_a_hard_task_of_100_on_the_defaults():
    pytest.importorskip("openai")
    assert evaluate(Reader(), **HARD)["success"].tolist() == [True]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(1, 400)), min_size=20, max_size=80))
def test_the_users_messages_go_only_when_they_fill_the_room_beside_the_work_in_hand(turns):
    room, state, said = 4000, Conversation(0), []
    for number, (from_user, size) in enumerate(turns):
        text = f"<{number}>" + "x" * size
        if from_user:
            said.append(text)
        state = replace(state, reply={"role": "assistant", "content": "Hm."})
        state, _ = state.heard(text, tuple(said[-1:])).trimmed(room)
        prompt = json.dumps(state.messages(""))
        assert len(prompt) <= room + len(json.dumps(state.frame().messages("")))
        assert state.lost_told == any(message not in prompt for message in said)
        if sum(len(message) + 4 for message in said) <= 0.75 * room:
            assert not state.lost_told


class Lines(gym.Env):
    """It has no tools and no headings, and shows one text after another."""

    observation_space = action_space = gym.spaces.Text(10**6)


def hear(server, observations, env=None, **settings):
    agent, state, actions = React("m", server.url, env=env or Lines(), **settings), None, []
    for observation in observations:
        action, state = agent.predict(observation, state)
        actions.append(action)
    return actions, json.dumps(server.requests[-1]["messages"])


@pytest.mark.parametrize("calls", ["native", "json"])
def test_in_a_world_without_tools_the_reply_is_the_action(server, monkeypatch, calls):
    monkeypatch.syspath_prepend(ROOT / "examples")

    def script(request):
        amounts = re.findall(r"Add (\d+)", json.dumps(request["messages"]))
        return completion(f"<think>Easy.</think>\n{sum(map(int, amounts))}\n")

    server.script = script
    env = gym.make("running_total:RunningTotal-v0", length=4).unwrapped
    agent, state = React("m", server.url, env=env, calls=calls), None
    observation, info = env.reset(seed=0)
    while "is_success" not in info:
        action, state = agent.predict(observation, state)
        observation, *_, info = env.step(action)
    assert info["is_success"]
    assert "tool" not in json.dumps(server.requests[-1])


def test_a_tasks_turns_all_stay_by_default_and_its_opening_always_does(server):
    server.script = lambda request: completion("Yes.")
    observations = ["The code is 7.", "", *(f"Page {n}: " + "word " * 8000 for n in range(4))]
    _, prompt = hear(server, observations)
    assert "Page 0" in prompt and "were cut" not in prompt
    _, prompt = hear(server, observations, context_chars=100_000)
    assert "Page 0" not in prompt and "The code is 7." in prompt


def test_rules_that_a_career_tells_once_stay_in_its_later_tasks(server):
    server.script = lambda request: completion("Yes.")
    env = Lines()
    agent = React("m", server.url, env=env, memory="none")
    state = None
    for observation in ["Be kind.\nTask:\nGreet.", "Done.", "Wave."]:
        env.between_tasks = observation == "Done."
        _, state = agent.predict(observation, state)
    assert server.requests[-1]["messages"][1]["content"] == "Be kind.\n\nWave."


def test_tools_that_the_opening_doesnt_list_are_described_to_a_model_that_writes_its_calls(server):
    class WithTools(Lines):
        def tools(self):
            return [{"name": "ring", "description": "Rings.", "parameters": {"type": "object"}}]

    server.script = lambda request: completion('{"tool": "ring", "args": {}}')
    actions, prompt = hear(server, ["Ring the bell."], WithTools(), calls="json")
    assert "ring: Rings." in prompt and json.loads(actions[0])["tool"] == "ring"


@pytest.mark.parametrize(
    ("listed", "settings", "verdict"),
    [
        ({"max_model_len": 200_000}, {}, None),
        ({"context_length": 60_000}, {}, "Those fit the model's context"),
        ({"meta": {"n_ctx": 16_384}}, {}, "won't fit the model's context (16,384 tokens)"),
        ({}, {"context_chars": 100_000}, "won't fit context_chars"),
        ({}, {}, "in one under 35,000 tokens, those won't fit"),
    ],
)
def test_the_estimate_says_whether_a_tasks_messages_will_fit(server, listed, settings, verdict):
    server.models = [{"id": "other", "max_model_len": 1}, {"id": "m", **listed}]
    cost_model = React("m", server.url, **settings)._cost_model
    said = cost_model.fit_in_words([(FIRST, [None, *[800] * 400], 100_000)])
    assert said == "" if verdict is None else verdict in said


def test_the_estimate_counts_a_whole_task_but_only_the_recent_part_of_earlier_ones(server):
    cost_model = React("m", server.url)._cost_model
    turn = 4 * (30_000 - FIRST["output_tokens"])
    used = cost_model.episode(FIRST, [None, turn, turn, None])
    assert used["input_tokens"] == 5000 + 35_000 + 65_000 + 25_000
