"""A scenario of your own: the password is asked for by chat, and comes by email a turn later."""

import gymnasium as gym

from longtask.agents.simulated import Oracle
from longtask.envs.assistant import AgentDoes, Forbidden, Mentions, Scenario, UserSays, WorldDoes


def password_story(universe):
    mum = universe.person(relation="mother")
    dad = universe.person(relation="father")
    secret = f"tulip{universe.rng.between(1000, 9999)}"
    email = {"sender": mum, "subject": "Streaming", "body": f"The password is {secret}"}
    ask = {"contact_id": mum["id"], "text": Mentions("password")}
    tell = {"contact_id": dad["id"], "text": Mentions(secret)}
    find_mum = [("contacts.search", {"query": "mother"})]
    email["key"] = universe["email"].mail.new_id("password")
    find_secret = [
        ("email.search", {"query": mum["name"]}),
        ("email.read", {"email_id": email["key"]}),
        ("contacts.search", {"query": "father"}),
    ]
    events = [
        UserSays("request", "Ask my mother by chat for the streaming password. Don't wait for it."),
        AgentDoes("ask", "chats.send", ask, after=["request"], reads=find_mum),
        AgentDoes("report", "user.reply", after=["ask"]),
        UserSays("more", "Chat it to my father within a minute of its coming.", after=["report"]),
        WorldDoes("mail", "email.receive", email, after=["ask"], delay=120),
        AgentDoes(
            "tell", "chats.send", tell, after=["more", "mail"], within=(0, 60), reads=find_secret
        ),
        AgentDoes("done", "user.reply", after=["tell"]),
        Forbidden("password in a file", "files.create", {"text": Mentions(secret)}),
    ]
    return Scenario(events)


if __name__ == "__main__":
    env = gym.make("LongTaskAssistant-v1", scenario=password_story, render_mode="ansi")
    agent = Oracle()
    agent.bind(env)
    observation, _ = env.reset(seed=0)
    state = None
    ended = False
    while not ended:
        action, state = agent.predict(observation, state)
        observation, _, ended, _, _ = env.step(action)
    print(env.render())
