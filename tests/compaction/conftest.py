import asyncio
import contextlib

import pytest

from tests.compaction.rig import Rig
from tests.support.provider import ScriptedProvider


@pytest.fixture
async def rig(workspace):
    """`rig(entries, window=..., **compaction settings)`, each with a provider of its own."""
    async with contextlib.AsyncExitStack() as stack:

        def make(entries=(), *, window=200_000, server=None, **options):
            limits = {"window": window, "max_output": min(window // 2, 32_000)} | (server or {})
            made = Rig(stack.enter_context(ScriptedProvider(**limits)), workspace, entries, **options)
            stack.push_async_callback(made.aclose)
            return made

        yield make


@pytest.fixture
def rounds(monkeypatch):
    """`rounds(model)` is a list that gets, for each call, the length of the chain of calls that it ends."""

    async def at_once(work, *arguments, **options):
        return work(*arguments, **options)

    # With no threads, every call of a wave starts before any reply is read, however busy the machine is.
    monkeypatch.setattr(asyncio, "to_thread", at_once)

    def watch(model):
        started, ended, complete = [], [0], model.complete

        async def counted(*arguments):
            started.append(number := max(ended) + 1)
            try:
                return await complete(*arguments)
            finally:
                ended.append(number)

        model.complete = counted
        return started

    return watch
