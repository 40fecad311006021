"""A command that is unclear is refused, with advice that works."""

import pytest
from command import refusal, run

from longtask.cli import build_parser

pytestmark = pytest.mark.usefixtures("home")


@pytest.mark.parametrize(
    ("flags", "message", "mended"),
    [
        ("--length 1,500", "Write 1500, or 1..500", "--length 1..500"),
        ("--set max_episode_steps=1,000", "as 1000", "--set max_episode_steps=1000"),
        ("--set gap=1 --set gap=2", "gap is given twice", "--set gap=2"),
        ("--seed 0 --seed 1", "--seed is given twice", "--seed 1"),
        ("--noise low --noise high", "--noise is given twice", "--noise low --noise low"),
        ("--noise 0.1", "--noise action_failure=0.1,corruption=0.02", "--noise action_failure=0.1"),
        ("--noise slip=0.1", "action_failure", "--noise action_failure=0.1,corruption=0.02"),
        (
            "--env CartPole-v1 --success survived --set deadline_steps=9",
            "Add --deadline 1",
            "--env CartPole-v1 --success survived --set deadline_steps=9 --deadline 1",
        ),
        (
            "--env CartPole-v1 --success survived --set seconds_per_step=2",
            "Add --latency",
            "--env CartPole-v1 --success survived --set seconds_per_step=2 --latency 3",
        ),
    ],
)
def test_an_unclear_flag_is_refused_with_advice_that_works(flags, message, mended, capsys):
    command = "eval", "--agent", "random", "--episodes", 2
    assert message in refusal(capsys, *command, *flags.split())
    run(capsys, *command, *mended.split())


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ("runs/gone", "no such folder: runs/gone"),
        ("gone", "no such folder"),
        ("gone.py:Agent", "no such file: gone.py"),
        ("mine.py", "as in mine.py:Agent"),
        ("thinker:lead=1,lead=2", "lead is given twice"),
    ],
)
def test_an_agent_that_is_not_found_gets_the_reason(agent, message, capsys):
    assert message in refusal(capsys, "eval", "--agent", agent)


def test_advice_can_be_followed_into_the_same_folder(capsys):
    command = "eval", "--agent", "random", "--env", "CartPole-v1", "--episodes", 2, "--out", "e"
    assert "--success survived" in refusal(capsys, *command)
    run(capsys, *command, "--success", "survived")


def test_several_seeds_add_up_where_a_command_takes_several():
    assert build_parser().parse_args(["train", "--seed", "0", "--seed", "1", "2"]).seed == [0, 1, 2]
