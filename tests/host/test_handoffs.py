import asyncio
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from baton_ls.errors import BatonError
from baton_ls.host.handoffs import Options, _stoppable
from baton_ls.host.host import Host


async def test_a_handoff_that_is_aborted_with_a_reason_has_failed_and_is_logged(caplog, workspace):
    async def work(report):
        asyncio.current_task().cancel("the session closed")
        await asyncio.Event().wait()

    host = Host(workspace, SimpleNamespace(progress=lambda title, cancel: nullcontext()))
    with pytest.raises(BatonError, match=r"^Handoff failed: the session closed$"):
        await _stoppable(host, "Handoff", work, "", Options())
    assert "the session closed" in caplog.text
