"""The Gymnasium env. It uses nothing but the public contract."""

from random import Random
from typing import Any, ClassVar

import gymnasium as gym

from ...core.contract import Info
from ...core.errors import number, unknown, whole_number
from ...core.seeds import FOLLOW_ON, MAX_SEED
from ...core.text_env import TASK_HEADING, FailedStep, FreeText, TokenBudget, estimate_tokens
from ...core.traits import Traits
from . import books, wording
from .answers import StatedAnswer, read_answer
from .arrivals import Arrivals
from .settings import LedgerSettings

MAX_REPLY_CHARS = 1_000_000
"""A longer reply is unreadable."""
GRACE_TOKENS = 16
"""Thought may pass its budget by this much, so that a table's heading is no mistake."""
_MAX_OBSERVATION_CHARS = 100_000


class LedgerEnv(gym.Env[str, str]):
    """How much thought does a step need, and what happens when there isn't time for it?

    **Observation.** The balances as the agent last stated them, and entries such as "The richer of
    A and B pays C 58." The first observation has the rules too.

    **Action.** Any working, and then the new balances, as in "Answer: A=442, B=310, C=569".

    **Time.** Steps arrive at a steady pace. Each token of working or hidden reasoning takes world
    time, and the answer itself takes none.

    **Reward.** 1 / length for each step without a mistake.

    **Endings.** A mistake is an answer that is ``late``, ``over_budget``, ``unreadable`` or
    ``wrong``. It ends the task, unless ``on_mistake`` is "continue". A task succeeds if it has no
    mistake.

    The keywords are the fields of ``LedgerSettings``.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi"], "render_fps": 1}  # type: ignore[misc]

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        if render_mode not in (None, "ansi"):
            raise unknown("render_mode", render_mode, ["ansi"])
        self.render_mode = render_mode
        self.settings = LedgerSettings.of(settings)
        self.observation_space = FreeText(_MAX_OBSERVATION_CHARS)
        self.action_space = FreeText(MAX_REPLY_CHARS)
        self.traits = Traits(
            family="ledger",
            form="text",
            lengths=self.settings.lengths,
            takes_task=True,
            solver="oracle",
            floor_agent="guess",
        )
        self._rules = wording.rules(self.settings)
        self._is_over = True

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[str, Info]:
        """The option ``task`` fixes the entries. The seed then decides only what is planted."""
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(FOLLOW_ON, MAX_SEED))
        task = whole_number("task", (options or {}).get("task", seed), 0, MAX_SEED)
        settings = self.settings
        self._content = Random(task)

        shortest, longest = settings.lengths
        spread = (longest + 1) / shortest
        self._length = min(int(shortest * spread ** self._content.random()), longest)
        self._arrivals = Arrivals(self._length, settings.arrival_seconds)
        self._balances = books.opening_balances(self._content, settings.names, settings.max_amount)
        self._step = 0
        self._progress = 0
        self._thoughts = 0
        self._first_cause: str | None = None
        self._first_mistake: Info = {}
        self._failure: FailedStep | None = None
        self._reported_tokens = 0
        self._rewritten: str | None = None
        self._is_over = False
        return self._rules + TASK_HEADING + self._ask(), self._info()

    def step(self, action: str) -> tuple[str, float, bool, bool, Info]:
        if self._is_over:
            raise gym.error.ResetNeeded("no task is in play. Call reset")
        settings = self.settings
        reply = str(action)

        # Let the time of the thought pass, and grade the answer.
        answer = read_answer(reply, settings.names) if len(reply) <= MAX_REPLY_CHARS else None
        thought = self._thought_in(reply, answer)
        self._thoughts += thought
        self._arrivals.let_pass(thought * settings.seconds_per_token)
        cause = self._mistake_in(answer, thought)
        self._note(cause, answer)
        reward = 0.0 if cause else 1 / self._length
        graded = self._step_info(cause)

        self._step += 1
        self._rewritten = None
        self._is_over = self._step == self._length or bool(cause and settings.on_mistake == "end")
        if self._is_over:
            outcome = self._outcome()
            self._shown = wording.ENDINGS[outcome["cause"]]
            return self._shown, reward, True, False, self._info() | graded | outcome

        self._carry_forward(reply, answer)
        self._arrivals.wait_for(self._step)
        return self._ask(), reward, False, False, self._info() | graded

    def render(self) -> str | None:  # type: ignore[override]
        return self._shown if self.render_mode == "ansi" else None

    # The optional clauses of a text env.

    @property
    def world_seconds(self) -> float:
        return self._arrivals.seconds

    def charge(self, seconds: float) -> None:
        self._arrivals.let_pass(number("seconds", seconds, 0, 1e12))

    def token_budget(self) -> TokenBudget:
        return TokenBudget(self.settings.thinking_tokens, self._room_for_answer())

    def spend_tokens(self, tokens: int) -> None:
        self._reported_tokens += whole_number("tokens", tokens, 0, 10**12)

    def rewritten_action(self) -> str | None:
        return self._rewritten

    def failure(self) -> FailedStep | None:
        return self._failure

    def open_requests(self) -> list[str]:
        return []  # Each observation tells all.

    # The parts of a step.

    def _ask(self) -> str:
        """Draw the next step's entries, and show them."""
        settings = self.settings
        drawn = books.draw_entries(
            self._content, settings.names, settings.entries, settings.max_amount
        )
        entries = books.without_standstill(drawn, self._balances)
        self._target = books.after(self._balances, entries)

        heading = f"Step {self._step + 1} of {self._length}."
        if settings.deadline_seconds is not None:
            left = settings.deadline_seconds - self._arrivals.age_seconds(self._step)
            waiting = self._arrivals.arrived - self._step - 1
            heading += " " + wording.timing(round(left, 3), waiting)
        self._shown = f"{heading}\n{wording.question(self._balances, entries)}"
        return self._shown

    def _room_for_answer(self) -> int:
        """The most tokens of an answer. A token is at least a character, and the rest is markup."""
        return len(wording.as_answer(self._balances)) + 4 * self.settings.accounts + GRACE_TOKENS

    def _thought_in(self, reply: str, answer: StatedAnswer | None) -> int:
        """The tokens that the reply took, less those of its answer."""
        written = estimate_tokens(reply)
        # Otherwise working could be written for nothing, as markup inside the answer.
        answer_tokens = min(answer.tokens, self._room_for_answer()) if answer else 0
        reported = self._reported_tokens
        self._reported_tokens = 0
        if not reported:
            return written - answer_tokens
        if reported < written:  # The model's tokens are longer than ours, in its answer too.
            return round(reported * (1 - answer_tokens / written))
        return reported - answer_tokens

    def _mistake_in(self, answer: StatedAnswer | None, thought: int) -> str | None:
        deadline = self.settings.deadline_seconds
        budget = self.settings.thinking_tokens
        if deadline is not None and self._arrivals.age_seconds(self._step) > deadline:
            return "late"
        if answer is None:  # Some of its tokens were a try at an answer, and no thought.
            thought -= estimate_tokens(wording.as_answer(self._target))
        if budget is not None and thought > budget + GRACE_TOKENS:
            return "over_budget"
        if answer is None:
            return "unreadable"
        return None if answer.balances == self._target else "wrong"

    def _note(self, cause: str | None, answer: StatedAnswer | None) -> None:
        """Count a step as progress, or keep it as the first mistake."""
        if self._first_mistake:
            return
        if cause is None:
            self._progress += 1
            return
        given = wording.listed(answer.balances) if answer and cause == "wrong" else cause
        target = wording.listed(self._target)
        self._first_cause = cause
        self._first_mistake = {"answer": given, "target": target}
        self._failure = FailedStep(self._shown, [given], [target])

    def _carry_forward(self, reply: str, answer: StatedAnswer | None) -> None:
        """Go on from what the agent stated or, if an error is planted, from a near miss."""
        stated = answer.balances if answer else self._target
        self._balances = stated
        if self.np_random.random() >= self.settings.planted_errors:
            return
        slips = Random(self.np_random.random())  # One draw, so that no answer moves later plants.
        while self._balances == stated:  # The agent may have made that very slip.
            self._balances = books.with_slip(slips, self._target, self.settings.max_amount)
        working = reply[: answer.start] if answer else ""
        self._rewritten = working + wording.as_answer(self._balances)

    def _info(self) -> Info:
        info = {"task_length": self._length, "progress": self._progress, "thoughts": self._thoughts}
        return info | self._first_mistake  # So that a task which is cut off later keeps it.

    def _step_info(self, cause: str | None) -> Info:
        """The verdict on one step, in a task that goes on after a mistake."""
        if self.settings.on_mistake == "end":
            return {}
        info: Info = {"step_mistake": cause is not None}
        if cause is not None:
            info["step_cause"] = cause
        if self.settings.planted_errors:
            info["step_planted"] = 0 if self._rewritten is None else 1
        return info

    def _outcome(self) -> Info:
        if self._first_mistake:
            return {"is_success": False, "cause": self._first_cause}
        result = wording.listed(self._target)
        return {"is_success": True, "cause": "success", "answer": result, "target": result}
