"""The compiled loops of the batch. ``memories`` and ``logs`` are a ``MemoryStore``'s arrays."""

import numpy as np

from ...core.jit import copy_bytes, kernel, rule
from ...core.simd.copying import copy_rows, local_copy, prefetch
from ...core.simd.lane_code import LANES
from ...core.simd.lanes import pop
from .actions import OPTIONS
from .arrival import show_step
from .episode import begin_work, end_task, leave_feedback, open_episode, start_task
from .events import fire
from .layout import BASE_BYTES, BASE_SIZE
from .memory import close_task, concerns_memory, remember
from .observation import corrupt, is_corrupted, observe, observe_memory, write_mask
from .params import Params
from .rules import act, settle
from .state import BLOCKS, Cause, ChainState, EndedTask, Phase, StateBlock, stage

_load = BLOCKS.load
_store = BLOCKS.store


@kernel
def step_slots(
    first: int,
    stop: int,
    blocks: np.ndarray,
    params_array: np.ndarray,
    memories: np.ndarray,
    logs: np.ndarray,
    actions: np.ndarray,
    delay: int,
    observations: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    ended: np.ndarray,
) -> int:
    """Step the slots from ``first``, which begins a block. Return how many tasks ended.

    Those tasks are written to ``ended``, from its item ``first`` on.
    """
    params = local_copy(params_array[0])
    params.latency += delay
    count = 0
    for start in range(first, stop, LANES):
        block = blocks[start // LANES]
        used = min(LANES, stop - start)

        # Play the actions.
        for lane in range(used):
            block.action[lane] = actions[start + lane]
        _play_actions(block, params, memories, logs, start)
        for lane in range(used):
            rewards[start + lane] = block.reward[lane]

        # Record the tasks that have ended, and observe.
        lanes = _ending(block, params)
        while lanes:
            lane, lanes = pop(lanes)
            task = ended[first + count]
            task.slot = start + lane
            _end_lane(block, lane, params, memories, logs, task)
            terminated[start + lane] = block.phase[lane] == Phase.OVER
            count += 1
        _observe_block(block, params, observations[start : start + used])

        # Truncate the episodes that have used up their actions.
        lanes = _out_of_actions(block, params) if params.max_actions else 0
        while lanes:
            lane, lanes = pop(lanes)
            truncated[start + lane] = True
    return count


@rule
def _play_actions(
    block: StateBlock, params: Params, memories: np.ndarray, logs: np.ndarray, start: int
) -> None:
    """One step of the block whose first slot is ``start``."""
    if params.max_actions:
        _stop_truncated(block, params)
    _move_on(block, params)
    prefetch(block, 0)
    if params.latency:
        _let_agent_decide(block, params)
        _run_world(block, params)
    act(block, params)
    if params.remembers:
        _remember_block(block, params, memories, logs, start)
    show_step(block, params)
    prefetch(block, 1)
    _run_world(block, params)
    prefetch(block, 2)
    settle(block, params)


def _has_no_actions_left(state: ChainState, params: Params) -> bool:
    return state.earlier_actions + state.actions >= params.max_actions


_out_of_actions = BLOCKS.which(_has_no_actions_left)


@stage(_has_no_actions_left)
def _stop_truncated(state: ChainState, params: Params) -> None:
    """End a truncated episode only now, so that until its next step it shows what it showed."""
    state.phase = Phase.OVER


def _is_between_tasks(state: ChainState, params: Params) -> bool:
    return (state.phase == Phase.FEEDBACK) | (state.phase == Phase.OVER)


@stage(_is_between_tasks, rare=True)
def _move_on(state: ChainState, params: Params) -> None:
    """After a task, any action starts the career's next one, or else the next episode."""
    if state.phase == Phase.FEEDBACK:
        leave_feedback(state, params)
    else:
        open_episode(state, params, -1, -1)  # The seed and task follow on from the last episode's.
    start_task(state, params)


@stage(lambda state, params: state.phase == Phase.WORKING)
def _let_agent_decide(state: ChainState, params: Params) -> None:
    state.until += params.latency


def _has_event_due(state: ChainState, params: Params) -> bool:
    return (state.phase == Phase.WORKING) & (state.next_due <= state.until)


@stage(_has_event_due, rare=True)
def _run_world(state: ChainState, params: Params) -> None:
    """Fire the world's events that are due by ``state.until``."""
    while state.next_due <= state.until:
        fire(state, params)


@rule
def _remember_block(
    block: StateBlock, params: Params, memories: np.ndarray, logs: np.ndarray, start: int
) -> None:
    """Run ``remember`` on each lane that has arrived at a step which may concern memory."""
    _recall_nothing(block, params)
    lanes = _remembering(block, params)
    while lanes:
        lane, lanes = pop(lanes)
        state = _load(block, lane)
        remember(state, params, memories[start + lane], logs[start + lane])
        # Only what ``remember`` changes is written back, since the whole state would be slow.
        block.shown_key[lane] = state.shown_key
        block.shown_option[lane] = state.shown_option
        block.swapped_key[lane] = state.swapped_key
        block.wanted_key[lane] = state.wanted_key
        block.fact[lane] = state.fact
        block.outdated[lane] = state.outdated
        block.recalls[lane] = state.recalls


@stage(lambda state, params: state.arriving)
def _recall_nothing(state: ChainState, params: Params) -> None:
    state.fact = -1
    state.outdated = -1


@BLOCKS.which
def _remembering(state: ChainState, params: Params) -> bool:
    return state.arriving & concerns_memory(state, params)


@BLOCKS.which
def _ending(state: ChainState, params: Params) -> bool:
    return (state.phase == Phase.WORKING) & (state.cause != Cause.RUNNING)


@rule
def _end_lane(
    block: StateBlock,
    lane: int,
    params: Params,
    memories: np.ndarray,
    logs: np.ndarray,
    ended: EndedTask,
) -> None:
    """End a lane's task, write it to ``ended``, and store the fields that this changed."""
    state = _load(block, lane)
    end_task(state, params, ended)
    block.phase[lane] = state.phase
    if params.remembers:
        close_task(state, params, memories[ended.slot], logs[ended.slot], ended)
        block.earlier_steps[lane] = state.earlier_steps
        for option in range(OPTIONS):
            block.lessons[option, lane] = state.lessons[option]


@rule
def _observe_block(block: StateBlock, params: Params, rows: np.ndarray) -> None:
    """Write an observation for each of ``rows``, which hold zeros after ``layout.BASE``."""
    if len(rows) == LANES:
        copy_rows(rows, block, BASE_SIZE)
    else:
        for lane in range(len(rows)):
            copy_bytes(rows[lane], _load(block, lane), BASE_BYTES)
    if rows.shape[1] > BASE_SIZE:
        for lane in range(len(rows)):
            observe_memory(_load(block, lane), params, rows[lane])
    lanes = _corrupted(block, params) if params.corruption else 0
    while lanes:
        lane, lanes = pop(lanes)
        corrupt(_load(block, lane), rows[lane])


@BLOCKS.which
def _corrupted(state: ChainState, params: Params) -> bool:
    return (state.phase != Phase.VACANT) & is_corrupted(state, params)


@kernel
def start_slots(
    blocks: np.ndarray,
    params_array: np.ndarray,
    slots: np.ndarray,
    seeds: np.ndarray,
    tasks: np.ndarray,
    memories: np.ndarray,
    logs: np.ndarray,
    observations: np.ndarray,
) -> None:
    """Begin an episode in each of these slots, and write its first observation."""
    params = params_array[0]
    for index in range(len(slots)):
        slot = slots[index]
        block = blocks[slot // LANES]
        state = _load(block, slot % LANES)
        open_episode(state, params, seeds[index], tasks[index])
        start_task(state, params)
        begin_work(state, params, memories, logs, slot)
        observe(state, params, observations[slot])
        _store(block, slot % LANES, state)


@kernel
def write_observations(
    blocks: np.ndarray, params_array: np.ndarray, observations: np.ndarray
) -> None:
    for index in range(len(blocks)):
        rows = observations[index * LANES : (index + 1) * LANES]
        _observe_block(blocks[index], params_array[0], rows)


@kernel
def write_masks(blocks: np.ndarray, masks: np.ndarray) -> None:
    for slot in range(len(masks)):
        write_mask(_load(blocks[slot // LANES], slot % LANES), masks[slot])


@kernel
def highest_action(actions: np.ndarray) -> np.int64:
    """The highest of the actions. They are compared unsigned, so a negative one wins."""
    highest = np.uint64(0)
    for index in range(len(actions)):
        highest = max(highest, np.uint64(actions[index]))
    return np.int64(highest)


@kernel
def spread_ended(
    ended: np.ndarray,
    mask: np.ndarray,
    success: np.ndarray,
    length: np.ndarray,
    progress: np.ndarray,
    slots: np.ndarray,
    causes: np.ndarray,
) -> None:
    """Write each ended task at its slot, and list the slots and causes."""
    for index in range(len(ended)):
        task = ended[index]
        mask[task.slot] = True
        success[task.slot] = task.cause == Cause.SUCCESS
        length[task.slot] = task.length
        progress[task.slot] = task.progress
        slots[index] = task.slot
        causes[index] = task.cause
