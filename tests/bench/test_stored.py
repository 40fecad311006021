"""Folders of earlier protocols open whole, say what they are, and never mix with new ones."""

import shutil
from pathlib import Path

import pytest
from command import contents, refusal, run

from longtask.analysis import read_runs
from longtask.core.runs import RunFolder
from longtask.runner.engines import INLINE
from longtask.suites.bench.competitors import enter
from longtask.suites.bench.run import run_bench

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = {1: FIXTURES / "format-1" / "bench", 2: FIXTURES / "format-2" / "bench"}


@pytest.mark.parametrize("protocol", STORED)
def test_an_old_folder_opens_whole_under_its_protocol_and_does_not_resume(
    protocol, tmp_path, capsys
):
    folder = shutil.copytree(STORED[protocol], tmp_path / "old")
    assert len(read_runs(folder)) == len(RunFolder.open(folder).records())
    assert f"protocol {protocol}" in run(capsys, "analyze", folder, "--out", tmp_path / "report")
    again = "bench", "--agent", "hasty", "--axis", "reasoning", "--quick", "--out", folder
    assert f"a run of protocol {protocol}" in refusal(capsys, *again)
    assert contents(folder) == contents(STORED[protocol])


def test_old_and_new_records_of_one_agent_are_not_pooled(tmp_path, no_report):
    run_bench(enter(["hasty"]), ["reasoning"], INLINE, tmp_path, quick=True)
    runs = read_runs(STORED[1], tmp_path)
    assert sorted(runs.groupby("agent", observed=True).size()) == sorted(
        len(RunFolder.open(folder).records()) for folder in (STORED[1], tmp_path)
    )
