"""Ctrl-C, which Python sees only between calls to compiled code."""

import contextvars
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

_QUICK_WORK = 1e9  # operations, of which a thread's start would be a noticeable share
_WAIT_SECONDS = 0.1


def interruptibly[Result](work: float, function: Callable[..., Result], *arguments: Any) -> Result:
    """Wait for a long call that releases the GIL. After Ctrl-C it runs to its end unseen, so it must change nothing."""
    if work < _QUICK_WORK:
        return function(*arguments)
    outcome: Future[Result] = Future()

    def call() -> None:
        try:
            outcome.set_result(function(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[call], daemon=True).start()
    while not outcome.done():
        wait([outcome], _WAIT_SECONDS)  # On Windows, Ctrl-C is seen only once a wait has ended.
    return outcome.result()


def stop_at_once() -> None:
    """From now on, let the system end the process on Ctrl-C, whatever is running."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def tidying_up() -> Iterator[None]:
    """Inside, Ctrl-C raises KeyboardInterrupt even after `stop_at_once`, so that `finally` blocks run."""
    is_main = threading.current_thread() is threading.main_thread()
    if not (is_main and signal.getsignal(signal.SIGINT) == signal.SIG_DFL):
        yield
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        stop_at_once()
