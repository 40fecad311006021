"""The two ids that make every demand at once."""

import gymnasium as gym
import pytest
from playing import trajectory

from longtask.analysis import hazard
from longtask.train import evaluate
from longtask.wrappers import Noise

FULL = "LongTaskFull-v0"
HARD = "LongTaskFullHard-v0"
QUIET = {"action_failure": 0, "corruption": 0, "distractors_per_minute": 0}


@pytest.mark.parametrize(("env_id", "episodes"), [(FULL, 200), (HARD, 50)])
def test_only_an_agent_that_remembers_gets_far_unless_it_plays_the_twin(env_id, episodes):
    traits = gym.make(env_id).unwrapped.traits
    assert traits.floor is None
    assert hazard(evaluate(traits.solver, env_id, episodes=episodes)).high < 0.002
    assert hazard(evaluate("careful", env_id, episodes=episodes)).low > 0.1
    twin = evaluate("careful", env_id, episodes=episodes, **traits.twin)
    assert (twin.cause == "forgot").mean() < 0.1


def test_the_hard_id_has_the_noise_of_the_level_low():
    quiet = gym.make(HARD, **QUIET)
    own = [trajectory(gym.make(HARD), seed, 100) for seed in range(5)]
    assert own != [trajectory(quiet, seed, 100) for seed in range(5)]
    assert own == [trajectory(Noise(quiet, "low"), seed, 100) for seed in range(5)]


def test_a_bad_rate_of_noise_is_refused():
    with pytest.raises(ValueError, match="corruption must be a number"):
        gym.make(HARD, corruption=2)
