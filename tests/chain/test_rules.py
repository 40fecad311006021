"""Episodes worked out by hand. Both clocks share the rules, so parity can't check them."""

import pytest
from playing import Hand
from pytest import approx

from longtask.envs import Action as A


def at(seconds, event, *arguments):
    def process(world):
        yield world.sleep(seconds)
        getattr(world, event)(*arguments)

    return process


def outcome(hand):
    assert hand.over
    return hand.info["cause"], hand.info["progress"], hand.record["world_seconds"]


def test_right_work_is_paid_at_submit():
    hand = Hand().play("right", "right", "right", A.SUBMIT)
    assert hand.rewards == approx([-0.003, -0.003, -0.003, 0.3 - 0.0003])
    assert hand.info == {"is_success": True, "task_length": 3, "progress": 3, "cause": "success"}
    assert hand.record["cost"] == approx(0.0093)
    assert hand.record["answer"] == hand.record["target"]


def test_sparse_reward_is_one_for_success_alone():
    assert Hand(1, reward="success").play("right", A.SUBMIT).rewards == [0, 1]
    assert Hand(1, reward="success").play("wrong", A.SUBMIT).rewards == [0, 0]


def test_a_mistake_is_silent_until_submit():
    hand = Hand().play("right")
    wrong = (hand.favourite + 1) % 4
    assert not hand.play("wrong", "wrong").over
    assert outcome(hand.play(A.SUBMIT)) == ("slip", 1, 186)
    assert hand.record["answer"] == f"1:{wrong}"
    assert sum(hand.rewards) == approx(-0.0093)


def test_irreversible_steps_bank_right_work_and_end_wrong_work():
    hand = Hand(irreversible_share=1).play("right", "wrong")
    assert hand.rewards == approx([0.097, -0.003])
    assert outcome(hand) == ("slip", 1, 120)


def test_an_irreversible_step_fails_for_an_earlier_mistake():
    hands = (Hand(9, irreversible_share=0.5, seed=seed) for seed in range(20))
    hand = next(hand for hand in hands if not hand["irreversible"]).play("wrong")
    while not hand["irreversible"]:
        hand.play("right")
    assert hand.play("right").info["progress"] == 0


@pytest.mark.parametrize(
    ("action", "seconds"),
    [
        *[(A.DO_2, 60), (A.THINK, 6), (A.PONDER, 48), (A.TRY_1, 180), (A.VERIFY, 60)],
        *[(A.ROLLBACK, 30), (A.ASK, 6), (A.WAIT, 300), (A.READ, 6), (A.SUBMIT, 6)],
    ],
)
def test_each_action_takes_its_time(action, seconds):
    assert Hand().play(action).rewards == approx([-0.003 * seconds / 60])


def test_votes_add_up_from_one_free_vote():
    hand = Hand()
    assert sorted(hand.options("support")) == [15 / 16] * 3 + [1]
    assert sorted(hand.play(A.THINK, A.PONDER).options("support")) == [6 / 16] * 3 + [1]


def test_ponder_is_eight_thinks():
    for seed in range(20):
        one, eight = Hand(clarity=0.5, seed=seed), Hand(clarity=0.5, seed=seed)
        assert (one.play(A.PONDER).observation == eight.play(*[A.THINK] * 8).observation).all()


def test_an_extra_action_leaves_later_luck_alone():
    for seed in range(20):
        plain = Hand(clarity=0.5, seed=seed).play(A.DO_0, A.PONDER)
        longer = Hand(clarity=0.5, seed=seed).play(A.THINK, A.DO_0, A.PONDER)
        assert plain.options("support") == longer.options("support")


def test_rollback_returns_to_the_first_mistake_with_its_option_ruled_out():
    hand = Hand(4).play("right")
    kind, wrong = hand["kind"], (hand.favourite + 1) % 4
    assert hand.play("wrong", "wrong", A.VERIFY)["alarm"]
    hand.play(A.ROLLBACK)
    assert (hand["kind"], hand["alarm"], hand["unchecked"]) == (kind, 0, 0)
    assert hand.options("mark") == [-(option == wrong) for option in range(4)]
    assert outcome(hand.play("right", "right", "right", A.SUBMIT)) == ("success", 4, 456)


def test_rollback_needs_an_alarm():
    hand = Hand(1).play("wrong", A.ROLLBACK, A.SUBMIT)
    assert outcome(hand) == ("slip", 0, 96)


def test_dry_runs_mark_options():
    hand = Hand()
    right, wrong = hand.favourite, (hand.favourite + 1) % 4
    marks = hand.play(A.TRY_0 + wrong, A.TRY_0 + right).options("mark")
    assert (marks[wrong], marks[right]) == (-1, 1)


