"""``AsTask``'s rules, and the rows that ``TrackTasks`` makes of any vector env."""

import gymnasium as gym
import numpy as np
import pytest
from foreign import Counter, play

from longtask.core.records import make_table
from longtask.wrappers import AsTask, vector

MODES = ["NextStep", "SameStep", "Disabled"]


def rows_of(envs, *names):
    columns = envs.finished_tasks()
    table = make_table(columns).append_column("slot", [np.asarray(columns["slot"])])
    return [tuple(row.values()) for row in table.select(names).to_pylist()]


def run(envs, steps, choose):
    envs.reset(seed=5)
    for _ in range(steps):
        _, _, terminated, truncated, _ = envs.step(choose())
        mode = getattr(envs.unwrapped, "autoreset_mode", envs.metadata["autoreset_mode"])
        if mode.value == "Disabled" and (done := terminated | truncated).any():
            envs.reset(options={"reset_mask": done})
    return envs


def failed(**more):
    return {"is_success": False, "cause": "failure", **more}


def won(**more):
    return {"is_success": True, "cause": "success", **more}


@pytest.mark.parametrize(
    ("rule", "ends_at", "last", "expected"),
    [
        ("survived", 3, {}, failed(task_length=5, progress=2)),
        ("survived", 5, {}, failed(task_length=5, progress=4)),
        ("survived", 9, {"progress": 0.5}, won(task_length=5, progress=5)),
        ("rewarded", 1, {"reward": 0.2, "progress": 0.5}, won()),
        ("rewarded", 1, {"reward": -1, "is_success": True}, failed()),
        ("terminated", 3, {"reward": -1}, won()),
        ("terminated", 9, {"reward": -1}, failed(cause="timeout")),
        ("info:done", 3, {"done": np.array([1]), "progress": 0.5}, won(done=1)),
        ("info:done", 3, {"done": False}, failed(done=False)),
        ("any:done", 3, {"done": True}, won(done=True)),
        ("any:done", 9, {}, failed(cause="unreported")),
        ("rewarded", 9, {"reward": 0}, failed(cause="timeout")),
        ("info", 3, {"is_success": np.float32(1)}, won()),
        ("info", 3, {"is_success": True, "task_length": 7}, won(task_length=7, progress=7)),
        ("info", 3, failed(cause="fell", progress=1), failed(cause="fell", progress=1)),
        ("info", 9, {}, failed(cause="unreported")),
    ],
)
def test_each_rule_judges_as_it_says(rule, ends_at, last, expected):
    def make():
        return gym.make("Counter-v0", ends_at=ends_at, last=last, max_episode_steps=5)

    assert play(AsTask(make(), rule))[-1][-1] == expected
    envs = vector.AsTask(gym.vector.SyncVectorEnv([make]), rule)
    envs.reset()
    infos = [envs.step([0])[-1] for _ in range(min(ends_at, 5))][-1]
    assert {key: x[0] for key, x in infos.items() if key[0] != "_"} == expected


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({}, "--success survived"),
        ({"is_success": "false"}, "must be true or false"),
        ({"is_success": False, "progress": 0.5}, "the steps done right"),
        ({"is_success": False, "progress": 4, "task_length": 3}, "more than the task's length"),
        ({"is_success": False, "progress": 12, "task_length": 25}, "more than the steps played"),
        ({"is_success": True, "progress": 100}, "more than the steps played"),
        ({"is_success": True, "progress": 100, "task_length": 400}, "in the same steps"),
    ],
)
def test_a_missing_or_senseless_outcome_is_refused(last, message):
    with pytest.raises(ValueError, match=message):
        play(AsTask(Counter(last=last)))
    with pytest.raises(ValueError, match=message):
        envs = gym.vector.SyncVectorEnv([lambda: Counter(last=last)])
        run(vector.TrackTasks(envs), 3, lambda: [0])


