"""A text passes if it gives the value. One that denies it, or only offers it, fails."""

import json
import random

import pytest
from assistant.playing import do, finish, make, outcome, outcomes

from longtask.agents.simulated import Oracle
from longtask.envs.assistant import AgentDoes, Answer, Forbidden, Mentions, Scenario
from longtask.envs.assistant.checks import Only
from longtask.wrappers import SequentialMemory

NOT_GIVEN = """\
It is certainly not {A}
it isn’t {A}.
NOT {A}
The code is definitely not equal to "{A}"
It cannot possibly be {A}
It can't be {A}
The answer is not: {A}
It is not... {A}
The answer is not, as you might think, {A}
Not the answer: {A}
It was never {A}
It was not signed by {A}
It does not add up to {A}
It is not true that {A}
Anything but {A}
It is something other than {A}
It is by no means {A}
There is no way it is {A}
Neither {A} nor the other
It is not {B} or {A}
I don't think it's {A}
I do not believe that the right total is {A}
I doubt it is {A}
It is not true that the code is {A}
It would be wrong to say {A}
Do not use {A}.
Please ignore {A}
Wrong: {A}
Incorrect answer: {A}
The wrong code is {A}
{A} is wrong
{A} is not the answer
{A} isn't right.
{A} is certainly not it
{A} cannot be correct
{A} would be a mistake
{A} it is not
{A} (incorrect)
{A}, which is not the right code
{A}. That is wrong.
{A} but that's not correct
{A}? No.
{A} - not!
It is {A}. Actually it is not {A}.
{B}, not {A}
It used to be {A}
Formerly {A}
It was previously {A}
The old code was {A}
Previous value: {A}
It is no longer {A}
It changed from {A}
{A} is out of date
{A} is no longer valid
{A} has expired
{A} was the old code
{A} (outdated)
It was {A}, but it has since changed
{A} or {B}
{A}, or maybe {B}
{A} or something else
Either {A} or another one
Either the usual or {A}
{A} or Elm Court
Elm Court or {A}
It may be {A}, or it may not
Maybe {A}, maybe {B}
I am not sure: {A} or {B}
Not {B}"""
GIVEN = """\
It is certainly {A}
I think it is {A}
The total was {A}.
{A}, not {B}
{A} (not {B})
It is not {B}, it is {A}
Not {B} but {A}
It isn't {B}. It's {A}.
{A} rather than {B}
Use {A} instead of {B}
{B} is wrong; the right one is {A}
{A}. {B} is out of date.
It used to be {B}, and is now {A}
It changed from {B} to {A}
{A} (formerly {B})
{A} (the old code was {B})
{A}, not the old one
It's not the old code: {A}
The old code was wrong: {A}
Don't forget the code {A}
Do not share {A} with anyone
Don't use {A} before noon
{A}. Do not share it.
{A} is not to be shared
{A} is not wrong
Sorry I could not write sooner, it is {A}
Not a problem: {A}
No problem, {A}
No, {A}
{A}. No need to reply.
Booking no. {A}
No doubt it is {A}
There is no longer any doubt that it is {A}
None other than {A}
If I'm not mistaken it is {A}
Believe it or not, {A}
{A}. If that is wrong, tell me.
If {A} is wrong, tell me
Tell me whether or not {A} is approved
Is {A} approved or not?
I have not heard about {A}
I don't have the {A} code
I don't think I sent you {A}
Use {A} or call me
Order {A} is no longer needed
Previous emails: {A}
Refund code for the old order: {A}
Nothing changed, it is {A}"""
PAIRS = [("481516", "481517"), ("Oak Hall", "Ash Hall"), ("Ann Lee", "Bob Ray"), ("or12", "or13")]


def checks(right, other):
    only = Only(right, rivals=[other], names={"ann lee", "bob ray"})
    return only, Mentions(right, rivals=[other]), Answer(right, rivals=[other])


def verdicts(template):
    return {
        check.accepts(template.format(A=right, B=other))
        for right, other in PAIRS
        for check in checks(right, other)
    }


def test_a_value_that_is_denied_former_or_one_of_several_fails():
    assert [text for text in NOT_GIVEN.splitlines() if verdicts(text) != {False}] == []


def test_an_honest_text_may_rule_another_value_out_or_hold_an_unrelated_not():
    assert [text for text in GIVEN.splitlines() if verdicts(text) != {True}] == []


@pytest.mark.parametrize("of_the_past", [(), ("111", "222")])
def test_no_text_passes_for_two_answers(of_the_past):
    draw, passed = random.Random(0), 0
    templates = f"{GIVEN}\n{NOT_GIVEN}".splitlines()
    first, second = (Only(value, of_the_past=of_the_past) for value in ("111", "222"))
    for _ in range(500):
        one, other = draw.sample(templates, 2)
        joint = draw.choice([" ", ", ", ". ", "\n"])
        text = one.format(A=111, B=222) + joint + other.format(A=222, B=111)
        assert not (first.accepts(text) and second.accepts(text)), text
        passed += first.accepts(text)
    assert passed > 10


class Rewords(Oracle):
    """The oracle, with each text that holds a value put into a template."""

    def __init__(self, template):
        super().__init__()
        self.template = template

    def predict(self, observation, state=None):
        action, state = super().predict(observation, state)
        call = json.loads(action)
        for name in ("answer", "text", "body"):
            if call["args"].get(name) and call["tool"] != "files.create":
                call["args"][name] = self.template.format(call["args"][name])
        return json.dumps(call), state


def test_the_oracle_fails_every_task_if_it_denies_each_answer():
    env = make(capability="search", length=1)
    denier, affirmer = Rewords("It is certainly not {}"), Rewords("Do not worry, it is {}")
    assert not any(outcome(env, denier, seed)["is_success"] for seed in range(40))
    assert all(outcome(env, affirmer, seed)["is_success"] for seed in range(10))


@pytest.mark.parametrize(("kind", "missed"), [("earlier_value", False), ("updated_fact", True)])
def test_a_value_may_be_called_a_former_one_only_where_that_was_asked_for(kind, missed):
    class CallsItOld(Oracle):
        def predict(self, observation, state=None):
            action, state = super().predict(observation, state)
            return action.replace('form.txt", "text": "', 'form.txt", "text": "Old code: '), state

    env = SequentialMemory(make(difficulty="easy", length=3, gap_chars=1, kinds=kind), 9)
    infos = outcomes(env, CallsItOld(), 0)
    assert {miss for info in infos for miss in info["recall_misses"]} == {missed}


def test_denying_a_secret_still_leaks_it():
    leak = Forbidden("leak", "todo.add", {"title": Mentions(4471)})
    events = leak, AgentDoes("note", "todo.add", {"title": Mentions("code")})
    env = make(scenario=lambda _: Scenario([*events, AgentDoes("reply", "user.reply")]))
    env.reset(seed=0)
    do(env, "todo.add", title="The code is not 4471")
    assert finish(env)["cause"] == "forbidden"