def test_no_check_sees_a_blind_spot():
    hand = Hand(1, blind_share=1)
    wrong = (hand.favourite + 1) % 4
    assert hand.play(A.TRY_0 + wrong).options("mark")[wrong] == 1
    assert hand.play(A.TRY_0 + hand.favourite).options("mark").count(1) == 1
    assert not hand.play("wrong", A.VERIFY)["alarm"]
    assert outcome(hand.play(A.SUBMIT))[0] == "blind_spot"


def test_thinking_never_escapes_a_trap():
    hand = Hand(1, kinds=1, trap_kinds=1).play(A.PONDER, A.PONDER, "right", A.SUBMIT)
    assert outcome(hand)[:2] == ("trap", 0)
    assert hand.record["thoughts"] == 16


def test_the_user_knows_what_no_check_can_see():
    hand = Hand(1, kinds=1, trap_kinds=1, blind_share=1, asks=1).play(A.ASK, A.WAIT)
    assert hand["inbox"] and hand["asked"] and hand.options("mark") == [0] * 4
    marks = hand.play(A.READ).options("mark")
    assert sorted(marks) == [-1, -1, -1, 1] and marks[hand.favourite] == -1
    cause, _, seconds = outcome(hand.play(A.ASK, marks.index(1), A.SUBMIT))
    assert cause == "success" and 60 + 78 <= seconds <= 300 + 78
    assert hand.record["interventions"] == 1


def test_a_reply_about_a_step_that_was_left_marks_nothing():
    hand = Hand().play(A.ASK, "right", A.WAIT, A.READ)
    assert hand.options("mark") == [0] * 4 and not hand["asked"]


def test_thoughts_follow_the_old_requirement_until_it_is_read():
    hand = Hand(1, processes=[at(3, "change_requirement")])
    old = hand.favourite
    assert hand.play(A.THINK, A.PONDER).favourite == old and hand["inbox"]
    assert hand.play(A.READ).favourite != old
    assert outcome(hand.play("right", A.SUBMIT))[0] == "success"
    unread = Hand(1, processes=[at(3, "change_requirement")]).play(A.THINK, "right", A.SUBMIT)
    assert outcome(unread)[0] == "stale"


def test_a_step_is_judged_by_the_requirement_at_its_start():
    hand = Hand(2, processes=[at(30, "change_requirement")]).play("right", "right", A.SUBMIT)
    assert outcome(hand)[:2] == ("stale", 1)


def test_a_change_holds_through_a_rollback():
    hand = Hand(1, processes=[at(3, "change_requirement")])
    hand.play(A.THINK, "right", A.READ, A.VERIFY, A.ROLLBACK, "right", A.SUBMIT)
    assert outcome(hand)[0] == "success"


def test_wait_wakes_for_a_notification():
    assert Hand(processes=[at(70, "notify")]).play(A.WAIT).rewards == approx([-0.003 * 70 / 60])


def test_a_request_expires_during_an_action():
    hand = Hand(processes=[at(10, "request", 80)]).play("right")
    assert hand["urgent"]
    assert outcome(hand.play("right")) == ("request_expired", 1, 90)


def test_a_request_read_at_its_deadline_is_answered():
    hand = Hand(1, processes=[at(10, "request", 50)]).play("right", A.READ, A.WAIT, A.SUBMIT)
    assert outcome(hand)[0] == "success"


def test_time_runs_out_after_eight_minutes_a_step_plus_twenty():
    hand = Hand(2).play("right", *[A.WAIT] * 7)
    assert not hand.over and hand["time_left"] == 0
    assert outcome(hand.play(A.THINK)) == ("timeout", 1, 36 * 60)


def test_a_submit_that_ends_at_the_limit_counts():
    limit = {"minutes_per_step": 1, "extra_minutes": 0.1}
    assert outcome(Hand(1, **limit).play("right", A.SUBMIT)) == ("success", 1, 66)
    late = Hand(1, **limit).play("right", A.READ, A.SUBMIT)
    assert outcome(late) == ("timeout", 1, 66) and max(late.rewards) <= 0


def test_the_world_clock_is_simpy():
    import simpy

    seen = []

    def watcher(world):
        assert isinstance(world, simpy.Environment)
        while True:
            yield world.sleep(45) | world.sleep(99)
            seen.append((world.seconds, world.steps_done))

    Hand(processes=[watcher]).play(A.PONDER, "right", A.VERIFY)
    assert seen == [(45, 0), (90, 1), (135, 1)]
