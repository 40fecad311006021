import html
import json
import re
import time
from pathlib import Path

import pandas as pd
import pytest
from command import refusal, run
from language.endpoint import PRICES, completion, endpoint

from longtask.agents import Compaction, report_usage
from longtask.agents.react import Retrieval
from longtask.cli import main
from longtask.core.errors import LongTaskError
from longtask.suites.probe import probe

PLAIN = "LongTaskAssistant-v1"
SMALL = {"tasks": 7, "length": 4, "difficulty": "easy", "gap_chars": (100, 9000)}
FLAGS = [f"--env={PLAIN}", "--episodes=2", "--set=tasks=7", "--set=length=4"]
FLAGS += ["--set=difficulty=easy", "--set=gap_chars=100,9000"]


def small(memories, episodes=2, **keywords):
    return probe(memories, PLAIN, settings=SMALL, episodes=episodes, **keywords)


class Empty:
    def remember(self, text):
        pass

    def recall(self, query):
        return []


class Everything(Empty):
    def __init__(self):
        self.texts = []

    def remember(self, text):
        self.texts.append(text)

    def recall(self, query):
        return self.texts


class Reworded(Retrieval):
    def remember(self, text):
        text = re.sub(r"(?i)\bmy\b", "the user's", text).replace("has changed to", "is now")
        super().remember(re.sub(r"\b(\d{3})(\d{3})\b", r"\1 \2", text).lower())


class Dump(Everything):
    def recall(self, query):
        return [f"{query} {code}" for code in re.findall(r"\b\d{6}\b", " ".join(self.texts))]


@pytest.fixture(scope="module")
def compared():
    window = "transcript:limit_chars=6000"
    return small(["oracle", "retrieval", window, Reworded, Dump, Empty, Everything], episodes=4)


def test_the_oracle_and_a_rewording_lose_nothing_and_a_dump_or_an_empty_memory_all(compared):
    rates = {name: memory["miss_rate"] for name, memory in compared.summary["memories"].items()}
    assert rates["oracle"] == 0 and rates["Empty"] == 1
    assert rates["Reworded"] == rates["retrieval"] < 0.2
    dumped = compared.probes.query("memory == 'Dump'")
    several = dumped[dumped["recalled"].str.count("\n") > 2]  # A fact has up to three values.
    assert several["missed"].all() and "rival" in set(several["cause"])


def test_on_natural_careers_a_memory_that_holds_everything_never_misses():
    results = probe(["oracle", "transcript:limit_chars=1000000"], settings={"tasks": 7}, episodes=1)
    assert len(results.probes) > 10 and not results.probes["missed"].any()


def test_a_window_misses_just_what_is_older_than_it(compared):
    window = compared.probes[compared.probes["memory"].str.startswith("transcript")]
    assert 0 < window["missed"].mean() < 1
    assert window["missed"].tolist() == (window["age_chars"] > 6000).tolist()
    assert window["recalled_chars"].max() == 6000 and not window["was_cut"].any()


def test_differences_are_paired_and_have_the_sign_of_the_miss_rates(compared):
    memories = compared.summary["memories"]
    pairs = {(pair["memory"], pair["other"]): pair for pair in compared.summary["differences"]}
    assert len(pairs) == 21
    for (name, other), pair in pairs.items():
        gap = memories[name]["miss_rate"] - memories[other]["miss_rate"]
        assert pair["miss_rate_difference"] == pytest.approx(gap)
        assert pair["miss_rate_difference_low"] <= gap <= pair["miss_rate_difference_high"]
        assert pair["shared_probes"] == memories[name]["recalls"]


def test_a_recall_past_the_cap_is_cut_and_counted_while_ours_fit_it(compared):
    memories = compared.summary["memories"]
    assert compared.probes.query("memory == 'Everything'")["recalled_chars"].max() == 4000
    assert memories["retrieval"]["cut_recalls"] == 0
    assert memories["retrieval"]["recalled_chars"] <= 4000
    cut = memories["Everything"]["cut_recalls"]
    assert cut and f"Everything: {cut} of " in str(compared)


