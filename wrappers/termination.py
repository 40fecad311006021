"""Running a function on SIGTERM, even if the main thread is waiting for a lock."""

import os
import signal
import socket
import threading
from collections.abc import Callable
from typing import Any

_RESEND_SECONDS = 0.2


def handle_sigterm(handler: Callable[[], None]) -> None:
    """Call this in the main thread on SIGTERM, unless the program has a handler of its own.

    Python runs a handler only when the main thread wakes. A signal that another thread takes, or
    that comes just as a wait begins, doesn't wake it. So a thread sends it again until it does.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        return
    handled = threading.Event()

    def on_signal(*_: Any) -> None:
        handled.set()
        handler()

    signal.signal(signal.SIGTERM, on_signal)
    if os.name != "posix":  # Elsewhere a process is ended without a signal.
        return
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    earlier = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    if earlier != -1:  # An event loop is listening, and it wakes the main thread itself.
        signal.set_wakeup_fd(earlier)
        return

    def resend() -> None:
        while True:
            was_sent = signal.SIGTERM in reader.recv(64)  # A byte is the number of a signal.
            if was_sent and not handled.wait(_RESEND_SECONDS) and is_installed():
                signal.pthread_kill(main_thread, signal.SIGTERM)

    def is_installed() -> bool:
        return signal.getsignal(signal.SIGTERM) is on_signal

    def uninstall() -> None:
        """A fork has no such thread, and its signals must not reach this one."""
        signal.set_wakeup_fd(-1)
        writer.close()
        if is_installed():
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    main_thread = threading.get_ident()
    threading.Thread(target=resend, name="longtask-sigterm", daemon=True).start()
    os.register_at_fork(after_in_child=uninstall)
