import datetime as dt
import zipfile

import numpy as np
import pandas as pd
import pytest
import simulated as sim
from hypothesis import given, settings
from hypothesis import strategies as st

from longtask.analysis import analyze, read_dates, read_runs
from longtask.analysis.readers import text as limits
from longtask.core.errors import LongTaskError

HEAD = "agent,length,success\n"
ROWS = [["é", 1.5, 1], ["NA", 1200, 0]]


def write(folder, text, name="runs.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def rows(runs):
    return runs[["agent", "length", "success"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "é,1.5,1\nNA,1200,0",
        "\ufeffAgent; Length ;SUCCESS\r\né;1,5;TRUE\r\n;;\r\nNA;1.200;no\r\n",
        'Runs\n\nAlias\tHuman minutes\tscore_binarized\ne\u0301 \t1.5\t1.0\nNA\t"1,200"\t0%\n',
        ",model,length,success,\n0,é,1.5,yes,\n,model,length,success,\n1,NA,1.2E+03,FAIL,\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert rows(read_runs(write(tmp_path, text))) == ROWS


def test_every_format_gives_the_same_runs(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["who", "length", "success"]).astype({"success": bool})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", startrow=2, startcol=1, index=False)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_json(tmp_path / "a.json", orient="records")
    assert rows(read_runs(*tmp_path.iterdir(), columns={"agent": "Who"})) == ROWS * 4


def test_parquet_types_of_other_writers(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["agent", "length", "success"])
    path = tmp_path / "a.parquet"
    frame.assign(agent=frame.agent.str.encode("utf-8")).astype({"length": "f2"}).to_parquet(path)
    assert rows(read_runs(path)) == ROWS
    frame.assign(length=pd.to_timedelta(frame.length, "min")).to_parquet(path)
    with pytest.raises(LongTaskError, match="is a duration"):
        read_runs(path)


def test_counts_become_runs_and_blank_outcomes_are_reported(tmp_path):
    runs = read_runs(write(tmp_path, "agent,length,n_successes,n_runs\na,1,2,3\na,5,0,2\n"))
    assert (list(runs["success"]), runs["task_id"].nunique()) == ([1, 1, 0, 0, 0], 2)
    result = analyze(read_runs(write(tmp_path, HEAD + "a,1,1\na,2,\nb,2,N/A\n")))
    assert list(result.tables["agents"]["unscored"]) == [1, 1]
    assert any("a: 1 of 2 runs have no outcome" in note for note in result.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + '\na,"1,234",1', r"row 3, column 'length': '1,234' could be 1234 or 1.234"),
        ("agent;length;success\na;1.234;1", "row 2, column 'length'.*--decimal"),
        (HEAD + "a,1,5,1", "row 2 has 4 cells"),
        (HEAD + 'a,1,1\n"a,2,1\nb,3,1', "row 3.*quotes"),
        (HEAD + "a,1,maybe", "row 2, column 'success': 'maybe' is not true"),
        (HEAD + "a,1,85", "not a score from 0 to 1"),
        (HEAD + "a,0,1", "not a length above 0"),
        (HEAD + ",1,1", "column 'agent': the agent is missing"),
        (HEAD + "a,1,1\na,2,0\nTotal,3,1", "row 4.*a row of totals"),
        (HEAD, "has no rows"),
        ("", "has no header"),
        ("agent,minutes,won\na,1,1", "found 'agent', 'minutes'.*--column success=HEADER"),
        ("model,status\na,success", "row 1: no column holds success"),
        (HEAD + "a,1,1\nSource: us,,", "row 3, column 'length': the length is missing"),
        ("task,success\na,1\nTotal,1", "row 3.*a row of totals"),
        ("agent,success\na,1\n```", "row 3 has only '```'"),
        ("agent,task,success\na,q,1\nSource: us,,", "row 3.*the task_id is missing"),
        ("task,success\na,P", "'P' is not true"),
        ("agent,length,Length,success\na,1,2,1", "two columns"),
        ("agent,length,success,runs\na,1,1,4", "looks like a count of runs"),
        ("agent,length,successes,runs\na,1,5,4", "more than the runs"),
        ("agent,length,successes,runs\na,1,5,1e12", "the limit is 20,000,000"),
        ("agent,length,success,progress\na,200,1,100", "short for a success.*--column progress="),
    ],
)
def test_bad_tables_name_the_place_and_the_cause(tmp_path, text, message):
    with pytest.raises(LongTaskError, match=message):
        read_runs(write(tmp_path, text))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"a": ' + "[" * 100_000, "is nested over 100"),
        ("a.jsonl", '\n{"agent": [], "length": 1, "success": 1}', "row 1.*not a single value"),
        ("a.xlsx", "text", "not a readable workbook"),
        ("a.parquet", "text", "not a readable Parquet"),
    ],
    ids=range(4),
)
def test_damaged_files(tmp_path, name, text, message):
    with pytest.raises(LongTaskError, match=message):
        read_runs(write(tmp_path, text, name))