def test_the_size_stored_is_measured_or_else_unknown(compared):
    memories = compared.summary["memories"]
    everything = memories["Everything"]
    assert everything["stored_chars"] == pytest.approx(everything["given_chars"], rel=0.05)
    assert memories["transcript:limit_chars=6000"]["stored_chars"] == 6000
    service = []

    class Remote:
        def remember(self, text):
            service.append(text)
            self.last_id = f"id-{len(service)}"

        def recall(self, query):
            return service[-3:]

    assert small(Remote, 1).summary["memories"]["Remote"]["stored_chars"] is None


def test_the_export_has_just_what_a_memory_is_given(tmp_path):
    calls = []

    class Spy(Empty):
        def __setattr__(self, name, value):
            pytest.fail("the probe handed a memory something")

        def remember(self, text):
            calls.append(text)

        def recall(self, query):
            calls.append(("query", query))
            return []

    path = tmp_path / "careers.jsonl"
    small(Spy, 1, export=path)
    career = json.loads(path.read_text())
    texts = [turn["text"] for turn in career["turns"]]
    expected = list(texts)
    scored = [question for question in career["questions"] if question["answer"]]
    for question in reversed(scored):
        assert question["answer"] in "\n".join(texts[: question["turns_before"]])
        assert question["answer"] not in "\n".join(texts[question["turns_before"] :])
        expected.insert(question["turns_before"], ("query", question["query"]))
    assert scored and calls == expected
    assert career["world"]["settings"]["split"] == "test"
    with pytest.raises(LongTaskError, match="never overwritten"):
        small(Spy, 1, export=path, seed=1)


def test_the_command_reports_each_miss_and_resumes_only_the_same_code(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    source = (
        "class Memory:\n"
        "    def __init__(self, api_key): self.key = api_key; print('connected')\n"
        "    def remember(self, text): pass\n"
        "    def recall(self, query): return RECALLED\n"
    )
    command = ["probe", "--memory", "oracle", "noisy.py:Memory:api_key=hunter2hunter2", *FLAGS]
    command += ["--out", "run"]
    Path("broken.py").write_text(source.replace("RECALLED", "'text'"))
    assert main([word.replace("noisy", "broken") for word in command]) == 2
    assert "must return a list of strings, and returned a str" in capsys.readouterr().err

    # The folder is free for the mended memory.
    Path("noisy.py").write_text(source.replace("RECALLED", "['<b>' + self.key]"))
    summary = json.loads(run(capsys, *command, "--json"))
    assert summary == json.loads(Path("run/results.json").read_text())
    page = Path("run/report.html").read_text()
    misses = pd.read_parquet("run/probes").query("missed")
    assert len(misses) == summary["memories"]["noisy.py:Memory:api_key=[api_key]"]["recalls"] > 0
    for miss in misses.itertuples():
        assert miss.query in html.unescape(page) and miss.said[0] in html.unescape(page)
    assert "&lt;b&gt;[key]" in page and "<b>" not in page and "hunter2" not in page

    Path("noisy.py").write_text(source)
    assert main([*command, "--resume"]) == 2
    assert "noisy.py changed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "name the memories"),
        (["--memory", "retreival"], "Did you mean 'retrieval'"),
        (["--memory", "retrieval", "retrieval"], "given twice"),
        (["--memory", "retrieval", "--memory", "retrieval"], "given twice"),
        (["--memory", "transcript:limit=5"], "Choose from: limit_chars"),
        (["--memory", "transcript:limit_chars=0"], "probe: limit_chars must be"),
        (["--memory", "collections:Counter"], "Counter lacks remember and recall"),
        (["--memory", "textwrap:fill"], "no argument but the settings"),
        (["--memory", "oracle", "--recall-chars", "0"], "recall_chars must be"),
        (["--memory", "oracle", "--env", "LongTask-v0"], "needs a career of the assistant"),
        (["--memory", "oracle", "--env", PLAIN], "--set tasks=30"),
        (["--memory", "oracle", "--set", "observed=true"], "no request relies on memory"),
        (["--memory", "oracle", "--agent", "oracle"], "reads the answers"),
    ],
)
def test_bad_input_is_refused_with_its_fix(flags, message, tmp_path, capsys):
    world = [] if "--env" in flags else FLAGS
    assert message in refusal(
        capsys, "probe", *flags, *world, *(flags and ["--out", tmp_path / "run"])
    )
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("returned", [None, "text", [{"memory": "text"}], iter([])], ids=range(4))
def test_a_recall_that_is_no_list_of_strings_fails_at_the_first_probe(returned):
    queries = []

    class Wrong(Empty):
        def recall(self, query):
            queries.append(query)
            return returned

    with pytest.raises(LongTaskError, match=r"Wrong\.recall must return a list of strings"):
        small(Wrong)
    assert len(queries) == 1


