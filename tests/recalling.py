"""Ways to play and read memory tasks that several test files share."""

import gymnasium as gym
import numpy as np

from longtask.agents import make_agent
from longtask.core.records import join_tables, make_table


def first_episodes(agent, env_id, size=100, options=None, wrap=lambda envs: envs, **settings):
    """The records of the first episode in each env of a batch."""
    envs = wrap(gym.make_vec(env_id, size, **settings))
    agent = make_agent(agent, envs)
    observations, _ = envs.reset(seed=0, options=options)
    live = np.ones(size, bool)
    state = None
    tables = []
    while live.any():
        actions, state = agent.predict(observations, state)
        observations, _, over, _, info = envs.step(actions)
        if info:
            ended = envs.unwrapped.finished_tasks()
            tables.append(make_table(ended).filter(live[ended["slot"]]))
        live &= ~over
    return join_tables(tables)


def in_view(hand, name, count=32):
    """The index that a one-hot block of a ``Hand``'s observation marks, if any."""
    marked = [index for index in range(count) if hand[f"{name}_{index}"]]
    assert len(marked) <= 1
    return marked[0] if marked else None
