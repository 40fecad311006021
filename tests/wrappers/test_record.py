"""``RecordEpisodes``."""

import copy
import multiprocessing
import signal
import subprocess
import sys
import threading
import time

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from foreign import Counter, play
from playing import trajectory

from longtask import wrappers
from longtask.analysis import read_runs
from longtask.core.records import SCHEMA
from longtask.wrappers import AsTask, RecordEpisodes

ENVS = {}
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
    rows = rows[rows.cause != "censored"]  # The task that was in play at ``close``.
    assert list(rows)[: len(SCHEMA)] == SCHEMA.names and len(infos) > 8
    columns = rows[["success", "length", "progress", "cause", "position"]]
    assert columns.to_numpy().tolist() == [list(info.values()) for info in infos]
    assert set(rows.agent + rows.env) == {"mineLongTaskCareer-v0"} and set(rows.seed[:8]) == {5}
    assert read_runs(tmp_path).success.notna().sum() == len(rows)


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
    rows = pd.read_parquet(tmp_path)
    assert rows.seed.is_unique and rows.success.notna().sum() == sum(
        bool(step[-1]) for step in played
    )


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


def test_a_task_that_is_cut_off_is_censored(tmp_path):
    env = RecordEpisodes(AsTask(Counter(5), "survived"), tmp_path)
    for seed, steps in enumerate([9, 0, 2, 9, 4]):
        play(env, range(steps), seed)
    env.close()
    rows = pd.read_parquet(tmp_path)[["seed", "cause", "progress", "actions"]]
    assert rows.to_numpy().tolist() == [
        [0, "failure", 4, 5],
        [2, "censored", 2, 2],
        [3, "failure", 4, 5],
        [4, "censored", 4, 4],
    ]


def work(job):
    folder, seed = job
    if folder not in ENVS:
        ENVS[folder] = RecordEpisodes(AsTask(Counter(), "survived"), folder)
    play(ENVS[folder], seed=seed)


def work_and_miss_a_signal(folder):
    """The main thread waits for ever, and another thread takes the signal."""
    for seed in range(3):
        work((folder, seed))
    threading.Timer(0.1, signal.raise_signal, [signal.SIGTERM]).start()
    threading.Event().wait()


def test_a_waiting_worker_still_writes_its_rows_and_ends_on_sigterm(tmp_path):
    context = multiprocessing.get_context("fork")
    worker = context.Process(target=work_and_miss_a_signal, args=[tmp_path])
    worker.start()
    worker.join(60)
    worker.kill()
    assert worker.exitcode == -signal.SIGTERM
    assert sorted(pd.read_parquet(tmp_path).seed) == [0, 1, 2]


@pytest.mark.parametrize("inherited", [False, True])
@pytest.mark.parametrize("ending", ["terminate", "close"])
def test_a_pool_that_never_closes_its_envs_loses_no_row(tmp_path, ending, inherited):
    for seed in range(400, 403 if inherited else 0):
        work((tmp_path, seed))
    pool = multiprocessing.get_context("fork").Pool(2)
    pool.map(work, [(tmp_path, seed) for seed in range(400)])
    getattr(pool, ending)()
    pool.join()
    if inherited:
        ENVS.pop(tmp_path).close()
    assert sorted(pd.read_parquet(tmp_path).seed) == list(range(403 if inherited else 400))


def test_a_file_is_no_place_for_the_record(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(ValueError, match="is a file"):
        RecordEpisodes(gym.make("LongTask-v0"), tmp_path / "file")


def test_a_batch_takes_its_actions_by_gymnasiums_keyword(tmp_path):
    envs = wrappers.vector.RecordEpisodes(gym.make_vec("LongTask-v0", 2), tmp_path)
    envs.reset(seed=0)
    assert len(envs.step(actions=envs.action_space.sample())[0]) == 2
    envs.close()
