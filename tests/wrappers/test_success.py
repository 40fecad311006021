"""On other people's envs, a rule gives the true success or is refused for one that does."""

import re

import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np
import popgym  # noqa: F401
import pytest
from foreign import Counter, play

from longtask.core.errors import CannotMeasure
from longtask.wrappers import AsTask, Deadline, SequentialMemory, vector
from longtask.wrappers.success import check_reported

NAMED_RULES = ["info", "survived", "rewarded", "terminated"]


def follow(path):
    """A policy that plays these actions, and then the last of them again."""
    return lambda world, seen, step: path[min(step, len(path) - 1)]


def swing(world, seen, step):
    return 2 * (seen[1] >= 0)


def balance(world, seen, step):
    _, speed, angle, spin = world.state
    return int(0.1 * speed + angle + 0.3 * spin > 0)


def sweep(world, seen, step):
    return np.argwhere(world.hidden_grid == 0)[0]


def taxi(world, seen, step):
    """Follows a shortest path, found from the env's own table of transitions."""
    frontier = [(action, seen) for action in range(6)]
    visited = set()
    for first, state in frontier:
        for action in [first] if state == seen else range(6):
            _, reached, reward, _ = world.P[state][action][0]
            if reward == 20:
                return first
            if reached not in visited and reached != seen:
                visited.add(reached)
                frontier.append((first, reached))
    raise AssertionError("no path")


def at_the_goal(world):
    cell = world.grid.get(*world.agent_pos)
    return cell is not None and cell.type == "goal"


def swept(world):
    return not (world.hidden_grid == 0).any()


def upright(world):
    return world.steps_beyond_terminated is None


# For each env: its settings, a skilled policy, and the truth, read from the env's own state.
CASES = {
    "CartPole-v1": ({"max_episode_steps": 60}, balance, upright),
    "MountainCar-v0": ({}, swing, lambda world: world.state[0] >= 0.5),
    "MountainCarContinuous-v0": (
        {"max_episode_steps": 150},
        lambda world, seen, step: np.float32([swing(world, seen, step) - 1]),
        lambda world: world.state[0] >= 0.45,
    ),
    "Acrobot-v1": (
        {"max_episode_steps": 150},
        lambda world, seen, step: 2 * (seen[5] > 0),
        lambda world: world._terminal(),
    ),
    "FrozenLake-v1": ({"is_slippery": False}, follow([1, 1, 2, 1, 2, 2]), lambda x: x.s == 15),
    "CliffWalking-v1": ({"max_episode_steps": 30}, follow([0, *[1] * 11, 2]), lambda x: x.s == 47),
    "Taxi-v4": ({}, taxi, lambda world: len(set(list(world.decode(world.s))[2:])) == 1),
    "MiniGrid-Empty-5x5-v0": ({"max_steps": 20}, follow([2, 2, 1, 2]), at_the_goal),
    "MiniGrid-DistShift1-v0": (
        {"max_steps": 40},
        follow([1, 2, 2, 0, *[2] * 6, 0, 2]),
        at_the_goal,
    ),
    "popgym-PositionOnlyCartPoleEasy-v0": ({}, balance, upright),
    "popgym-MineSweeperEasy-v0": ({}, sweep, swept),
}


def won_minesweeper(rewards, infos, terminated):
    return terminated and rewards[-1] > 0


def verdicts(name, rule):
    """The rule's verdicts and the truth, over episodes of a random and of a skilled agent."""
    settings, skilled, truth = CASES[name]
    env = AsTask(gym.make(name, disable_env_checker=True, **settings), rule)
    env.action_space.seed(0)
    judged = []
    for seed in range(8):
        seen, info = env.reset(seed=seed)
        step = 0
        over = False
        while not over:
            action = skilled(env.unwrapped, seen, step) if seed % 2 else env.action_space.sample()
            seen, _, terminated, truncated, info = env.step(action)
            step += 1
            over = terminated or truncated
        judged.append((info["is_success"], bool(truth(env.unwrapped)), info["cause"]))
    check_reported([cause for *_, cause in judged], rule)
    assert {true for _, true, _ in judged} == {True, False}
    return [(verdict, true) for verdict, true, _ in judged]


