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
