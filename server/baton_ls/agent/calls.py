"""Running the calls of one reply, so that each gets exactly one result, in order, whatever happens."""

import asyncio
import logging
from itertools import groupby

from baton_ls.agent.approvals import RefusedError
from baton_ls.agent.output import Output, result_tokens
from baton_ls.agent.ports import Listener
from baton_ls.agent.tools import TOOLS, parse_call
from baton_ls.agent.tools.base import Bench, Job
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder
from baton_ls.session.entries import AssistantMessage, ToolCall, ToolResult

_AT_ONCE = 8
_UNUSABLE = {
    "length": "Not run: the reply hit the output limit, so the call may be incomplete. Send less at a time.",
    "refusal": "Not run: the reply ended in a refusal.",
}
_log = logging.getLogger(__name__)


class Calls:
    def __init__(self, reply: AssistantMessage, bench: Bench, listener: Listener, window: int) -> None:
        self._reply, self._bench, self._listener = reply, bench, listener
        self._tokens = result_tokens(window, len(reply.calls))
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._jobs: list[Job] = []
        self._results: dict[int, ToolResult] = {}  # by the call's position

    async def store_and_run(self) -> None:
        """The reply is stored before any call runs, so a crash leaves a record of what may have run."""
        try:
            await self._store(self._reply)
            self._jobs = [self._job(index, call) for index, call in enumerate(self._reply.calls)]
            for together, group in groupby(range(len(self._jobs)), key=self._only_reads):
                for batch in [list(group)] if together else [[index] for index in group]:
                    await self._run_batch(batch)
        except asyncio.CancelledError:
            if self._reply.id:
                await self._store(*self._outstanding())
            raise

    def _job(self, index: int, call: ToolCall) -> Job:
        bench = self._bench
        path = artifacts_folder(bench.session.id) / f"output-e{self._reply.id}-{index + 1}.txt"
        return Job(bench, call, Output(path, self._tokens), self._listener)

    def _only_reads(self, index: int) -> bool:
        tool = TOOLS.get(self._jobs[index].call.name)
        return tool is not None and tool.only_reads

    async def _run_batch(self, batch: list[int]) -> None:
        tasks = [asyncio.create_task(self._run(index)) for index in batch]
        try:
            for task in tasks:
                await self._store(await task)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, index: int) -> ToolResult:
        job = self._jobs[index]
        result = ToolResult(call_id=job.call.id, text="")
        failure = ""
        try:
            if self._reply.stop in _UNUSABLE:
                raise BatonError(_UNUSABLE[self._reply.stop])
            async with self._slots:
                await parse_call(job.call).run(job)
        except RefusedError as refusal:
            failure, result.outcome = str(refusal), "refused"
        except BatonError as error:
            failure = str(error)
        except OSError as error:
            failure = f"{error.strerror}: {error.filename}" if error.filename else str(error)
        except Exception as error:  # a fault in a tool costs one call, not the turn
            _log.exception("The %s tool failed", job.call.name)
            failure = f"The tool failed: {error!r}"
        result.text = await asyncio.to_thread(job.output.finish, failure)
        result.exit_code = job.exit_code
        if failure and result.outcome == "ok":
            result.outcome = "failed"
        self._results[index] = result
        return result

    def _outstanding(self) -> list[ToolResult]:
        """After a stop: the results that are not stored yet, with a true account of the unfinished calls."""
        results = []
        for index, call in enumerate(self._reply.calls):
            if index in self._results:
                result = self._results[index]
            elif self._jobs and self._jobs[index].started:
                text = self._jobs[index].output.finish(
                    "Stopped by the user; it may have partly taken effect."
                )
                result = ToolResult(call_id=call.id, text=text, outcome="stopped")
            else:
                text = "Not run: the user stopped the turn before this was approved or started."
                result = ToolResult(call_id=call.id, text=text, outcome="not_run")
            results.append(result)
        return [result for result in results if not result.id]

    async def _store(self, *entries: AssistantMessage | ToolResult) -> None:
        try:
            await self._bench.session.append(*entries)
        finally:  # a stop does not undo the write
            for entry in entries:
                if entry.id:
                    self._listener.stored(entry)
