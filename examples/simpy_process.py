"""A SimPy process of your own in the world: a manager who interrupts every twenty minutes."""

import gymnasium as gym

from longtask.agents import make_agent


def manager(world):
    while True:
        yield world.sleep(20 * 60)
        if world.steps_done < 4:
            world.change_requirement()
        else:
            world.request(seconds=240)


env = gym.make("longtask:LongTaskCalm-v0", length=12, processes=[manager], render_mode="ansi")
agent = make_agent("careful", env)
observation, info = env.reset(seed=0)
terminated = False
while not terminated:
    action, _ = agent.predict(observation)
    observation, reward, terminated, truncated, info = env.step(action)
print(env.render())
print(info)
