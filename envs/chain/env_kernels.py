"""The compiled halves of the single env's methods. Each array of structs holds one env."""

import numpy as np

from ...core.jit import kernel
from .arrival import show_step
from .episode import begin_work, end_task, leave_feedback, open_episode, start_task
from .memory import close_task, remember
from .observation import observe, write_mask
from .rules import act, settle
from .state import Cause, Phase

NEW_EPISODE = -1
"""As the action of ``begin_task``."""


@kernel
def begin_task(
    states: np.ndarray,
    params_array: np.ndarray,
    seed: int,
    task: int,
    action: int,
    memories: np.ndarray,
    logs: np.ndarray,
    observation: np.ndarray,
) -> None:
    """Begin an episode, or a career's next task with the action that answered its feedback."""
    state = states[0]
    params = params_array[0]
    if action == NEW_EPISODE:
        open_episode(state, params, seed, task)
    else:
        state.action = action
        leave_feedback(state, params)
    start_task(state, params)
    begin_work(state, params, memories, logs, 0)
    observe(state, params, observation)


@kernel
def begin_action(states: np.ndarray, params_array: np.ndarray, action: int) -> int:
    """Apply an action, and return when it will end. If the env remembers, ``recall`` is next."""
    state = states[0]
    params = params_array[0]
    state.action = action
    act(state, params)
    if not params.remembers:
        show_step(state, params)
    return state.until


@kernel
def recall(
    states: np.ndarray, params_array: np.ndarray, memories: np.ndarray, logs: np.ndarray
) -> None:
    """The rest of ``begin_action``. Two more arguments there would slow every other env."""
    state = states[0]
    params = params_array[0]
    if state.arriving:
        remember(state, params, memories[0], logs[0])
    show_step(state, params)


@kernel
def finish_action(
    states: np.ndarray, params_array: np.ndarray, observation: np.ndarray
) -> tuple[float, bool]:
    """End the action and observe. Return the reward, and whether the task has ended."""
    state = states[0]
    params = params_array[0]
    settle(state, params)
    observe(state, params, observation)
    return state.reward, state.cause != Cause.RUNNING


@kernel
def finish_task(
    states: np.ndarray,
    params_array: np.ndarray,
    ended: np.ndarray,
    memories: np.ndarray,
    logs: np.ndarray,
    observation: np.ndarray,
) -> tuple[bool, int, int, int, int]:
    """Write the task to ``ended``, and observe.

    Return whether the episode goes on, and the task's length, progress, cause and position.
    """
    state = states[0]
    params = params_array[0]
    end_task(state, params, ended[0])
    if params.remembers:
        close_task(state, params, memories[0], logs[0], ended[0])
    observe(state, params, observation)
    return state.phase != Phase.OVER, state.length, ended[0].progress, state.cause, state.position


@kernel
def write_masks(states: np.ndarray, masks: np.ndarray) -> None:
    write_mask(states[0], masks)
