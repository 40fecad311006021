import html
import json
import re

from longtask.analysis.reports.page import render_page
from longtask.analysis.reports.transcripts import text_sections
from longtask.core.runs import RunFolder
from longtask.runner.config import EnvConfig
from longtask.runner.eval_run import run_eval


def test_evals_report_gives_each_failed_tasks_request_what_was_done_and_what_was_wanted(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("longtask.runner.store.Store.write_report", lambda store: None)
    config = EnvConfig("LongTaskAssistant-v1", {"tasks": 3, "length": 2, "difficulty": "easy"})
    summary = run_eval("fallible:error_rate=0.5", config, episodes=2, out=tmp_path)
    sections = {section.title: section for section in text_sections(RunFolder.open(tmp_path))}
    page = html.unescape(render_page("", [sections["What went wrong"]]))

    assert 0 < summary["failures"] < 6
    for label in ("The request", "What the agent did", "What was wanted"):
        assert page.count(f">{label}<") == summary["failures"]
    (traces,) = (tmp_path / "traces").iterdir()
    for trace in map(json.loads, traces.read_text().splitlines()):
        for failure in trace["failures"]:
            failed = trace["tasks"][failure["position"]]
            assert re.match(rf"#{failed['progress'] + 1}\. ", failure["request"])
            assert (
                f"seed {trace['seed']}, position {failure['position']}: {failed['cause']}" in page
            )
            assert all(text in page for text in (failure["request"], *failure["wanted"]))
