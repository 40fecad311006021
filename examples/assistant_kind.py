"""A kind of subtask of your own, chained with the built-in ones.

longtask eval --env LongTaskAssistant-v1 --agent oracle --set kinds=assistant_kind:parking,time
"""

import gymnasium as gym

from longtask.agents.simulated import Oracle
from longtask.envs.assistant import Builder


def parking(builder: Builder) -> None:
    def plant(person, topic):
        (code,) = builder.codes(1)
        builder.chat(person, f"My parking code for {topic} is {code}.", days_ago=3)
        return code

    who = builder.someone()  # Reads as "the manager of the courier of the order in #2".
    topic, code, others = builder.among_near_misses(who, plant)
    builder.read("chats.search", query=f"{topic} {who['name']}")  # How the oracle finds it.
    builder.find(f"the {topic} parking code of {who}", code, rivals=others)
    builder.role(who, "the person whose parking code you found in {}")


if __name__ == "__main__":
    env = gym.make("LongTaskAssistant-v1", kinds=[parking, "time"], render_mode="ansi")
    agent = Oracle()
    agent.bind(env)
    observation, _ = env.reset(seed=0)
    state = None
    ended = False
    while not ended:
        action, state = agent.predict(observation, state)
        observation, _, ended, _, _ = env.step(action)
    print(env.render())
