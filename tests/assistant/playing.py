"""Ways to drive the assistant world, shared by its tests and its benchmarks."""

import copy
import json

import gymnasium as gym

import longtask  # noqa: F401

CAPABILITIES = ("execution", "search", "adaptability", "time", "ambiguity", "planning")
DIFFICULTIES = ("easy", "medium", "hard")


def make(**settings):
    return gym.make("LongTaskAssistant-v1", **settings)


def call(tool, /, **args):
    return json.dumps({"tool": tool, "args": args})


def do(env, tool, /, **args):
    """Make one call and return the observation."""
    return env.step(call(tool, **args))[0]


def finish(env, **args):
    """Reply to the user and return the step's info."""
    return env.step(call("user.reply", **args))[4]


def steps(env, agent, seed, **options):
    """Play an episode, yielding (action, observation, info). The first action is None."""
    agent = copy.copy(agent)
    if hasattr(agent, "bind"):
        agent.bind(env)
    observation, info = env.reset(seed=seed, options=options)
    yield None, observation, info
    state, ended = None, False
    while not ended:
        action, state = agent.predict(observation, state)
        observation, _, ended, _, info = env.step(action)
        yield action, observation, info


def outcomes(env, agent, seed, **options):
    """The last info of each task of an episode."""
    return [info for _, _, info in steps(env, agent, seed, **options) if "is_success" in info]


def outcome(env, agent, seed, **options):
    return outcomes(env, agent, seed, **options)[-1]


def failures_and_exposure(infos):
    failures = sum(not info["is_success"] for info in infos)
    return failures, sum(min(info["progress"] + 1, info["task_length"]) for info in infos)
