"""How an agent or a memory that calls a model itself gets onto the bill."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ...core.errors import number, whole_number
from .billing import Bill, log_in_any_thread
from .faults import SetupError

_MOST = 10**12
_OWNERS_BILL: ContextVar[Bill | None] = ContextVar("owners_bill", default=None)


def report_usage(
    *, input_tokens: int = 0, output_tokens: int = 0, cost: float | None = None, calls: int = 1
) -> None:
    """Put a model call that your agent or memory has just made on the bill.

    It counts in the task's ``cost``, in the run's usage and against the budget. Give the agent or
    memory the attribute ``reports_usage = True``, which says that it reports every paid call.

    Args:
        input_tokens: The tokens that were sent.
        output_tokens: The tokens that were written, reasoning included. An env that counts
            thought charges an agent for them.
        cost: In the budget's currency. Without it, the task's cost is null.
        calls: How many calls these figures cover.

    Raises:
        ModelError: The budget was spent before this call. Let it pass, so that the episode ends.
    """
    amounts: dict[str, float] = {
        "calls": whole_number("calls", calls, 0, _MOST),
        "input_tokens": whole_number("input_tokens", input_tokens, 0, _MOST),
        "output_tokens": whole_number("output_tokens", output_tokens, 0, _MOST),
    }
    if cost is None:
        amounts["unpriced"] = 1
    else:
        amounts["cost"] = number("cost", cost, 0, _MOST)
    # The estimate of a run's cost tells these from the calls whose prompts grow.
    amounts |= {f"reported_{name}": amount for name, amount in amounts.items()}
    log = log_in_any_thread()
    is_from_memory = _OWNERS_BILL.get() is not None
    if not is_from_memory:
        log.decision_tokens += int(amounts["output_tokens"])
    owners_bill = _OWNERS_BILL.get() or log.run
    try:
        log.run.check()
        owners_bill.check()
    finally:  # The call has been made, so it is billed even if the budget was spent.
        log.add(amounts, owners_bill)
    if cost is None and (log.run.budget is not None or owners_bill.budget is not None):
        raise SetupError(
            "the budget can't be held, because report_usage was called without a cost. "
            "Pass it cost=, or leave out the budget"
        )


@contextmanager
def also_billed_to(bill: Bill) -> Iterator[None]:
    """What a memory reports in this block also counts for the agent that owns it."""
    token = _OWNERS_BILL.set(bill)
    try:
        yield
    finally:
        _OWNERS_BILL.reset(token)


def why_unbilled(agent: object) -> str | None:
    """Why a budget can't be held for this agent, with the fix, or None if it can."""
    part = agent
    while part is not None:
        # Our own agents call a model only through React, which speaks for its memory too.
        is_ours = type(part).__module__.startswith("longtask.")
        if not (is_ours or declares_reports(part)):
            return not_reported("agent", part)
        if reason := getattr(part, "unbilled_memory", None):
            return str(reason)
        part = getattr(part, "agent", None) if is_ours else None
    return None


def declares_reports(part: object) -> bool:
    return getattr(part, "reports_usage", False) is True


def not_reported(role: str, part: object) -> str:
    return (
        f"the budget can't be held, because the {role} {type(part).__name__} doesn't say what it "
        "spends. Give it the attribute reports_usage = True, and have it call "
        "longtask.agents.report_usage after each paid call, if it makes any. "
        "Or leave out the budget"
    )
