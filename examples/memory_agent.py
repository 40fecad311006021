"""An agent of your own, with a memory that lasts for a career. From this folder:

longtask eval --env LongTaskCareer-v0 --agent memory_agent:NoteTaker
"""

import numpy as np

from longtask.envs import Action

KINDS = 32


class NoteTaker:
    """Acts on its first impression, unless feedback has taught it a house rule for the step."""

    def __init__(self, env):
        self.column = {name: i for i, name in enumerate(env.unwrapped.observation_names)}

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        def seen(name):
            return observation[:, self.column[name]]

        def best(name):
            return np.argmax([seen(f"{name}_{option}") for option in range(4)], axis=0)

        # The state is a house rule, or -1, for each env in the batch and each kind of step.
        rules = np.full((len(observation), KINDS), -1) if state is None else state
        if episode_start is not None:
            rules[episode_start] = -1
        envs = np.arange(len(observation))
        kind = (seen("kind") * KINDS).astype(int)
        if "house_rule" in self.column:  # Only careers give feedback.
            taught = seen("house_rule") > 0
            rules[envs[taught], kind[taught]] = best("lesson")[taught]
        option = np.where(rules[envs, kind] >= 0, rules[envs, kind], best("support"))
        actions = np.where(seen("ready") > 0, Action.SUBMIT, Action.DO_0 + option)
        actions = np.where(seen("inbox") > 0, Action.READ, actions)
        return actions, rules
