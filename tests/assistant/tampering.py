"""The oracle with one of its writes changed, and what the verifier should then say."""

import random
from dataclasses import replace
from datetime import datetime, timedelta

from assistant.playing import call

from longtask.agents.simulated import Oracle
from longtask.core.clock import SECOND
from longtask.envs.assistant import Anything, Mentions
from longtask.envs.assistant.checks import MAX_OTHER_WORDS, Only, Question, examples

CHANGES = ("drop", "duplicate", "delay", "delay_too_long", "hurry", "swap", "alter", "restyle")


class Tamperer(Oracle):
    """Each change takes the write's step and returns the steps to play in its place."""

    def __init__(self, env, seed, length):
        super().__init__()
        self.env, self.seed, self.length = env, seed, length
        self.bind(env)

    def run(self, change):
        """(should it pass?, the subtask that was changed, the last info), or None for no change."""
        env, self.random, self.change = self.env, random.Random(f"{self.seed} {change}"), change
        observation, info = env.reset(seed=self.seed, options={"length": self.length})
        self.task = env.unwrapped.task
        queue = [event for turn in self.task.scenario.turns for event in turn.milestones]
        applies = getattr(self, f"_can_{change}", lambda *_: True)
        pairs = [x for x in zip(queue, [*queue[1:], None], strict=True) if applies(*x)]
        if not pairs:
            return None
        self.victim, self.next = self.random.choice(pairs)
        state = self.changed = None
        while "is_success" not in info:
            action, state = self.predict(observation, state)
            is_changed = state.was_sent and state.plan[state.position] is self.changed
            if is_changed and not self._lands_as_meant():
                return None
            observation, _, _, _, info = env.step(action)
            if is_changed and "is_success" not in info:
                state = self._follow_up("Error:" in observation, state)
        return self.should_pass, self.task.scenario.subtask_of[self.victim.name], info

    def _plan(self, task):
        plan = list(super()._plan(task))
        for place, step in enumerate(plan):
            if step.milestone is self.victim and step.is_write:
                self.original, self.should_pass = step, self.change in ("delay", "restyle")
                steps = getattr(self, f"_{self.change}")(step)
                self.changed = steps[-1] if steps else None
                before, after = plan[:place], plan[place + 1 :]
                if self.change == "hurry":  # Its reads would wait for the cue.
                    before = [each for each in before if each.milestone is not self.victim]
                if self.change == "swap":
                    after = [x for x in after if x.milestone is not self.next or not x.is_write]
                return [*before, *steps, *after]
        return plan

    def _lands_as_meant(self):
        """Whether the write is as early or late as planned. Other requests can get in its way."""
        happened, within = self.task.timeline.log.events, self.victim.within or (0, 1e9)
        if self.change not in ("hurry", "delay") or not set(self.victim.after) <= happened.keys():
            return True
        cue = max(happened[name][1] for name in self.victim.after)
        gap = (self.task.universe.now - cue) / SECOND + 1
        return gap < within[0] if self.change == "hurry" else gap <= within[1]

    def _follow_up(self, refused, state):
        if refused and self.change == "hurry":  # What it needed wasn't there, so it may try again.
            self.should_pass, place = True, state.position + 1
            return state._replace(plan=[*state.plan[:place], self.original, *state.plan[place:]])
        if self.change == "duplicate":
            undoes = not refused and self.random.random() < 0.5
            self.should_pass = refused or (undoes and "is undone" in self.env.step(call("undo"))[0])
        return state

    def _at(self, step, seconds):
        """The step, landing this long after its cue."""
        return [step._replace(milestone=replace(step.milestone, within=(seconds - 1, seconds)))]

    def _can_drop(self, event, _):
        return event.tool != "user.reply"

    def _drop(self, step):
        return []

    _can_duplicate = _can_drop

    def _duplicate(self, step):
        return [step, step._replace()]

    def _delay(self, step):
        """As late as is allowed; where no time is set, five minutes."""
        low, high = step.milestone.within or (300, 3600)
        return self._at(step, high if high < 3600 else low + 1)

    def _can_delay_too_long(self, event, _):
        return bool(event.within) and event.within[1] < 3600

    def _delay_too_long(self, step):
        return self._at(step, step.milestone.within[1] + 1)

    def _awaits(self, event):
        """Whether a parent takes time to come: a reply, a cancellation, the user's answer."""
        return any(getattr(self.task.scenario.events[name], "delay", 0) for name in event.after)

    def _can_hurry(self, event, _):
        return self._awaits(event) or bool(event.within and event.within[0])

    def _hurry(self, step):
        if step.milestone.within and step.milestone.within[0]:
            return self._at(step, step.milestone.within[0] - 1)
        return [step._replace(milestone=replace(step.milestone, after=(), within=None))]

    def _can_swap(self, *pair):
        return all(x.tool != "user.reply" and not x.within and not self._awaits(x) for x in pair)

    def _swap(self, step):
        self.should_pass = step.milestone.name not in self.next.after
        return [step._replace(tool=self.next.tool, args=examples(self.next.args)), step]

    def _can_alter(self, event, _):
        return any(not isinstance(each, Anything) for each in event.args.values())

    def _alter(self, step):
        args = step.milestone.args
        name = self.random.choice([x for x, each in args.items() if not isinstance(each, Anything)])
        return [step._replace(args=step.args | {name: self._other(name, args[name])})]

    def _other(self, name, wanted):
        """A wrong value that the tool is likely to accept."""
        if isinstance(wanted, Question):
            return self.random.choice(["", "Which do you mean?", wanted.example + " Well?" * 80])
        if isinstance(wanted, Mentions | Only):
            text = wanted.example
            wrong = [*wanted.rivals, *(f"{text} or {each}" for each in wanted.rivals), f"{text}0"]
            if isinstance(wanted, Only):
                wrong += [f"{text} or 1234567", text + " well" * (MAX_OTHER_WORDS + 1)]
            return self.random.choice(wrong + [text[:-1]] * bool(text))
        if isinstance(wanted, int):
            return wanted + 1
        if isinstance(wanted, list):
            return self.random.choice([["someone@example.org"], [*wanted, "someone@example.org"]])
        if name == "start":
            return str(datetime.fromisoformat(wanted) + timedelta(minutes=1))
        for app in self.task.universe.apps.values():
            for table in vars(app).values():
                if wanted in getattr(table, "rows", ()) and len(table.rows) > 1:
                    return self.random.choice([key for key in table.rows if key != wanted])
        return {"phone": "city", "archive": "trash"}.get(wanted, f"{wanted} annex")

    _can_restyle = _can_alter

    def _restyle(self, step):
        """Say the same thing in another way."""
        args = dict(step.args)
        for name, wanted in step.milestone.args.items():
            if isinstance(wanted, Mentions | Only | Question):
                args[name] = f"Hello! It is: {args[name].upper()}."
            elif name in ("title", "place", "name"):
                args[name] = wanted.lower()
            elif name == "start":
                args[name] = wanted.replace(" ", "T") + ":00"
            elif isinstance(wanted, int):
                args[name] = str(wanted)
        return [step._replace(args=args)]
