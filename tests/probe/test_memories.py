import copy
import importlib.util
import json
import os
import re
import socket
import zlib
from pathlib import Path

import pytest
from language.endpoint import completion, endpoint

from longtask.agents import Compaction
from longtask.agents.react import Embedding, Retrieval
from longtask.core.errors import LongTaskError
from longtask.suites.probe import probe

EXAMPLES = Path(__file__).parents[2] / "examples"
TURN = 'Your action: {"tool": "wait"}\nResult: woken'


def test_a_compaction_gets_chat_messages_and_a_failed_one_changes_nothing():
    given = []

    def compact(messages):
        given.append(copy.deepcopy(messages))
        messages[0]["content"] = "summary"
        if len(given) == 1:
            raise ConnectionError
        return messages[:1]

    memory = Compaction(compact, 30)
    memory.remember("Hello.")
    with pytest.raises(ConnectionError):
        memory.remember(TURN)
    memory.remember(TURN)
    assert given[0] == given[1]
    assert [(message["role"], message["content"]) for message in given[0]] == [
        ("user", "Hello."),
        ("assistant", '{"tool": "wait"}'),
        ("user", "Result: woken"),
    ]
    assert memory.recall("anything") == ["summary"]


def test_a_compaction_that_leaves_too_much_loses_its_start():
    memory = Compaction(list, 15)
    memory.remember(TURN)
    assert memory.recall("") == ['"}', "Result: woken"] and memory.overflows == 1


@pytest.mark.parametrize("returned", [None, "summary", ["summary"], [{"content": None}]], ids=repr)
def test_a_compaction_must_return_messages(returned):
    with pytest.raises(LongTaskError, match="must return a list of"):
        Compaction(lambda messages: returned, 1).remember(TURN)


def test_retrieval_drops_its_worst_matches_to_fit():
    memory = Retrieval(max_chars=40)
    memory.remember("My gate code is 7.\nA code of conduct.\nThe gate code changed.\nHello.")
    assert memory.recall("gate code") == ["My gate code is 7.", "The gate code changed."]


def test_retrieval_leaves_out_common_words_unless_the_query_has_no_other():
    memory = Retrieval(2)
    memory.remember("\n".join(["the the the", "a gate", *(f"the {n}" for n in range(600)), "end"]))
    assert memory.recall("the gate") == ["a gate", "end"]
    assert "the the the" in memory.recall("the")


def test_embedding_finds_other_words_even_past_the_models_256_tokens():
    pytest.importorskip("transformers")
    late = "~" * 300 + " My couch was expensive."  # Each ~ is a token.
    memory = Embedding(1)
    memory.remember("\n".join(["~" * 300 + " Trains run late.", late, "~" * 300 + " It may rain."]))
    memory.remember("The dentist is in Leeds.")
    assert copy.deepcopy(memory).recall("What did the sofa cost?") == [late]
    assert memory.recall("Who looks after my teeth?") == ["The dentist is in Leeds."]


def test_an_embedding_model_that_cant_be_loaded_is_named(tmp_path):
    pytest.importorskip("transformers")
    with pytest.raises(LongTaskError, match=r"^can't load the embedding model"):
        probe(f"embedding:model={tmp_path}", "LongTaskAssistant-v1", settings={"tasks": 2})


def bag_of_words(text):
    vector = [0.0] * 256
    for word in set(re.findall(r"[A-Z]\w+", text)):
        vector[zlib.crc32(word.encode()) % 255] = 1.0
    return [*vector[:-1], 0.1]


def extractor(request):
    """Stands in for an embedding model, and for a chat model that keeps each line with a code."""
    if "input" in request:
        vectors = enumerate(map(bag_of_words, request["input"]))
        return 200, {"data": [{"index": index, "embedding": vector} for index, vector in vectors]}
    new = request["messages"][-1]["content"].rpartition("## New Messages")[2]
    facts = [{"text": line} for line in new.splitlines() if re.search(r"\b\d{6}\.$", line)]
    return completion(json.dumps({"memory": facts}))


@pytest.mark.parametrize(
    ("library", "example"),
    [
        ("mem0", "mem0_memory.py:Mem0:model=m,input_price=5000,output_price=50000,"),
        ("langgraph", "langgraph_store.py:Store:"),
    ],
    ids=["mem0", "langgraph"],
)
def test_an_example_recalls_facts_and_calls_only_its_endpoint(library, example, monkeypatch):
    if not importlib.util.find_spec(library):  # Only the example may import it, with its settings.
        pytest.skip(f"{library} isn't installed")
    monkeypatch.setattr(os, "environ", os.environ.copy() | {"no_proxy": "127.0.0.1"})
    hosts = set()
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **keywords):
        hosts.add(host)
        assert host == "127.0.0.1"
        return look_up(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    settings = {"tasks": 5, "length": 3, "difficulty": "easy", "kinds": "recall", "gap_chars": 100}
    with endpoint(extractor) as server:
        name = f"{EXAMPLES}/{example}dimensions=256,base_url={server.url}"
        summary = probe(name, "LongTaskAssistant-v1", settings=settings, episodes=1).summary
    memory = summary["memories"][name]
    assert memory["recalls"] and memory["miss_rate"] == 0 and hosts == {"127.0.0.1"}
    chats = [request for request in server.requests if "messages" in request]
    assert memory["cost"] == (len(chats) or None)
