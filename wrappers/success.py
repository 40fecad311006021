"""The rules that say whether an episode of any env was a success.

A rule that reads rewards or endings checks each episode against what it assumes, and is refused
where the two disagree. No rule is ever chosen for the user.
"""

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import contract
from ..core.contract import UNREPORTED, Info
from ..core.errors import CannotMeasure, LongTaskError, unknown
from ..core.loading import is_reference, load_attribute

SuccessFunction = Callable[[list[float], list[Info], bool], Any]
"""Judges an episode by its rewards, its infos, and whether it was terminated."""

GOAL_REACHED = "longtask_goal_reached"
"""In the info of an episode that goes on after a success that counts at any step."""
RULES = ("info", "survived", "rewarded", "terminated", "info:KEY", "any:KEY", "module:function")
_MEANINGS = {
    "survived": "a task succeeds by lasting until it is truncated",
    "rewarded": "a task succeeds by ending with a reward above 0",
    "terminated": "a task succeeds by reaching its end",
}
_OWN_FUNCTION = (
    "write a function of (rewards, infos, terminated) that is true for a success, and pass "
    "--success module:function"
)
_SUCCESS_LIKE = re.compile("success|solved|(?<![a-z])(?:won|win)(?![a-z])", re.IGNORECASE)


@dataclass
class Episode:
    """What a rule sees of an episode that has ended."""

    rewards: Any
    """A sequence with an item for each step. Only rules that judge by rewards read them."""
    infos: list[Info]
    """What the rule's ``note`` kept of each step."""
    last_info: Info
    terminated: bool
    truncated: bool
    steps: int
    """The world's steps. Under ``Latency`` there are more of them than actions."""

    def split_rewards(self) -> tuple[np.ndarray, float]:
        """The rewards before the world's last step, and the reward of that step."""
        rewards = np.array([scalar_reward(reward) for reward in self.rewards])
        last = float(self.last_info.get("last_reward", rewards[-1]))
        # ``Latency`` sums the rewards of the steps that pass during one action.
        while_waiting = [] if np.isclose(rewards[-1], last) else [rewards[-1] - last]
        return np.append(rewards[:-1], while_waiting), last

    @property
    def late(self) -> bool:
        """Whether a deadline ended it."""
        return self.last_info.get("cause") == "deadline"


def scalar_reward(reward: Any) -> float:
    """A reward as a float. Gymnasium lets it be an array of one number."""
    if type(reward) is float:
        return reward
    if np.size(reward) != 1:
        raise LongTaskError(f"a reward must be one number; got {reward!r:.80}. Sum it in a wrapper")
    return float(np.asarray(reward).item())


class Rule:
    """The rule "info", which takes the env's word. The other rules override its parts."""

    name = "info"
    reads_infos = False
    """Whether it needs ``note`` to be called at each step."""
    keeps_task_keys = True
    """Whether the env's own ``TASK_KEYS`` pass through to the wrappers further out."""

    def note(self, info: Info, kept: list[Info]) -> None:
        """Add to ``kept`` what ``judge`` will need of one step's info."""

    def so_far(self, steps: Any, kept: list[Info]) -> Info:
        """Keys for the info of a task in play, for a wrapper further out that ends it."""
        return {}

    def judge(self, episode: Episode) -> Info:
        """The ``TASK_KEYS`` of an episode."""
        info = episode.last_info
        silent = info.get("is_success") is None and info.get("cause") != contract.CENSORED
        if silent and (episode.terminated or _success_like_keys(info)):
            raise contract.broken("success", f"{contract.NO_SUCCESS}. {_advice(episode)}")
        return contract.outcome(info, episode.terminated, episode.steps)

    def _verdict(self, episode: Episode, success: bool, **keys: Any) -> Info:
        """The ``TASK_KEYS`` for this judgement, with any other ``keys``. A late task fails."""
        told = {"cause": episode.last_info.get("cause"), **keys}
        told["is_success"] = success and not episode.late
        return contract.outcome(told, episode.terminated, episode.steps)

    def _refuse(self, why: str, episode: Episode) -> CannotMeasure:
        return CannotMeasure(
            f"--success {self.name} can't be right for this env: {why}. "
            + _advice(episode, without=self.name)
        )


class Survived(Rule):
    """A task succeeds by lasting until it is truncated. Its length is the time limit."""

    name = "survived"
    keeps_task_keys = False

    def __init__(self, time_limit: int | None) -> None:
        self._time_limit = time_limit

    def so_far(self, steps: Any, kept: list[Info]) -> Info:
        if self._time_limit is None:
            return {"progress": steps}
        return {"progress": steps, "task_length": self._time_limit}

    def judge(self, episode: Episode) -> Info:
        earlier, last = episode.split_rewards()
        if episode.terminated and _only_the_end_pays(earlier, last):
            raise self._refuse("it pays for reaching an end", episode)
        if self._time_limit is None and _earned_it_all(episode):
            raise self._refuse("an episode ended on earning the whole of its return", episode)
        if _each_step_costs(earlier, last):
            raise self._refuse("it charges for each step, so lasting is not its goal", episode)

        if not episode.terminated:
            return self._verdict(episode, True, task_length=episode.steps)
        # A deadline ends a task after a step that was done right.
        progress = episode.steps if episode.late else episode.steps - 1
        limit = self._time_limit
        length = limit if limit is not None and limit >= episode.steps else None
        return self._verdict(episode, False, progress=progress, task_length=length)