def is_right_or_refused(name, rule, tried):
    """Follow each refusal's advice until a rule is taken. All that are taken must be right."""
    tried.add(rule)
    try:
        judged = verdicts(name, rule)
    except CannotMeasure as refusal:
        advised = set(re.findall(r"--success (\w+) if", str(refusal))) & set(NAMED_RULES)
        assert advised or "module:function" in str(refusal)
        outcomes = [is_right_or_refused(name, other, tried) for other in sorted(advised - tried)]
        return any(outcomes)
    assert all(verdict == true for verdict, true in judged), (rule, judged)
    return True


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("rule", NAMED_RULES)
def test_a_rule_gives_the_true_success_or_advice_that_does(name, rule):
    found_a_rule = is_right_or_refused(name, rule, set())
    assert found_a_rule == ("MineSweeper" not in name)


def test_a_function_judges_what_no_named_rule_can():
    judged = verdicts("popgym-MineSweeperEasy-v0", won_minesweeper)
    assert all(verdict == true for verdict, true in judged)


def test_a_function_is_named_by_its_module(tmp_path, monkeypatch):
    rule = "def paid(rewards, infos, terminated):\n    return rewards == [1] * len(infos)\n"
    (tmp_path / "own_rule.py").write_text(rule)
    monkeypatch.syspath_prepend(tmp_path)
    assert play(AsTask(Counter(), "own_rule:paid"))[-1][-1]["is_success"]
    with pytest.raises(ValueError, match="must return true or false"):
        play(AsTask(Counter(), lambda rewards, *_: sum(rewards)))
    with pytest.raises(ValueError, match=r"called as function\(rewards, infos, terminated\)"):
        play(AsTask(Counter(), lambda episode: True))


class Reacher(Counter):
    """Touches its goal at step 2 only, and plays on until it is truncated."""

    def step(self, action):
        *result, _ = super().step(action)
        return *result, {"success": np.float32(len(self.taken) == 2)}


def reacher(limit):
    return gym.wrappers.TimeLimit(Reacher(ends_at=99), limit)


@pytest.mark.parametrize(
    ("rule", "limit", "success"),
    [
        ("any:success", 5, True),
        ("any:success", 1, False),
        ("info:success", 5, False),
        ("info:success", 2, True),
    ],
)
def test_a_key_counts_at_the_last_step_or_at_any(rule, limit, success):
    assert play(AsTask(reacher(limit), rule))[-1][-1]["is_success"] == success
    for mode in ("NextStep", "SameStep"):
        envs = gym.vector.SyncVectorEnv([lambda: reacher(limit)], autoreset_mode=mode)
        envs = vector.TrackTasks(vector.AsTask(envs, rule))
        envs.reset()
        for _ in range(2 * limit + 1):
            envs.step([0])
        assert set(envs.finished_tasks()["success"]) == {success}


@pytest.mark.parametrize(("steps", "success"), [(1, False), (3, True)])
def test_a_success_at_any_step_counts_if_it_came_before_the_deadline(steps, success):
    env = Deadline(AsTask(reacher(9), "any:success"), 1, steps=steps)
    assert play(env)[-1][-1]["is_success"] == success


@pytest.mark.parametrize(
    ("rule", "advice"),
    [("info", "--success info:success"), ("any:sucess", "--success any:success")],
)
def test_a_key_that_the_env_lacks_is_refused_for_the_one_that_it_has(rule, advice):
    with pytest.raises(ValueError, match=advice):
        play(AsTask(reacher(5), rule))


def test_a_key_that_no_episode_gives_is_refused_and_one_given_only_on_success_is_not():
    cause = play(AsTask(reacher(5), "any:arrived"))[-1][-1]["cause"]
    with pytest.raises(ValueError, match="no episode's info had 'arrived'"):
        check_reported([cause, "error", cause], "any:arrived")
    check_reported([cause, "success"], "any:arrived")


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ({"task_length": 9, "progress": 4}, "censored"),
        ({"progress": 4}, "censored"),
        ({"task_length": 3, "progress": 1}, "timeout"),
        ({"progress": 1}, "timeout"),
        ({}, "unreported"),
    ],
)
def test_running_out_of_time_fails_a_task_unless_nobody_could_have_finished(counts, cause):
    class Telling(Counter):
        def step(self, action):
            return *super().step(action)[:4], counts

    def make():
        return gym.wrappers.TimeLimit(Telling(ends_at=99), 4)

    assert play(AsTask(make()))[-1][-1]["cause"] == cause
    assert play(SequentialMemory(make(), 2))[3][-1]["cause"] == cause


def test_a_reward_may_be_an_array_of_one_number():
    env = gym.wrappers.TransformReward(Counter(), lambda reward: np.array([-reward]))
    assert play(SequentialMemory(AsTask(env, "terminated"), 2))[-1][-1]["is_success"]
