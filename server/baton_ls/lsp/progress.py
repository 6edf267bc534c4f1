"""Work-done progress that the user can cancel."""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from baton_ls.host.events import OnProgress

# The token that the client sent with the request being handled, if it sent one.
offered_token: ContextVar[types.ProgressToken | None] = ContextVar("offered_token", default=None)
_showing: set[asyncio.Task[None]] = set()


@contextmanager
def progress(server: LanguageServer, title: str, cancel: Callable[[], object]) -> Iterator[OnProgress]:
    """Reports progress.

    The work does not wait for the client to accept a token, so early reports queue up.
    """
    reports: asyncio.Queue[types.WorkDoneProgressReport | None] = asyncio.Queue()
    showing = asyncio.create_task(_show(server, title, cancel, reports))
    _showing.add(showing)
    showing.add_done_callback(_showing.discard)

    def report(message: str, fraction: float | None) -> None:
        percentage = None if fraction is None else round(100 * fraction)
        reports.put_nowait(types.WorkDoneProgressReport(message=message, percentage=percentage))

    try:
        yield report
    finally:
        reports.put_nowait(None)


async def _show(
    server: LanguageServer,
    title: str,
    cancel: Callable[[], object],
    reports: asyncio.Queue[types.WorkDoneProgressReport | None],
) -> None:
    bar, window, token = server.work_done_progress, server.client_capabilities.window, offered_token.get()
    if token is None:
        if not (window and window.work_done_progress):
            return
        try:
            await bar.create_async(token := f"baton-{secrets.token_hex(8)}")
        except JsonRpcException:
            return
    bar.begin(token, types.WorkDoneProgressBegin(title=title, cancellable=True, percentage=0))
    bar.tokens[token].add_done_callback(lambda _: cancel())
    while report := await reports.get():
        bar.report(token, report)
    bar.end(token, types.WorkDoneProgressEnd())
