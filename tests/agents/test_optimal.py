import gymnasium as gym
import numpy as np
import pytest

from longtask.agents import make_agent
from longtask.agents.optimal import Certificate, Optimal
from longtask.agents.optimal.policy import PLANNED_STEPS
from longtask.agents.optimal.returns import returns
from longtask.agents.optimal.votes import COST_PER_SECOND, LOSSES, least_loss, thinking
from longtask.core.errors import CannotPlay, LongTaskError
from longtask.core.seeds import evaluation_seed
from longtask.envs.chain import layout
from longtask.envs.chain.actions import Action
from longtask.runner.config import EnvConfig
from longtask.train.evaluation import evaluate

CALM = "LongTaskCalm-v0"


def optimal(**settings):
    return Optimal(gym.make(CALM, **settings))


def error(values):
    return np.std(values, ddof=1) / np.sqrt(len(values))


def play_one(agent, env, seed):
    """The sum of rewards, the actions and the last info, one observation at a time."""
    observation, _ = env.reset(seed=seed)
    state, total, actions, done = None, 0.0, [], False
    while not done:
        action, state = agent.predict(observation, state)
        observation, reward, done, _, info = env.step(action)
        total += reward
        actions.append(action)
    return total, actions, info


@pytest.mark.parametrize(
    ("settings", "episodes"),
    [
        ({}, 8000),
        ({"length": 8}, 60_000),
        # With clear votes a return varies little, so that an error of seconds in the model shows.
        ({"length": 12, "kinds": 8, "clarity": 1.0, "blind_share": 0.0}, 40_000),
        ({"length": 12, "kinds": 8, "clarity": 1.0, "blind_share": 0.2, "asks": 4}, 40_000),
        ({"length": 6, "kinds": 8, "clarity": 1.0, "irreversible_share": 1.0, "asks": 1}, 40_000),
    ],
)
def test_the_computed_value_is_the_simulated_value(settings, episodes):
    agent = optimal(**settings)
    best = agent.certificate()
    records = evaluate(agent, CALM, episodes=episodes, **settings)
    earned = agent.returns(records)
    assert earned.mean() == pytest.approx(best.value, abs=3.5 * error(earned))
    failures = episodes * (1 - best.success)
    assert (~records.success).sum() == pytest.approx(failures, abs=3.5 * np.sqrt(abs(failures)))
    assert best.value <= best.upper_bound


def test_no_scripted_agent_earns_more_on_the_same_tasks():
    agent = optimal()
    earned = agent.returns(evaluate(agent, CALM, episodes=2000))
    for rival in ("rememberer", "careful", "thrifty", "careful:lead=4,verify_every=4", "checker"):
        regret = earned - agent.returns(evaluate(rival, CALM, episodes=2000))
        assert regret.mean() > 3 * error(regret), rival


def test_the_gap_is_under_three_percent():
    best = optimal().certificate()
    assert 0 < best.gap < 0.03 * best.upper_bound


def test_with_nothing_to_go_wrong_it_only_does_the_steps():
    settings = {"length": 10, "clarity": 1.0, "trap_kinds": 0}
    by_hand = 10 * 0.1 - 0.003 * (10 + 6 / 60)
    best = optimal(**settings).certificate()
    assert (best.value, best.upper_bound) == pytest.approx((by_hand, by_hand))
    total, actions, _ = play_one(optimal(**settings), gym.make(CALM, **settings), seed=0)
    assert (total, len(actions)) == (pytest.approx(by_hand), 11)


def test_the_bound_is_the_easier_games_value_by_hand():
    # One irreversible step, which is a trap one time in four: a dry run pays, and reveals all.
    settings = {"kinds": 4, "trap_kinds": 1, "irreversible_share": 1.0, "clarity": 1.0, "asks": 0}
    bound = optimal(**settings).certificate(1).upper_bound
    assert bound == pytest.approx(0.1 - 0.003 * (3 + 1 + 6 / 60))


@pytest.mark.parametrize("care", [8, 16])
def test_thinking_costs_what_simulated_votes_cost_and_nearly_the_least_possible(care):
    table, rng, runs = thinking(0.6, 0.6), np.random.default_rng(0), 20_000
    votes = rng.choice(4, (runs, 80), p=[0.6, *[0.4 / 3] * 3])
    tallies = (votes[..., None] == np.arange(4)).cumsum(1, dtype=np.int8)
    ranked = np.sort(tallies, 2)
    paid = (ranked[..., 3] - ranked[..., 2] >= table.lead[care, 0]).argmax(1)
    wrong = (tallies[np.arange(runs), paid].argmax(1) != 0).sum()
    assert 6 * paid.mean() == pytest.approx(table.seconds[care, 0], abs=4 * 6 * error(paid))
    expected = runs * table.error[care, 0]
    assert wrong == pytest.approx(expected, abs=4 * np.sqrt(expected))
    waited = np.maximum(6 + 6 * paid, rng.uniform(60, 300, runs))
    assert waited.mean() == pytest.approx(table.reply_seconds[care, 0], abs=4 * error(waited))
    loss = COST_PER_SECOND * table.seconds[care, 0] + LOSSES[care] * table.error[care, 0]
    assert 0.95 * loss < least_loss(0.6, LOSSES[[care]], np.array([1e9]))[0, 0] <= loss


