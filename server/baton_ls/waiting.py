"""Waiting for work that a cancellation must not leave half done."""

import asyncio
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

_T = TypeVar("_T")


async def wait_out(work: asyncio.Future[_T]) -> _T:
    """Returns the work's result, however often the waiting task is cancelled meanwhile."""
    while not work.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([work])
    return work.result()


async def uninterrupted(work: Awaitable[_T]) -> _T:
    """Runs the work to its end before a cancellation takes effect, so that none of it lands later."""
    future = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        await wait_out(future)
        raise


async def finish(work: Coroutine[Any, Any, _T]) -> _T:
    """Run the work to its end and return its result. A cancellation meanwhile is ignored."""
    return await wait_out(asyncio.create_task(work))
