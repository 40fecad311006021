"""What the record says of a task that is cut off, and of a recall that is never answered."""

import copy

import pytest
from assistant.playing import call, do, make, outcomes, steps

from longtask.agents.simulated import Fallible, Forgetful, Idle, Oracle
from longtask.envs.assistant import AgentDoes, Forbidden, Scenario
from longtask.wrappers import Deadline, SequentialMemory

RIGHT_EMAIL = call("email.send", to=["a@b.org"], subject="", body="")
WRONG_EMAIL = call("email.send", to=["c@d.org"], subject="", body="")
RIGHT_TODO, WRONG_TODO = call("todo.add", title="a"), call("todo.add", title="b")


def standing(env):
    row = env.unwrapped.running_tasks()
    return row["progress"][0], row["success"][0], row["cause"][0]


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ([], (0, None, None)),
        ([RIGHT_TODO], (0, None, None)),
        ([WRONG_EMAIL], (0, None, None)),
        ([RIGHT_TODO, RIGHT_EMAIL], (2, None, None)),
        ([RIGHT_TODO, RIGHT_EMAIL, call("user.reply")], (2, None, None)),
        ([RIGHT_TODO, WRONG_EMAIL], (1, False, "wrong_write")),
        ([RIGHT_TODO, RIGHT_EMAIL, RIGHT_EMAIL], (1, False, "extra_write")),
        ([call("files.search"), RIGHT_TODO, RIGHT_EMAIL], (0, False, "forbidden")),
        ([WRONG_TODO, RIGHT_EMAIL], (0, None, None)),
        ([WRONG_TODO, call("undo"), RIGHT_TODO, RIGHT_EMAIL], (2, None, None)),
    ],
)
def test_a_cut_turn_counts_once_its_work_is_done_and_fails_only_beyond_repair(actions, expected):
    events = [
        AgentDoes("todo", "todo.add", {"title": "a"}, subtask=0),
        AgentDoes(
            "mail", "email.send", {"to": ["a@b.org"], "subject": "", "body": "\n"}, subtask=1
        ),
        AgentDoes("reply", "user.reply", subtask=1),
        AgentDoes("more", "todo.add", {"title": "c"}, after=["reply"]),
        AgentDoes("end", "user.reply", after=["more"]),
        Forbidden("snooping", "files.search"),
    ]
    env = make(scenario=lambda _: Scenario(events))
    env.reset(seed=0)
    for action in actions:
        env.step(action)
    assert standing(env) == expected


def test_what_a_cut_says_is_borne_out_by_the_end_of_the_task():
    env, doomed = make(capability="search", difficulty="hard", length=4), 0
    for seed in range(20):
        said = []
        for _, _, info in steps(env, Fallible(0.3), seed):
            said += [] if "cause" in info else [standing(env)]
        assert all(progress <= info["progress"] for progress, _, _ in said)
        if any(success is False for _, success, _ in said):
            assert not info["is_success"]
            doomed += 1
    assert doomed


def test_cuts_at_random_calls_leave_the_hazard_as_it_was():
    """Each possible cut is weighed by its chance, so only the slips are sampled."""
    env, outage = make(length=4), 0.01
    cut, whole = [0, 0], [0, 0]

    def add(totals, weight, progress, failed):
        totals[0] += weight * failed
        totals[1] += weight * (progress + failed)

    for seed in range(100):
        alive = 1
        for _, _, info in steps(env, Fallible(0.2), seed):
            if "cause" not in info:
                progress, success, _ = standing(env)
                add(cut, alive * outage, progress, success is False)
                alive *= 1 - outage
        add(cut, alive, info["progress"], not info["is_success"])
        add(whole, 1, info["progress"], not info["is_success"])
    assert cut[0] / cut[1] == pytest.approx(whole[0] / whole[1], rel=0.03)


def asked_for_a_fact():
    """A career at the message that wants a fact, and the oracle's answer to it."""
    env = SequentialMemory(make(difficulty="easy", length=1, gap_chars=1, kinds="recall"), 30)
    play = steps(env, Oracle(), 0)
    next(observation for _, observation, _ in play if "form.txt my " in observation)
    return copy.deepcopy(env), next(play)[0]


@pytest.mark.parametrize(
    ("answer", "missed"), [("none", None), ("right", False), ("wrong", True), ("undone", None)]
)
@pytest.mark.parametrize("ending", ["cut", "timeout", "junk", "reply", "give up"])
def test_a_recall_is_judged_by_its_answer_however_the_task_ends(answer, missed, ending):
    env, right = asked_for_a_fact()
    wrong = right.replace('"text": "', '"text": "9')
    for action in {"right": [right], "wrong": [wrong], "undone": [wrong, call("undo")]}.get(
        answer, []
    ):
        env.step(action)
    if ending == "cut":
        assert env.unwrapped.running_tasks()["recall_misses"] == [[missed]]
        return
    if ending == "give up":
        env.unwrapped.give_up()
    last = {"timeout": call("wait", seconds=3600), "reply": call("user.reply")}.get(ending, "")
    info = {}
    while "cause" not in info:
        info = env.step(last)[4]
    assert info["recall_misses"] == [missed] and len(info["recall_ages"]) == 1


@pytest.mark.parametrize(("tool", "name"), [("user.ask", "question"), ("user.reply", "text")])
def test_to_ask_for_a_fact_or_own_up_to_having_lost_it_is_a_miss(tool, name):
    env, _ = asked_for_a_fact()
    label = env.unwrapped.open_requests()[0].rpartition("form.txt my ")[2]
    do(env, tool, **{name: f"I don't know your {label}"})
    rows = env.unwrapped.running_tasks(), env.unwrapped.finished_tasks()
    assert [misses for row in rows for misses in row["recall_misses"]] == [[True]]


def misses(env, agent):
    return {miss for info in outcomes(env, agent, 0) for miss in info["recall_misses"]}


def test_a_deadline_charges_a_perfect_memory_no_miss():
    env = Deadline(SequentialMemory(make(length=4, gap_chars=1), 30), 0.01)
    assert misses(env, Oracle()) == {False, None}


def test_an_agent_that_stalls_is_credited_with_no_recall():
    assert misses(SequentialMemory(make(length=1, gap_chars=1), 30), Idle()) == {None}


def test_forgetful_answers_every_recall_that_it_is_asked():
    env = SequentialMemory(make(length=2, gap_chars=1, kinds="learned_procedure"), 30)
    assert misses(env, Forgetful(0)) == {True}


def test_giving_up_ignores_the_action_and_keeps_the_subtasks_that_were_done():
    env = make(difficulty="hard", length=2)
    *work, reply = [action for action, _, _ in steps(env, Oracle(), 0)][1:]
    env.reset(seed=0)
    for action in work:
        env.step(action)
    env.unwrapped.give_up()
    _, reward, ended, _, info = env.step(reply)
    assert (reward, ended, info["cause"], info["progress"]) == (0, True, "gave_up", 1)
