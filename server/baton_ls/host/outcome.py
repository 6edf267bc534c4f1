"""How a handoff or a compaction that the user asked for has ended."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from baton_ls.errors import BatonError
from baton_ls.host.events import Report
from baton_ls.host.host import Host
from baton_ls.host.work import start

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    status: Literal["done", "preview", "discarded", "cancelled"] = "done"
    message: str
    text: str = ""
    document: Path | None = None
    session: str = ""  # the Baton session to go on in
    tokens: tuple[int, int] | None = None  # before and after
    notices: list[str] = field(default_factory=list)


async def attempt(
    host: Host,
    what: Literal["Handoff", "Compaction"],
    work: Callable[[Report], Coroutine[Any, Any, Outcome]],
    *groups: set[asyncio.Task[Any]],
) -> Outcome:
    """Run the work under progress that can cancel it."""
    title = "Generating handoff…" if what == "Handoff" else "Compacting…"
    with host.front.progress(title, lambda: task.cancel()) as report:
        task = start(work(report), host.work, *groups)
        try:
            return await task
        except asyncio.CancelledError as stop:
            if task.done() and not task.cancelled() and not task.exception():
                return task.result()  # the stop came one step too late
            if not stop.args or not stop.args[0]:
                return Outcome(status="cancelled", message=f"{what} cancelled")
            cause = str(stop.args[0])
        except BatonError as error:
            cause = str(error)
    log.error("%s failed: %s", what, cause)
    raise BatonError(f"{what} failed: {cause}")
