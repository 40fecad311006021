"""The chain world in words: its tools, its rules, and each numeric observation."""

from collections.abc import Mapping
from typing import NamedTuple

from ..core.calls import SHAPE
from ..core.conditions import Conditions
from ..envs.chain import layout as at
from ..envs.chain.actions import (
    ACTION_NAMES,
    ACTION_SECONDS,
    OPTIONS,
    PONDER_VOTES,
    REPLY_SECONDS,
    WAIT_SECONDS,
)
from ..envs.chain.settings import MAX_FACTS, MAX_KINDS, Settings

Seen = Mapping[str, float]
"""An observation's values, by their names in ``observation_names``."""

MAX_BAD_CALLS = 10
"""This many malformed calls in a row give the task up."""

_MEANINGS = {
    "do": "Do the current step with this option, and move on to the next. A mistake is silent.",
    "think": "Draw one more vote on which option is right.",
    "ponder": f"Draw {PONDER_VOTES} more votes.",
    "try": "Dry-run an option without doing it. It is then marked as passed or as ruled out.",
    "verify": "Check the work done since it was last banked. A mistake raises an alarm.",
    "rollback": (
        "After an alarm: return to the first wrong step, with the option that you chose ruled "
        "out. Later work is lost."
    ),
    "ask": (
        "Ask the user about this step. The answer is always right. It reaches your inbox after "
        "{} to {} s, and helps only if you are still on the step.".format(*REPLY_SECONDS)
    ),
    "wait": f"Wait until something reaches your inbox, for at most {WAIT_SECONDS} s.",
    "read": "Empty your inbox: this answers requests, and applies changes and the user's replies.",
    "submit": "After the last step: hand in the work, which ends the task.",
    "note": "Write an option on the notebook's page for the kind of step in view.",
    "erase": "Clear the notebook's page for the kind of step in view.",
    "look_up": "Show the notebook's page for the current step's kind.",
}


class ChainTool(NamedTuple):
    description: str
    action: int
    """Its action, to which the option is added."""
    takes_option: bool


def chain_tools(action_names: tuple[str, ...]) -> dict[str, ChainTool]:
    tools = {}
    for name, meaning in _MEANINGS.items():
        first = next((x for x in (name.upper(), f"{name.upper()}_0") if x in action_names), None)
        if first is not None:
            action = ACTION_NAMES.index(first)
            cost = f" Takes {ACTION_SECONDS[action]} s." * (name != "wait")
            tools[name] = ChainTool(meaning + cost, action, first.endswith("_0"))
    return tools


def briefing(settings: Settings, conditions: Conditions, tools: dict[str, ChainTool]) -> str:
    """The rules that apply under these settings. It tells nothing of one task or workplace."""
    rules = [
        f"A task is a chain of steps. Each has {OPTIONS} options, 0 to {OPTIONS - 1}, and one is "
        "right. You succeed if you do every step right and then submit, within the time allowed.",
        "You can't see which option is right. Thoughts vote on it: a step's clarity is the chance "
        "that a vote goes to the option that looks right, and other votes are spread evenly. Each "
        "step starts with one vote. You see how far each option is behind the leader.",
        "Doing an irreversible step fails the task if that step or any earlier one is wrong. "
        "Otherwise it banks the work so far.",
    ]
    if settings.trap_kinds:
        rules.append(
            f"Of the {settings.kinds} kinds of step, {settings.trap_kinds} have a house rule in "
            "this workplace: one fixed option is right on every step of that kind, while thoughts "
            "favour another, however long you think. You aren't told which kinds."
        )
    if settings.blind_share:
        rules.append(
            f"{100 * settings.blind_share:.3g}% of steps are blind spots: there every option "
            "passes a dry run, and verify sees no mistake. Elsewhere both are always right."
        )
    if settings.changes_per_minute:
        rules.append(
            "A message in your inbox may have changed the current step's right option. Until you "
            "read it, your thoughts follow the old one."
        )
    if settings.requests_per_minute:
        rules.append(
            f"An urgent request fails the task unless you read it within "
            f"{settings.request_seconds:g} s of its arrival. The world moves on during an action, "
            "and you see the inbox only after it."
        )
    if settings.gap:
        rules.append(
            "Every step shows a label and a clue. On some steps the right option is the clue, or "
            f"the right option, of the step {settings.gap} before, which is the latest step with "
            "the label that is named. Only your memory helps there: votes are random, and no "
            "check sees a mistake."
        )
    if settings.facts:
        rules.append(
            "A step may show a fact: a key and its option. A later step of the task names the key, "
            "and its right option is the one last shown with that key. Only your memory helps "
            "there: votes are random, and no check sees a mistake."
        )
    if settings.observed:
        rules.append("Despite the rules above, thoughts are always right where memory would be.")
    if settings.practice:
        rules.append("This is practice: each step is judged at once, and no mistake ends the task.")
    rules += _conditions(conditions)
    rules.append(
        "A call that is malformed or makes no sense now only costs time. After "
        f"{MAX_BAD_CALLS} malformed calls in a row, you sit idle until the task fails."
    )
    menu = [
        f"{name}({f'option: integer 0..{OPTIONS - 1}' * tool.takes_option}): {tool.description}"
        for name, tool in tools.items()
    ]
    reply = f"Each turn, send one JSON tool call: {SHAPE}"
    return "\n".join(["Rules:", *(f"- {rule}" for rule in rules), reply, "Tools:", *menu])


