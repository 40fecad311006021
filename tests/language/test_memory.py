import asyncio
import copy
import pickle
import threading
from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from language.endpoint import answer, hasty

from longtask.agents import Ensemble, React
from longtask.agents.react import ModelError
from longtask.agents.react.memory import Retrieval
from longtask.core.errors import LongTaskError
from longtask.runner.config import EnvConfig
from longtask.runner.text.episode import play_episode
from longtask.train import evaluate

ASSISTANT = "LongTaskAssistant-v1"


def give_up(request):
    return answer(request, "user.reply", text="No.")


@pytest.mark.parametrize("memory", ["retrieval", "language_memory:UserMessages", "none"])
def test_only_a_memory_brings_an_earlier_request_into_a_later_task(server, monkeypatch, memory):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    server.script = give_up
    agent = React("m", server.url, memory=memory)
    play_episode(agent, EnvConfig(ASSISTANT, {"tasks": 3, "length": 1}), 1, 1)
    first, _, last = (request["messages"][-1]["content"] for request in server.requests)
    assert (first.rpartition("\n")[2][-60:] in last) == (memory != "none")
    assert ("(earlier task) #1." in last) == (memory == "retrieval")
    assert ("(task 2) User" in last) == (":" in memory)


def test_each_episode_gets_its_own_memory_which_hears_every_turn_once(server):
    made = []

    class Log(list):
        def remember(self, text):
            self.append(text)

        def recall(self, query):
            made.append(self)
            return []

        def end_task(self):
            self.append(None)

    def script(request):
        count = len(server.requests)
        return answer(request, "think", text=f"{count} " * 900) if count % 6 else give_up(request)

    server.script, given = script, Log()
    agent = React("m", server.url, memory=given, concurrency=1, context_chars=36_000)
    evaluate(agent, ASSISTANT, episodes=2, tasks=2, length=1)
    assert agent.usage()["trimmed_prompts"] and not given
    assert made[0] is not made[-1]
    for log, start in ((made[0], 1), (made[-1], 13)):
        assert log.index(None) == 7 and "The task failed" in log[6]
        assert all(f'"{start + i} {start + i} ' in text for i, text in enumerate(log[1:6]))


CAREER = {"env": "LongTaskCareer-v0", "tasks": 2, "length": 1}


def test_an_async_memory_is_awaited_on_one_loop_from_threads_and_inside_a_running_loop(server):
    loops = set()

    class Store:
        def __init__(self):
            self.texts, self.tasks = [], 0

        async def remember(self, text):
            await asyncio.sleep(0)
            loops.add(asyncio.get_running_loop())
            self.texts.append(text)

        async def recall(self, query):
            loops.add(asyncio.get_running_loop())
            return [f"{len(self.texts)} texts of {self.tasks} tasks"] if self.texts else []

        async def end_task(self):
            self.tasks += 1

    async def connect():
        loops.add(asyncio.get_running_loop())
        return Store()

    async def notebook_cell():
        return evaluate(React("m", server.url, memory=connect), episodes=4, **CAREER)

    assert asyncio.run(notebook_cell())["success"].notna().all()
    assert len(loops) == 1
    assert "texts of 1 tasks" in server.requests[-1]["messages"][-1]["content"]


def failing(method, error, times):
    """A memory class whose method raises this often, once the agent has been made."""
    left = [0]

    def meet(name):
        if name == method and left[0] > 0:
            left[0] -= 1
            raise error

    class Flaky:
        def __init__(self):
            meet("__init__")

        def remember(self, text):
            meet("remember")

        def recall(self, query):
            meet("recall")
            return []

        async def end_task(self):
            meet("end_task")

    def agent_at(server):
        agent = React("m", server.url, memory=Flaky)
        left[0] = times
        return agent

    return agent_at