@pytest.mark.parametrize(
    ("name", "env_id", "settings"),
    [
        ("optimal", CALM, {"length": (1, 24), "kinds": 8, "blind_share": 0.2}),
        ("thinker", "LongTask-v0", {"length": 12, "irreversible_share": 0.4}),
        ("careful", CALM, {"length": 6, "minutes_per_step": 3, "extra_minutes": 0}),
        ("thinker", CALM, {"length": 8, "reward": "success"}),
    ],
)
def test_returns_from_records_are_the_rewards_of_a_single_env(name, env_id, settings):
    env = gym.make(env_id, **settings)
    agent = make_agent(name, env)
    records = evaluate(name, env_id, episodes=60, **settings)
    stepped = [play_one(agent, env, evaluation_seed(0) + index)[0] for index in range(60)]
    assert 0 < records.success.sum() < 60
    assert returns(records, env.unwrapped.settings) == pytest.approx(stepped)


def test_an_unscored_task_has_no_return():
    records = evaluate("hasty", CALM, episodes=2).assign(success=[True, None])
    with pytest.raises(LongTaskError, match="wasn't scored"):
        optimal().returns(records)


def test_it_does_a_known_house_rule_at_once_and_forgets_it_with_the_episode():
    agent = optimal()
    seen, _ = gym.make(CALM).reset(seed=0)
    seen[layout.SUPPORT : layout.SUPPORT + 4] = 1, 0, 0, 0
    answered = seen.copy()
    answered[layout.MARK : layout.MARK + 4] = -1, -1, 1, -1
    _, state = agent.predict(answered)
    assert agent.predict(seen, state)[0] == Action.DO_2
    assert agent.predict(seen, state, np.array([True]))[0] != Action.DO_2


def test_it_finishes_tasks_longer_than_its_plan_and_than_the_envs_length():
    settings = {"clarity": 1.0, "kinds": 4, "trap_kinds": 1, "asks": 1}
    records = evaluate(
        optimal(**settings), CALM, episodes=20, length=PLANNED_STEPS + 100, **settings
    )
    assert records.success.mean() >= 0.9
    assert (records.world_seconds < 62 * records.length).all()


def test_a_certificate_needs_one_length_within_the_plan():
    with pytest.raises(LongTaskError, match="give the length"):
        optimal(length=(2, 48)).certificate()
    with pytest.raises(LongTaskError, match="1,024"):
        optimal().certificate(PLANNED_STEPS + 1)


def test_predict_refuses_what_is_not_its_own():
    with pytest.raises(LongTaskError, match="20 values"):
        optimal().predict(np.zeros(7))
    with pytest.raises(LongTaskError, match="state must be"):
        optimal().predict(np.zeros((2, 20)), np.zeros(2))


@pytest.mark.parametrize(
    ("world", "reason"),
    [
        (EnvConfig("LongTask-v0"), "changes of requirement"),
        (EnvConfig("LongTaskRecall-v0"), "recall"),
        (EnvConfig("LongTaskCareer-v0"), "career"),
        (EnvConfig("LongTaskMemoryEasy-v0"), "keyed facts"),
        (EnvConfig(CALM, {"practice": True}), "practice"),
        (EnvConfig(CALM, noise="low"), "noise"),
        (EnvConfig(CALM, deadline=3), "deadline"),
        (EnvConfig(CALM, latency=1), "latency"),
        (EnvConfig(CALM, {"reward": "success"}), "reward"),
        (EnvConfig(CALM, {"minutes_per_step": 3}), "time limit"),
        (EnvConfig(CALM, {"clarity": 0.3}), "clarity"),
        (EnvConfig(CALM, {"trap_kinds": 9}), "traps"),
    ],
)
def test_a_world_outside_the_model_is_refused_with_the_reason(world, reason):
    with pytest.raises(CannotPlay, match=reason):
        make_agent("optimal", world.make())


def test_a_certificates_class_is_imported_from_beside_the_agent():
    assert Optimal.certificate.__annotations__["return"] is Certificate
