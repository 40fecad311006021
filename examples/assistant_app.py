"""An app of your own, and a task that uses it."""

import gymnasium as gym

from longtask.envs.assistant import AgentDoes, App, Scenario, ToolError, UserSays, read, write


class Heating(App):
    name = "heating"

    def __init__(self, universe):
        super().__init__(universe)
        self.rooms = universe.table("room", key="name")
        for name in ("kitchen", "study", "attic"):
            self.rooms.put({"name": name, "celsius": universe.rng.between(15, 19)})

    @read
    def search(self, query: str = "") -> dict:
        """The rooms and their temperatures."""
        return self.rooms.search(query)

    @write
    def set(self, room: str, celsius: int) -> dict:
        """Set a room's temperature."""
        if not 5 <= celsius <= 30:
            raise ToolError("the boiler works from 5 to 30 degrees")
        return self.rooms.update(room, celsius=celsius)


def warm_the_study(universe):
    study = universe["heating"].rooms.get("study")
    warmer = {"room": "study", "celsius": study["celsius"] + 2}
    events = [
        UserSays("request", "Make the study two degrees warmer."),
        AgentDoes("warm", "heating.set", warmer, after=["request"], reads=[("heating.search", {})]),
        AgentDoes("report", "user.reply", after=["warm"]),
    ]
    return Scenario(events)


if __name__ == "__main__":
    env = gym.make("LongTaskAssistant-v1", apps=[Heating], scenario=warm_the_study)
    env.reset(seed=0)
    print(env.step('{"tool": "heating.search"}')[0])
    print(env.step('{"tool": "heating.set", "args": {"room": "study", "celsius": 40}}')[0])
    print(env.step('{"tool": "user.reply"}')[0])
