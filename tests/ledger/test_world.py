"""The ledger's rules, its clock, and what its simulated agents show of it."""

import copy
import pickle
import statistics

import gymnasium as gym
import pytest

from longtask.agents import ModelError, make_agent
from longtask.agents.bookkeepers import ExactBookkeeper, ShownStep
from longtask.core.errors import LongTaskError
from longtask.core.text_env import estimate_tokens
from longtask.envs.ledger.books import Payment, after
from longtask.envs.ledger.wording import as_answer
from longtask.runner.config import EnvConfig
from longtask.runner.text.episode import play_episode
from longtask.runner.text.rows import as_records, failed
from longtask.runner.text.session import TextSession
from longtask.runner.tries import merge_tries
from longtask.train import evaluate
from longtask.wrappers.task_log import TaskLog

LEDGER = "LongTaskLedger-v0"
EASIEST = {"entries": 1, "accounts": 2, "max_amount": 9}


def start(seed=0, **settings):
    env = gym.make(LEDGER, **settings).unwrapped
    return env, env.reset(seed=seed)[0]


def right(observation):
    return ExactBookkeeper().predict(observation)[0]


def verdicts(agent, length, seed=0, **settings):
    """The info of each step of one task that goes on after a mistake."""
    env, observation = start(seed, length=length, on_mistake="continue", **settings)
    player = make_agent(agent, env)
    state = None
    infos = []
    for _ in range(length):
        action, state = player.predict(observation, state)
        observation, _, _, _, info = env.step(action)
        infos.append(info)
    return infos


def share_wrong(infos):
    return statistics.fmean(info["step_mistake"] for info in infos)


def test_entries_worked_out_by_hand():
    entries = [Payment("A", "B", "C", 30), Payment("A", "B", "C", 5), Payment("C", "A", "B", 9)]
    assert after({"A": 50, "B": 50, "C": 0}, entries) == {"A": 20, "B": 54, "C": 26}
    assert after({"A": 1, "B": 4}, [Payment("A", "B", None, 9)]) == {"A": 10, "B": -5}


def test_a_pinned_trajectory():
    env, opening = start(seed=7, entries=2, accounts=3)
    assert opening.partition("Task:\n")[2] == (
        "Step 1 of 20.\n"
        "Balances: A=430, B=214, C=385\n"
        "The richer of A and B pays C 19.\n"
        "The richer of B and C pays A 10."
    )
    assert env.step(right(opening))[0] == (
        "Step 2 of 20.\n"
        "Balances: A=421, B=214, C=394\n"
        "The richer of C and A pays B 62.\n"
        "The richer of B and C pays A 50."
    )


@pytest.mark.parametrize(
    "settings", [{}, EASIEST, {"entries": 200, "accounts": 26, "max_amount": 999_999, "length": 3}]
)
def test_the_oracle_never_fails_even_with_no_time_for_thought(settings):
    settings = {"length": 100, "thinking_tokens": 0, "deadline_seconds": 0.001} | settings
    records = evaluate("oracle", LEDGER, episodes=2, **settings)
    assert records["success"].all() and not records["thoughts"].any()


@pytest.mark.parametrize("settings", [{}, EASIEST, EASIEST | {"entries": 2}])
def test_the_shortcuts_are_right_on_at_most_5_percent_of_steps(settings):
    assert share_wrong(verdicts("stale", 300, **settings)) == 1
    assert share_wrong(verdicts("guess", 300, **settings)) >= 0.95


def test_entries_in_reverse_order_mostly_give_another_result():
    alike = 0
    for seed in range(100):
        step = ShownStep.of(start(seed)[1])
        alike += after(step.balances, step.entries[::-1]) == after(step.balances, step.entries)
    assert alike < 25


def test_late_steps_are_no_harder_than_the_first():
    def spread(observation):
        return statistics.pstdev(ShownStep.of(observation).balances.values())

    first = []
    last = []
    for seed in range(60):
        env, observation = start(seed)
        first.append(spread(observation))
        for _ in range(15):
            observation = env.step(right(observation))[0]
        last.append(spread(observation))
    assert 0.75 < statistics.fmean(last) / statistics.fmean(first) < 1.33


@pytest.mark.parametrize(
    ("reply", "cause"), [("Answer: 1, 2, 3, 4", "wrong"), ("I don't know.", "unreadable")]
)
def test_a_mistake_ends_the_task_with_its_cause(reply, cause):
    env, opening = start()
    second = env.step(right(opening))[0]
    _, reward, terminated, _, info = env.step(reply)
    assert (reward, terminated, info["is_success"]) == (0, True, False)
    assert (info["cause"], info["progress"]) == (cause, 1)
    assert f"Answer: {info['target']}" == right(second)
    assert env.failure().request == second