@pytest.mark.parametrize("method", ["__init__", "remember", "recall", "end_task"])
def test_a_memory_services_fault_is_retried_and_then_unscored(server, waits, method):
    agent = failing(method, ConnectionError("down"), 4)(server)
    assert evaluate(agent, episodes=1, **CAREER)["success"].notna().all()
    assert agent.usage()["retries"] == len(waits) == 4
    records = evaluate(failing(method, ConnectionError("down"), 5)(server), episodes=1, **CAREER)
    first_was_played = method in ("remember", "end_task")
    assert records["success"].notna().tolist() == [first_was_played, False]
    assert records["cause"][1] == "error"


def wrapped(error):
    outer = RuntimeError("the store failed")
    outer.__context__ = error
    return outer


@pytest.mark.parametrize(
    "error",
    [
        TimeoutError(),
        ModelError("busy"),
        type("ConnectError", (Exception,), {})(),
        type("UnexpectedResponse", (Exception,), {"status_code": 503})(),
        wrapped(ConnectionResetError()),
        ExceptionGroup("tasks", [TimeoutError()]),
    ],
    ids=range(6),
)
def test_outages_are_known_in_any_client_librarys_exceptions(server, waits, error):
    agent = failing("recall", error, 1)(server)
    assert evaluate(agent, episodes=1, **CAREER)["success"].notna().all()


@pytest.mark.parametrize("error", [KeyError("id"), FileNotFoundError("db")], ids=repr)
def test_a_programmers_error_is_named_as_the_memorys(server, waits, error):
    with pytest.raises(LongTaskError, match=r"^the memory's Flaky.end_task raised.*test_memory.py"):
        evaluate(failing("end_task", error, 1)(server), episodes=1, **CAREER)
    assert not waits


def test_a_memorys_secrets_are_blanked_in_its_errors_and_in_the_transcript(server):
    class Store:
        def __init__(self):
            self.config = {"headers": {"X-Api-Key": "hunter2hunter2"}}

        def remember(self, text):
            raise ConnectionError("no redis://me:swordfish@127.0.0.1/0, given hunter2hunter2")

        def recall(self, query):
            return []

    server.script = hasty
    agent = React("m", server.url, memory=Store, retries=0)
    played = play_episode(agent, EnvConfig("LongTaskCareer-v0", {"tasks": 2, "length": 1}), 1, 1)
    stored = str(played.traces)
    assert "no redis://me:" in stored
    assert "swordfish" not in stored and "hunter2" not in stored


def test_a_long_line_in_a_query_does_not_crowd_out_a_short_one():
    memory, rule = Retrieval(4), "Copy every email that goes to anyone in the city of"
    memory.remember("\n".join(["My gate code is 7.", *(f"{rule} {n}" for n in range(50))]))
    memory.end_task()
    assert len(memory.recall("the gate")) == 4
    memory.remember("The gate is red.")
    found = memory.recall(f"{rule} Riga\nOpen my gate.")
    assert (found[0], found[-1]) == ("(earlier task) My gate code is 7.", "The gate is red.")


class Locked(Retrieval):
    def __reduce__(self):
        return Locked, (), threading.Lock()


@pytest.mark.parametrize(
    ("memory", "message"), [(object(), "needs remember"), (Locked(), "class or function")]
)
def test_an_unfit_memory_is_refused_before_any_call(server, memory, message):
    with pytest.raises(LongTaskError, match=message):
        React("m", server.url, memory=memory, env=gym.make(ASSISTANT))


def test_an_ensemble_says_why_it_cant_sample_with_a_memory_that_cant_be_copied(server):
    with pytest.raises(LongTaskError, match=r"each sample.+__deepcopy__"):
        evaluate(Ensemble(React("m", server.url, memory=Locked), 2), episodes=1, **CAREER)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.text("ab \n")), st.text('ab "*()-:^\0é\ud800') | st.sampled_from(["NEAR(", "OR"])
)
def test_retrieval_takes_any_text_and_a_copy_recalls_the_same(texts, query):
    memory = Retrieval(3)
    for text in [*texts, query]:
        memory.end_task()
        memory.remember(text)
    found = memory.recall(query)
    assert len(found) <= 3
    assert copy.deepcopy(memory).recall(query) == found
    assert pickle.loads(pickle.dumps(memory)).recall(query) == found
