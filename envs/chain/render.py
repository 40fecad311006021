"""A task as a timeline, in text and as a picture. Neither shows a secret before the task ends."""

from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...core.clock import MINUTE, SECOND
from .actions import ACTION_NAMES, OPTIONS
from .events import Event
from .layout import MAX_LEAD
from .state import CAUSE_NAMES, Cause, Need
from .timeline import ActionSpan, Timeline

WIDTH = 800
HEIGHT = 320
_ROWS = 12
_WINDOW_ACTIONS = 80
_EVENTS = {
    Event.REPLY: "the user replies",
    Event.CHANGE: "the requirement changes",
    Event.REQUEST: "an urgent request arrives",
    Event.DISTRACTOR: "a notification arrives",
}
_LETTERS = {Event.REPLY: "A", Event.CHANGE: "C", Event.REQUEST: "R"}
_BLUE = "#0072b2"
_RED = "#d55e00"
_GREY = "#555555"
_ROW_COLOURS = {
    "do": _BLUE,
    "think": "#8e6bbf",
    "check": "#009e73",
    "roll back": _RED,
    "inbox": "#777777",
}
_ROW_OF_VERB = {
    **dict.fromkeys(("DO", "SUBMIT"), "do"),
    **dict.fromkeys(("THINK", "PONDER", "NOTE", "ERASE", "LOOK"), "think"),
    **dict.fromkeys(("TRY", "VERIFY"), "check"),
    "ROLLBACK": "roll back",
    **dict.fromkeys(("ASK", "WAIT", "READ"), "inbox"),
}
_ROW_TOPS = {row: 168 + 20 * number for number, row in enumerate([*_ROW_COLOURS, "events"])}
_WANTED = {"set": "latest", "count": "current", "swap": "current", "vote": "most shown"}
_MARKS = {-1: "  ruled out", 0: "", 1: "  passed"}


def text(timeline: Timeline, state: np.void, operation: str) -> str:
    """The latest actions and events, one a line, above the state of the task."""
    # The middle item puts an event before an action that starts at the same time.
    moments = [(time, 0, f"! {_EVENTS[event]}") for time, event in timeline.events]
    moments += [(span.start, 1, _describe(span)) for span in timeline.spans]
    rows = [f"{_clock(time):>9}  {words}" for time, _, words in sorted(moments)[-_ROWS:]]
    lines = [*rows, "", _headline(state), *_scratchpad(state, operation)]
    return "\n".join(lines).lstrip("\n") + "\n"


def picture(timeline: Timeline, state: np.void) -> np.ndarray:
    chart = _TimelineChart(list(timeline.spans)[-_WINDOW_ACTIONS:], int(state["now"]))
    chart.draw_axes(_headline(state))
    chart.draw_actions()
    chart.draw_progress()
    chart.draw_events(timeline.events)
    chart.draw_footer()
    return np.array(chart.image)


