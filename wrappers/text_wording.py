"""The chain world in words: its tools, its rules, and each numeric observation."""

from collections.abc import Mapping
from typing import NamedTuple

from ..core.calls import SHAPE
from ..core.conditions import Conditions
from ..core.text_env import TOOLS_HEADING
from ..envs.chain import layout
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

_FACT_RULES = {
    "set": (
        "A step may show a fact: a key and its option. A later step of the task names the key, "
        "and its right option is the one last shown with that key."
    ),
    "count": (
        "A step may show a fact: a key and its option. Or it may count a key one up, which adds 1 "
        f"to that key's option; {OPTIONS - 1} becomes 0. A later step of the task names the key, "
        "and its right option is the one last shown with that key, counted up as often as the key "
        "was since."
    ),
    "swap": (
        "A step may show a fact: a key and its option, which replaces what the key held. Or it may "
        "swap two keys, which then hold each other's options. A later step of the task names a "
        "key, and its right option is the one that the key then holds."
    ),
    "vote": (
        "A step may show a fact: a key and an option. A key comes many times, with different "
        "options. A later step names the key, and its right option is the one shown most often "
        "with that key in the whole task so far."
    ),
}


class ChainTool(NamedTuple):
    description: str
    action: int
    """Its action, to which the option is added."""
    takes_option: bool


def chain_tools(action_names: tuple[str, ...]) -> dict[str, ChainTool]:
    """The tools of an env that has these actions."""
    tools = {}
    for name, meaning in _MEANINGS.items():
        takes_option = f"{name.upper()}_0" in action_names
        action_name = f"{name.upper()}_0" if takes_option else name.upper()
        if action_name not in action_names:
            continue
        action = ACTION_NAMES.index(action_name)
        cost = "" if name == "wait" else f" Takes {ACTION_SECONDS[action]} s."
        tools[name] = ChainTool(meaning + cost, action, takes_option)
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
            f"{_FACT_RULES[settings.operation]} Only your memory helps there: votes are random, "
            "and no check sees a mistake."
        )
    if settings.observed:
        rules.append("Despite the rules above, thoughts are always right where memory would be.")
    if settings.practice:
        rules.append("This is practice: each step is judged at once, and no mistake ends the task.")
    rules += _rules_of_conditions(conditions)
    rules.append(
        "A call that is malformed or makes no sense now only costs time. After "
        f"{MAX_BAD_CALLS} malformed calls in a row, you sit idle until the task fails."
    )
    lines = ["Rules:", *(f"- {rule}" for rule in rules)]
    lines.append(f"Each turn, send one JSON tool call: {SHAPE}")
    menu = [_menu_line(name, tool) for name, tool in tools.items()]
    return "\n".join(lines) + TOOLS_HEADING + "\n".join(menu)


def _menu_line(name: str, tool: ChainTool) -> str:
    parameters = f"option: integer 0..{OPTIONS - 1}" if tool.takes_option else ""
    return f"{name}({parameters}): {tool.description}"


def _rules_of_conditions(conditions: Conditions) -> list[str]:
    rules = []
    if conditions.tasks:
        # A control run gets the same words, or it would differ from its twin in more than memory.
        drift = ", though its rules can change" if conditions.drift else ""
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
    """The time left, which the observation shows relative to the usual time for the rest."""
    steps_left = _count(seen["steps_left"], layout.STEPS_SCALE)
    usual_seconds = (steps_left + 1) * layout.PACE_MINUTES * 60  # Submitting counts as a step.
    return _unsquash(seen["time_left"], usual_seconds)


def describe(seen: Seen) -> str:
    """The text of a task under way. It tells every value of the observation, and nothing else."""
    lines = [
        f"Steps left: {_count(seen['steps_left'], layout.STEPS_SCALE)}. "
        f"Time left: {seconds_left(seen):.0f} s. "
        f"Steps done but not verified: {_count(seen['unchecked'], 1)}. "
        f"Asks left: {_count(seen['asks_left'], 1)}."
    ]
    if _is_on(seen, "ready"):
        lines.append("Every step is done, and you can submit.")
    else:
        lines += _step_lines(seen)
    flags = {
        "alarm": "Alarm: verify found a mistake in your work.",
        "asked": "You have asked the user, and not yet read the answer.",
        "inbox": "Your inbox has unread messages.",
        "urgent": "An urgent request is waiting.",
    }
    lines += [text for name, text in flags.items() if _is_on(seen, name)]
    return "\n".join(lines)


