"""Scripted agents for the chain world. They see observations and nothing else."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from ..core.errors import LongTaskError, number, whole_number
from ..core.jit import kernel, rule
from ..envs.chain import layout as at
from ..envs.chain.actions import OPTIONS, PONDER_VOTES, Action
from ..envs.chain.settings import MAX_FACTS, MAX_KINDS

_DO, _TRY = Action.DO_0.value, Action.TRY_0.value
# A rememberer's memory: a rule for each kind, how often it was met and when it was learned; each
# key's option and when it was shown; how often memory misled; a guess that awaits its check; the
# steps done; and on recall tasks a clue and a result for each label. Everything starts at -1.
_REPEATS, _LEARNED_AT, _FACTS = (n * MAX_KINDS for n in (1, 2, 3))
_SHOWN_AT, _MISLED = _FACTS + MAX_FACTS, _FACTS + 2 * MAX_FACTS
_GUESS_KIND, _GUESS, _NOW, _CLUES = range(_MISLED + 1, _MISLED + 5)
_RESULTS = _CLUES + at.LABEL_SCALE
_NO_LIMIT = 2**31 - 1


class Random:
    """Every action with the same chance, in any action space."""

    def __init__(self, env: Any) -> None:
        prefix = "single_" * isinstance(env, gym.vector.VectorEnv)
        self._sees = getattr(env, f"{prefix}observation_space")
        self._space = copy.deepcopy(getattr(env, f"{prefix}action_space"))
        self.set_random_seed(0)

    def set_random_seed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._space.seed(int(seed))

    def select_state(self, state: None, rows: np.ndarray) -> None:
        """It has no memory, so the batch may shrink."""

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: Any = 1
    ) -> tuple[Any, None]:
        space, rows = self._space, _rows(self._sees, observation)
        if isinstance(space, gym.spaces.Discrete):
            return space.start + self._rng.integers(space.n, size=rows), None
        if rows is None:
            return space.sample(), None
        actions = [space.sample() for _ in range(rows)]
        empty: Any = create_empty_array(space, rows)
        return concatenate(space, actions, empty), None


def _rows(space: Any, observation: Any) -> int | None:
    """How many observations of this space a batch holds, or None if it is just one."""
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        first: Any = next(iter(space)) if isinstance(space, gym.spaces.Dict) else 0
        return _rows(space[first], observation[first])
    if space.shape is None:  # Text, graphs and the like are batched as tuples.
        return None if observation in space else len(observation)
    return len(observation) if np.ndim(observation) > len(space.shape) else None


class Scripted:
    """Reads its inbox, thinks until one option leads, and does it.

    Args:
        lead: The lead in votes at which it stops thinking. 0 acts on the first vote.
        verify_every: Verify after this many steps, and before any step that can't be undone.
            0 never verifies.
        dry_runs: Dry-run a step that can't be undone until an option passes.
        fumble: The chance of doing a random option instead. This is the agent's own randomness.
    """

    def __init__(
        self, lead: int = 0, verify_every: int = 0, dry_runs: bool = False, fumble: float = 0.0
    ) -> None:
        self._habits = (
            whole_number("lead", lead, 0, at.MAX_LEAD),
            whole_number("verify_every", verify_every, 0, 1000),
            bool(dry_runs),
        )
        self._fumble = number("fumble", fumble, 0, 1)
        self._rng = np.random.default_rng(0)

    def set_random_seed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def select_state(self, state: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
        return None if state is None else state[rows]

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: Any = 1
    ) -> tuple[Any, Any]:
        rows = np.require(np.atleast_2d(observation), np.float32, ["C", "W"])
        if rows.ndim != 2 or rows.shape[1] < at.BASE_SIZE:
            raise LongTaskError(f"expected observations of LongTask-v0; got shape {rows.shape}")
        actions = np.empty(len(rows), np.int64)
        state = self._decide(rows, state, episode_start, actions)
        if self._fumble:
            fumbled = (actions <= Action.DO_3) & (self._rng.random(len(rows)) < self._fumble)
            actions[fumbled] = self._rng.integers(OPTIONS, size=fumbled.sum())
        return (actions if np.ndim(observation) == 2 else actions[0]), state

    def _decide(self, rows: np.ndarray, state: Any, starts: Any, actions: np.ndarray) -> Any:
        _decide_all(rows, *self._habits, actions)


class Rememberer(Scripted):
    """``careful``, with a memory of house rules, clues, results and keyed facts.

    It learns a house rule from feedback, and from a check that rules out what its thoughts favour.

    Args:
        env: An env like the one that it will play.
        amnesia: Forget everything between two tasks.
        wary: Each time that a remembered rule proves wrong, want to meet rules once more before
            following them. Then a workplace that keeps changing doesn't go on misleading it.
        window: Keep each thing for exactly this many steps.
        capacity: Hold exactly this many facts, rules or clues, and drop the oldest first.
    """

    def __init__(
        self,
        env: Any,
        amnesia: bool = False,
        wary: bool = True,
        window: int = _NO_LIMIT,
        capacity: int = _NO_LIMIT,
    ) -> None:
        names = env.unwrapped.observation_names
        super().__init__(lead=7, verify_every=1, dry_runs=True)
        self._width = len(names)
        self._blocks = tuple(
            names.index(block[0]) if block[0] in names else 0
            for block in (at.RECALL, at.FACTS, at.CAREER)
        )
        limits = {"window": window, "capacity": capacity}
        self._limits = tuple(whole_number(name, x, 0, _NO_LIMIT) for name, x in limits.items())
        self._nature = bool(amnesia), bool(wary), env.unwrapped.settings.gap <= min(self._limits)

    def _decide(self, rows: np.ndarray, state: Any, starts: Any, actions: np.ndarray) -> Any:
        if rows.shape[1] != self._width:
            raise LongTaskError("this rememberer was made for another env; make one for this env")
        shape = len(rows), _CLUES + 2 * at.LABEL_SCALE * (self._blocks[0] > 0)
        if state is None:
            state = np.full(shape, -1, np.int32)
        elif np.shape(state) != shape:
            raise LongTaskError("state must be what the last predict returned, or None")
        elif starts is not None:
            state[np.asarray(starts, bool).reshape(len(rows))] = -1
        _remember_all(rows, state, self._blocks, self._nature, self._limits, self._habits, actions)
        return state


@rule
def _decide(seen: np.ndarray, lead: int, verify_every: int, dry_runs: bool, known: int) -> int:
    """``known`` is an option that is remembered to be right, or -1."""
    if seen[at.INBOX] > 0.5:
        return Action.READ.value
    irreversible = seen[at.IRREVERSIBLE] > 0.5
    if verify_every:
        if seen[at.ALARM] > 0.5:
            return Action.ROLLBACK.value
        due = 1 if irreversible | (seen[at.READY] > 0.5) else verify_every
        if seen[at.UNCHECKED] * (due + 0.5) > due - 0.5:  # It shows n steps as n / (n + 1).
            return Action.VERIFY.value
    if seen[at.READY] > 0.5:
        return Action.SUBMIT.value
    best, best_score, first, second, open_options = 0, -9.0, 0.0, 0.0, 0
    for option in range(OPTIONS):
        support, mark = seen[at.SUPPORT + option], seen[at.MARK + option]
        score = support + 2 * (option == known) + 4 * ((mark > 0.5) - (mark < -0.5))
        best = option if score > best_score else best
        best_score = max(score, best_score)
        second = max(second, min(first, support))
        first = max(first, support)
        open_options += mark >= -0.5
    if (best_score >= 4) | (open_options <= 1):
        return _DO + best
    missing = lead - (first - second) * at.MAX_LEAD
    if (best != known) & (missing > 0.5) & (seen[at.CLARITY] > 1 / OPTIONS):
        return Action.PONDER.value if missing > PONDER_VOTES / 2 - 0.5 else Action.THINK.value
    return (_TRY if dry_runs & irreversible else _DO) + best


@kernel
def _decide_all(
    rows: np.ndarray, lead: int, verify_every: int, dry_runs: bool, actions: np.ndarray
) -> None:
    for row in range(len(rows)):
        actions[row] = _decide(rows[row], lead, verify_every, dry_runs, -1)


@rule
def _highest(seen: np.ndarray, start: int) -> int:
    best = 0
    for option in range(1, OPTIONS):
        best = option if seen[start + option] > seen[start + best] else best
    return best


@rule
def _index(value: float, scale: int) -> int:
    return min(max(int(value * scale + 0.5), 0), scale - 1)


@kernel
def _remember_all(
    rows: np.ndarray,
    memories: np.ndarray,
    blocks: tuple[int, ...],
    nature: tuple[bool, bool, bool],
    limits: tuple[int, ...],
    habits: tuple[int, int, bool],
    actions: np.ndarray,
) -> None:
    (recall, facts, career), (amnesia, wary, keeps_clues) = blocks, nature
    lead, verify_every, dry_runs = habits
    for row in range(len(rows)):
        seen, memory = rows[row], memories[row]
        kind = _index(seen[at.KIND], MAX_KINDS)
        if career and seen[career + at.FEEDBACK] > 0.5:
            lesson = _highest(seen, career)
            memory[_GUESS] = -1
            if amnesia:
                for index in range(len(memory)):
                    memory[index] = -1
            elif seen[career + lesson] > 0.5:
                _learn(memory, kind, lesson if seen[career + at.HOUSE_RULE] > 0.5 else -1)
            actions[row] = _DO
            continue
        if memory[_GUESS] >= 0 and seen[at.UNCHECKED] == 0:
            if seen[at.ALARM] < 0.5:
                _learn(memory, memory[_GUESS_KIND], memory[_GUESS])
            memory[_GUESS] = -1
        needs_clue = recall and seen[recall + at.NEEDS_CLUE] > 0.5
        looks_back = needs_clue or (recall and seen[recall + at.NEEDS_RESULT] > 0.5)
        wanted = _marked(seen, facts + at.WANTED_KEY) if facts else -1
        changed = career and seen[career + at.CHANGED] > 0.5
        by_house_rule = not looks_back and wanted < 0 and not changed
        known = -1
        if wanted >= 0:
            if _holds(memory, _SHOWN_AT, MAX_FACTS, wanted, limits):
                known = memory[_FACTS + wanted]
        elif looks_back and keeps_clues:
            label = _index(seen[recall + at.WANTED_LABEL], at.LABEL_SCALE)
            known = memory[(_CLUES if needs_clue else _RESULTS) + label]
        elif by_house_rule:
            if memory[kind] >= 0 and seen[at.MARK + memory[kind]] < -0.5:
                _learn(memory, kind, -1)
            trusted = memory[kind] >= 0 and (not wary or memory[_REPEATS + kind] >= memory[_MISLED])
            if trusted and _holds(memory, _LEARNED_AT, MAX_KINDS, kind, limits):
                known = memory[kind]
        action = actions[row] = _decide(seen, lead, verify_every, dry_runs, known)
        if action <= Action.DO_3:
            if by_house_rule and _misled(seen):
                memory[_GUESS_KIND], memory[_GUESS] = kind, action
            if recall:
                label = _index(seen[recall + at.LABEL], at.LABEL_SCALE)
                memory[_CLUES + label] = _highest(seen, recall)
                memory[_RESULTS + label] = action
            memory[_NOW] += 1
            shown = _marked(seen, facts) if facts else -1
            if shown >= 0:
                memory[_FACTS + shown] = _highest(seen, facts + at.SHOWN_OPTION)
                memory[_SHOWN_AT + shown] = memory[_NOW]


@rule
def _marked(seen: np.ndarray, start: int) -> int:
    """The key that is in view in a one-hot block, or -1."""
    found = -1
    for key in range(MAX_FACTS):
        found = key if seen[start + key] == 1 else found
    return found


@rule
def _holds(memory: np.ndarray, times: int, count: int, item: int, limits: tuple[int, ...]) -> bool:
    """Whether an item is within the window and the capacity. ``times`` says when each was seen."""
    seen_at, load = memory[times + item], 0
    for other in range(count):
        load += memory[times + other] >= seen_at
    return memory[_NOW] + 1 - seen_at <= limits[0] and load <= limits[1]


@rule
def _learn(memory: np.ndarray, kind: int, house_rule: int) -> None:
    """Take in that a kind of step has this house rule, or with -1 that it has none."""
    memory[_LEARNED_AT + kind] = memory[_NOW] if house_rule >= 0 else -1
    if house_rule == memory[kind]:
        memory[_REPEATS + kind] = min(memory[_REPEATS + kind] + 1, 100)
        return
    if memory[kind] >= 0:
        memory[_MISLED] = min(memory[_MISLED] + 1, 100)
    memory[kind] = house_rule
    memory[_REPEATS + kind] = -1


@rule
def _misled(seen: np.ndarray) -> bool:
    """Whether a check ruled out the option that thoughts favour."""
    return seen[at.MARK + _highest(seen, at.SUPPORT)] < -0.5
