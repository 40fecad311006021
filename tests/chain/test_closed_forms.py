"""Hazards that follow from the rules by arithmetic."""

import math

import gymnasium as gym
import numpy as np
import pytest
from playing import PLAIN

from longtask.envs import Action
from longtask.train import evaluate


def assert_hazard(records, expected, skip=0):
    """Within four standard errors. ``skip`` leaves out first steps at which nothing can fail."""
    exposure = (np.minimum(records.progress + 1, records.length) - skip).sum()
    error = math.sqrt(expected * (1 - expected) / exposure)
    assert error < expected / 20
    assert (~records.success).sum() / exposure == pytest.approx(expected, abs=4 * error)


@pytest.mark.parametrize(
    ("agent", "settings", "expected"),
    [
        ("hasty", {"clarity": 0.7}, 0.3),
        ("hasty", {"clarity": (0.45, 0.85)}, 0.35),
        ("hasty:fumble=0.2", {}, 0.2 * 3 / 4),
        ("thinker", {"trap_kinds": 2}, 2 / 32),
        # A trap's lure takes 70% of votes, and the right option a third of the rest.
        ("hasty", {"clarity": 0.7, "trap_kinds": 8}, 0.75 * 0.3 + 0.25 * 0.9),
        ("checker", {"trap_kinds": 2, "irreversible_share": 0.15}, 2 / 32 * 0.15),
        ("careful", {"trap_kinds": 2, "irreversible_share": 0.15, "blind_share": 0.02}, 0.00125),
    ],
)
def test_hazard_matches_the_rules(agent, settings, expected):
    assert_hazard(evaluate(agent, episodes=8000, **PLAIN | settings), expected)


class NeverReads:
    def predict(self, observation, state, episode_start, deterministic):
        return np.where(observation[:, 17] > 0, Action.SUBMIT, observation[:, :4].argmax(1)), None


def test_changes_arrive_at_their_rate():
    records = evaluate(NeverReads(), episodes=8000, **PLAIN | {"changes_per_minute": 0.1})
    # n changes in the minute before a step cancel out with chance (1 + 3 (-1/3)^n) / 4.
    assert_hazard(records, 0.75 * (1 - math.exp(-0.1 * 4 / 3)), skip=1)


def test_requests_arrive_at_their_rate_and_expire_after_five_minutes():
    records = evaluate(NeverReads(), episodes=8000, **PLAIN | {"requests_per_minute": 0.1})
    assert records.world_seconds.min() > 300
    assert_hazard(records, 1 - math.exp(-0.1), skip=5)


@pytest.mark.parametrize("gap", [1, 4, 16])
def test_without_memory_recall_steps_are_a_guess(gap):
    assert_hazard(evaluate("hasty", "LongTaskRecall-v0", gap=gap, episodes=4000), 3 / 16, skip=gap)


def test_steps_have_the_stated_properties():
    observations, _ = gym.make_vec("LongTask-v0", 40_000).reset(seed=0)
    clarity, kind, irreversible = observations[:, 8:11].T
    assert irreversible.mean() == pytest.approx(0.15, abs=0.007)
    assert np.quantile(clarity, [0, 0.5, 1]) == pytest.approx([0.45, 0.65, 0.85], abs=0.005)
    assert np.bincount((kind * 32).astype(int)) == pytest.approx([1250] * 32, abs=150)
    assert np.bincount(observations[:, :4].argmax(1)) == pytest.approx([10_000] * 4, abs=350)


def test_a_range_of_lengths_is_log_uniform():
    lengths = evaluate("hasty", length=(2, 31), episodes=20_000).length
    octaves = np.bincount(np.log2(lengths).astype(int))[1:]
    assert (lengths.min(), lengths.max()) == (2, 31)
    assert octaves == pytest.approx([5000] * 4, abs=250)
