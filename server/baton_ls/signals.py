"""Ending in good order on Ctrl-C, on SIGTERM, and when the terminal closes."""

import asyncio
import os
import signal
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

_T = TypeVar("_T")
_GRACE = 5  # seconds; the store is safe at any moment, so only a reply in part is at stake


def run_stoppable(work: Coroutine[Any, Any, _T]) -> _T:
    """Runs the work until a signal cancels it. A thread that is still busy does not delay the end."""
    return asyncio.run(_stoppable(work))


async def _stoppable(work: Coroutine[Any, Any, _T]) -> _T:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    status = 0

    def stop(number: int, _: object) -> None:
        nonlocal status
        if status:
            os._exit(status)
        status = 128 + number
        deadline = threading.Timer(_GRACE, os._exit, [status])
        deadline.daemon = True
        deadline.start()
        loop.call_soon_threadsafe(task.cancel)

    wanted = (each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP"))
    earlier = {each: signal.signal(each, stop) for each in wanted if signal.getsignal(each) != signal.SIG_IGN}
    try:
        return await work
    except asyncio.CancelledError:
        os._exit(status or 1)
    finally:
        for each, handler in earlier.items():
            signal.signal(each, handler)
