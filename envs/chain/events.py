"""What the world does by itself. A clock calls ``fire`` whenever ``next_due`` has come."""

from enum import IntEnum

from ...core.jit import rule
from ...core.keyed import below, draw, exponential
from .actions import OPTIONS
from .params import Params
from .state import NEVER, Cause, ChainState, Need, Purpose


class Event(IntEnum):
    """In the order in which events of one tick happen."""

    END = 0
    REPLY = 1
    CHANGE = 2
    REQUEST = 3
    DISTRACTOR = 4


@rule
def start_world(state: ChainState, params: Params) -> None:
    state.changes = 0
    state.requests = 0
    state.change_due = _next_time(state, Purpose.CHANGE, 0, params.change_gap)
    state.request_due = _next_time(state, Purpose.REQUEST, 0, params.request_gap)
    state.distractor_due = next_distractor(state, params)
    state.expiry_due = NEVER
    state.reply_due = NEVER
    reschedule(state)


@rule
def _next_time(state: ChainState, purpose: int, count: int, mean_gap: float) -> int:
    """When the next event of a Poisson stream comes, after ``count`` of them."""
    if mean_gap == 0:
        return NEVER
    return state.now + exponential(draw(state.luck, purpose, 0, count), mean_gap)


@rule
def next_distractor(state: ChainState, params: Params) -> int:
    """The first distractor after now, in a stream that is the same whatever the agent does.

    A Poisson stream has no memory, so it can start afresh in each window of time. Then any moment's
    next arrival takes a few draws, however many came before it.
    """
    if params.distractor_gap == 0:
        return NEVER
    width = 1 + int(params.distractor_gap)
    window = state.now // width
    time = window * width
    count = 0
    while True:
        bits = draw(state.luck, Purpose.DISTRACTOR, window, count)
        time += exponential(bits, params.distractor_gap)
        count += 1
        if time > (window + 1) * width:
            window += 1
            time = window * width
            count = 0
        elif time > state.now:
            return time


@rule
def reschedule(state: ChainState) -> None:
    """Set ``next_due`` to the earliest of the world's events and deadlines."""
    # What is done at the very deadline counts, so a deadline falls due one tick after it.
    due = min(state.limit, state.expiry_due) + 1
    due = min(due, state.reply_due)
    due = min(due, state.change_due)
    due = min(due, state.request_due)
    state.next_due = min(due, state.distractor_due)


@rule
def fire(state: ChainState, params: Params) -> int:
    """Let the next event happen, and return which it was."""
    due = state.next_due
    if due > min(state.limit, state.expiry_due):
        _run_out_of_time(state, params)
        return Event.END.value
    state.now = due
    if due == state.reply_due:
        event = Event.REPLY
        state.reply_due = NEVER
        state.reply_ready = True
        notify(state)
    elif due == state.change_due:
        event = Event.CHANGE
        change_requirement(state, 0, state.changes)
        state.changes += 1
        state.change_due = _next_time(state, Purpose.CHANGE, state.changes, params.change_gap)
    elif due == state.request_due:
        event = Event.REQUEST
        send_request(state, params.request_window)
        state.requests += 1
        state.request_due = _next_time(state, Purpose.REQUEST, state.requests, params.request_gap)
    else:
        event = Event.DISTRACTOR
        notify(state)
        state.distractor_due = NEVER  # No other can change anything until the inbox is read.
    reschedule(state)
    return event.value


@rule
def _run_out_of_time(state: ChainState, params: Params) -> None:
    if state.expiry_due < state.limit:
        state.cause = Cause.REQUEST_EXPIRED
    elif state.limit == deadline(state, params):
        state.cause = Cause.DEADLINE
    else:
        state.cause = Cause.TIMEOUT
    state.now = state.next_due - 1
    state.until = state.now
    state.next_due = NEVER


@rule
def deadline(state: ChainState, params: Params) -> int:
    """The time that a ``Deadline`` allows this task."""
    if params.deadline_per_step == 0:
        return NEVER
    return int(params.deadline_per_step * state.length + 0.5)


@rule
def notify(state: ChainState) -> None:
    """Put something in the inbox, which ends a ``WAIT``."""
    state.inbox = True
    if state.waiting:
        state.until = state.now


@rule
def change_requirement(state: ChainState, source: int, count: int) -> None:
    """Move the current step's right option. ``source`` keeps a user's draws apart from ours."""
    # No thought could find where a fact's option had moved, so that stays.
    if state.step < state.length and state.need != Need.FACT:
        distance = 1 + below(draw(state.luck, Purpose.CHANGE, 1 + source, count), OPTIONS - 1)
        state.shift = (state.shift + distance) % OPTIONS
        state.stale = True
        notify(state)


@rule
def send_request(state: ChainState, window: int) -> None:
    state.expiry_due = min(state.expiry_due, state.now + window)
    state.urgent = True
    notify(state)
