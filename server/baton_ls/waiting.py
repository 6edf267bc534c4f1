"""Waiting for work that a cancellation must not leave half done."""

import asyncio
from contextlib import suppress
from typing import TypeVar

_T = TypeVar("_T")


async def wait_out(work: asyncio.Future[_T]) -> _T:
    """Its result, however often the waiting task is cancelled meanwhile."""
    while not work.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([work])
    return work.result()
