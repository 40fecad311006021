"""What a language model is shown of its past, and what is cut when that is too much."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...core.calls import to_json
from .memory import Memory, copy_of, turn_text
from .replies import with_action_replaced

CAREER_CHARS = 100_000
"""By default, earlier tasks stay in a request only while it is no longer than this."""
_KEPT_SHARE = 0.75
"""Trimming cuts down to this share, so that the prompt's start seldom changes and stays cached."""
_WORK_SHARE = 0.25
"""How much of the room the work on the user's latest message may take from their earlier ones."""
_CUT = "[Earlier messages were cut here to fit your context.]"
_ANSWERED = "[From them, the user's latest messages in this task that you have already answered:]"
_STILL_OPEN = "[From them, about the work that is still open:]"


class PromptSize(NamedTuple):
    chars: int = 0
    tokens: int = 0
    """As the endpoint counted them, or 0 if it didn't."""


class Turn(NamedTuple):
    """A reply and the observation after it, which are kept or cut together."""

    reply: dict[str, Any] | None
    """None where no reply is shown, as at the start of a task."""
    action: str
    observation: str
    told: tuple[str, ...] = ()
    """The user's messages in the observation, while their task lasts."""
    size: int = 0
    """The characters that it adds to a request, once ``measured``."""
    in_earlier_task: bool = False

    def measured(self) -> "Turn":
        return self._replace(size=len(to_json(self.messages())))

    @property
    def text(self) -> str:
        """The turn without the model's reasoning."""
        return turn_text(self.action, self.observation)

    def messages(self) -> list[dict[str, Any]]:
        """The turn as chat messages. After a tool call, the observation is the tool's result."""
        answer = user(self.observation)
        if self.reply is None:
            return [answer]
        calls = self.reply.get("tool_calls")
        if calls:  # The history keeps at most one call of a reply.
            answer |= {"role": "tool", "tool_call_id": calls[-1]["id"]}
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
    lost_told: bool = False
    """Whether a message of the user's in this task had to go."""
    reply: dict[str, Any] | None = None
    """The model's last message, which the next observation answers."""
    action: str = ""
    remark: str = ""
    """What to tell the model about that message."""
    met_recurring_error: bool = False
    """Whether the endpoint failed at every attempt on the last decision's prompt."""
    last_prompt: PromptSize = PromptSize()  # noqa: RUF009
    decisions: int = 0
    task_over: bool = False

    def __deepcopy__(self, memo: dict[int, Any]) -> "Conversation":
        """Turns never change, so a copy needs only a memory of its own."""
        if self.memory is None:
            return self
        fix = "Give it a __deepcopy__ that shares its client, or play without an ensemble"
        return replace(self, memory=copy_of(self.memory, "each sample of a decision", fix))

    def opened(self, rules: str, listing: str) -> "Conversation":
        """A copy for a new task. The user's messages in earlier tasks may now be cut freely."""
        return replace(
            self,
            rules=rules,
            listing=listing,
            turns=tuple(turn._replace(told=(), in_earlier_task=True) for turn in self.turns),
            requests=(),
            told=(),
            lost_told=False,
            task_over=False,
        )

    def with_action_rewritten(self, rewritten: str) -> "Conversation":
        """A copy in which the model's last message holds this action, and no hidden reasoning."""
        text = (self.reply or {}).get("content", "")
        content = with_action_replaced(text, self.action, rewritten)
        return replace(self, reply={"role": "assistant", "content": content}, action=rewritten)

    def heard(self, observation: str, requests: tuple[str, ...]) -> "Conversation":
        """A copy with one more turn. ``requests`` are those that are open after it."""
        told = tuple(request for request in requests if request not in self.requests)
        text = self.remark + observation
        if not text.strip():
            text = "(no text)"  # Endpoints refuse an empty message.
        turns = (*self.turns, Turn(self.reply, self.action, text, told).measured())
        return replace(self, turns=turns, requests=requests, reply=None, action="", remark="")

    def without_earlier_tasks(self, room: int) -> "Conversation":
        """A copy in which earlier tasks' turns are cut, if the past exceeds ``room`` characters."""
        kept = deque(self.turns)
        size = sum(turn.size for turn in kept)
        if size <= room or not kept[0].in_earlier_task:
            return self
        while size > _KEPT_SHARE * room and kept[0].in_earlier_task:
            size -= kept.popleft().size
        return replace(self, turns=tuple(kept), was_cut=True)

    def trimmed(self, room: int) -> tuple["Conversation", tuple[Turn, ...]]:
        """A copy whose past fits ``room`` characters, and the turns that were cut from it.

        Three kinds of cut are tried, each only if the past is still too long. The last turn always
        stays.
        """
        kept = deque(self.turns)
        told = deque(self.told)
        turns_size = sum(turn.size for turn in kept)
        told_size = _size(told)
        if turns_size + told_size <= room:
            return self, ()

        # First, cut the oldest turns, but save the user's messages that are in them. The turns
        # since the user's latest message keep a share of the room.
        with_message = [index for index, turn in enumerate(kept) if turn.told]
        latest_message = max(with_message, default=0)
        for index in range(len(kept) - 1):
            if turns_size + told_size <= _KEPT_SHARE * room:
                break
            if index >= latest_message and turns_size <= _WORK_SHARE * room:
                break
            turn = kept.popleft()
            turns_size -= turn.size
            told += turn.told
            told_size += _size(turn.told)

        # Second, drop the model's reasoning from the oldest turn that is left.
        first = kept[0]
        if turns_size + told_size > room and first.reply is not None:
            shortened = Turn(reply=None, action="", observation=first.text, told=first.told)
            kept[0] = shortened.measured()
            turns_size += kept[0].size - first.size

        # Last, drop the saved messages, oldest first.
        lost_told = self.lost_told
        while told and turns_size + told_size > room:
            message = told.popleft()
            told_size -= _size([message])
            if message not in self.requests:  # An open request is shown in any case.
                lost_told = True

        turns = tuple(kept)
        was_cut = self.was_cut or turns != self.turns
        state = replace(self, turns=turns, told=tuple(told), was_cut=was_cut, lost_told=lost_told)
        cut_turns = self.turns[: -len(turns)]
        return state, cut_turns

    def messages(self, tools: str, before: str = "", after: str = "") -> list[dict[str, Any]]:
        """The prompt, with ``tools`` after the rules, and two texts around the last observation."""
        messages = [user(_joined(self.rules + tools, *self._saved_from_cuts()))]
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
        """A copy with no past, for measuring the part of a request that no cut can remove.

        Its one saved message is empty, and is there to bring out the heading above such messages.
        """
        empty_turn = Turn(reply=None, action="", observation="")
        return replace(self, turns=(empty_turn,), told=("",), was_cut=True)

    def _saved_from_cuts(self) -> list[str]:
        """The passages that stand in for the cut turns."""
        if not self.was_cut:
            return []
        passages = [_CUT]
        answered = [message for message in self.told if message not in self.requests]
        if answered:
            passages += [_ANSWERED, *answered]
        still_open = [request for request in self.requests if not self._shows(request)]
        if still_open:
            passages += [_STILL_OPEN, *still_open]
        return passages

    def _shows(self, text: str) -> bool:
        return any(text in turn.observation for turn in self.turns)


def _size(texts: Iterable[str]) -> int:
    """The characters that these passages add to a request."""
    return sum(len(to_json(text)) + 2 for text in texts)


def _joined(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)
