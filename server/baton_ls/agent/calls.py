"""Running the calls of one reply, so that each gets exactly one result, in order, whatever happens."""

import asyncio
import logging
from itertools import groupby

from baton_ls.agent.approvals import Approvals, RefusedError, UnaskedError
from baton_ls.agent.output import Output, result_tokens
from baton_ls.agent.runner import Turn
from baton_ls.agent.textfiles import TextFiles
from baton_ls.agent.tools import TOOLS, parse_call
from baton_ls.agent.tools.base import Invocation
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder
from baton_ls.session.entries import AssistantMessage, Outcome, Said, Stop, ToolResult
from baton_ls.templates import render_prompt
from baton_ls.waiting import uninterrupted

_AT_ONCE = 8
log = logging.getLogger(__name__)


def ending_text(why: str, reason: str = "") -> str:
    """Returns what the model is told of a call that did not run to its end.

    `why` is a case of tool-ending.md.
    """
    return render_prompt("tool-ending", why=why, reason=reason)


class ToolRunner:
    """Runs the tool calls of one turn. Making one blocks."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._files = TextFiles(turn.workspace, turn.editor)
        self._approvals = Approvals(turn.session, self._files.root, turn.settings.approvals, turn.ask)
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def store_and_run(self, reply: AssistantMessage, window: int) -> None:
        """The reply is stored before any call runs, so a crash leaves a record of what may have run."""
        try:
            await self._turn.store(reply)
            uses = self._invocations(reply, window)
        except asyncio.CancelledError:
            await self._stop(self._invocations(reply, window) if reply.id else [])
            raise
        try:
            for together, group in groupby(uses, key=_only_reads):
                for batch in [list(group)] if together else [[use] for use in group]:
                    await self._run_batch(batch, reply.stop)
        except asyncio.CancelledError:
            await self._stop(uses)
            raise

    def _invocations(self, reply: AssistantMessage, window: int) -> list[Invocation]:
        folder, tokens = artifacts_folder(self._turn.session.id), result_tokens(window, len(reply.calls))
        return [
            Invocation(
                turn=self._turn,
                files=self._files,
                approvals=self._approvals,
                call=call,
                reply_id=reply.id,
                output=Output(folder / f"output-e{reply.id}-{number}.txt", tokens),
                result=ToolResult(call_id=call.id, text=""),
            )
            for number, call in enumerate(reply.calls, 1)
        ]

    async def _run_batch(self, batch: list[Invocation], stop: Stop) -> None:
        tasks = [asyncio.create_task(self._run(use, stop)) for use in batch]
        try:
            for use, task in zip(batch, tasks, strict=True):
                await task
                await self._turn.store(use.result)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, use: Invocation, stop: Stop) -> None:
        outcome: Outcome
        if stop in ("length", "refusal"):
            outcome, last_line = "not_run", ending_text(stop)
        else:
            async with self._slots:
                outcome, last_line = await _attempt(use)
        await uninterrupted(asyncio.to_thread(_finish, use, outcome, last_line))

    async def _stop(self, uses: list[Invocation]) -> None:
        """Stores the results that are still missing, with a true account of each unfinished call."""
        for use in uses:
            if not use.result.text:
                outcome: Outcome = "stopped" if use.started else "not_run"
                await asyncio.to_thread(_finish, use, outcome, ending_text(outcome))
        if results := [use.result for use in uses if not use.result.id]:
            await self._turn.store(*results)


async def _attempt(use: Invocation) -> tuple[Outcome, str]:
    """Returns how the call ended, and the line that says why when it did not succeed."""
    try:
        await parse_call(use.call).run(use)
    except RefusedError as refusal:
        use.result.said = [Said(refusal.reason)] if refusal.reason else []
        return "refused", ending_text("refused", refusal.reason)
    except UnaskedError as error:
        return "not_run", ending_text("unasked", str(error))
    except BatonError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.strerror}: {error.filename}" if error.filename else str(error)
    except Exception as error:  # a fault in a tool costs one call, not the turn
        log.exception("The %s tool failed", use.call.name)
        problem = ending_text("crashed", repr(error))
    else:
        return "ok", ""
    return "failed" if use.started else "not_run", problem


def _finish(use: Invocation, outcome: Outcome, last_line: str) -> None:
    use.result.outcome = outcome
    use.result.text = use.output.finish(last_line)
    use.result.saved_output = use.output.saved


def _only_reads(use: Invocation) -> bool:
    return use.call.name in TOOLS and TOOLS[use.call.name].only_reads
