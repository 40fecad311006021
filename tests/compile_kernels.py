"""Takes one step in a single env and in a batch, which compiles their kernels."""

import gymnasium as gym

# Facts with operations have kernels of their own.
for env_id in ("longtask:LongTask-v0", "longtask:LongTaskCount-v0"):
    for env in (gym.make(env_id), gym.make_vec(env_id, 2)):
        env.reset(seed=0)
        env.step(env.action_space.sample())
