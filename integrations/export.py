"""``longtask export``: any agent's episodes as the chats that ``react`` would have had."""

import copy
import json
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ..agents.protocol import abilities, decide, explained
from ..agents.react.billing import Bill, current_log
from ..agents.react.prompts import HOW_TO_CALL, role, short_chat
from ..agents.react.tools import Offer, api_name, split_opening
from ..core.calls import ToolError, parse_call
from ..core.errors import LongTaskError, unknown, whole_number
from ..core.seeds import MAX_RUN_SEED, training_seed
from ..runner.config import EnvConfig
from ..runner.driver import Procedure, Stopped, drive
from ..runner.engines import INLINE
from ..runner.eval_run import MAX_ERRORS_IN_A_ROW
from ..runner.plan import TEXT_SHARD
from ..runner.played import Played
from ..runner.shards import Shard
from ..runner.sources import Live, make_for
from ..runner.store import Store, numbered
from ..runner.text.preflight import preflight

_SEEN, _FEEDBACK, _TOOLS, _ACTION = (
    "export:seen",
    "export:feedback",
    "export:tools",
    "export:action",
)
Chat = dict[str, Any]
MAX_EPISODES = 2**20
"""More would reach the training seeds of the next ``seed``."""


def training_seeds(episodes: int, seed: int) -> range:
    """A seed for each episode. Evaluation uses none of them."""
    first = training_seed(whole_number("seed", seed, 0, MAX_RUN_SEED), 0)
    return range(first, first + whole_number("episodes", episodes, 1, MAX_EPISODES))


@explained()
def export(
    name: str,
    config: EnvConfig,
    out: Path,
    *,
    episodes: int = 100,
    seed: int = 0,
    prompt: str = "full",
    calls: str = "native",
) -> dict[str, Any]:
    """Write each episode to ``out`` as it ends, on seeds that evaluation never uses."""
    first = training_seeds(episodes, seed)[0]
    if calls not in HOW_TO_CALL:
        raise unknown("kind of calls", calls, HOW_TO_CALL)
    agent = make_for(name, config)
    able, source = abilities(agent), Live(_Recorder(agent, config, prompt), name, True)
    size, stopped = max(TEXT_SHARD, 4 * able.concurrency), None

    def procedure() -> Procedure[None]:
        blocks = (range(episodes)[start : start + size] for start in range(0, episodes, size))
        yield (Shard(numbered(x[0]), {}, source, config, first, x, strict=True) for x in blocks)

    if out.exists():
        raise LongTaskError(f"{out} exists already. Give another --out, or remove it")
    paid = [(Live(agent, name, True), config, episodes)] if able.cost_model else []
    bill = preflight(INLINE, paid, None, able.bill and able.bill.budget, None)
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("x", encoding="utf-8") as file:
        store = _ChatFile(file, bill, prompt, calls)
        try:
            drive({0: procedure()}, INLINE, store, episodes=episodes, patience=MAX_ERRORS_IN_A_ROW)
        except Stopped as stop:
            stopped = str(stop).partition(". ")[0]  # The rest is about --resume.
        finally:
            if not file.tell():
                out.unlink()
    counts = {key: store.counts[key] for key in ("lines", "episodes", "succeeded", "unscored")}
    return counts | {"stopped": stopped, "simulated": able.reads_key}


