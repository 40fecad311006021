"""Careers: facts that are said once, and wanted much later."""

import re

import pytest
from assistant.playing import make, outcomes, steps
from assistant.solver import Solver

from longtask.agents.simulated import Forgetful, Oracle
from longtask.analysis.estimators.forgetting import forgetting
from longtask.envs.assistant.kinds import MEMORY_KINDS
from longtask.train.evaluation import evaluate
from longtask.wrappers import SequentialMemory


def career(tasks, drift=0.0, control=False, **settings):
    env = make(**{"difficulty": "easy", "length": 3, "gap_chars": 1} | settings)
    return SequentialMemory(env, tasks, drift=drift, control=control)


def column(infos, name):
    return [each for info in infos for each in info[f"recall_{name}"]]


class Amnesiac(Solver):
    """Plays from the observations, and forgets all that it was told when a task ends."""

    gives_up_on = (LookupError,)

    def begin_task(self):
        super().begin_task()
        self.facts, self.safes, self.lessons = {}, {}, {}


@pytest.mark.parametrize("kind", MEMORY_KINDS)
@pytest.mark.parametrize("split", ["train", "test"])
def test_each_kind_of_fact_follows_from_what_was_said_and_needs_memory(kind, split):
    env = career(9, kinds=kind, split=split)
    solver = Solver(env)
    infos = solver.play(0)
    assert all(info["is_success"] for info in infos) and not any(column(infos, "misses"))
    forgot = Amnesiac(env).play(0)
    if kind in ("never_told", "forget_on_request"):
        assert re.search(r"About #\d+: it is", "".join(solver.transcript))
        assert column(infos, "ages") == []
    else:
        # It asks for a plain fact, but has no question for a joined one, and so stops.
        assert set(column(forgot, "misses")) == {None if kind == "joined_facts" else True}
        assert kind in {info["kind"] for info in forgot}


def test_using_a_fact_that_was_to_be_forgotten_fails():
    class NeverForgets(Solver):
        def hear_user(self, text):
            super().hear_user(text.replace("Forget my", "Keep my"))

    infos = NeverForgets(career(9, kinds=(kind := "forget_on_request"))).play(0)
    assert {(x["kind"], x["cause"]) for x in infos if x["kind"]} == {(kind, "missing_question")}


def test_a_fact_is_said_once_and_is_in_no_app_until_it_is_wanted():
    env, said, checked = career(12, kinds="recall", gap_chars=30_000), "", 0
    for action, observation, _ in steps(env, Oracle(), 0):
        for code in re.findall(r'form\.txt", "text": "(\d{6})"', action or ""):
            apps = env.unwrapped.task.universe.apps.values()
            tables = [x for app in apps for x in vars(app).values() if hasattr(x, "rows")]
            stored = str([table.rows for table in tables])
            assert [len(re.findall(rf"(?:\b|\\n){code}\b", x)) for x in (said, stored)] == [1, 1]
            checked += 1
        said += (action or "") + observation
    assert checked > 3


@pytest.mark.parametrize("drift", [0, 0.3])
def test_an_age_is_the_characters_since_the_telling_and_at_least_the_gap(drift):
    env, said, ages, infos = career(16, drift, kinds="recall", gap_chars=30_000), "", [], []
    for action, observation, info in steps(env, Oracle(), 0):
        said += (action or "") + observation
        infos += [info] * ("is_success" in info)
        for label in re.findall(r"form\.txt my (.*)\.", observation):
            *_, last = re.finditer(rf"(By the way, my|My) {label} (is|has changed)", said)
            ages.append(len(said) - last.start())
    assert ages == column(infos, "ages") and len(ages) > 3 and min(ages) >= 30_000
    assert ("has changed" in said) == bool(drift)


def test_the_load_counts_the_facts_told_since_and_grows_with_facts():
    env, said, loads, infos = career(8, kinds="recall", facts=20), "", [], []
    for _, observation, info in steps(env, Oracle(), 0):
        said += observation
        infos += [info] * ("is_success" in info)
        for label in re.findall(r"form\.txt my (.*)\.", observation):
            loads.append(1 + said[said.index(f"my {label} is") :].count("By the way"))
    assert loads == column(infos, "loads") and max(loads) > 20


@pytest.mark.parametrize("window", [30_000, 120_000])
def test_forgetfuls_half_life_follows_its_window(window):
    gaps = {"gap_chars": (window // 10, 2 * window), "tasks": 12 + window // 5000}
    settings = {"difficulty": "easy", "length": 2, **gaps}
    agent = f"forgetful:window_chars={window}"
    records = evaluate(agent, "LongTaskAssistant-v1", episodes=6, **settings)
    assert forgetting(records)["memory_half_life"] == pytest.approx(window, rel=0.15)
    ages, misses = (records[name].explode().dropna() for name in ("recall_ages", "recall_misses"))
    assert list(ages > window) == list(misses)


def test_on_hard_careers_a_window_of_100_000_misses_most_facts_and_the_oracle_none():
    env = career(16, difficulty="hard", length=4, gap_chars=None)
    forgot, knew = (column(outcomes(env, x, 0), "misses") for x in (Forgetful(100_000), Oracle()))
    assert sum(forgot) > len(forgot) / 2 and knew and not any(knew)


@pytest.mark.parametrize("twin", [{"observed": True}, {"control": True}])
def test_in_the_twin_an_agent_with_no_memory_of_earlier_tasks_misses_nothing(twin):
    assert career(2).unwrapped.traits.twin == {"observed": True}
    misses = column(outcomes(career(12, **twin), Forgetful(12_000), 0), "misses")
    assert misses and not any(misses)
