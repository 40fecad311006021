"""Playing a fixed list of episodes as text, several at once if the agent asks for it."""

import queue
import threading
from collections.abc import Callable, Sequence

from ...agents.protocol import Abilities
from ...agents.react.billing import Bill
from ..config import EnvConfig
from ..played import Played


def width_for(agent: Abilities, config: EnvConfig) -> int:
    """How many episodes are played at once.

    Under measured latency it is one, or each would pay for the others' turns at the model. It is
    also one if the env's copies disturb one another.
    """
    if agent.concurrency == 1 or config.measures_latency or config.shared_state:
        return 1
    return agent.concurrency


def play_text(
    play_one: Callable[[int, int, threading.Event], Played],
    episodes: Sequence[tuple[int, int]],
    width: int,
    bill: Bill,
    deliver: Callable[[Played], None],
) -> int:
    """Deliver each episode as it ends, and return how many the budget had no room to start.

    ``play_one`` takes an episode's seed and task, and an event that tells it to give up.
    """
    stop = threading.Event()
    endings: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    in_play = 0

    def work(seed: int, task: int) -> None:
        try:
            played = play_one(seed, task, stop)
            if not stop.is_set():
                deliver(played)
            endings.put(None)
        except BaseException as error:
            endings.put(error)

    def wait_for_one() -> None:
        nonlocal in_play
        error = endings.get()
        if error is not None:
            raise error
        in_play -= 1

    try:
        for started, episode in enumerate(episodes):
            while in_play and (in_play >= width or not bill.affords(in_play + 1)):
                wait_for_one()
            if not in_play and not bill.affords(1):
                return len(episodes) - started
            in_play += 1
            if width == 1:
                work(*episode)
            else:  # A daemon, so that Ctrl-C doesn't wait for a slow endpoint.
                threading.Thread(target=work, args=episode, daemon=True).start()
        while in_play:
            wait_for_one()
        return 0
    finally:
        stop.set()