class _Recorder:
    """Plays an agent as text, and adds what it saw and did to the episode's trace."""

    reads_text = True

    def __init__(self, agent: Any, config: EnvConfig, prompt: str) -> None:
        self.agent, self.prompt_form, self._able = agent, prompt, abilities(agent)
        self._numeric = not config.is_text_for(self._able)
        if not self._numeric and (own := getattr(agent, "prompt_form", "full")) != prompt:
            raise LongTaskError(f"this agent reads the {own} prompt. Give --prompt {own}")
        # Only the env has the numbers behind the text. The agent gets those and nothing else.
        self.reads_key = self._numeric or self._able.reads_key
        self.uses_notebook = self._able.uses_notebook
        self.decision_seconds = self._able.decision_seconds

    def __copy__(self) -> "_Recorder":
        twin = object.__new__(_Recorder)
        vars(twin).update(vars(self), agent=copy.copy(self.agent))
        return twin

    def bind(self, env: Any) -> None:
        self._env, self._tools = env, None
        if not self._numeric and hasattr(self.agent, "bind"):
            self.agent.bind(env)

    def set_random_seed(self, seed: int) -> None:
        if hasattr(self.agent, "set_random_seed"):
            self.agent.set_random_seed(seed)

    def predict(
        self,
        observation: str,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        env, remarks = self._env, current_log().remarks
        if (tools := env.get_wrapper_attr("tools")()) != self._tools:
            self._tools = tools
            remarks.append((_TOOLS, json.dumps(tools)))
        remarks.append((_FEEDBACK if env.get_wrapper_attr("between_tasks") else _SEEN, observation))
        given = {"action_masks": action_masks} if self._able.masks else {}
        given = {key: x[None] if self._numeric else x for key, x in given.items() if x is not None}
        seen = env.numbers[None] if self._numeric else observation
        action, state = decide(self.agent, seen, state, episode_start, **given)
        if self._numeric:
            chosen = np.ravel(action)
            if chosen.size != 1 or chosen[0] not in env.unwrapped.action_space:
                raise LongTaskError(
                    f"the agent's action must be one of {env.unwrapped.action_space}; "
                    f"got {action!r:.80}"
                )
            action = env.call_for(int(chosen[0]))
        remarks.append((_ACTION, action if isinstance(action, str) else ""))
        return action, state


class _ChatFile(Store):
    """A store that holds no records, and writes each scored episode's chats."""

    def __init__(self, file: TextIO, bill: Bill, prompt: str, calls: str) -> None:
        super().__init__(bill=bill)
        self._file, self._prompt, self._calls = file, prompt, calls
        self._writing, self.counts = threading.Lock(), Counter[str]()

    def keep(self, part: str, played: Played) -> None:
        with self._writing:
            for trace in played.traces:
                if trace["error"]:
                    self.counts.update(unscored=1)
                    continue
                success = all(task["success"] for task in trace["tasks"])
                said = [(line["kind"], line["text"]) for line in trace["transcript"]]
                chats = _decisions(said) if self._prompt == "short" else [_chat(said, self._calls)]
                lines = [json.dumps(x | {"seed": trace["seed"], "success": success}) for x in chats]
                self._file.write("".join(line + "\n" for line in lines))
                self._file.flush()
                self.counts.update(lines=len(lines), episodes=1, succeeded=int(success))


def _call_in(action: str) -> tuple[str, dict[str, Any]] | None:
    try:
        return parse_call(action)
    except ToolError:
        return None


def _decisions(said: list[tuple[str, str]]) -> Iterator[Chat]:
    """A chat for each decision, as the short prompt shows no history."""
    seen, actions = ([text for kind, text in said if kind == x] for x in (_SEEN, _ACTION))
    for observation, action in zip(seen, actions, strict=True):
        if _call_in(action):
            yield {"messages": short_chat(observation, action)}


def _chat(said: list[tuple[str, str]], calls: str) -> Chat:
    """A whole episode. ``tools`` has every name that was on offer, since noise renames some."""
    messages: list[dict[str, Any]] = [{"role": "system", "content": role(calls)}]
    tools: dict[str, Any] = {}
    offer, last, thought = Offer(), "", ""
    for kind, text in said:
        if kind == _TOOLS and calls == "native":
            offer = Offer(json.loads(text))
            tools |= {x["name"]: {"type": "function", "function": x} for x in offer.functions}
        elif kind in (_SEEN, _FEEDBACK):
            if last != _SEEN:  # A task opens. The rules are told once.
                rules, listing, text = split_opening(text)
                head = rules + (offer.notes if tools else listing)
                text = text if last or not head else f"{head}\n\n{text}"
            _hear(messages, text)
            last, thought = kind, ""
        elif kind == "model":
            thought = text
        elif kind == _ACTION and (last == _SEEN or _writes_note(text)):
            messages.append(_reply(text, thought, offer, len(messages) // 2 - 1))
    return {"messages": messages} | ({"tools": list(tools.values())} if tools else {})


def _writes_note(action: str) -> bool:
    """Between two tasks, every other action is ignored."""
    call = _call_in(action)
    return call is not None and call[0] in ("note", "erase", "notes.write")


def _hear(messages: list[dict[str, Any]], text: str) -> None:
    if (last := messages[-1])["role"] in ("user", "tool"):
        last["content"] += f"\n\n{text}"
    elif "tool_calls" in last:
        call_id = last["tool_calls"][0]["id"]
        messages.append({"role": "tool", "content": text, "tool_call_id": call_id})
    else:
        messages.append({"role": "user", "content": text})


def _reply(action: str, thought: str, offer: Offer, turn: int) -> dict[str, Any]:
    if not offer.functions or (call := _call_in(action)) is None:
        shown = thought if action in thought else f"{thought}\n{action}".lstrip()
        return {"role": "assistant", "content": shown or "(no reply)"}
    function = {"name": api_name(call[0]), "arguments": call[1]}
    made = {"id": f"call{turn:05d}", "type": "function", "function": function}
    return {"role": "assistant", "content": thought, "tool_calls": [made]}
