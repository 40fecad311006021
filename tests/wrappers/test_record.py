"""``RecordEpisodes``."""

import copy
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from playing import trajectory

from longtask import wrappers
from longtask.analysis import read_runs
from longtask.core.records import SCHEMA
from longtask.wrappers import RecordEpisodes

WRITER = """
import sys, gymnasium as gym
from longtask.wrappers import RecordEpisodes, record
record.FLUSH_SECONDS, record.PART_ROWS = 0, 5
env = RecordEpisodes(gym.make("LongTask-v0", length=1), sys.argv[1], agent=sys.argv[2])
for seed in range(10**6):
    env.reset(seed=seed)
    env.step(0)[2] or env.step(15)
    print(seed, flush=True)
"""


def test_every_task_of_a_career_gets_a_row(tmp_path):
    env = RecordEpisodes(gym.make("LongTaskCareer-v0"), tmp_path, agent="mine")
    infos = [step[-1] for step in trajectory(env, 5, 600)[1:] if step[-1]]
    env.close()
    rows = pd.read_parquet(tmp_path)
    assert list(rows) == SCHEMA.names and len(infos) > 8
    columns = rows[["success", "length", "progress", "cause", "position"]]
    assert columns.to_numpy().tolist() == [list(info.values()) for info in infos]
    assert set(rows.agent + rows.env) == {"mineLongTaskCareer-v0"} and set(rows.seed[:8]) == {5}
    assert len(read_runs(tmp_path)) == len(rows)


def test_the_twin_writes_the_same_rows(tmp_path):
    singles = gym.vector.SyncVectorEnv(
        [lambda: RecordEpisodes(gym.make("LongTask-v0"), tmp_path / "a")] * 20
    )
    batch = wrappers.vector.RecordEpisodes(gym.make_vec("LongTask-v0", 20), tmp_path / "b")
    for envs in (singles, batch):
        envs.reset(seed=0)
        for actions in np.random.default_rng(0).integers(16, size=(200, 20)):
            envs.step(actions)
        envs.close()
    a, b = (pd.read_parquet(tmp_path / x).sort_values("seed", ignore_index=True) for x in "ab")
    assert len(a) > 100
    pd.testing.assert_frame_equal(a, b)


def test_copies_and_specs_write_no_row_twice(tmp_path):
    env = RecordEpisodes(gym.make("LongTask-v0", length=2), tmp_path)
    played = trajectory(env, 0)[1:]
    for seed, other in enumerate([copy.deepcopy(env), gym.make(env.spec)], 1):
        played += trajectory(other, seed)[1:]
        other.close()
    env.close()
    seeds = pd.read_parquet(tmp_path).seed
    assert seeds.is_unique and len(seeds) == sum(bool(step[-1]) for step in played)


def test_writers_that_are_killed_leave_every_flushed_row_once(tmp_path):
    writers = {
        name: subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, name], stdout=-1)
        for name in "ab"
    }
    for writer in writers.values():
        assert all(writer.stdout.readline() for _ in range(23))
    time.sleep(0.05)
    for writer in writers.values():
        writer.kill()
        writer.communicate()
    rows = pd.read_parquet(tmp_path)
    for name in writers:
        seeds = sorted(rows.seed[rows.agent == name])
        assert len(seeds) >= 23 and seeds == list(range(len(seeds)))


def test_what_would_spoil_the_record_is_refused(tmp_path):
    with pytest.raises(ValueError, match="Deadline instead"):
        RecordEpisodes(gym.make("LongTask-v0", max_episode_steps=9), tmp_path)
    with pytest.raises(ValueError, match="Deadline instead"):
        envs = gym.make_vec("LongTask-v0", 2, max_episode_steps=9)
        wrappers.vector.RecordEpisodes(envs, tmp_path)
    (tmp_path / "file").write_text("mine")
    with pytest.raises(ValueError, match="is a file"):
        RecordEpisodes(gym.make("LongTask-v0"), tmp_path / "file")