def test_with_continue_a_step_is_graded_from_the_balances_last_stated():
    env, _ = start(length=4, on_mistake="continue")
    second, *_, first_info = env.step("Answer: 1, 2, 3, 4")
    assert "Balances: A=1, B=2, C=3, D=4" in second and first_info["step_cause"] == "wrong"
    third, *_, second_info = env.step(right(second))
    fourth, *_, third_info = env.step("")
    assert not second_info["step_mistake"] and third_info["step_cause"] == "unreadable"
    assert as_answer(ShownStep.of(fourth).balances) == right(third)
    *_, info = env.step(right(fourth))
    assert (info["is_success"], info["cause"], info["progress"]) == (False, "wrong", 0)


def test_a_task_has_the_same_entries_whatever_the_seed_and_the_answers():
    env, _ = start(on_mistake="continue")
    shown = []
    for seed, reply in [(1, "1, 2, 3, 4"), (2, "")]:
        env.reset(seed=seed, options={"task": 5})
        shown.append(ShownStep.of(env.step(reply)[0]).entries)
    assert shown[0] == shown[1]


def test_thought_past_the_pace_builds_a_backlog_and_makes_answers_late():
    env, observation = start(on_mistake="continue", seconds_per_token=0.1, deadline_seconds=25)
    causes = []
    for tokens in [150, 150, 150, 150, 0, 0]:
        observation, *_, info = env.step("hmm " * tokens + right(observation))
        causes.append(info.get("step_cause"))
        if len(causes) == 2:
            assert observation.startswith("Step 3 of 20. Due in 15 s. Steps waiting: 1.")
    assert causes == [None, None, None, "late", None, None]  # The third is just in time.
    assert (env.world_seconds, info["thoughts"]) == (60, 600)


@pytest.mark.parametrize(("price", "cause"), [(0.02, "late"), (0, "success")])
def test_hidden_reasoning_takes_time_unless_the_clock_is_instant(price, cause):
    agent = "fallible:error_rate=0,think_tokens=600"
    settings = {"length": 1, "deadline_seconds": 10, "seconds_per_token": price}
    [row] = evaluate(agent, LEDGER, episodes=1, **settings).to_dict("records")
    assert (row["cause"], row["thoughts"], row["world_seconds"]) == (cause, 600, 600 * price)


def test_latency_counts_against_the_deadline():
    records = evaluate("oracle", LEDGER, episodes=1, latency=12, deadline_seconds=15)
    assert (records["cause"][0], records["progress"][0]) == ("late", 2)


@pytest.mark.parametrize(("words", "cause"), [(56, "success"), (57, "over_budget")])
def test_the_world_enforces_its_budget_for_thought(words, cause):
    env, opening = start(length=1, thinking_tokens=40)
    assert env.step("hmm " * words + right(opening))[-1]["cause"] == cause


def test_working_inside_the_answer_is_charged():
    env, opening = start(length=1, thinking_tokens=0)
    reply = right(opening).replace("A=", "A=" + "<pays>" * 50)
    free_tokens = env.token_budget().answer
    *_, info = env.step(reply)
    assert (info["cause"], info["thoughts"]) == (
        "over_budget",
        estimate_tokens(reply) - free_tokens,
    )


def test_an_answer_that_lacks_a_balance_is_unreadable_under_any_budget():
    env, opening = start(thinking_tokens=0)
    assert env.step(right(opening).rpartition(",")[0])[-1]["cause"] == "unreadable"


def test_a_table_or_json_is_no_working():
    env, opening = start(length=1, thinking_tokens=0, accounts=26)
    step = ShownStep.of(opening)
    rows = [f"| {name} | {n} |" for name, n in after(step.balances, step.entries).items()]
    assert env.step("\n".join(["| Account | Balance |", "|---|---|", *rows]))[-1]["is_success"]


def test_a_planted_error_is_shown_as_the_agents_own_and_is_no_mistake():
    env, opening = start(planted_errors=1)
    second = env.step(f"My working.\n{right(opening)}")[0]
    shown = as_answer(ShownStep.of(second).balances)
    assert shown != right(opening) and env.rewritten_action() == f"My working.\n{shown}"
    assert env.step(right(second))[-1]["progress"] == 2


def test_the_fallible_agent_errs_as_it_is_set_to():
    def wrong_after(infos, key):
        return share_wrong(infos[at + 1] for at, info in enumerate(infos[:-1]) if info[key])

    agent = "fallible:error_rate=0.8,halving_tokens=50,floor=0.1"
    thoughtful = verdicts(agent, 1000, thinking_tokens=100, **EASIEST)
    assert share_wrong(thoughtful) == pytest.approx(0.3, abs=0.05)
    in_runs = verdicts("fallible:error_rate=0.2,after_error=0.8", 1000, **EASIEST)
    assert wrong_after(in_runs, "step_mistake") == pytest.approx(0.8, abs=0.06)
    misled = verdicts("fallible:error_rate=0,after_planted=1", 300, planted_errors=0.3, **EASIEST)
    assert all(info["step_mistake"] == info["step_planted"] for info in misled)
    assert share_wrong(misled) == pytest.approx(0.3, abs=0.08)
    tiring = verdicts("fallible:error_rate=0,growth=0.002", 500, **EASIEST)
    assert share_wrong(tiring[:100]) < 0.2 and share_wrong(tiring[-100:]) > 0.8


