"""Where jobs run: in this process, in local workers, or in workers on a Ray cluster.

A job is ``function(source, *arguments, report)``. What it reports goes to a listener here.
"""

import functools
import logging
import os
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from .. import __version__
from ..core.errors import LongTaskError, require, whole_number
from .worker import Listener, Lost, NotLoaded, Worker

MAX_WORKERS = 1024
_MOST_BY_DEFAULT = 16
_OTHER_NODES = 4
_Backend = tuple[Callable[..., Any], Callable[[], None]]
"""A function that runs a job to its end, and one that makes all such calls give up."""


@dataclass(frozen=True)
class Engine:
    """``submit(function, source, *arguments, listener=None)`` gives a future.

    It raises ``Lost`` for a lost job. Up to ``width`` jobs run at once.
    """

    submit: Callable[..., Future]
    width: int
    remote: bool = False
    """Jobs run on machines that may not share our disk."""


def _run_here(
    function: Callable[..., Any], *arguments: Any, listener: Listener | None = None
) -> Future:
    done: Future = Future()
    try:
        done.set_result(function(*arguments, listener))
    except (Lost, NotLoaded) as error:
        done.set_exception(error)
    return done


INLINE = Engine(_run_here, 1)
"""Nothing is pickled, so it takes any object as an agent. It can't end a call that hangs."""


@contextmanager
def open_engine(ray: str | None = None, workers: int | None = None) -> Iterator[Engine]:
    """Up to ``workers`` jobs run at once: by default one a core here, or as Ray has room."""
    if workers is None and ray is not None:
        workers = MAX_WORKERS
    elif workers is None:
        workers = min(os.cpu_count() or 1, _MOST_BY_DEFAULT)
    whole_number("workers", workers, 1, MAX_WORKERS)
    backend = _local(workers) if ray is None else _cluster(ray)
    with backend as (run, stop), ThreadPoolExecutor(workers) as threads:
        try:
            yield Engine(functools.partial(threads.submit, run), workers, remote=ray is not None)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            stop()


@contextmanager
def _local(count: int) -> Iterator[_Backend]:
    """Run each job in the next idle one of ``count`` child processes."""
    workers = [Worker() for _ in range(count)]
    idle: queue.LifoQueue[Worker] = queue.LifoQueue()  # The last used has its imports done.
    for worker in workers:
        idle.put(worker)

    def run(*job: Any, listener: Listener | None = None) -> Any:
        worker = idle.get()
        try:
            return worker.run(*job, listener=listener)
        finally:
            idle.put(worker)

    def stop() -> None:
        for worker in workers:
            worker.close()

    yield run, stop


@contextmanager
def _cluster(address: str) -> Iterator[_Backend]:
    """Connect to Ray, and run each job as one of its tasks."""
    if not address.strip():
        raise LongTaskError("--ray needs the cluster's address, such as auto or ray://HOST:10001")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = require("ray", "ray")
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise LongTaskError(
            f"can't reach Ray at {address} ({error}). Check `ray status`, or leave out --ray"
        ) from error
    # Ray runs a task again when its worker or its machine is lost.
    task = ray.remote(num_cpus=1, max_retries=10)(_on_ray_worker)
    stopped = threading.Event()
    lock = threading.Lock()
    send_once = functools.cache(lambda source: ray.put(replace(source, remote=True)))

    def attempt(place: Any, *job: Any) -> tuple[list[Any], Any]:
        pending = task.options(scheduling_strategy=place).remote(__version__, *job)
        while not ray.wait([pending], timeout=1)[0]:
            if stopped.is_set():
                raise LongTaskError("the run was stopped")
        return ray.get(pending)

    def places() -> Iterator[Any]:
        """Scheduling strategies to try in turn: Ray's own choice, then a few named nodes."""
        yield "DEFAULT"
        nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        on_node = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
        for node in nodes[:_OTHER_NODES]:
            yield on_node(node["NodeID"], soft=True)

    def run(function: Any, source: Any, *arguments: Any, listener: Listener | None = None) -> Any:
        try:
            with lock:
                sent = send_once(source)
            for place in places():  # One node may lack a package that the others have.
                messages, result = attempt(place, function, sent, *arguments)
                if not isinstance(result, NotLoaded):
                    break
        except ray.exceptions.RayError as error:  # The cluster's fault, so never the agent's.
            raise LongTaskError(
                f"Ray lost a job ({str(error).strip().splitlines()[-1]}). Check that every node "
                f"is up and has longtask {__version__}, then run again with the same --out"
            ) from error
        if listener is not None:
            for message in messages:
                listener(*message)
        if isinstance(result, Exception):
            raise result
        return result

    try:
        yield run, stopped.set
    finally:
        ray.shutdown()


_own_worker = functools.cache(Worker)
"""The one child process in which a Ray worker runs its jobs."""


def _on_ray_worker(version: str, *job: Any) -> tuple[list[Any], Any]:
    """What the job reported, and its result or error."""
    messages: list[Any] = []
    if version != __version__:
        return messages, NotLoaded(
            f"a Ray node has longtask {__version__}, and this machine has {version}. "
            "Install the same version on every node"
        )
    try:
        return messages, _own_worker().run(*job, listener=lambda *message: messages.append(message))
    except (Lost, LongTaskError) as error:
        return messages, error