class _TimelineChart:
    """Steps over time, above a row for each sort of action and one for events."""

    def __init__(self, spans: list[ActionSpan], now: int) -> None:
        self.image = Image.new("RGB", (WIDTH, HEIGHT), "white")
        self._pen = ImageDraw.Draw(self.image)
        self._pen.font = ImageFont.load_default(13)
        self._spans = spans
        self._first = spans[0].start if spans else 0
        self._last = max(now, self._first + 10 * MINUTE)
        steps = [span.step for span in spans] + [span.next_step for span in spans]
        self._lowest = min(steps, default=0)
        self._highest = max([*steps, self._lowest + 4])

    def _x(self, time: int) -> float:
        return 80 + (WIDTH - 95) * (time - self._first) / (self._last - self._first)

    def _y(self, step: int) -> float:
        return 150 - 110 * max(step - self._lowest, 0) / (self._highest - self._lowest)

    def draw_axes(self, headline: str) -> None:
        pen = self._pen
        pen.text((10, 8), headline, "black")
        pen.text((70, 95), "step", "black", anchor="rm")
        for step in (self._lowest, self._highest):
            pen.text((70, self._y(step)), f"{step:,}", _GREY, anchor="rm")
        for row, top in _ROW_TOPS.items():
            pen.text((70, top + 7), row, "black", anchor="rm")
            pen.line([self._x(self._first), top + 7, self._x(self._last), top + 7], "#e4e4e4")

    def draw_actions(self) -> None:
        """Each action as a bar in its row, and the banked steps as a shade."""
        for span in self._spans:
            left = self._x(span.start)
            right = self._x(span.end)
            banked = [right, self._y(span.banked), self._x(self._last), self._y(self._lowest)]
            self._pen.rectangle(banked, "#cfe6f5")
            row = _ROW_OF_VERB[ACTION_NAMES[span.action].split("_")[0]]
            top = _ROW_TOPS[row]
            self._pen.rectangle([left, top, max(right - 1.5, left), top + 14], _ROW_COLOURS[row])

    def draw_progress(self) -> None:
        for span in self._spans:
            start = (self._x(span.start), self._y(span.step))
            corner = (self._x(span.end), self._y(span.step))
            end = (self._x(span.end), self._y(span.next_step))
            self._pen.line([start, corner], _BLUE, 2)
            self._pen.line([corner, end], _RED if span.next_step < span.step else _BLUE, 2)

    def draw_events(self, events: Iterable[tuple[int, Event]]) -> None:
        for time, event in events:
            if time >= self._first:
                middle = (self._x(time), _ROW_TOPS["events"] + 7)
                radius = 3 if event == Event.DISTRACTOR else 8
                self._pen.circle(middle, radius, "#f0b840")
                self._pen.text(middle, _LETTERS.get(event, ""), "black", anchor="mm")

    def draw_footer(self) -> None:
        self._pen.text((self._x(self._first), 296), _clock(self._first), _GREY)
        self._pen.text((self._x(self._last), 296), _clock(self._last), _GREY, anchor="ra")
        legend = "shaded: banked     A: answer     C: change     R: request"
        self._pen.text((WIDTH / 2 + 32, 296), legend, _GREY, anchor="ma")


def _describe(span: ActionSpan) -> str:
    words = f"step {span.step + 1:,}: {ACTION_NAMES[span.action].lower().replace('_', ' ')}"
    if span.next_step < span.step:
        return f"{words}, back to step {span.next_step + 1:,}"
    if span.next_step > span.step and span.banked == span.next_step:
        return f"{words}, banked"
    return words


def _headline(state: np.void) -> str:
    length = int(state["length"])
    step = int(state["step"])
    now = _clock(state["now"])
    if state["cause"] == Cause.SUCCESS:
        return f"Success: {length:,} steps in {now}"
    if state["cause"] != Cause.RUNNING:
        cause = CAUSE_NAMES[state["cause"]].replace("_", " ")
        if state["mistake"] < 0:
            return f"Failed at {now}: {cause}"
        return f"Failed at {now}: {cause}, first mistake at step {state['mistake'] + 1:,}"
    where = f"Step {step + 1:,} of {length:,}" if step < length else "All steps done: submit"
    left = _clock(state["limit"] - state["now"])
    return f"{where}   banked {state['banked']:,}   time {now}   left {left}"


def _scratchpad(state: np.void, operation: str) -> Iterator[str]:
    """The lines that tell of a running task's step, votes and flags."""
    if state["cause"] != Cause.RUNNING:
        return
    if not state["ready"]:
        warning = "   CAN'T BE UNDONE" if state["irreversible"] else ""
        yield f"kind {state['kind_index']}   clarity {state['clarity']:.2f}{warning}"
        if state["need"] == Need.FACT:
            yield f"wanted: the {_WANTED[operation]} option of key {state['wanted_key']}"
        if state["shown_key"] >= 0:
            yield f"shown: key {state['shown_key']} {_what_happens(state)}"
        support = [round(state["support"][option] * MAX_LEAD) for option in range(OPTIONS)]
        for option, votes in enumerate(support):
            mark = _MARKS[int(state["marks"][option])]
            yield f"  option {option}  {'#' * (votes - min(support))}{mark}".rstrip()
    flags = {
        "ALARM: there is a mistake to roll back to": state["alarm"],
        "URGENT request in the inbox": state["urgent"],
        "unread inbox": state["inbox"] and not state["urgent"],
        "waiting for the user": state["asked"],
        f"{state['step'] - state['checked']:,} unchecked": state["unchecked"],
    }
    if any(flags.values()):
        yield "   ".join(words for words, shown in flags.items() if shown)


def _what_happens(state: np.void) -> str:
    """Words for what happens to the key that is shown."""
    if state["shown_option"] >= 0:
        return f"has option {state['shown_option']}"
    if state["swapped_key"] >= 0:
        return f"swaps with key {state['swapped_key']}"
    return "counts one up"


def _clock(time: int) -> str:
    minutes, seconds = divmod(int(time) // SECOND, 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"
