"""What an env with ``Text`` spaces may offer beside ``reset`` and ``step``.

Each protocol is optional, and is looked for on the env and its wrappers after ``reset``. The
manual's page on text envs is the specification.
"""

import re
import string
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypedDict, TypeVar, runtime_checkable

import gymnasium as gym
from gymnasium.error import CustomSpaceError
from gymnasium.vector.utils import create_shared_memory

from .contract import broken

TOOLS_HEADING = "\nTools:\n"
TASK_HEADING = "\nTask:\n"
ERROR_PREFIX = "Error: "

_LONGEST_SAMPLE = 200
_TOKEN = re.compile(r"\d|[^\W\d]{1,8}|[^\w\s]{1,3}")

Part = TypeVar("Part")


class ToolSchema(TypedDict):
    name: str
    description: str
    parameters: dict[str, Any]
    """The JSON schema of an object."""


class TranscriptLine(TypedDict):
    seconds: float
    kind: str
    text: str


class TokenBudget(NamedTuple):
    """The output tokens that a model has for one decision."""

    thought: int | None
    """For working and hidden reasoning. None sets no limit."""
    answer: int
    """Enough for the action alone."""


class FailedStep(NamedTuple):
    """What failed a task, in words for a report."""

    request: str
    did: Sequence[str]
    wanted: Sequence[str]


@runtime_checkable
class HasTools(Protocol):
    """An env whose actions are tool calls, ``{"tool": NAME, "args": {...}}``."""

    def tools(self) -> list[ToolSchema]:
        """The tools that are on offer now."""


@runtime_checkable
class HasTranscript(Protocol):
    def transcript(self) -> list[TranscriptLine]:
        """The episode so far, for people to read. It only grows, and no agent is shown it."""


@runtime_checkable
class HasClock(Protocol):
    @property
    def world_seconds(self) -> float:
        """World time since the episode began."""

    def charge(self, seconds: float) -> None:
        """Let this much more world time pass before the next action takes effect."""


@runtime_checkable
class HasOpenRequests(Protocol):
    def open_requests(self) -> list[str]:
        """The passages of earlier observations that an agent still needs, word for word."""


@runtime_checkable
class CanGiveUp(Protocol):
    def give_up(self) -> None:
        """Have the next ``step`` ignore its action, grade the task as it stands, and fail it."""


@runtime_checkable
class CountsThought(Protocol):
    """An env that limits a model's thought, or charges for it, by the token."""

    def token_budget(self) -> TokenBudget:
        """The tokens for the next decision."""

    def spend_tokens(self, tokens: int) -> None:
        """Add to the output tokens that the next action took, hidden reasoning included.

        Where nobody counted them this isn't called, and the env goes by the action's text.
        """


@runtime_checkable
class RewritesActions(Protocol):
    def rewritten_action(self) -> str | None:
        """What a model's history is to show in place of its last action, if anything."""


@runtime_checkable
class ExplainsFailure(Protocol):
    def failure(self) -> FailedStep | None:
        """What failed the task that the last step ended. No agent is shown it."""


def estimate_tokens(text: str) -> int:
    """A count for text that no model counted: each digit, word or few marks is one token."""
    return len(_TOKEN.findall(text))


def find_part(env: gym.Env, protocol: type[Part]) -> Part | None:
    """The outermost of the env's wrappers that follows the protocol, or the env, or None."""
    while not isinstance(env, protocol):
        if not isinstance(env, gym.Wrapper):
            return None
        env = env.env
    return env


class Opening(NamedTuple):
    """A task's first observation, in its parts."""

    rules: str
    tool_list: str
    """With its heading. A client that is given the tools' schemas doesn't need it."""
    task: str


def split_opening(observation: str) -> Opening:
    """Split a first observation at its headings. One with neither heading is all task."""
    rules, heading, rest = observation.partition(TOOLS_HEADING)
    tool_list, _, task = rest.partition("\n\n")
    if task:
        return Opening(rules.rstrip(), heading + tool_list, task)
    rules, _, task = observation.partition(TASK_HEADING)
    if task:
        return Opening(rules.rstrip(), "", task)
    return Opening("", "", observation)


def is_refusal(observation: str) -> bool:
    """Whether an observation says that its action was refused. A ``[time]`` line may come first."""
    if observation.startswith("["):
        observation = observation.partition("\n")[2]
    return observation.startswith(ERROR_PREFIX)


