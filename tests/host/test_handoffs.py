import asyncio
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from baton_ls.errors import BatonError
from baton_ls.host.handoff.handoffs import Options, _stoppable
from baton_ls.host.host import Host


def cancelled_with(message, workspace):
    async def work(report):
        asyncio.current_task().cancel(message)
        await asyncio.Event().wait()

    host = Host(workspace, SimpleNamespace(progress=lambda title, cancel: nullcontext()))
    return _stoppable(host, "Handoff", work, "", Options())


async def test_a_handoff_that_is_aborted_with_a_reason_has_failed_and_is_logged(caplog, workspace):
    with pytest.raises(BatonError, match=r"^Handoff failed: the session closed$"):
        await cancelled_with(BatonError("the session closed"), workspace)
    assert "the session closed" in caplog.text


async def test_a_library_s_own_words_do_not_turn_a_stop_into_a_failure(workspace):
    assert (await cancelled_with("Cancelled via cancel scope 7f8c", workspace)).status == "cancelled"
