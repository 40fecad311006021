"""The chain world through the assistant world's protocol: text in, one JSON tool call out."""

from typing import Any

import gymnasium as gym
import numpy as np

from ..core.calls import MAX_ACTION_CHARS, ToolError, format_call, parse_call
from ..core.errors import CannotPlay, LongTaskError, unknown
from ..core.traits import traits_of
from ..envs.assistant.spaces import FreeText
from ..envs.chain.actions import OPTIONS, Action, NotebookAction
from ..envs.chain.layout import BASE_SIZE, MAX_LEAD
from . import text_wording as wording
from .base import WorldWrapper

MAX_OBSERVATION_CHARS = 16_000
FOR_EVER_SECONDS = 1e9
PROMPTS = ("full", "short")


class TextInterface(WorldWrapper, gym.Wrapper):
    """Plays ``LongTask-v0`` and its presets as text, the way ``LongTaskAssistant-v0`` is played.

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
    world_seconds: float
    """World time since the episode began."""
    between_tasks: bool
    """Whether the next action only starts a career's next task."""

    def __init__(self, env: Any, prompt: str = "full") -> None:
        if isinstance(env, gym.vector.VectorEnv):
            raise LongTaskError(
                "TextInterface wraps one env. For a batch, wrap each env of a SyncVectorEnv"
            )
        if prompt not in PROMPTS:
            raise unknown("prompt", prompt, PROMPTS)
        if traits_of(env).form == "text":
            raise LongTaskError(f"{env} is played as text already; leave TextInterface out")
        if not hasattr(env.unwrapped, "observation_names"):
            raise CannotPlay(
                f"{env.unwrapped} can't be put into words. Give a text agent one of longtask's "
                "envs, or choose an agent that reads numbers"
            )
        self._short = prompt == "short"
        self._wrap(env, **({"prompt": prompt} if self._short else {}))
        self._world = env.unwrapped
        self.observation_space = FreeText(MAX_OBSERVATION_CHARS)
        self.action_space = FreeText(MAX_ACTION_CHARS)
        self._forget()

    def tools(self) -> list[dict[str, Any]]:
        """The tools, each as ``name``, ``description`` and a JSON schema of its ``parameters``."""
        schemas = []
        for name, tool in wording.chain_tools(self._world.action_names).items():
            option = {"type": "integer", "minimum": 0, "maximum": OPTIONS - 1}
            parameters = {"type": "object", "properties": {}, "additionalProperties": False}
            if tool.takes_option:
                described = option | {"description": "The option's number."}
                parameters |= {"properties": {"option": described}, "required": ["option"]}
            schemas.append(
                {"name": name, "description": tool.description, "parameters": parameters}
            )
        return schemas

    def transcript(self) -> list[dict[str, Any]]:
        """The episode so far, as ``seconds``, ``kind`` and ``text``."""
        return [dict(zip(("seconds", "kind", "text"), line, strict=True)) for line in self._lines]

    def open_requests(self) -> list[str]:
        """None: each observation tells all that is asked."""
        return []

    def call_for(self, action: int) -> str:
        """A numeric action as the call that stands for it."""
        name, tool = max(
            (pair for pair in self._tools.items() if pair[1].action <= action),
            key=lambda pair: pair[1].action,
        )
        return format_call(name, {"option": int(action - tool.action)} if tool.takes_option else {})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if self._short and len(observation) > BASE_SIZE:
            raise LongTaskError("the short prompt can't show what must be remembered. Leave it out")
        self._forget()
        return self._open_task(observation), info

    def step(self, action: Any) -> tuple[str, float, bool, bool, dict[str, Any]]:
        between_tasks, error = self.between_tasks, ""
        try:
            choice = self._choice(action)
            self._bad_calls = 0
        except ToolError as problem:
            # Exactly one of these two makes no sense at any time, and so only takes its 6 s.
            choice = Action.THINK if self.action_masks()[Action.SUBMIT] else Action.SUBMIT
            error = f"Error: {problem}\n"
            self._bad_calls += 1
        giving_up = self._bad_calls >= wording.MAX_BAD_CALLS and not between_tasks
        total = 0.0
        while True:
            if giving_up:
                self._world.charge(FOR_EVER_SECONDS)
            observation, reward, terminated, truncated, info = self.env.step(int(choice))
            total += float(reward)
            if not giving_up or truncated or "is_success" in info:
                break
        if not between_tasks or choice >= NotebookAction.NOTE_0:
            shown = action[:MAX_ACTION_CHARS] if isinstance(action, str) else type(action).__name__
            self._note("call", shown.encode(errors="backslashreplace").decode())
        if between_tasks:
            return self._open_task(observation), total, terminated, truncated, info
        if giving_up:
            error += f"After {wording.MAX_BAD_CALLS} malformed calls in a row, you sat idle.\n"
        seen = self._named(observation)
        if "is_success" in info:
            text = self._end_task(seen, error, info, last=terminated)
        else:
            self.world_seconds = self._task_began + self._world._simulation.seconds
            text = self._note("result", error + self._describe(seen))
        return text, total, terminated, truncated, info

    def _forget(self) -> None:
        self._tools = wording.chain_tools(self._world.action_names)
        self._lines: list[tuple[float, str, str]] = []
        self._task_began = self.world_seconds = 0.0
        self._bad_calls = 0
        self.between_tasks = False

    def _named(self, observation: np.ndarray) -> wording.Seen:
        self.numbers = observation
        return dict(zip(self._world.observation_names, observation.tolist(), strict=True))

    def _choice(self, action: object) -> int:
        name, args = parse_call(action)
        if (tool := self._tools.get(name)) is None:
            raise ToolError(str(unknown("tool", name[:80], self._tools)))
        if not tool.takes_option:
            if args:
                raise ToolError(f"{name} takes no arguments")
            return tool.action
        option = args.get("option")
        if len(args) != 1 or str(option) not in map(str, range(OPTIONS)):
            example = format_call(name, {"option": 0})
            raise ToolError(f"{name} takes an option from 0 to {OPTIONS - 1}, as in {example}")
        return tool.action + int(str(option))

    def _open_task(self, observation: np.ndarray) -> str:
        seen, world = self._named(observation), self._world
        self.between_tasks, self._bad_calls = False, 0
        rules = wording.briefing(world.settings, world.conditions, self._tools)
        text = self._note("task", self._describe(seen))
        return text if self._short else f"{rules}\n\n{text}"

    def _describe(self, seen: wording.Seen) -> str:
        return _one_line(seen) if self._short else wording.describe(seen)

    def _end_task(self, seen: wording.Seen, error: str, info: dict[str, Any], last: bool) -> str:
        conditions = self._world.conditions
        self._task_began += float(self._world.finished_tasks()["world_seconds"][0])
        self.world_seconds, self.between_tasks = self._task_began, not last
        text = error + ("The task succeeded." if info["is_success"] else "The task failed.")
        if conditions.tasks:
            text += "\n" + wording.describe_feedback(seen, conditions.tasks)
        # The cause is for the reader. A numeric agent isn't shown it, so this one isn't either.
        done = f"{info['progress']} of {info['task_length']} steps done right"
        self._note("verdict", text if info["is_success"] else f"{text}\n{info['cause']}: {done}")
        if last:
            return text
        effect = "ignored, unless it is note or erase" if conditions.notebook else "ignored"
        return f"{text}\nA new task starts after your next action, which is {effect}."

    def _note(self, kind: str, text: str) -> str:
        self._lines.append((self.world_seconds, kind, text))
        return text


def _one_line(seen: wording.Seen) -> str:
    unverified = round(seen["unchecked"] / max(1 - seen["unchecked"], 1e-8))
    parts = [f"Unverified {unverified}"] * bool(unverified)
    parts += [name.title() for name in ("alarm", "asked", "inbox", "urgent") if seen[name] > 0.5]
    if seen["ready"] > 0.5:
        return ". ".join([*parts, "All steps done."])
    parts += ["Irreversible"] * (seen["irreversible"] > 0.5)
    for word, sign in (("Passed", 1), ("Ruled out", -1)):
        parts += [f"{word} {x}" for x in range(OPTIONS) if sign * seen[f"mark_{x}"] > 0.5]
    first, second, *_ = sorted(range(OPTIONS), key=lambda x: -seen[f"support_{x}"])
    lead = round((seen[f"support_{first}"] - seen[f"support_{second}"]) * MAX_LEAD)
    return ". ".join([*parts, f"Clarity {seen['clarity']:.1f}", f"Option {first} leads by {lead}."])
