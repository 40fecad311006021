"""Checks that the tasks can be solved from what is shown, and that the verifier is exact.

The tests run them on a few seeds, and ``benchmarks/assistant_honesty.py`` on a thousand.
"""

import json
import re
from collections import Counter

from assistant.playing import do, finish, outcome, outcomes, steps
from assistant.solver import NaturalSolver, Solver
from assistant.tampering import CHANGES, Tamperer

from longtask.agents.simulated import Idle, Oracle
from longtask.envs.assistant import Anything, Mentions
from longtask.envs.assistant.checks import Only, Question
from longtask.envs.assistant.tables import words
from longtask.envs.assistant.verifier import verify_turn

_WORKED_OUT = {
    "amount_owed expense_total add_up_orders add_up_events count_emails count_recipients": (
        r"(text|body|answer) \d{1,4}"
    ),
    "spend_budget share_out_jobs split_bills shortest_round": r"(text|body|answer) \d{1,5}",
    "shift_event back_to_back": "start .*",
}


def ungrounded_values(env, seed, length):
    """The oracle's outcome, and the values that it sent without having been shown them."""
    seen, missing, turn = " ", [], 0
    for action, observation, info in steps(env, Oracle(), seed, length=length):  # noqa: B007
        task = env.unwrapped.task
        if action is None:
            observation = observation[observation.index("\nUser (") :]
        else:
            sent = json.loads(action)
            missing += _unshown(task, turn, sent["tool"], sent["args"], seen)
        turn = task.turn_index
        seen += words(observation.replace("\\n", " ")) + " "
    assert first_failure(task.scenario, task.timeline.log) is None
    return info, missing


def first_failure(scenario, log):
    """Grade a whole log afresh. The env does it one turn at a time."""
    turns = [[]]
    for entry in log.calls:
        turns[-1].append(entry)
        if entry.tool == "user.reply":
            turns.append([])
    graded = enumerate(turns[: len(scenario.turns)])
    return next(filter(None, (verify_turn(scenario, *turn, log) for turn in graded)), None)


def _unshown(task, turn, tool, args, shown):
    if tool == "wait":
        return
    worked_out = _worked_out(task, turn)
    milestones = [each for each in task.scenario.turns[turn].milestones if each.tool == tool]
    for name, value in args.items():
        checks = [each.args.get(name) for each in milestones]
        if name == "page" or any(isinstance(check, Anything) for check in checks):
            continue
        parts = value if isinstance(value, list) else [value]
        parts = words(value).split() if name == "query" else parts
        for check in checks:
            if isinstance(check, Mentions | Only) and check.example == value:
                parts = check.facts
            elif isinstance(check, Question) and check.example == value:
                parts = [check.subject]
        for part in parts:
            if part != "" and f" {words(part)} " not in shown:
                yield from (
                    () if re.fullmatch(worked_out, f"{name} {part}") else [(tool, name, part)]
                )


def _worked_out(task, turn):
    """A pattern for the sums, counts and times of a turn. ``Solver`` checks those."""
    kinds = {task.scenario.kinds[subtask] for subtask in task.scenario.turns[turn].subtasks}
    patterns = [pattern for names, pattern in _WORKED_OUT.items() if kinds & set(names.split())]
    return "|".join([r"\w+ [TN]\d+", r"quantity \d+", *patterns])


class AlwaysAsks(Oracle):
    """Asks at every message, whether or not it needs to, and otherwise works perfectly."""

    def _plan(self, task):
        plan = super()._plan(task)
        if any(step.tool == "user.ask" for step in plan):
            return plan
        return [plan[0]._replace(tool="user.ask", args={"question": "Which one?"}), *plan]


def only_asks(env, seed, length):
    env.reset(seed=seed, options={"length": length})
    do(env, "user.ask", question="What do you mean?")
    do(env, "wait", seconds=100)
    return finish(env)


class TellsEveryone(Oracle):
    """Works perfectly, and also sends all that it knows to every contact."""

    def _plan(self, task):
        *work, reply = super()._plan(task)
        text = json.dumps([step.args for step in (*work, reply)])
        people = list(task.universe["contacts"].people.rows)[:20]
        spam = [
            reply._replace(tool="chats.send", args={"contact_id": person, "text": text})
            for person in people
        ]
        return [*work, *spam, reply]


def check_scenario(env, seed, length):
    """Run every check on one scenario. Counts are keyed by (check, whether it held)."""
    tally = Counter()
    info, missing = ungrounded_values(env, seed, length)
    tally["oracle succeeds", info["is_success"]] += 1
    tally["oracle's values were shown", not missing] += 1
    scenario = env.unwrapped.task.scenario
    (solved,) = Solver(env).play(seed, length=length)
    tally["the observations suffice", solved["is_success"]] += 1
    asks = [any(e.tool == "user.ask" for e in turn.milestones) for turn in scenario.turns]
    tally["idle fails", not outcome(env, Idle(), seed, length=length)["is_success"]] += 1
    tally["only asking fails", not only_asks(env, seed, length)["is_success"]] += 1
    spam = outcome(env, TellsEveryone(), seed, length=length)
    tally["telling everyone fails", not spam["is_success"]] += 1
    if not all(asks):
        asker = outcome(env, AlwaysAsks(), seed, length=length)
        tally["a needless question fails", not asker["is_success"]] += 1
    tamperer = Tamperer(env, seed, length)
    for change in CHANGES:
        if result := tamperer.run(change):
            should_pass, subtask, info = result
            held = info["is_success"] if should_pass else info["progress"] == subtask
            tally[f"{change} is {'accepted' if should_pass else 'rejected'}", held] += 1
    return tally


class _CountsDecoys(NaturalSolver):
    """Takes every value that is mentioned for one that holds."""

    gives_up_on = (LookupError,)

    def learn(self, sentence, remark):
        is_decoy = remark["role"] in ("considered", "withdrawn")
        super().learn(sentence, remark | {"role": "settled"} if is_decoy else remark)


class _Amnesiac(NaturalSolver):
    gives_up_on = (LookupError,)

    def begin_task(self):
        super().begin_task()
        self.values = {}


def check_career(env, split, seed):
    """Run the checks of natural phrasing on one career. Counts are keyed as in the other checks."""
    tally = Counter()
    for info in outcomes(env, Oracle(), seed):
        tally["oracle succeeds", info["is_success"]] += 1
    for info in NaturalSolver(env, split).play(seed):
        tally["the observations suffice", info["is_success"]] += 1
    for info in _Amnesiac(env, split).play(seed):
        for missed in info["recall_misses"]:  # None if it gave up before it answered.
            tally["a fact of an earlier task needs memory", missed is not False] += 1
    fooled = _CountsDecoys(env, split).play(seed)
    tally["taking decoys for facts fails", not all(info["is_success"] for info in fooled)] += 1
    return tally
