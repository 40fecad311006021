"""Draws the manual's picture of each chain id, and its plots from two training runs.

python benchmarks/pictures.py [--hazard RUN] [--whole-task RUN]

The runs are the first of the training tutorial, and that of `make demo`.
"""

import argparse
from pathlib import Path

import gymnasium as gym
from PIL import Image

from longtask.agents import make_agent
from longtask.analysis.reports.page import figure_bytes
from longtask.analysis.reports.run_report import write_run_report

OUT = Path(__file__).parent.parent / "docs" / "img"
SCENES = {
    "longtask": ("LongTask-v0", "careful"),
    "calm": ("LongTaskCalm-v0", "optimal"),
    "realtime": ("LongTaskRealtime-v0", "checker"),
    "recall": ("LongTaskRecall-v0", "hasty"),
    "career": ("LongTaskCareer-v0", "rememberer"),
    "nines": ("LongTaskNines-v0", "thrifty"),
}

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--hazard", metavar="RUN")
parser.add_argument("--whole-task", metavar="RUN")
args = parser.parse_args()

for name, (env_id, agent_name) in SCENES.items():
    env = gym.make(env_id, render_mode="rgb_array")
    agent, state = make_agent(agent_name, env), None
    observation, info = env.reset(seed=1)
    for _ in range(130):
        action, state = agent.predict(observation, state)
        observation, _, _, _, info = env.step(action)
        if info:
            break
    Image.fromarray(env.render()).save(OUT / f"{name}.png", optimize=True)
for name, run, plot in (
    ("hazard", args.hazard, "hazard"),
    ("whole-task", args.whole_task, "causes"),
):
    if run:
        (OUT / f"{name}.png").write_bytes(figure_bytes(write_run_report(run)[plot], "png"))