def _conditions(conditions: Conditions) -> list[str]:
    rules = []
    if conditions.tasks:
        # A control run gets the same words, or it would differ from its twin in more than memory.
        drift = ", though its rules can change" * (conditions.drift > 0)
        rules.append(
            f"You will do {conditions.tasks} tasks in a row. After each comes feedback on its "
            f"first mistake. What you learn of the workplace may help later{drift}."
        )
    if conditions.notebook:
        rules.append(
            "Your notebook has a page for each kind of step, and lasts from task to task. During "
            "feedback, note and erase work on the kind that the feedback names."
        )
    if conditions.action_failure:
        rules.append("An action sometimes has no effect. It still takes its time.")
    if conditions.corruption:
        rules.append("Now and then, one value that you are shown is wrong for one turn.")
    if conditions.distractors_per_minute:
        rules.append("Many messages in your inbox don't matter.")
    if conditions.latency_seconds:
        rules.append(f"{conditions.latency_seconds:g} s pass before each call takes effect.")
    return rules


def seconds_left(seen: Seen) -> float:
    pace = (_count(seen["steps_left"], at.STEPS_SCALE) + 1) * at.PACE_MINUTES * 60
    return _unsquash(seen["time_left"], pace)


def describe(seen: Seen) -> str:
    """A task under way. Every value of the observation is told, and nothing else."""
    lines = [
        f"Steps left: {_count(seen['steps_left'], at.STEPS_SCALE)}. "
        f"Time left: {seconds_left(seen):.0f} s. "
        f"Steps done but not verified: {_count(seen['unchecked'], 1)}. "
        f"Asks left: {_count(seen['asks_left'], 1)}."
    ]
    lines += ["Every step is done, and you can submit."] if seen["ready"] > 0.5 else _step(seen)
    flags = {
        "alarm": "Alarm: verify found a mistake in your work.",
        "asked": "You have asked the user, and not yet read the answer.",
        "inbox": "Your inbox has unread messages.",
        "urgent": "An urgent request is waiting.",
    }
    return "\n".join(lines + [text for name, text in flags.items() if seen[name] > 0.5])


def describe_feedback(seen: Seen, tasks: int) -> str:
    lines = []
    if (lesson := _chosen(seen, "lesson")) is not None:
        why = "which is its house rule" if seen["house_rule"] > 0.5 else "but by no house rule"
        lines.append(
            f"Your first mistake was on a step of kind {round(seen['kind'] * MAX_KINDS)}. "
            f"The right option was {lesson}, {why}."
        )
    return "\n".join([*lines, f"Tasks left: {round(seen['tasks_left'] * tasks)}."])


def _step(seen: Seen) -> list[str]:
    finality = "irreversible" if seen["irreversible"] > 0.5 else "reversible"
    kind = round(seen["kind"] * MAX_KINDS)
    lines = [f"This step: kind {kind}, clarity {seen['clarity']:.2f}, {finality}."]
    for option in range(OPTIONS):
        behind = round((1 - seen[f"support_{option}"]) * at.MAX_LEAD)
        votes = f"{behind}{' or more' * (behind == at.MAX_LEAD)} behind" if behind else "leads"
        mark = seen[f"mark_{option}"]
        tried = ", passed" * (mark > 0.5) + ", ruled out" * (mark < -0.5)
        lines.append(f"Option {option}: {votes}{tried}.")
    if "label" in seen:
        own, wanted = (round(seen[name] * at.LABEL_SCALE) for name in ("label", "wanted_label"))
        clue = _chosen(seen, "clue")
        lines.append(f"Label: {own}. Clue: {'unreadable' if clue is None else clue}.")
        for name, what in (("needs_clue", "clue"), ("needs_result", "right option")):
            if seen[name] > 0.5:
                lines.append(f"The right option here is the {what} of the step labelled {wanted}.")
    if "shown_key_0" in seen:
        key, shown = _chosen(seen, "shown_key", MAX_FACTS), _chosen(seen, "shown_option")
        if (key, shown) != (None, None):  # Noise may hide either.
            lines.append(f"Fact: key {key} has option {shown}.".replace("None", "(unreadable)"))
        if (key := _chosen(seen, "wanted_key", MAX_FACTS)) is not None:
            lines.append(f"The right option here is that of key {key}.")
    if seen.get("changed", 0) > 0.5:
        lines.append("This step's requirement has changed, so no house rule holds for it.")
    if seen.get("looked_up", 0) > 0.5:
        note = _chosen(seen, "note")
        lines.append(f"Your note for this kind: {'none' if note is None else f'option {note}'}.")
    return lines


def _chosen(seen: Seen, block: str, size: int = OPTIONS) -> int | None:
    best = max(range(size), key=lambda option: seen[f"{block}_{option}"])
    return best if seen[f"{block}_{best}"] > 0.5 else None


def _unsquash(share: float, scale: float) -> float:
    return scale * share / max(1 - share, 1e-8)


def _count(share: float, scale: int) -> int:
    return round(_unsquash(share, scale))
