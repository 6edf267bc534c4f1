import asyncio
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from baton_ls.errors import BatonError
from baton_ls.host.outcome import attempt


async def test_a_handoff_that_is_aborted_with_a_reason_has_failed_and_is_logged(caplog):
    async def work(report):
        asyncio.current_task().cancel("the session closed")
        await asyncio.Event().wait()

    host = SimpleNamespace(work=set(), front=SimpleNamespace(progress=lambda title, cancel: nullcontext()))
    with pytest.raises(BatonError, match=r"^Handoff failed: the session closed$"):
        await attempt(host, "Handoff", work)
    assert "the session closed" in caplog.text
