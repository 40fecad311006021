"""Keeping a model within a world's budget for thought.

Models can't count their own tokens. So the reply is stopped at the budget, and the model is then
asked for its answer alone. This is called budget forcing.
"""

from dataclasses import replace

from ...core.text_env import TokenBudget
from .asking import Asker, Framing
from .billing import current_log
from .context import Conversation
from .prompts import ANSWER_NOW, order_to_answer
from .replies import Reply

_LOWEST_LIMIT = 16
"""The Responses API refuses a lower limit on a reply."""


def first_limit(budget: TokenBudget | None) -> int | None:
    """The most tokens in a decision's first reply."""
    if budget is None or budget.thought is None:
        return None
    if budget.thought == 0:
        return budget.answer
    return max(budget.thought, _LOWEST_LIMIT)


def ask_within(
    budget: TokenBudget | None, asker: Asker, state: Conversation, framing: Framing
) -> tuple[str, Reply, Conversation]:
    """The working that the budget cut short, if any; the reply; and the conversation as sent.

    The reply's ``output_tokens`` are those of the whole decision.
    """
    framing = framing._replace(max_tokens=first_limit(budget))
    if budget is not None and budget.thought == 0:
        framing = framing._replace(order=ANSWER_NOW)
    first, state = asker.ask(state, framing)
    if budget is None or not budget.thought or not first.cut_off:
        return "", first, state

    current_log().add({"cut_off_replies": -1}, asker.endpoint.bill)  # We cut it off ourselves.
    working = "\n".join(filter(None, [first.message.thought, first.message.text.strip()]))
    framing = framing._replace(order=order_to_answer(working), max_tokens=budget.answer)
    second, state = asker.ask(state, framing)
    tokens = first.output_tokens + second.output_tokens
    return working, replace(second, output_tokens=tokens), state
