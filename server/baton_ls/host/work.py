"""Work that the user can stop, and work that must finish once begun."""

import asyncio
import importlib
from collections.abc import Coroutine
from typing import Any, TypeVar

from baton_ls.waiting import wait_out

_T = TypeVar("_T")


def start(work: Coroutine[Any, Any, _T], *groups: set[asyncio.Task[Any]]) -> asyncio.Task[_T]:
    """A task of its own, so that stopping it leaves whoever waits for it able to say so."""
    task = asyncio.create_task(work)
    for group in groups:
        group.add(task)
        task.add_done_callback(group.discard)
    return task


async def finish(work: Coroutine[Any, Any, _T]) -> _T:
    """A cancellation that comes now comes too late: the work has one outcome, and that is reported."""
    return await wait_out(asyncio.create_task(work))


async def preload(*modules: str) -> None:
    """Import in a thread what a use case is about to import, so that the event loop does not stall on it."""
    for module in modules:
        await asyncio.to_thread(importlib.import_module, f"baton_ls.{module}")
