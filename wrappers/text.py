"""The chain world as a text env: text in, one JSON tool call out."""

from typing import Any

import gymnasium as gym
import numpy as np

from ..core.calls import MAX_ACTION_CHARS, ToolError, format_call, parse_call
from ..core.errors import CannotPlay, LongTaskError, unknown
from ..core.text_env import ERROR_PREFIX, FreeText, ToolSchema, TranscriptLine
from ..core.traits import traits_of
from ..envs.chain.actions import OPTIONS, Action, NotebookAction
from ..envs.chain.layout import BASE_SIZE
from . import text_wording as wording
from .base import WorldWrapper

MAX_OBSERVATION_CHARS = 16_000
PROMPTS = ("full", "short")
_FOR_EVER_SECONDS = 1e9
_OPTION_TEXTS = [str(option) for option in range(OPTIONS)]
_TextStep = tuple[str, float, bool, bool, dict[str, Any]]


class TextInterface(WorldWrapper, gym.Wrapper):
    """Plays ``LongTask-v0`` and its presets as a text env, with every optional clause.

    A task's first observation holds the rules and the tools. Every observation tells in words
    what the numeric one holds, and no more. An action is one JSON call, such as
    ``{"tool": "do", "args": {"option": 2}}``. Rewards, endings and ``info`` are the wrapped env's.

    Anything else comes back as an error in the observation, and costs 6 s of world time. After
    ten such calls in a row, the agent sits idle until the task fails.

    Args:
        env: A single env of ``LongTask-v0`` or a preset, with any of this package's wrappers.
        prompt: "short" gives one line an observation and no rules, for fine-tuning small models.
            It leaves out the clock, the step's kind and the votes behind the runner-up, and so
            can't show tasks that need memory.
    """

    follows_world = True
    numbers: np.ndarray
    """The numeric observation that the latest text tells."""
    between_tasks: bool
    """Whether the next action only starts a career's next task."""

    def __init__(self, env: Any, prompt: str = "full") -> None:
        if isinstance(env, gym.vector.VectorEnv):
            raise LongTaskError(
                "TextInterface wraps one env. For a batch, wrap each env of a SyncVectorEnv"
            )
        if prompt not in PROMPTS:
            raise unknown("prompt", prompt, PROMPTS)
        if isinstance(env.observation_space, gym.spaces.Text):
            raise LongTaskError(f"{env} is played as text already; leave TextInterface out")
        if traits_of(env).family != "chain":
            raise CannotPlay(
                f"{env.unwrapped} can't be put into words. Give a text agent an env with Text "
                "spaces or one of longtask's, or choose an agent that reads numbers"
            )
        self._short = prompt == "short"
        if self._short:
            self._wrap(env, prompt=prompt)
        else:
            self._wrap(env)
        self._world = env.unwrapped
        self.observation_space = FreeText(MAX_OBSERVATION_CHARS)
        self.action_space = FreeText(MAX_ACTION_CHARS)
        self._clear_episode()

    def tools(self) -> list[ToolSchema]:
        """The tools, each as ``name``, ``description`` and a JSON schema of its ``parameters``."""
        tools = wording.chain_tools(self._world.action_names)
        return [_schema(name, tool) for name, tool in tools.items()]

    def transcript(self) -> list[TranscriptLine]:
        """The episode so far, as ``seconds``, ``kind`` and ``text``."""
        return list(self._lines)

    def open_requests(self) -> list[str]:
        """Always empty, since each observation tells all that is asked."""
        return []

    @property
    def world_seconds(self) -> float:
        """World time since the episode began."""
        return self._world.world_seconds

    def charge(self, seconds: float) -> None:
        """Let this much more world time pass before the next action takes effect."""
        self._world.charge(seconds)

    def give_up(self) -> None:
        """Have the next ``step`` sit idle until the task fails."""
        self._gives_up = True

    def call_for(self, action: int) -> str:
        """A numeric action as the call that stands for it."""
        for name, tool in self._tools.items():
            if tool.takes_option and tool.action <= action < tool.action + OPTIONS:
                return format_call(name, {"option": int(action - tool.action)})
            if action == tool.action:
                return format_call(name, {})
        raise LongTaskError(f"{action!r} is no action of {self._world}")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if self._short and len(observation) > BASE_SIZE:
            raise LongTaskError("the short prompt can't show what must be remembered. Leave it out")
        self._clear_episode()
        return self._open_task(observation), info

    def step(self, action: Any) -> tuple[str, float, bool, bool, dict[str, Any]]:
        if self.between_tasks:
            return self._step_between_tasks(action)
        if self._gives_up:
            return self._sit_idle("")
        self._add_to_transcript("call", _shown(action))
        try:
            choice = self._parse_action(action)
        except ToolError as problem:
            return self._refuse(problem)
        self._bad_calls = 0
        return self._play(choice, "")

    def _step_between_tasks(self, action: Any) -> _TextStep:
        """Start a career's next task. Any text does that, and only a notebook's call does more."""
        try:
            choice = self._parse_action(action)
        except ToolError:
            choice = self._futile_action()
        if choice >= NotebookAction.NOTE_0:
            self._add_to_transcript("call", _shown(action))
        observation, reward, terminated, truncated, info = self.env.step(choice)
        return self._open_task(observation), float(reward), terminated, truncated, info

    def _refuse(self, problem: ToolError) -> _TextStep:
        """Answer a malformed call, which costs time. Too many in a row give the task up."""
        error = f"{ERROR_PREFIX}{problem}\n"
        self._bad_calls += 1
        if self._bad_calls < wording.MAX_BAD_CALLS:
            return self._play(self._futile_action(), error)
        error += f"After {wording.MAX_BAD_CALLS} malformed calls in a row, you sat idle.\n"
        return self._sit_idle(error)

    def _play(self, choice: int, error: str) -> _TextStep:
        """Play a numeric action. ``error`` opens the text that comes back."""
        observation, reward, terminated, truncated, info = self.env.step(choice)
        text = self._tell(observation, error, info, terminated)
        return text, float(reward), terminated, truncated, info

    def _sit_idle(self, error: str) -> _TextStep:
        """Let the task's time run out. The longest limits take more than one charge."""
        choice = self._futile_action()
        total = 0.0
        while True:
            self.charge(_FOR_EVER_SECONDS)
            observation, reward, terminated, truncated, info = self.env.step(choice)
            total += float(reward)
            if truncated or "is_success" in info:
                text = self._tell(observation, error, info, terminated)
                return text, total, terminated, truncated, info

    def _futile_action(self) -> int:
        """An action that makes no sense now, and so only takes its 6 s.

        At any time, that is true of exactly one of thinking and submitting.
        """
        can_submit = self.action_masks()[Action.SUBMIT]
        return int(Action.THINK if can_submit else Action.SUBMIT)

    def _clear_episode(self) -> None:
        self._tools = wording.chain_tools(self._world.action_names)
        self._lines: list[TranscriptLine] = []
        self._bad_calls = 0
        self._gives_up = False
        self.between_tasks = False

    def _named(self, observation: np.ndarray) -> wording.Seen:
        """Keep the observation as ``numbers``, and return its values by name."""
        self.numbers = observation
        return dict(zip(self._world.observation_names, observation.tolist(), strict=True))

    def _parse_action(self, action: object) -> int:
        """The numeric action that a call stands for. A malformed one raises ``ToolError``."""
        name, args = parse_call(action)
        tool = self._tools.get(name)
        if tool is None:
            raise ToolError(str(unknown("tool", name[:80], self._tools)))
        if not tool.takes_option:
            if args:
                raise ToolError(f"{name} takes no arguments")
            return tool.action
        option = str(args.get("option"))
        if len(args) != 1 or option not in _OPTION_TEXTS:
            example = format_call(name, {"option": 0})
            raise ToolError(f"{name} takes an option from 0 to {OPTIONS - 1}, as in {example}")
        return tool.action + int(option)

    def _open_task(self, observation: np.ndarray) -> str:
        """Begin a task, and return its first text."""
        self.between_tasks = False
        self._gives_up = False
        self._bad_calls = 0
        text = self._describe(self._named(observation))
        self._add_to_transcript("task", text)
        if self._short:
            return text
        rules = wording.briefing(self._world.settings, self._world.conditions, self._tools)
        return f"{rules}\n\n{text}"

    def _tell(self, observation: np.ndarray, error: str, info: dict[str, Any], last: bool) -> str:
        """The text of a step within a task, or of the one that ends it."""
        seen = self._named(observation)
        if "is_success" in info:
            return self._end_task(seen, error, info, last)
        text = error + self._describe(seen)
        self._add_to_transcript("result", text)
        return text

    def _describe(self, seen: wording.Seen) -> str:
        return wording.describe_briefly(seen) if self._short else wording.describe(seen)

    def _end_task(self, seen: wording.Seen, error: str, info: dict[str, Any], last: bool) -> str:
        """The text of a task's outcome. ``last`` says that the episode ends with it."""
        conditions = self._world.conditions
        self.between_tasks = not last
        text = error + ("The task succeeded." if info["is_success"] else "The task failed.")
        if conditions.tasks:
            text += "\n" + wording.describe_feedback(seen, conditions.tasks)
        # The cause is for the reader. A numeric agent isn't shown it, so this one isn't either.
        done = f"{info['progress']} of {info['task_length']} steps done right"
        verdict = text if info["is_success"] else f"{text}\n{info['cause']}: {done}"
        self._add_to_transcript("verdict", verdict)
        if last:
            return text
        effect = "ignored, unless it is note or erase" if conditions.notebook else "ignored"
        return f"{text}\nA new task starts after your next action, which is {effect}."

    def _add_to_transcript(self, kind: str, text: str) -> None:
        self._lines.append({"seconds": self.world_seconds, "kind": kind, "text": text})


def _schema(name: str, tool: wording.ChainTool) -> ToolSchema:
    parameters: dict[str, Any] = {"type": "object", "properties": {}, "additionalProperties": False}
    if tool.takes_option:
        parameters["properties"]["option"] = {
            "type": "integer",
            "minimum": 0,
            "maximum": OPTIONS - 1,
            "description": "The option's number.",
        }
        parameters["required"] = ["option"]
    return {"name": name, "description": tool.description, "parameters": parameters}


def _shown(action: object) -> str:
    """Any action as text that a file can hold."""
    text = action[:MAX_ACTION_CHARS] if isinstance(action, str) else type(action).__name__
    return text.encode(errors="backslashreplace").decode()