def test_a_failing_service_is_retried_then_unscored_and_a_resume_plays_only_that(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    monkeypatch.setattr("longtask.suites.probe.report.write_report", lambda *_: None)
    failures = {2: 4, 3: 5}  # By the memory's number. The first is made only to be checked.
    made = []

    class Flaky(Retrieval):
        def __init__(self):
            super().__init__()
            made.append(self)

        def recall(self, query):
            if failures.get(len(made)):
                failures[len(made)] -= 1
                raise ConnectionError("down")
            return super().recall(query)

    first = small([Flaky, "retrieval"], out=tmp_path)
    flaky, steady = first.summary["memories"].values()
    assert (flaky["careers"], flaky["unscored_careers"], flaky["usage"]["retries"]) == (1, 1, 8)
    assert first.summary["differences"][0]["shared_probes"] == flaky["recalls"] < steady["recalls"]
    assert "1 career unscored" in str(first) and "ConnectionError: down" in str(first)

    flaky, steady = (
        small([Flaky, "retrieval"], out=tmp_path, resume=True).summary["memories"].values()
    )
    assert len(made) == 5 and flaky["careers"] == 2
    assert flaky["miss_rate_by_age"] == steady["miss_rate_by_age"]


def test_a_compactions_calls_are_billed_and_a_budget_stops_them():
    calls = []

    async def summarise(messages):
        calls.append(messages)
        report_usage(input_tokens=10, cost=0.5)
        return messages[len(messages) // 2 :]

    results = small({"half": Compaction(summarise, 8000)})
    half = results.summary["memories"]["half"]
    assert half["cost"] == 0.5 * len(calls) / 2 and half["usage"]["calls"] == len(calls)
    assert 4000 < results.probes["recalled_chars"].max() <= 8000 and not half["cut_recalls"]
    with pytest.raises(LongTaskError, match="reports_usage = True"):
        small(Compaction(summarise, 8000), budget=1)
    summarise.reports_usage = True
    stopped = small(Compaction(summarise, 8000), budget=1).summary
    assert "budget of 1 is spent" in stopped["stopped"] and stopped["usage"]["cost"] <= 1.5


def test_an_agent_answers_from_the_recalled_text(monkeypatch):
    pytest.importorskip("openai")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def last_code(request):
        codes = re.findall(r"\b\d{6}\b", request["messages"][-1]["content"])
        return completion(f"It is {codes[-1][:3]}-{codes[-1][3:]}." if codes else "unknown")

    with endpoint(last_code) as server:
        prices = ",".join(f"{name}={price}" for name, price in PRICES.items())
        results = small(["oracle", Empty], 3, agent=f"react:model=m,base_url={server.url},{prices}")
    oracle, empty = results.summary["memories"].values()
    assert oracle["value_miss_rate"] == 0 and empty["miss_rate"] == 1
    answered = results.probes.query("memory == 'oracle'")
    assert answered["missed"].tolist() == (answered["kind"] == "earlier_value").tolist()
    assert answered["missed"].any()
    assert oracle["agent_usage"]["cost"] == pytest.approx(oracle["recalls"])
    assert len(server.requests) == results.summary["usage"]["calls"] == len(results.probes)
