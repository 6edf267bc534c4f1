"""The screen and the keyboard during a turn.

Output scrolls as usual. On a POSIX terminal a footer below it shows what is happening now and the line that
the user is typing, so that output never tears that line apart.
"""

import asyncio
import codecs
import os
import re
import signal
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from baton_ls.cli import output
from baton_ls.cli.output import styled
from baton_ls.text import strip_escapes

_KEY = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|O.)|[^\x00-\x1f\x7f]+|.", re.DOTALL)
_UP = ("\x1b[A", "\x1bOA")


class Console:
    def __init__(self) -> None:
        self.typed = ""  # the line so far
        self.on_line: Callable[[str], object] = lambda _: None  # empty when the line was dropped
        self.on_up: Callable[[], object] = lambda: None
        self._status: Sequence[str] = ()
        self._listening = False
        self._height = 0  # of the footer on the screen
        self._mid_line = False
        self._held = ""  # the reply's unfinished line, while the user types
        self._not_typing = asyncio.Event()
        self._not_typing.set()
        self._question_waits = False
        self._answer: asyncio.Future[str | None] | None = None
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def reply(self, text: str) -> None:
        """The next piece of a reply, on standard output."""
        text, self._held = self._held + strip_escapes(text), ""
        if self.typed:
            lines, end, self._held = text.rpartition("\n")
            text = lines + end
        if text:
            self._erase()
            output.show(text, end="")
            self._mid_line = not text.endswith("\n")
            self._draw()

    def end_line(self) -> None:
        if self._mid_line or self._held:
            self.reply("\n")

    def print(self, *lines: str) -> None:
        """Lines that `styled` has made, on standard error."""
        with suppress(BrokenPipeError):  # standard error may still have a reader
            self.end_line()
        self._erase()
        _write("".join(f"{line}\n" for line in lines))
        self._draw()

    def set_status(self, lines: Sequence[str]) -> None:
        if lines != self._status:
            self._status = lines
            self._draw()

    def set_typed(self, text: str) -> None:
        self.typed = text
        if text:
            self._not_typing.clear()
        else:
            self._not_typing.set()
            self.reply("")
        self._draw()

    async def ask(self, *lines: str) -> str | None:
        """None at the end of input. A message that is half typed is finished first, so it answers nothing."""
        try:
            self._question_waits = True
            self._draw()
            await self._not_typing.wait()
            self._question_waits = False
            if self._listening:
                self._answer = asyncio.get_running_loop().create_future()
            self.print(*lines)
            return await (self._answer or _in_daemon_thread(lambda: output.ask("> ")))
        finally:
            if self._answer:
                self.typed = ""
                self._not_typing.set()
            self._question_waits, self._answer = False, None
            with suppress(OSError):
                self._draw()

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Take the keyboard, unless a pager or the shell may need it."""
        is_ours = output.can_ask() and output.takes_escapes() and sys.stdout.isatty()
        if sys.platform == "win32" or not is_ours:
            yield
            return
        import termios
        import tty

        loop, earlier = asyncio.get_running_loop(), termios.tcgetattr(0)

        def take() -> None:
            self._listening, self._height = _is_in_foreground(), 0
            loop.remove_reader(0)
            if self._listening:
                tty.setcbreak(0)
                loop.add_reader(0, self._read)
                self._draw()

        loop.add_signal_handler(signal.SIGCONT, take)  # after Ctrl-Z the shell has had the terminal
        try:
            take()
            yield
        finally:
            loop.remove_signal_handler(signal.SIGCONT)
            loop.remove_reader(0)
            was_listening, self._listening = self._listening, False
            with suppress(OSError, termios.error):  # the terminal has closed
                if was_listening:
                    termios.tcsetattr(0, termios.TCSAFLUSH, earlier)
                self._erase()
                self.set_typed("")

    def _read(self) -> None:
        try:
            if not (data := os.read(0, 65_536)):
                raise OSError("The terminal has closed")
            self._take_keys(_KEY.findall(self._decoder.decode(data)))
        except OSError:
            asyncio.get_running_loop().remove_reader(0)
            self._listening, self.typed = False, ""
            self._submit(None)

    def _take_keys(self, keys: list[str]) -> None:
        text = self.typed
        for number, key in enumerate(keys, 1):
            if key in ("\r", "\n") and number == len(keys):
                return self._submit(text.strip())
            if key in ("\r", "\n", "\t"):  # keys that arrive together were pasted, and are one message
                text += key.replace("\r", "\n")
            elif key in ("\x7f", "\b"):
                text = text[:-1]
            elif key == "\x17":  # Ctrl-W
                text = text.rstrip()[: text.rstrip().rfind(" ") + 1]
            elif key == "\x15":  # Ctrl-U
                text = ""
            elif key in _UP and not (text or self._answer):
                self.on_up()
            elif key[0] >= " ":
                text += key
        self.set_typed(text)
        if not text:
            self.on_line("")
        return None

    def _submit(self, line: str | None) -> None:
        self._not_typing.set()
        if not self._answer or self._answer.done():
            self.on_line(line or "")
        else:
            self._answer.set_result(line)
            if line is not None:
                self.print(styled(f"> {line}", ""))
        if line is not None:
            self.set_typed("")

    def _draw(self) -> None:
        """The footer waits for the reply's line to end, unless the user is typing."""
        if not self._listening or (self._mid_line and not self.typed):
            return
        self._erase()
        if self._mid_line:
            _write("\n")
            self._mid_line = False
        columns, rows = os.get_terminal_size(2)
        width = (columns or 80) - 1
        waits = ["A question waits: send this line, or clear it with Ctrl-U"] * self._question_waits
        status = [] if self._answer else [*self._status, *waits][-max((rows or 24) - 2, 1) :]
        lines = [styled(_fitted(strip_escapes(line).expandtabs(4), width), "dim") for line in status]
        typed = strip_escapes(self.typed).replace("\n", "⏎").replace("\t", " ")
        lines.append(f"> {_fitted(typed[::-1], width - 2)[::-1]}")
        # Wrapping is off, because a line that wrapped would not be erased.
        _write("\x1b[?7l" + "\n".join(lines) + "\x1b[?7h")
        self._height = len(lines)

    def _erase(self) -> None:
        if self._height:
            _write("\r\x1b[K" + "\x1b[A\x1b[K" * (self._height - 1))
            self._height = 0


def _write(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


def _fitted(text: str, width: int) -> str:
    for count, character in enumerate(text):
        width -= 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if width < 0:
            return text[:count]
    return text


def _is_in_foreground() -> bool:
    try:
        return sys.platform == "win32" or os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # it is not this process's controlling terminal, so no shell competes for it
        return True


def _in_daemon_thread(read: Callable[[], str | None]) -> asyncio.Future[str | None]:
    """The process must be able to end while the thread still waits for a line."""
    line: Future[str | None] = Future()
    line.set_running_or_notify_cancel()
    threading.Thread(target=lambda: line.set_result(read()), daemon=True).start()
    return asyncio.wrap_future(line)
