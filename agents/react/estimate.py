"""What ``React``'s prompts would take in a run: tokens, cost, and room in the model's context."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .billing import CHARS_PER_TOKEN, Prices
from .context import CAREER_CHARS
from .endpoint import Endpoint

Sizes = Sequence[int | None]
"""The characters of an episode's observations, with None for one that opens a task."""
Sample = tuple[Mapping[str, float], Sizes, int]
"""The sums of a first decision, an episode's sizes, and the most characters that the user's
messages have in any one of its tasks."""

_SMALL_CONTEXT_TOKENS = 4096
"""Prompts that fit even this are not worth a word."""
_USABLE_SHARE = 0.85
"""Of a context, what is left after the margin below a refusal and the work in hand."""


class _FirstDecision(NamedTuple):
    calls: float
    """An ensemble makes several."""
    prompt_tokens: float
    reply_tokens: float

    @classmethod
    def of(cls, sums: Mapping[str, float]) -> "_FirstDecision":
        """From a bill's sums, less the calls of truncation checks and of ``report_usage``."""

        def for_deciding(name: str) -> float:
            others = sums.get(f"check_{name}", 0) + sums.get(f"reported_{name}", 0)
            return sums.get(name, 0) - others

        calls = for_deciding("calls") or 1
        prompt_tokens = for_deciding("input_tokens") / calls
        return cls(calls, prompt_tokens, for_deciding("output_tokens") / calls)


@dataclass(frozen=True)
class CostModel:
    """How an agent's prompts grow, and what they cost."""

    endpoint: Endpoint
    context_chars: int | None
    keeps_turns: bool
    keeps_earlier_tasks: bool

    @property
    def prices(self) -> Prices | None:
        return self.endpoint.prices

    def episode(self, first: Mapping[str, float], sizes: Sizes) -> dict[str, float]:
        """What an episode would use, from the sums of its ``first`` decision."""
        decision = _FirstDecision.of(first)
        longest_prompt = max(self._room_tokens(), decision.prompt_tokens)
        most_with_earlier_tasks = (self.context_chars or CAREER_CHARS) / CHARS_PER_TOKEN
        sent = 0.0
        for task_tokens, career_tokens in self._uncut_prompts(decision, sizes):
            with_earlier_tasks = min(career_tokens, most_with_earlier_tasks)
            wanted = max(task_tokens, with_earlier_tasks)
            sent += min(wanted, longest_prompt)
        used = {
            "calls": decision.calls * len(sizes),
            "input_tokens": decision.calls * sent,
            "output_tokens": decision.calls * decision.reply_tokens * len(sizes),
        }
        if self.prices is not None:
            used["cost"] = self.prices.of(used["input_tokens"], used["output_tokens"])
        for name in used:  # A memory's own calls are taken to be the same at every decision.
            used[name] += first.get(f"reported_{name}", 0) * len(sizes)
        return used

    def fit_in_words(self, samples: Sequence[Sample]) -> str:
        """Whether the longest of these tasks fits the model's context. Empty if it surely does."""
        # In tokens: the longest uncut prompt, and the most that the rules and the user's messages
        # take.
        whole_task = 0.0
        essentials = 0.0
        for first, sizes, told_chars in samples:
            decision = _FirstDecision.of(first)
            for task_tokens, _ in self._uncut_prompts(decision, sizes):
                whole_task = max(whole_task, task_tokens)
            essentials = max(essentials, decision.prompt_tokens + told_chars / CHARS_PER_TOKEN)
        essentials = min(essentials, whole_task)
        room = self._room_tokens()
        is_known = math.isfinite(room)
        sure_room = room if is_known else _SMALL_CONTEXT_TOKENS
        if not self.keeps_turns or whole_task <= sure_room:
            return ""

        growth = (
            f"A task's prompt grows to about {_rough(whole_task)} tokens, of which "
            f"{_rough(essentials)} are the rules and the user's messages."
        )
        if not is_known:
            return (
                f"{growth} The endpoint doesn't tell its context: in one under "
                f"{_rough(essentials / _USABLE_SHARE)} tokens, those won't fit."
            )
        is_own_limit = room != self.endpoint.window_tokens
        limit = "context_chars" if is_own_limit else "the model's context"
        if essentials <= _USABLE_SHARE * room:
            return f"{growth} Those fit {limit} ({room:,.0f} tokens), but old turns will be cut."
        return (
            f"{growth} They won't fit {limit} ({room:,.0f} tokens), so the model may fail for "
            f"what is cut. Raise {limit}, or lower the length."
        )

    def _room_tokens(self) -> float:
        """The most tokens in a prompt, as far as that is known."""
        room = self.endpoint.window_tokens or math.inf
        if self.context_chars is None:
            return room
        return min(room, self.context_chars / CHARS_PER_TOKEN)

    def _uncut_prompts(self, first: _FirstDecision, sizes: Sizes) -> list[tuple[float, float]]:
        """Each decision's prompt tokens: with its task alone, and with what lasts of the others."""
        prompts: list[tuple[float, float]] = []
        task_tokens = career_tokens = first.prompt_tokens
        for size in sizes:
            if prompts and self.keeps_turns:
                turn_tokens = first.reply_tokens + (size or 0) / CHARS_PER_TOKEN
                task_tokens = first.prompt_tokens if size is None else task_tokens + turn_tokens
                career_tokens += turn_tokens
            prompts.append((task_tokens, career_tokens if self.keeps_earlier_tasks else 0.0))
        return prompts


def _rough(amount: float) -> str:
    """To two significant figures."""
    return f"{float(f'{amount:.2g}'):,.0f}"
