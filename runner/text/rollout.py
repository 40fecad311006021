"""Playing a fixed list of episodes as text, several at once if the agent asks for it."""

import queue
import threading
from collections.abc import Callable, Sequence

from ...agents.react.billing import Bill
from ..played import Played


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
    stop, busy = threading.Event(), 0
    ended: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def work(seed: int, task: int) -> None:
        try:
            played = play_one(seed, task, stop)
            if not stop.is_set():
                deliver(played)
            ended.put(None)
        except BaseException as error:
            ended.put(error)

    def collect() -> int:
        if (error := ended.get()) is not None:
            raise error
        return 1

    try:
        for index, episode in enumerate(episodes):
            while busy and (busy >= width or not bill.affords(busy + 1)):
                busy -= collect()
            if not busy and not bill.affords(1):
                return len(episodes) - index
            busy += 1
            if width == 1:
                work(*episode)
            else:  # A daemon, so that Ctrl-C doesn't wait for a slow endpoint.
                threading.Thread(target=work, args=episode, daemon=True).start()
        while busy:
            busy -= collect()
        return 0
    finally:
        stop.set()