class Rewarded(Rule):
    """A task succeeds by terminating with a reward above 0."""

    name = "rewarded"
    keeps_task_keys = False

    def judge(self, episode: Episode) -> Info:
        earlier, last = episode.split_rewards()
        if (earlier > 0).any():
            raise self._refuse("it gives rewards above 0 before its last step", episode)
        ended = episode.terminated and not episode.late
        if ended and _ends_a_cost(earlier, last):
            raise self._refuse("reaching its end stops a cost, and earns no reward", episode)
        return self._verdict(episode, ended and last > 0)


class Terminated(Rule):
    """A task succeeds by terminating before it is truncated."""

    name = "terminated"
    keeps_task_keys = False

    def judge(self, episode: Episode) -> Info:
        earlier, last = episode.split_rewards()
        if episode.late or not len(earlier):
            return self._verdict(episode, episode.terminated)
        if _each_step_pays(earlier, last) and (episode.terminated or (earlier == last).all()):
            raise self._refuse("it pays for each step, and nothing for an end", episode)
        if episode.terminated and not (last > 0 or _ends_a_cost(earlier, last)):
            why = f"an episode ended with a reward of {last:g}, so not every end is its goal"
            raise self._refuse(why, episode)
        return self._verdict(episode, episode.terminated)


class InfoKey(Rule):
    """``info:KEY`` reads the key at the last step, and ``any:KEY`` at every step."""

    reads_infos = True
    keeps_task_keys = False

    def __init__(self, name: str) -> None:
        self.name = name
        kind, _, self._key = name.partition(":")
        self._at_any_step = kind == "any"

    def note(self, info: Info, kept: list[Info]) -> None:
        """Keep one item, which says whether the key has been true at any step so far."""
        if info.get(self._key) is None:
            return
        value = contract.truth(f"info[{self._key!r}]", info[self._key])
        kept[:] = [{self._key: value or self._was_true(kept)}]

    def so_far(self, steps: Any, kept: list[Info]) -> Info:
        return {GOAL_REACHED: True} if self._at_any_step and self._was_true(kept) else {}

    def judge(self, episode: Episode) -> Info:
        info = episode.last_info
        if not episode.infos:  # No step's info had the key.
            self._refuse_if_mistyped(episode)
            cause = "deadline" if episode.late else UNREPORTED
            return self._verdict(episode, False, cause=cause, **self._counts(info))
        if self._at_any_step:
            return self._verdict(episode, self._was_true(episode.infos))
        value = info.get(self._key)
        success = value is not None and contract.truth(f"info[{self._key!r}]", value)
        return self._verdict(episode, success, **self._counts(info))

    def _was_true(self, kept: list[Info]) -> bool:
        return bool(kept) and kept[0][self._key]

    def _counts(self, info: Info) -> Info:
        """The env's own length and progress, where they can be used.

        Many envs have a "progress" of their own. Only beside "task_length" is it the contract's.
        """
        if self._at_any_step or info.get("task_length") is None:
            return {}
        return {"task_length": info["task_length"], "progress": info.get("progress")}

    def _refuse_if_mistyped(self, episode: Episode) -> None:
        keys = [str(key) for key in episode.last_info]
        for key in difflib.get_close_matches(self._key, keys, n=1, cutoff=0.8):
            if key != self._key:
                rule = self.name.removesuffix(self._key) + key
                raise CannotMeasure(
                    f"the env's info has no {self._key!r}, but it has {key!r}. "
                    f"Pass --success {rule}"
                )


class Function(Rule):
    """``module:function``, or in Python the function itself."""

    reads_infos = True
    keeps_task_keys = False

    def __init__(self, function: SuccessFunction, name: str) -> None:
        self._function = function
        self.name = name

    def note(self, info: Info, kept: list[Info]) -> None:
        kept.append(dict(info))  # An env may fill the same dict again.

    def judge(self, episode: Episode) -> Info:
        rewards = [scalar_reward(reward) for reward in episode.rewards]
        try:
            success = self._function(rewards, episode.infos, bool(episode.terminated))
        except Exception as error:
            raise CannotMeasure(
                f"the success rule {self.name} failed ({type(error).__name__}: {error}). "
                "It is called as function(rewards, infos, terminated)"
            ) from error
        if np.ndim(success) or success not in (0, 1):
            raise CannotMeasure(
                f"the success rule {self.name} must return true or false; got {success!r:.80}"
            )
        return self._verdict(episode, bool(success))