def test_size_limits_hold_before_reading(tmp_path, monkeypatch):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(limits.MAX_TEXT_BYTES + 1)
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 2**21)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**20)
    for path in tmp_path.iterdir():
        with pytest.raises(LongTaskError, match="the limit for this kind of file"):
            read_runs(path)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text('a1.,;"\n\r\x00 e-%', max_size=25), st.floats(1e-6, 1e9))
def test_any_text_is_read_or_refused_and_numbers_survive(tmp_path_factory, noise, length):
    folder = tmp_path_factory.getbasetemp()
    comma = repr(length).replace(".", ",")
    assert rows(read_runs(write(folder, f"agent;length;success\na;{comma};1"))) == [
        ["a", length, 1]
    ]
    try:
        runs = read_runs(write(folder, HEAD + "a,1," + noise))
    except LongTaskError as error:
        assert "row " in str(error)
    else:
        assert (runs["length"] > 0).all()


def test_episodes_that_are_there_twice_are_pointed_out():
    def notes(*changes):
        first = sim.episodes(np.random.default_rng(0), 0.1, count=20, seed=np.arange(20))
        parts = [first.assign(task_id=first["seed"]).assign(**change) for change in changes]
        found = analyze(pd.concat(parts), bootstrap=0).notes
        return [note[:10] for note in found if "the seed of another" in note]

    assert notes({}, {}) == ["a: 20 runs"]
    assert not notes({}, {"seed": np.arange(20, 40)})
    assert not notes({}, {"agent": "b"})
    assert not notes({"train_steps": 0}, {"train_steps": 9})
    assert not notes({"position": 0}, {"position": 1})


@pytest.mark.parametrize(
    "text",
    [
        *("2024-05-13", "2024/5/13", "20240513", "2024-05-13T10:00:00Z", "13.05.2024", "5/13/24"),
        *("13 May 2024", "Monday, May 13th, 2024", "13-May-24", "45425", "5/13/2024 3:00 PM"),
    ],
)
def test_date_spellings(tmp_path, text):
    expected = {"3.10": dt.date(2024, 5, 13)}
    assert read_dates(write(tmp_path, f"date:\n  3.10: {text}\n  b:\n", "d.yaml")) == expected
    assert read_dates(write(tmp_path, f"Model;Release date\n3.10;{text}\n")) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 03/04/2024", "row 1.*--date-order"),
        ("a: 13/04/2024\nb: 04/13/2024", "differs in that"),
        ("a: 2024-05", "not a whole date"),
        ("a: 2024-02-30", "not a whole date"),
        ("a: 2024-01-01\na: 2024-01-02", "row 2.*already has"),
        ("[" * 99, "nested over"),
    ],
)
def test_unclear_dates_are_refused(tmp_path, text, message):
    with pytest.raises(LongTaskError, match=message):
        read_dates(write(tmp_path, text, "d.yaml"))


def test_other_rows_or_a_flag_settle_the_order_of_a_date(tmp_path):
    assert read_dates(write(tmp_path, "a: 03/04/2024\nb: 13/04/2024", "d.yml"))["a"].month == 4
    assert read_dates(write(tmp_path, "a: 03/04/2024", "d.yml"), "mdy")["a"].month == 3
