"""The memory axes recover what an agent keeps."""

import pytest

from longtask.runner.engines import INLINE
from longtask.suites.bench.competitors import enter
from longtask.suites.bench.protocol import AXES, MemoryAxis
from longtask.suites.bench.run import run_bench

MEMORY_AXES = [axis for axis in AXES.values() if isinstance(axis, MemoryAxis)]
CHAIN = ["duration", "capacity", "updating", "careers"]
WINDOW, FEW = "solver:window=20", "solver:capacity=3"


def bench(agents, axes, out):
    return run_bench(enter(agents), axes, INLINE, out, quick=True, is_baseline=True)


def ends(results, agent, axis):
    entry = results["agents"][agent]["axes"][axis]
    return entry["t50_low"], entry["t50_high"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("memory")


@pytest.fixture(scope="module")
def results(out):
    return bench([WINDOW, FEW, "random", "hasty"], CHAIN, out)


@pytest.mark.parametrize(
    ("agent", "axis", "limit"),
    [(WINDOW, "duration", 20), (WINDOW, "updating", 20), (FEW, "capacity", 3), (FEW, "careers", 3)],
)
def test_an_axis_recovers_what_an_agent_keeps(results, agent, axis, limit):
    low, high = ends(results, agent, axis)
    assert limit - 2 <= low <= limit < high <= limit + 3


def test_an_agent_without_memory_stops_on_the_first_rung_and_scores_nothing(results):
    for entry in results["agents"]["hasty"]["axes"].values():
        assert (entry["t50"], entry["t50_high"], entry["score"]) == (None, 1, 0)
        assert len(entry["lengths"]) == 1


def test_the_tables_give_units_and_the_report_gives_curves(results, out):
    assert "| capacity (facts) |" in (out / "tables.md").read_text()
    page = (out / "report.html").read_text()
    assert "that each measure of memory is read from" in page and "the age or load at which" in page


def test_the_assistant_axis_recovers_a_window_in_characters(tmp_path, no_report):
    agent = "forgetful:window_chars=40000"
    results = bench([agent, "idle"], ["assistant-duration"], tmp_path)
    low, high = ends(results, agent, "assistant-duration")
    assert 25_000 < low <= 40_000 < high < 60_000
    assert all(x["simulated"] for x in results["agents"].values())


def test_every_rung_is_a_fit_evaluation_and_the_top_one_passes_the_longest():
    for axis in MEMORY_AXES:
        assert axis.rungs[-1] >= axis.longest
        for rung in axis.rungs:
            axis.at(rung).check_for_evaluation()


def test_each_axis_and_each_pilot_has_its_own_seeds():
    blocks = {axis.block + pilot for axis in AXES.values() for pilot in (0, 1)}
    assert len(blocks) == 2 * len(AXES)
