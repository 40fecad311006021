"""The shipped baselines, and the pages that show them."""

from itertools import combinations
from pathlib import Path

from browser import inspect_page

from longtask.analysis.reports import tables as forms
from longtask.analysis.reports.page import Section, write_page
from longtask.runner.engines import INLINE
from longtask.suites.bench import plots, tables
from longtask.suites.bench.competitors import enter
from longtask.suites.bench.protocol import AXES, PROTOCOL
from longtask.suites.bench.results import anchors, baselines, rows
from longtask.suites.bench.run import run_bench

EVERY_AXIS = list(AXES.values())


def test_they_are_a_full_run_of_this_protocol_and_give_every_axis_a_scale():
    assert (baselines()["protocol"], baselines()["quick"]) == (PROTOCOL, False)
    assert set(anchors(baselines())) == {axis.name for axis in EVERY_AXIS if not axis.fixed}
    assert {len(group["members"]) for group in baselines()["groups"].values()} == {3}


def test_a_baseline_scores_today_what_the_shipped_data_says(tmp_path, no_report):
    axes = ["reasoning", "recall", "memory"]
    today = run_bench(enter(["careful"]), axes, INLINE, tmp_path, quick=True)
    for axis in axes:
        shipped = baselines()["agents"]["careful"]["axes"][axis]
        entry = today["agents"]["careful"]["axes"][axis]
        assert entry["score_low"] < shipped["score"] < entry["score_high"]


def test_the_manual_shows_the_shipped_data():
    page = (Path(__file__).parents[2] / "docs" / "baselines.md").read_text(encoding="utf-8")
    for title, table in tables.wide(rows(baselines()), "t50", EVERY_AXIS):
        assert f"## {title}\n\n{forms.markdown(table)}" in page


def test_simulated_baselines_are_marked_in_every_table_and_none_needs_a_scroll_bar(tmp_path):
    found = tables.all_tables(baselines() | {"differences": []}, EVERY_AXIS)
    for _, table in found:
        for name in table["Agent"]:
            is_simulated = name.startswith(("idle", "oracle", "fallible", "forgetful"))
            assert ("simulated" in name) == is_simulated
    write_page(tmp_path / "page.html", "Baselines", [Section(x, [table]) for x, table in found])
    assert not inspect_page(tmp_path / "page.html", width=1100)["overflows"]


def test_the_profile_names_every_baseline_legibly():
    shipped = rows(baselines())
    names = ["deadlines", "memory", "duration", "search"]
    figure = plots.profile({"careful": shipped["careful"]}, shipped, names)
    figure.draw_without_rendering()
    for lane, axis in zip(figure.axes, names, strict=True):
        scored = {name for name, row in shipped.items() if row["axes"][axis]["score"] is not None}
        assert {text.get_text().split(" (")[0] for text in lane.texts} == scored
        boxes = [text.get_window_extent() for text in lane.texts]
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