def make_rule(success: str | SuccessFunction, time_limit: int | None) -> Rule:
    if callable(success):
        return Function(success, getattr(success, "__name__", repr(success)))
    if success == "info":
        return Rule()
    if success == "survived":
        return Survived(time_limit)
    if success == "rewarded":
        return Rewarded()
    if success == "terminated":
        return Terminated()
    if isinstance(success, str) and re.fullmatch("(info|any):.+", success):
        return InfoKey(success)
    if not (isinstance(success, str) and is_reference(success)):
        raise unknown("rule for --success", success, RULES)
    function = load_attribute(success, "success rule")
    if not callable(function):
        raise LongTaskError(f"{success} is not a function. For a rule of your own, {_OWN_FUNCTION}")
    return Function(function, success)


def check_reported(causes: Iterable[str | None], success: str | None) -> None:
    """Refuse a whole run in which the env never gave the key that its rule reads.

    An env may give that key only on success, so one episode without it says nothing.
    """
    judged_causes = set(causes) - {None, "error", contract.CENSORED}
    if judged_causes != {UNREPORTED}:
        return
    key = (success or "").partition(":")[2] or "is_success"
    rules = "; ".join(f"--success {rule} if {meaning}" for rule, meaning in _MEANINGS.items())
    raise CannotMeasure(
        f"the env reports no success: no episode's info had {key!r}. Pass {rules}; or "
        f"--success info:KEY for another key. If it gives {key!r} only on success and this agent "
        f"has none, {_OWN_FUNCTION}"
    )


def _only_the_end_pays(earlier: np.ndarray, last: float) -> bool:
    return len(earlier) > 0 and last > 0 and earlier.max() <= 0


def _each_step_pays(earlier: np.ndarray, last: float) -> bool:
    """Whether every step has a reward above 0, with no bonus at the end, as in CartPole."""
    return len(earlier) > 0 and earlier.min() > 0 and last <= earlier.max()


def _earned_it_all(episode: Episode) -> bool:
    """Whether it terminated with rewards, all above 0 until then, that sum to 1.

    That is how POPGym's games are won.
    """
    earlier, last = episode.split_rewards()
    ended = episode.terminated and not episode.truncated and not episode.late
    return ended and _each_step_pays(earlier, last) and bool(np.isclose(earlier.sum() + last, 1))


def _ends_a_cost(earlier: np.ndarray, last: float) -> bool:
    """Whether no step pays, and the last is charged no more than the others, as in MountainCar."""
    return len(earlier) > 0 and earlier.max() < 0 and earlier.max() <= last <= 0


def _each_step_costs(earlier: np.ndarray, last: float) -> bool:
    """Whether each step is charged for its time: a constant or a whole number below 0.

    A charge that varies smoothly is for something else, such as a distance from balance.
    """
    if len(earlier) == 0 or earlier.max() >= 0 or last < earlier.min():
        return False
    is_flat = len(earlier) > 1 and (earlier == earlier[0]).all()
    return bool(is_flat or (earlier == earlier.round()).all())


def _success_like_keys(info: Info) -> list[str]:
    return [
        key
        for key, value in info.items()
        if isinstance(key, str) and _SUCCESS_LIKE.search(key) and _is_flag(value)
    ]


def _is_flag(value: Any) -> bool:
    return np.isscalar(value) and value in (0, 1)


def _fitting_rules(episode: Episode) -> list[str]:
    """The named rules that this episode's rewards leave possible."""
    earlier, last = episode.split_rewards()
    if _each_step_pays(earlier, last) and last >= 0 and not _earned_it_all(episode):
        return ["survived"]
    if (earlier > 0).any():
        return []
    if _only_the_end_pays(earlier, last):
        return ["rewarded"]
    if len(earlier) and earlier.max() < 0 and last < earlier.min():
        return []  # Steps cost and this end costs more, so only its user knows which ends are good.
    if _each_step_costs(earlier, last):
        # Until an episode reaches the goal, nothing shows whether that pays.
        return ["terminated"] if episode.terminated else ["terminated", "rewarded"]
    return ["rewarded", "survived"]


def _advice(episode: Episode, without: str = "") -> str:
    """The fix for a rule that is refused: the rules that this episode leaves possible."""
    own_keys = [] if episode.late else _success_like_keys(episode.last_info)
    if own_keys:
        key = own_keys[0]
        if key == "is_success":
            return "Leave out --success, as the env reports its own"
        return (
            f"Pass --success info:{key} if its last {key!r} decides, or --success any:{key} if "
            "a success at any step counts"
        )
    rules = [rule for rule in _fitting_rules(episode) if rule != without]
    if not rules:
        return f"No named rule fits its rewards: {_OWN_FUNCTION}"
    choices = ", or ".join(f"--success {rule} if {_MEANINGS[rule]}" for rule in rules)
    return f'Pass {choices}. In Python, that is success="{rules[0]}". Otherwise, {_OWN_FUNCTION}'
