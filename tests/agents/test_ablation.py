"""An agent without its memory, its thinking or its checking."""

import gymnasium as gym
import numpy as np
import pytest

from longtask.agents import make_agent
from longtask.agents.ablation import Ablated
from longtask.analysis import hazard
from longtask.envs import Action
from longtask.train import evaluate


class Eager:
    """Plays the first action that it may, of a list that begins with the remedies."""

    wishes = (Action.PONDER, Action.THINK, Action.TRY_2, Action.ASK, Action.DO_0)

    def predict(self, observation, state, episode_start, deterministic, action_masks):
        return next(action for action in self.wishes if action_masks[action]), state


@pytest.mark.parametrize(
    ("without", "action"),
    [
        ("memory", Action.PONDER),
        ("thinking", Action.TRY_2),
        ("thinking,checking", Action.ASK),
        ("thinking,checking,asking", Action.DO_0),
    ],
)
def test_only_the_named_remedies_are_masked(without, action):
    env = gym.make("LongTask-v0")
    observation, _ = env.reset(seed=0)
    masks = np.ones(len(Action), bool)
    agent = Ablated(Eager(), env, without)
    assert agent.predict(observation, action_masks=masks)[0] == action
    assert masks.all()


def test_a_solver_with_its_memory_wiped_guesses():
    played = evaluate("ablated:of=solver,without=memory", "LongTaskMemoryEasy-v0", episodes=100)
    assert np.concatenate(played.recall_misses).mean() == pytest.approx(0.75, abs=0.04)
    assert hazard(evaluate("solver", "LongTaskMemoryEasy-v0", episodes=100)).failures == 0


@pytest.mark.parametrize(
    ("name", "env_id", "message"),
    [
        ("ablated:of=solver", "LongTask-v0", "name the agent and the remedy"),
        ("ablated:of=solver,without=memry", "LongTask-v0", "Did you mean 'memory'"),
        ("ablated:of=solver,without=thinking", "LongTask-v0", "takes no action_masks"),
        ("ablated:of=random,without=checking", "CartPole-v1", "only the chain ids"),
    ],
)
def test_an_ablation_that_would_change_nothing_is_refused(name, env_id, message):
    with pytest.raises(ValueError, match=message):
        make_agent(name, gym.make(env_id))
