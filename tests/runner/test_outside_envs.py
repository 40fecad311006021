"""Other people's envs run as they are, or are refused with the cause."""

import random

import numpy as np
import pytest
from coin import Coin, survived
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from longtask.analysis import hazard
from longtask.core.errors import LongTaskError
from longtask.core.seeds import benchmark_seed, evaluation_seed, narrow_seed, training_seed
from longtask.runner.actions import check_actions

pytestmark = pytest.mark.usefixtures("home")


class SeedsNumpy(Coin):
    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return 0, {}

    def draw(self):
        return np.random.random()


class CutsSeed(Coin):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed % 2**32)


class IgnoresSeed(Coin):
    def __init__(self):
        self.rng = np.random.default_rng()

    def draw(self):
        return self.rng.random()


class OddInfo(Coin):
    def step(self, action):
        observation, _, *flags, _ = super().step(action)
        return observation, np.ones(1), *flags, {"near": np.zeros(self.np_random.integers(5))}


class SeededOnce(IgnoresSeed):
    chance = 1e-4  # Too rare to show in a few episodes.

    def __init__(self):
        self.rng = np.random.default_rng(0)


class SeededOnceGlobally(Coin):
    def __init__(self):
        random.seed(0)

    def draw(self):
        return random.random()


class WalksAList(Coin):
    def __init__(self):
        self.episode = 0

    def reset(self, *, seed=None, options=None):
        self.episode += 1
        return self.episode % 2, {}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [SeedsNumpy, CutsSeed, IgnoresSeed, OddInfo])
def test_an_outside_env_gives_its_hazard_on_other_episodes_in_each_block(kind, register):
    first, second = (survived(register(kind), episodes=300, seed=seed) for seed in (0, 1))
    assert hazard(first).hazard == pytest.approx(0.1, abs=0.03)
    assert list(first.progress) != list(second.progress)
    assert not set(first.seed) & set(second.seed) and 2**30 <= first.seed.min() < 2**31


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, 2**20 - 1001), st.integers(1, 1000), st.integers(0, 300))
def test_narrow_seeds_keep_training_blocks_and_tests_apart(block, step, segment):
    training = narrow_seed(training_seed(block, segment))
    evaluation, test = narrow_seed(evaluation_seed(block)), narrow_seed(benchmark_seed(block))
    assert training + 4096 <= 2**30 <= evaluation < test - 10**8 and test + 10**8 < 2**31
    assert abs(narrow_seed(evaluation_seed(block + step)) - evaluation) >= 100_000


@pytest.mark.parametrize("kind", [SeededOnce, SeededOnceGlobally, WalksAList])
def test_an_env_that_seeds_itself_once_is_refused(kind, register):
    state = random.getstate()
    with pytest.raises(LongTaskError, match="seeds itself once"):
        survived(register(kind))
    assert kind is SeededOnceGlobally or random.getstate() == state


BOX = spaces.Box(-1, 1, (2,))
NESTED = spaces.Dict(move=BOX, rest=spaces.Tuple([spaces.Discrete(3, start=1), BOX]))


@pytest.mark.parametrize(
    ("space", "good", "bad"),
    [
        (BOX, [[1.0, -1]], [[np.nan, 0]]),
        (BOX, [[1.1, -9]], [[0, 0, 0]]),
        (spaces.Box(0, 0.1, (1,)), [[0.1]], [0.1]),
        (spaces.Box(-np.inf, np.inf, (1,)), [[1e9]], [[np.inf]]),
        (spaces.Discrete(3, start=1), [3], [0]),
        (spaces.Discrete(3), [2], [1.5]),
        (spaces.Discrete(3), [2], [None]),
        (spaces.MultiDiscrete([[2, 3]]), [[[1, 2]]], [[[2, 2]]]),
        (spaces.MultiBinary(2), [[1.0, 0.0]], [[0.5, 0]]),
        (spaces.Text(3), ("ab",), ("abcd",)),
        (
            NESTED,
            {"move": [[0, 0]], "rest": ([1], [[0, 0]])},
            {"move": [[0, 0]], "rest": ([1], [[0, np.nan]])},
        ),
        (NESTED, {"move": [[0, 0]], "rest": ([1], [[0, 0]])}, {"move": [[0, 0]]}),
    ],
)
def test_an_action_that_no_env_can_take_is_refused(space, good, bad):
    check_actions(good, space, 1)
    with pytest.raises(LongTaskError, match="don't fit the env"):
        check_actions(bad, space, 1)


class Nested(Coin):
    observation_space = action_space = NESTED

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return NESTED.sample(), {}

    def step(self, action):
        assert action in NESTED
        return action, *super().step(0)[1:]


def test_dict_and_tuple_spaces_are_played(register):
    assert survived(register(Nested), episodes=40).success.count() == 40


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("method", "message"),
    [
        ({"reset": lambda self: (0, {})}, "seed and options"),
        ({"reset": lambda self, seed=None, options=None: 0}, r"\(observation, info\)"),
        ({"step": lambda self, action: (0, 1.0, True, {})}, "terminated, truncated"),
        ({"step": lambda self, action: ([0, 1], 1.0, False, False, {})}, "observations don't fit"),
    ],
)
def test_an_env_that_is_not_gymnasiums_is_told_the_clause(method, message, register):
    broken = register(type("Broken", (Coin,), method), disable_env_checker=True)
    with pytest.raises(LongTaskError, match=f'clause "spaces".*{message}'):
        survived(broken, episodes=2)