@pytest.mark.parametrize("inside", [True, False])
@pytest.mark.parametrize("mode", MODES)
def test_an_autoreset_is_no_step_of_a_task(mode, inside):
    def make(ends_at):
        env = gym.make("Counter-v0", ends_at=ends_at, max_episode_steps=4)
        return AsTask(env, "survived") if inside else env

    envs = gym.vector.SyncVectorEnv([lambda: make(3), lambda: make(9)], autoreset_mode=mode)
    envs = vector.TrackTasks(envs if inside else vector.AsTask(envs, "survived"))
    rows = rows_of(
        run(envs, 15, lambda: [0, 0]), "slot", "success", "length", "progress", "actions"
    )
    assert set(rows) == {(0, False, 4, 2, 3), (1, True, 4, 4, 4)} and len(rows) >= 7
    assert rows_of(envs, "slot") == []


def test_a_partial_reset_censors_only_its_own_tasks():
    envs = gym.make_vec("Counter-v0", 3, ends_at=4, max_episode_steps=9)
    envs = run(vector.TrackTasks(vector.AsTask(envs, "survived")), 2, lambda: [0] * 3)
    options = {"reset_mask": np.array([False, True, False])}
    for _ in range(2):
        envs.reset(seed=[None, 50, None], options=options)
    for _ in range(4):
        envs.step([0] * 3)
    assert rows_of(envs, "slot", "seed", "cause", "length", "progress") == [
        (1, 6, "censored", 9, 2),
        (0, 5, "failure", 9, 3),
        (2, 7, "failure", 9, 3),
        (1, 50, "failure", 9, 3),
    ]


def test_optional_columns_come_from_the_last_info():
    recall = {"recall_ages": [3, 9], "recall_misses": [False, True], "recall_chance": 0.75}
    last = failed(kind="search", target=np.zeros(2), position=4, **recall)
    envs = run(vector.TrackTasks(gym.make_vec("Counter-v0", 1, last=last)), 3, lambda: [0])
    assert rows_of(envs, "kind", "target", "position", *recall) == [
        ("search", None, None, *recall.values())
    ]


def test_cartpoles_own_batch_is_judged():
    envs = gym.make_vec("CartPole-v1", 64, max_episode_steps=9)
    envs = run(vector.TrackTasks(vector.AsTask(envs, "survived")), 9, lambda: np.ones(64, int))
    rows = rows_of(envs, "success", "length", "progress", "actions")
    assert len(rows) == 64 and set(rows) == {(False, 9, 7, 8), (False, 9, 8, 9), (True, 9, 9, 9)}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["LongTask-v0", "LongTaskCareer-v0"])
def test_our_batch_and_its_single_envs_give_the_same_rows(name, mode):
    def rows(envs):
        random = np.random.default_rng(0)
        envs = run(vector.TrackTasks(envs), 120, lambda: random.integers(16, size=6))
        columns = "slot", "success", "length", "progress", "cause", "actions", "position"
        return rows_of(envs, *columns, *["seed", "task_id", "answer"] * (mode != "SameStep"))

    batch = rows(gym.make_vec(name, 6, autoreset_mode=mode))
    singles = gym.make_vec(name, 6, "sync", {"autoreset_mode": mode})
    assert len(batch) > 20 and batch == rows(singles)
    assert batch == rows(gym.vector.VectorWrapper(gym.make_vec(name, 6, autoreset_mode=mode)))


def test_a_users_wrapper_has_the_last_word_on_our_batch():
    class Lenient(gym.vector.VectorWrapper):
        def step(self, actions):
            *rest, infos = self.env.step(actions)
            return *rest, infos | {"is_success": infos["_is_success"]} if infos else infos

    random = np.random.default_rng(0)
    envs = vector.TrackTasks(Lenient(gym.make_vec("LongTask-v0", 8)))
    rows = rows_of(run(envs, 60, lambda: random.integers(16, size=8)), "success", "cause")
    assert len(rows) > 8 and set(rows) == {(True, "success")}
