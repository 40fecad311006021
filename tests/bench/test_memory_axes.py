"""Protocol 2: the memory axes recover what an agent keeps, and protocol 1 stays as it was."""

import json

import pytest
from command import refusal

from longtask.runner.engines import INLINE
from longtask.suites.bench import tables
from longtask.suites.bench.competitors import enter
from longtask.suites.bench.protocol import AXES, EVERY_AXIS, PROTOCOLS
from longtask.suites.bench.results import anchors, baselines, rows
from longtask.suites.bench.run import choose_axes, run_bench

ADDED = [axis for name, axis in EVERY_AXIS.items() if name not in AXES]
CHAIN = ["duration", "capacity", "updating", "careers"]
WINDOW, FEW = "solver:window=20", "solver:capacity=3"


def bench(agents, axes, out, **options):
    return run_bench(enter(agents), axes, INLINE, out, quick=True, protocol=2, **options)


def ends(results, agent, axis):
    entry = results["agents"][agent]["axes"][axis]
    return entry["t50_low"], entry["t50_high"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("memory")


@pytest.fixture(scope="module")
def results(out):
    return bench([WINDOW, FEW, "hasty"], CHAIN, out)


@pytest.mark.parametrize(
    ("agent", "axis", "limit"),
    [(WINDOW, "duration", 20), (WINDOW, "updating", 20), (FEW, "capacity", 3), (FEW, "careers", 3)],
)
def test_an_axis_recovers_what_an_agent_keeps(results, agent, axis, limit):
    low, high = ends(results, agent, axis)
    assert limit - 2 <= low <= limit < high <= limit + 3
    assert 0 < results["agents"][agent]["axes"][axis]["score"] < 1


def test_an_agent_without_memory_stops_on_the_first_rung_and_scores_nothing(results):
    for entry in results["agents"]["hasty"]["axes"].values():
        assert (entry["t50"], entry["t50_high"], entry["score"]) == (None, 1, 0)
        assert len(entry["lengths"]) == 1


def test_the_tables_give_units_and_the_report_gives_curves(results, out):
    assert json.loads((out / "results.json").read_text())["protocol"] == 2
    assert "| capacity (facts) |" in (out / "tables.md").read_text()
    page = (out / "report.html").read_text()
    assert "that each memory axis is read from" in page and "the age or load at which" in page


def test_the_assistant_axis_recovers_a_window_in_characters(tmp_path, no_report):
    agent = "forgetful:window_chars=40000"
    results = bench([agent, "idle"], ["assistant-duration"], tmp_path)
    low, high = ends(results, agent, "assistant-duration")
    assert 25_000 < low <= 40_000 < high < 60_000
    assert all(x["simulated"] for x in results["agents"].values())


def test_every_rung_is_a_fit_evaluation_and_the_top_one_passes_the_longest():
    for axis in ADDED:
        assert axis.rungs[-1] >= axis.longest
        for rung in axis.rungs:
            axis.at(rung).check_for_evaluation()


def test_a_solver_tops_each_ladder_and_no_learned_baseline_does():
    shipped = baselines(2)
    for axis in ADDED:
        assert anchors(shipped)[axis.name]["best_t50"] == axis.longest
    learned = [x for x in shipped["agents"].values() if x["group"] and "duration" in x["axes"]]
    assert len(learned) >= 6
    for agent in learned:
        assert all(agent["axes"][x]["t50_high"] < EVERY_AXIS[x].longest for x in CHAIN)


def test_protocol_1_is_the_default_and_keeps_its_axes_seeds_and_baselines(capsys):
    assert choose_axes([]) == list(AXES) and choose_axes([], 2)[: len(AXES)] == list(AXES)
    assert [axis.block for axis in AXES.values()] == list(range(1000, 1030, 2))
    assert len({axis.block for axis in PROTOCOLS[2].values()}) == len(EVERY_AXIS)
    assert anchors(baselines()).items() <= anchors(baselines(2)).items()
    assert not list(tables.wide(rows(baselines()), "t50", ADDED))
    assert "Add --protocol 2" in refusal(capsys, "bench", "--agent", "hasty", "--axis", "capacity")
    assert "protocol must be" in refusal(capsys, "bench", "--agent", "hasty", "--protocol", "3")