@pytest.mark.parametrize(("systematic", "answers"), [(1, 1), (0, 4)])
def test_systematic_errors_are_the_same_in_every_repeat(systematic, answers):
    agent = f"fallible:error_rate=1,systematic={systematic}"
    records = evaluate(agent, LEDGER, episodes=1, repeats=4, length=1)
    assert records["answer"].nunique() == answers and records["target"].nunique() == 1


class Interrupted(ExactBookkeeper):
    """Is wrong at one step, and meets an outage at the fourth."""

    def __init__(self, wrong_at):
        super().__init__()
        self.wrong_at = wrong_at

    def _reply(self, step):
        if step.position == 3:
            raise ModelError("no answer")
        return "" if step.position == self.wrong_at else super()._reply(step)


@pytest.mark.parametrize(
    ("wrong_at", "progress", "answer"), [(None, 3, None), (1, 1, "unreadable")]
)
def test_a_cut_task_is_unscored_and_keeps_the_steps_that_were_graded(wrong_at, progress, answer):
    watched = []
    config = EnvConfig(LEDGER, {"on_mistake": "continue"})
    played = play_episode(Interrupted(wrong_at), config, 0, 0, watch=watched.append)
    [row] = played.records.to_pylist()
    assert (row["success"], row["cause"], played.traces[0]["error"]) == (None, "error", "no answer")
    assert (row["progress"], row["answer"]) == (progress, answer)
    assert row["step_mistakes"] == [step == wrong_at for step in range(3)]
    assert watched[-1][0]["step_mistakes"] == row["step_mistakes"]


def one_try(*is_right):
    """The record of a task of four steps, which is cut off if it gets fewer answers."""
    session = TextSession(EnvConfig(LEDGER, {"on_mistake": "continue", "length": 4}), 0, 0)
    for each in is_right:
        session.step(right(session.observation) if each else "")
    return as_records(session.rows_if_stopped())


@pytest.mark.parametrize(
    ("first", "second", "is_replaced"),
    [
        ((True, True), (False, True, True, True), True),
        ((False, True), (True, True, True, True), True),
        ((False, False), (True,), False),
    ],
)
def test_no_try_is_kept_or_dropped_for_its_mistakes(first, second, is_replaced):
    merged = merge_tries(one_try(*first), one_try(*second))
    kept = second if is_replaced else first
    assert merged.records["step_mistakes"].to_pylist() == [[not each for each in kept]]
    assert not merged.fell_short


def test_a_hang_after_a_mistake_is_a_mistake_too():
    row = failed(one_try(True, False).to_pylist()[0], "hang")
    assert (row["success"], row["cause"]) == (False, "unreadable")
    assert row["step_causes"] == [None, "unreadable", "hang"]


def test_the_step_at_which_an_agent_gives_up_is_a_mistake():
    session = TextSession(EnvConfig(LEDGER, {"on_mistake": "continue"}), 0, 0)
    session.step("")
    session.give_up("gave_up", "it gave up")
    [row] = session.rows
    assert (row["cause"], row["step_causes"]) == ("unreadable", ["unreadable", "gave_up"])


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vector_env_keeps_each_tasks_graded_steps(mode):
    keywords = {"vector_kwargs": {"autoreset_mode": mode}, "length": 2, "on_mistake": "continue"}
    envs = gym.make_vec(LEDGER, 2, **keywords)
    log = TaskLog(envs)
    observations, _ = log.reset(0, None)
    for _ in range(5):
        first = right(observations[0]) if "Step" in observations[0] else ""
        observations, _, terminated, truncated, infos = envs.step((first, ""))
        log.step(terminated, truncated, infos)
    assert log.take()["step_mistakes"] == [[False, False], [True, True]] * 2


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_has_the_same_future(duplicate):
    env, _ = start(on_mistake="continue", planted_errors=0.5, deadline_seconds=5)
    env.step("hmm " * 900)
    twin = duplicate(env)
    assert [twin.step("hmm") for _ in range(5)] == [env.step("hmm") for _ in range(5)]


def test_lengths_are_drawn_from_a_range():
    lengths = evaluate("oracle", LEDGER, episodes=30, length=(1, 4), **EASIEST)["length"]
    assert set(lengths) == {1, 2, 3, 4}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"entries": 1001}, "entries must be a whole number from 1 to 1,000"),
        ({"accounts": 1}, "accounts must be a whole number from 2 to 26"),
        ({"length": (5, 2)}, "length must be a whole number from 5"),
        ({"length": (1, 2, 3)}, "one number or two"),
        ({"max_amount": 1}, "max_amount"),
        ({"on_mistake": "contine"}, "Did you mean 'continue'"),
        ({"planted_errors": 30}, "at most 1"),
        ({"thinking_tokens": -1}, "thinking_tokens"),
        ({"seconds_per_token": float("nan")}, "seconds_per_token"),
        ({"deadline_seconds": 0}, "above 0"),
        ({"entrys": 3}, "Did you mean 'entries'"),
    ],
)
def test_a_setting_past_its_limit_is_refused(settings, words):
    with pytest.raises(LongTaskError, match=words):
        gym.make(LEDGER, **settings)
