"""The manual's code runs, and its transcript is real."""

import re
from pathlib import Path

import gymnasium as gym
from assistant.playing import outcome

from longtask.agents.simulated import Oracle
from longtask.envs import assistant

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_transcript_is_what_the_first_example_gives():
    exec(blocks("assistant.md", "python")[0], names := {})
    outcome(names["env"], Oracle(), 68)
    shown = blocks("assistant.md", "text")[0].splitlines()
    pattern = ".*".join(re.escape(line.removesuffix(" ...")) for line in shown)
    assert re.search(pattern, names["env"].render(), re.DOTALL)


def test_the_oracle_plays_each_extension():
    kind, app, story = blocks("assistant-extending.md", "python")
    for code in (kind, app, story):
        exec(code, names := {"gym": gym, **vars(assistant)})
        assert outcome(names["env"], Oracle(), 0)["is_success"]


def test_the_natural_preset_is_a_career_by_itself():
    exec(blocks("assistant-natural.md", "python")[0], names := {})
    assert names["info"]["task_length"] == 12
    assert names["env"].unwrapped.conditions.tasks == 24
