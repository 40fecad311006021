"""The benchmark's report at a laptop's width, with every baseline on every axis."""

from itertools import combinations

from browser import inspect_page

from longtask.analysis.reports.page import Section, write_page
from longtask.suites.bench import plots, tables
from longtask.suites.bench.protocol import AXES
from longtask.suites.bench.results import baselines, rows


def test_no_table_of_the_baselines_needs_a_scroll_bar(tmp_path):
    found = tables.all_tables(baselines() | {"differences": []}, list(AXES.values()))
    write_page(tmp_path / "page.html", "Baselines", [Section(x, [table]) for x, table in found])
    page = inspect_page(tmp_path / "page.html", width=1100)
    assert max(table.shape[1] for _, table in found) >= 8 and not page["overflows"]
    assert "50% horizon" in page["text"] and "half-life" not in page["text"].lower()


def test_the_profile_names_every_baseline_legibly():
    ours, names = rows(baselines()), ["deadlines", "memory", "search"]
    figure = plots.profile({"careful": ours["careful"]}, ours, names)
    figure.draw_without_rendering()
    for axes, axis in zip(figure.axes, names, strict=True):
        scored = {
            x for x, row in ours.items() if row["axes"].get(axis, {}).get("score") is not None
        }
        assert {text.get_text().split(" (")[0] for text in axes.texts} == scored
        boxes = [text.get_window_extent() for text in axes.texts]
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all("simulated" in text.get_text() for text in figure.axes[2].texts)
