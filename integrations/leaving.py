"""What becomes of a task whose client stops before it has ended: one rule for MCP, Inspect and TRL.

It fails by default. Agents leave when they are stuck, so leaving such tasks out would flatter them.
"""

from ..core.errors import unknown
from ..runner.text.session import TextSession

FAILURE = "failure"
UNSCORED = "unscored"
RULES = (FAILURE, UNSCORED)


def check_rule(leaving: str) -> str:
    if leaving not in RULES:
        raise unknown("rule for leaving", leaving, RULES)
    return leaving


def leave(session: TextSession, rule: str, cause: str, reason: str) -> None:
    """End the episode. Under either rule, a career's later tasks were never at risk."""
    if rule == FAILURE:
        session.give_up(cause, reason)
    session.cut(reason)
