"""The host's way to a terminal."""

import asyncio
import difflib
import logging
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from baton_ls.agent.describe import describe
from baton_ls.agent.ports import Answer, NoEditor, Question
from baton_ls.cli.output import show, tell, with_advice
from baton_ls.host.events import Delta, Event, Notice, Report, Running, Stored, TurnEnded
from baton_ls.host.host import Host, LiveSession
from baton_ls.session.entries import AssistantMessage, Compaction, Note, ToolResult
from baton_ls.signals import run_stoppable
from baton_ls.text import one_line

_T = TypeVar("_T")


def with_host(work: Callable[[Host], Awaitable[_T]], terminal: "Terminal | None" = None) -> _T:
    async def run() -> _T:
        # A document prepared in the background would be paid for, and lost when the command ends.
        host = Host(Path.cwd(), terminal or Terminal(), {"compaction": {"asyncEnabled": False}})
        try:
            return await work(host)
        finally:
            await host.aclose()

    logging.getLogger("baton_ls.host.handoffs").disabled = True  # the failure is about to be printed
    return run_stoppable(run())


class Terminal:
    def __init__(self) -> None:
        self.editor = NoEditor()
        self.failed = False
        self.turns_ended = asyncio.Event()
        self._mid_line = False

    def emit(self, live: LiveSession, event: Event) -> None:
        if isinstance(event, TurnEnded) and not event.more:
            self.turns_ended.set()
        try:
            self._print(live, event)
        except OSError:  # the terminal has closed, or a reader such as `head` has all that it wants
            live.stop()

    def _print(self, live: LiveSession, event: Event) -> None:
        match event:
            case Delta("text", text) if text:
                show(text, end="")
                self._mid_line = not text.endswith("\n")
            case Stored(AssistantMessage()):
                self._end_line()
            case Running(call):
                tell(f"· {describe(call, live.workspace)[0]}")
            case Stored(ToolResult() as result) if result.is_error:
                last_line = result.text.strip().rpartition("\n")[2]
                tell(f"  {one_line(last_line, 200)}")
            case Stored(Note(kind="drift", text=text)):
                tell(text)
            case Stored(Compaction(automatic=True) as done):
                tell(f"Compacted ({done.method}): {done.tokens_before:,} → {done.tokens_after:,} tokens")
            case Notice(level, text, remedy):
                self._end_line()
                self.failed |= level == "error"
                tell(f"baton: {with_advice(text, remedy)}" if level == "error" else text)
            case TurnEnded(end) if end.message:
                self._print(live, Notice("error" if end.failed else "warning", end.message, end.remedy))

    async def ask(self, live: LiveSession, question: Question) -> Answer:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            tell(f"· {question.title}")
            return Answer("unasked", "there is no terminal to ask for approval")
        lines = [question.title, question.detail]
        if diff := question.diff:
            lines += list(difflib.unified_diff(diff.old.split("\n"), diff.new.split("\n"), lineterm=""))[2:]
        always = f"  a: {question.always}" if question.always else ""
        # Not masked: what is approved must be seen as it is.
        print(
            *lines,
            f"y: allow once{always}  n or a reason: refuse",
            "> ",
            sep="\n",
            end="",
            file=sys.stderr,
            flush=True,
        )
        typed = (await _read_line()).strip()
        if typed.lower() in ("y", "yes"):
            return Answer("once")
        if typed.lower() in ("a", "always") and question.always:
            return Answer("always")
        return Answer("refuse", "" if typed.lower() in ("n", "no") else typed)

    @contextmanager
    def progress(self, title: str, cancel: Callable[[], object]) -> Iterator[Report]:
        """Ctrl-C cancels. The title waits for the first report, so that instant work says nothing."""

        def report(message: str, _: float | None) -> None:
            with suppress(OSError):  # the result may still have a reader
                tell(f"{title} {message}")

        yield report

    def _end_line(self) -> None:
        if self._mid_line:
            show("")
        self._mid_line = False


async def _read_line() -> str:
    # A daemon thread, because the process must be able to end on Ctrl-C while it waits.
    line: Future[str] = Future()
    line.set_running_or_notify_cancel()
    threading.Thread(
        target=lambda: line.set_result(os.read(0, 4096).decode(errors="replace")), daemon=True
    ).start()
    return await asyncio.wrap_future(line)
