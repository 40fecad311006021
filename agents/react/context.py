"""What a language model is shown of its past, and what is cut when that is too much."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...core.calls import to_json
from .memory import Memory

_KEPT_SHARE = 0.75
"""Trimming cuts down to this share, so that the prompt's start seldom changes and stays cached."""
_TOLD_SHARE = 0.5
"""How much of the room the user's messages may keep once their turns are cut."""
_CUT = "[Earlier messages were cut here to fit your context.]"
_ANSWERED = "[From them, the user's latest messages in this task that you have already answered:]"
_STILL_OPEN = "[From them, about the work that is still open:]"


class Turn(NamedTuple):
    """A reply and the observation after it, which are kept or cut together."""

    reply: dict[str, Any] | None
    """None where no reply is shown, as at the start of a task."""
    action: str
    observation: str
    told: tuple[str, ...] = ()
    """The user's messages in the observation, while their task lasts."""
    size: int = 0

    def measured(self) -> "Turn":
        return self._replace(size=len(to_json(self.messages())))

    @property
    def text(self) -> str:
        """The turn without the model's reasoning."""
        return f"Your action: {self.action}\n" * bool(self.action) + self.observation

    def messages(self) -> list[dict[str, Any]]:
        answer = user(self.observation)
        if self.reply is None:
            return [answer]
        for call in self.reply.get("tool_calls", ()):
            answer |= {"role": "tool", "tool_call_id": call["id"]}
        return [self.reply, answer]


def user(text: str) -> dict[str, Any]:
    return {"role": "user", "content": text}


@dataclass(frozen=True)
class Conversation:
    """``React``'s state. Only a ``memory`` of the user's own is ever changed in place."""

    limit: int
    """The most characters in a request. It falls when the endpoint refuses one as too long."""
    memory: Memory | None = None
    rules: str = ""
    listing: str = ""
    """The tools in words, for a model that isn't sent their schemas."""
    requests: tuple[str, ...] = ()
    """The open requests. Like the rules, they are never cut."""
    turns: tuple[Turn, ...] = ()
    told: tuple[str, ...] = ()
    """The user's messages from this task's cut turns. Later requests refer to them."""
    was_cut: bool = False
    reply: dict[str, Any] | None = None
    """The model's last message, which the next observation answers."""
    action: str = ""
    remark: str = ""
    """What to tell the model about that message."""
    last_prompt: tuple[int, int] = (0, 0)
    """Its characters, and its tokens as the endpoint counted them."""
    decisions: int = 0
    task_over: bool = False

    def opened(self, rules: str, listing: str) -> "Conversation":
        """At a task's start. What the user said in other tasks is no safer than any other text."""
        turns = tuple(turn._replace(told=()) for turn in self.turns)
        state = replace(self, rules=rules, listing=listing, turns=turns)
        return replace(state, requests=(), told=(), task_over=False)

    def heard(self, observation: str, requests: tuple[str, ...]) -> "Conversation":
        told = tuple(x for x in requests if x not in self.requests)
        turn = Turn(self.reply, self.action, self.remark + observation, told).measured()
        state = replace(self, turns=(*self.turns, turn), requests=requests)
        return replace(state, reply=None, action="", remark="")

    def trimmed(self, room: int) -> tuple["Conversation", tuple[Turn, ...]]:
        """With a past of at most ``room`` characters, and the turns that went. The last stays."""
        kept, told = deque(self.turns), deque(self.told)
        size, told_size, most = sum(x.size for x in kept), _size(told), _TOLD_SHARE * room
        if size + told_size <= room:
            return self, ()
        while size + min(told_size, most) > _KEPT_SHARE * room and len(kept) > 1:
            turn = kept.popleft()
            size, told_size = size - turn.size, told_size + _size(turn.told)
            told += turn.told
        if size + min(told_size, most) > room and kept[0].reply is not None:
            kept[0] = Turn(None, "", kept[0].text, kept[0].told).measured()
            size = kept[0].size
        while told and told_size > min(most, room - size):
            told_size -= _size([told.popleft()])
        state = replace(self, turns=tuple(kept), told=tuple(told))
        state = replace(state, was_cut=self.was_cut or state.turns != self.turns)
        return state, self.turns[: -len(kept)]

    def messages(self, tools: str, before: str = "", after: str = "") -> list[dict[str, Any]]:
        """The prompt, with ``tools`` after the rules, and two texts around the last observation."""
        head = [self.rules + tools]
        if self.was_cut:
            shown = [turn.observation for turn in self.turns]
            lost = [x for x in self.requests if not any(x in text for text in shown)]
            answered = [x for x in self.told if x not in self.requests]
            head += [_CUT, *[_ANSWERED] * bool(answered), *answered]
            head += [*[_STILL_OPEN] * bool(lost), *lost]
        messages = [user(_joined(*head))]
        *past, last = self.turns
        last = last._replace(observation=_joined(before, last.observation, after))
        for turn in (*past, last):
            if turn.reply is None:  # Many chat templates insist that the roles alternate.
                text = _joined(messages[-1]["content"], turn.observation)
                messages[-1] = messages[-1] | {"content": text}
            else:
                messages += turn.messages()
        return messages

    def frame(self) -> "Conversation":
        """What would be left if every turn were cut, with each heading that a cut can bring."""
        return replace(self, turns=(Turn(None, "", ""),), told=("",), was_cut=True)


def _size(texts: Iterable[str]) -> int:
    return sum(len(to_json(text)) + 2 for text in texts)


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
