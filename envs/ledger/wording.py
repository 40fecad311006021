"""All that an agent is shown."""

from .books import Balances, Payment
from .settings import LedgerSettings

ENDINGS = {
    "success": "Every answer was right.",
    "wrong": "An answer was wrong.",
    "unreadable": "A reply didn't hold exactly one answer with every balance.",
    "late": "An answer came after its deadline.",
    "over_budget": "A reply took more thought than is allowed.",
}


def rules(settings: LedgerSettings) -> str:
    form = ", ".join(f"{name}=..." for name in settings.names)
    sentences = [
        "You keep a ledger. Each step shows the balances as you last stated them, and new entries.",
        "Apply the entries in order: who is richer depends on the entries before.",
        "In a tie, the account that is named first pays. A balance may fall below 0.",
        f'End each reply with the new balances, once, as "Answer: {form}".',
    ]
    if settings.on_mistake == "end":
        sentences.append("A mistake ends the task.")
    else:
        sentences.append("The task goes on after a mistake, and you aren't told of one.")
    return " ".join(sentences + _rules_of_thought(settings))


def _rules_of_thought(settings: LedgerSettings) -> list[str]:
    if settings.thinking_tokens == 0:
        sentences = ["Reply with the answer alone: any working or reasoning is a mistake."]
    elif settings.thinking_tokens is None:
        sentences = ["You may write your working before the answer."]
    else:
        limit = f"up to {settings.thinking_tokens} tokens a step, hidden reasoning included"
        sentences = [f"You may write your working before the answer: {limit}."]
    if settings.deadline_seconds is None:
        return sentences

    sentences.append(
        f"A step arrives every {settings.arrival_seconds:g} s, whether or not you are ready, and "
        f"an answer more than {settings.deadline_seconds:g} s after its arrival is a mistake."
    )
    if settings.seconds_per_token:
        price = f"{settings.seconds_per_token:g} s"
        sentences.append(f"Each token of working or hidden reasoning takes {price}.")
    else:
        sentences.append("Thought takes no time.")
    return sentences


def timing(seconds_left: float, waiting: int) -> str:
    due = f"Due in {seconds_left:g} s." if seconds_left >= 0 else "Overdue."
    return f"{due} Steps waiting: {waiting}." if waiting else due


def listed(balances: Balances) -> str:
    return ", ".join(f"{name}={balance}" for name, balance in balances.items())


def as_answer(balances: Balances) -> str:
    return f"Answer: {listed(balances)}"


def question(balances: Balances, entries: list[Payment]) -> str:
    lines = [f"Balances: {listed(balances)}"]
    for first, second, payee, amount in entries:
        lines.append(f"The richer of {first} and {second} pays {payee or 'the other'} {amount}.")
    return "\n".join(lines)