class FreeText(gym.spaces.Text):
    """Any string up to a length. Samples are short, and printable ASCII."""

    def __init__(self, max_length: int) -> None:
        super().__init__(max_length, min_length=0, charset=string.printable)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is None and probability is None:  # Gymnasium would draw up to ``max_length``.
            length = self.np_random.integers(min(self.max_length, _LONGEST_SAMPLE) + 1)
            mask = (int(length), None)
        return super().sample(mask, probability)

    def __repr__(self) -> str:
        return f"FreeText({self.max_length})"


@create_shared_memory.register(FreeText)
def _refuse_shared_memory(space: FreeText, n: int = 1, ctx: Any = None) -> None:
    # Gymnasium's shared memory corrupts text in silence. On this error it names the fix.
    raise CustomSpaceError("text can't be kept in shared memory; pass shared_memory=False")


def check_text_env(env: gym.Env, observation: object) -> list[ToolSchema]:
    """Raise if the env, as it stands after showing ``observation``, breaks a clause.

    It returns the env's tools, which can be slow to list again.
    """
    check_observation(observation)
    if not isinstance(env.action_space, gym.spaces.Text):
        raise broken("text", f"its action space must be Text; got {env.action_space}")
    _check_transcript(env)
    _check_clock(env)
    _check_open_requests(env)
    _check_token_budget(env)
    return _checked_tools(env)


def check_observation(observation: object) -> None:
    if not isinstance(observation, str):
        raise broken("text", f"an observation must be a string; got {observation!r:.80}")


def _checked_tools(env: gym.Env) -> list[ToolSchema]:
    part = find_part(env, HasTools)
    if part is None:
        return []
    wanted = "dicts with a name, a description and parameters, the JSON schema of an object"
    tools = _listed(part.tools, "tools", "tools")
    for tool in tools:
        if not _has_fields(tool, name=str, description=str, parameters=dict):
            raise broken("tools", f"tools() must return {wanted}; got {tool!r:.200}")
        if tool["parameters"].get("type") != "object":
            raise broken("tools", f'the parameters of {tool["name"]} need "type": "object"')
    if len({tool["name"] for tool in tools}) < len(tools):
        raise broken("tools", "two of its tools have the same name")
    return tools


def _check_transcript(env: gym.Env) -> None:
    part = find_part(env, HasTranscript)
    if part is None:
        return
    wanted = "dicts with seconds, kind and text"
    for line in _listed(part.transcript, "transcript", "transcript"):
        if not _has_fields(line, seconds=int | float, kind=str, text=str):
            raise broken("transcript", f"transcript() must return {wanted}; got {line!r:.200}")


def _check_clock(env: gym.Env) -> None:
    part = find_part(env, HasClock)
    if part is None:
        return
    seconds = part.world_seconds
    if not (isinstance(seconds, int | float) and seconds >= 0):
        raise broken("clock", f"world_seconds must be a number, at least 0; got {seconds!r:.80}")


def _check_open_requests(env: gym.Env) -> None:
    part = find_part(env, HasOpenRequests)
    if part is None:
        return
    for request in _listed(part.open_requests, "open requests", "open_requests"):
        if not isinstance(request, str):
            problem = f"open_requests() must return strings; got {request!r:.80}"
            raise broken("open requests", problem)


def _check_token_budget(env: gym.Env) -> None:
    part = find_part(env, CountsThought)
    if part is None:
        return
    budget = part.token_budget()
    if not isinstance(budget, TokenBudget):
        raise broken("thought", f"token_budget() must return a TokenBudget; got {budget!r:.80}")


def _listed(method: object, clause: str, name: str) -> list[Any]:
    """Call the env's method of this ``name``. Unless it gives a list, the ``clause`` is broken."""
    items = method() if callable(method) else None
    if not isinstance(items, list):
        problem = f"{name} must be a method that returns a list. If it is something else, rename it"
        raise broken(clause, problem)
    return items


def _has_fields(item: object, **types: Any) -> bool:
    """Whether the item is a dict with a value of the given type under each of these names."""
    if not isinstance(item, dict):
        return False
    return all(isinstance(item.get(name), kind) for name, kind in types.items())
