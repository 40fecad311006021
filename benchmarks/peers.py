"""Our speed beside that of other suites, for scale. Each is skipped if it isn't installed.

The envs do different work in a step, so a ratio is not a verdict on either implementation.
"""

import argparse
import importlib
import os
from functools import partial

import gymnasium as gym
import numpy as np
from timing import HEADER, batch_steps, compare, machine, single_steps

NUM_ENVS = 4096
CALLS = 300
SINGLE_CALLS = 5000


def registered(module, env_id):
    importlib.import_module(module)
    return single_steps(gym.make(env_id), SINGLE_CALLS)


def bsuite_env(name):
    import bsuite

    env = bsuite.load_from_id(name)
    env.reset()
    choices = env.action_spec().num_values
    actions = np.random.default_rng(0).integers(choices, size=SINGLE_CALLS).tolist()

    def work():
        for action in actions:
            if env.step(action).last():
                env.reset()
        return len(actions)

    return work


def gymnax_env(name):
    """One compiled call for each step of the batch, as a Python training loop would make."""
    import gymnax
    import jax

    jax.config.update("jax_platforms", "cpu")
    env, parameters = gymnax.make(name)
    keys = [jax.random.split(key, NUM_ENVS) for key in jax.random.split(jax.random.key(0), CALLS)]
    actions = np.random.default_rng(0).integers(env.num_actions, size=(CALLS, NUM_ENVS))
    actions = [jax.numpy.asarray(row) for row in actions]
    step = jax.jit(jax.vmap(partial(env.step, params=parameters)))
    _, state = jax.vmap(partial(env.reset, params=parameters))(keys[0])

    def work():
        nonlocal state
        for key, action in zip(keys, actions, strict=True):
            observations, state, *_ = step(key, state, action)
            observations.block_until_ready()
        return CALLS * NUM_ENVS

    return work


def puffer_env(module, name, **settings):
    """These return the same output arrays at every step, which ours never do."""
    make = getattr(importlib.import_module(f"pufferlib.ocean.{module}.{module}"), name)
    envs = make(num_envs=NUM_ENVS, **settings)
    envs.num_envs = NUM_ENVS
    return batch_steps(envs, CALLS)


SINGLE_PEERS = {
    "Gymnasium CartPole": partial(registered, "gymnasium", "CartPole-v1"),
    "POPGym RepeatPreviousEasy": partial(registered, "popgym", "popgym-RepeatPreviousEasy-v0"),
    "MiniGrid MemoryS7": partial(registered, "minigrid", "MiniGrid-MemoryS7-v0"),
    "bsuite memory_len/10": partial(bsuite_env, "memory_len/10"),
}
BATCH_PEERS = {
    "Gymnasium CartPole": lambda: batch_steps(gym.make_vec("CartPole-v1", NUM_ENVS), CALLS),
    "gymnax MemoryChain": partial(gymnax_env, "MemoryChain-bsuite"),
    "PufferLib CartPole": partial(puffer_env, "cartpole", "Cartpole", report_interval=CALLS),
    "PufferLib Squared": partial(puffer_env, "squared", "Squared"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    if hasattr(os, "sched_setaffinity"):  # Or JAX is charged for threads that only spin.
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(machine())
    env_id = "longtask:LongTask-v0"
    for title, ours, peers in (
        ("One env", single_steps(gym.make(env_id), SINGLE_CALLS), SINGLE_PEERS),
        (f"{NUM_ENVS:,} envs", batch_steps(gym.make_vec(env_id, NUM_ENVS), CALLS), BATCH_PEERS),
    ):
        print(f"\n{title:28} {HEADER}")
        for name, build in peers.items():
            try:
                peer = build()
            except ImportError as error:
                print(f"{name:28} skipped: {error}")
            else:
                print(f"{name:28} {compare(ours, peer, rounds)}", flush=True)
    print("\nThe envs do different work in a step: read these ratios for scale only.")


if __name__ == "__main__":
    main()