def describe_briefly(seen: Seen) -> str:
    """A task under way, in the one line of the short prompt."""
    parts = []
    unverified = _count(seen["unchecked"], 1)
    if unverified:
        parts.append(f"Unverified {unverified}")
    parts += [name.title() for name in ("alarm", "asked", "inbox", "urgent") if _is_on(seen, name)]
    if _is_on(seen, "ready"):
        return ". ".join([*parts, "All steps done."])
    if _is_on(seen, "irreversible"):
        parts.append("Irreversible")

    marks = [seen[f"mark_{option}"] for option in range(OPTIONS)]
    parts += [f"Passed {option}" for option, mark in enumerate(marks) if mark > 0.5]
    parts += [f"Ruled out {option}" for option, mark in enumerate(marks) if mark < -0.5]

    support = [seen[f"support_{option}"] for option in range(OPTIONS)]
    leader, runner_up, *_ = sorted(range(OPTIONS), key=lambda option: -support[option])
    lead = round((support[leader] - support[runner_up]) * layout.MAX_LEAD)
    parts.append(f"Clarity {seen['clarity']:.1f}")
    parts.append(f"Option {leader} leads by {lead}.")
    return ". ".join(parts)


def describe_feedback(seen: Seen, tasks: int) -> str:
    lines = []
    lesson = _chosen(seen, "lesson")
    if lesson is not None:
        why = "which is its house rule" if _is_on(seen, "house_rule") else "but by no house rule"
        lines.append(
            f"Your first mistake was on a step of kind {round(seen['kind'] * MAX_KINDS)}. "
            f"The right option was {lesson}, {why}."
        )
    return "\n".join([*lines, f"Tasks left: {round(seen['tasks_left'] * tasks)}."])


def _step_lines(seen: Seen) -> list[str]:
    finality = "irreversible" if _is_on(seen, "irreversible") else "reversible"
    kind = round(seen["kind"] * MAX_KINDS)
    lines = [f"This step: kind {kind}, clarity {seen['clarity']:.2f}, {finality}."]
    lines += [_option_line(seen, option) for option in range(OPTIONS)]
    if "label" in seen:
        lines += _label_lines(seen)
    if "shown_key_0" in seen:
        lines += _fact_lines(seen)
    if _is_on(seen, "changed"):
        lines.append("This step's requirement has changed, so no house rule holds for it.")
    if _is_on(seen, "looked_up"):
        noted = _chosen(seen, "note")
        note = "none" if noted is None else f"option {noted}"
        lines.append(f"Your note for this kind: {note}.")
    return lines


def _option_line(seen: Seen, option: int) -> str:
    behind = round((1 - seen[f"support_{option}"]) * layout.MAX_LEAD)
    if behind == 0:
        text = "leads"
    elif behind == layout.MAX_LEAD:
        text = f"{behind} or more behind"
    else:
        text = f"{behind} behind"
    mark = seen[f"mark_{option}"]
    if mark > 0.5:
        text += ", passed"
    elif mark < -0.5:
        text += ", ruled out"
    return f"Option {option}: {text}."


def _label_lines(seen: Seen) -> list[str]:
    label = round(seen["label"] * layout.LABEL_SCALE)
    wanted = round(seen["wanted_label"] * layout.LABEL_SCALE)
    clue = _chosen(seen, "clue")
    lines = [f"Label: {label}. Clue: {'unreadable' if clue is None else clue}."]
    for name, what in (("needs_clue", "clue"), ("needs_result", "right option")):
        if _is_on(seen, name):
            lines.append(f"The right option here is the {what} of the step labelled {wanted}.")
    return lines


def _fact_lines(seen: Seen) -> list[str]:
    lines = []
    key = _chosen(seen, "shown_key", MAX_FACTS)
    option = _chosen(seen, "shown_option")
    swapped_key = _chosen(seen, "swapped_key", MAX_FACTS) if "swapped_key_0" in seen else None
    # Noise may hide any of these values, or add one.
    changes = []
    if _is_on(seen, "counted"):
        changes.append("counts one up")
    if swapped_key is not None:
        changes.append(f"swaps with key {swapped_key}")
    if option is not None or (key is not None and not changes):
        changes.append(f"has option {_or_unreadable(option)}")
    lines += [f"Fact: key {_or_unreadable(key)} {change}." for change in changes]
    wanted_key = _chosen(seen, "wanted_key", MAX_FACTS)
    if wanted_key is not None:
        lines.append(f"The right option here is that of key {wanted_key}.")
    return lines


def _or_unreadable(value: int | None) -> str:
    return "(unreadable)" if value is None else str(value)


def _is_on(seen: Seen, flag: str) -> bool:
    """Whether a flag is set. One that these settings leave out of the observation is not."""
    return seen.get(flag, 0) > 0.5


def _chosen(seen: Seen, block: str, size: int = OPTIONS) -> int | None:
    """The index that a one-hot block of values holds, if any."""
    best = max(range(size), key=lambda index: seen[f"{block}_{index}"])
    return best if _is_on(seen, f"{block}_{best}") else None


def _unsquash(share: float, scale: float) -> float:
    """The amount that the observation shows as ``amount / (amount + scale)``."""
    return scale * share / max(1 - share, 1e-8)


def _count(share: float, scale: int) -> int:
    return round(_unsquash(share, scale))
