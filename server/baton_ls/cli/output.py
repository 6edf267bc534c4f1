"""Printing, and asking a plain question. Nothing from a log, a model or a tool is printed as an escape."""

import os
import sys
import threading
from contextlib import suppress
from typing import Literal

from baton_ls.errors import Remedy
from baton_ls.text import strip_escapes

Style = Literal["", "dim", "bold", "red", "green", "yellow"]

_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}
_ADVICE: dict[Remedy | None, str] = {
    "set_up_model": "`baton doctor` shows how to set up a model (BATON_MODEL or config.toml) and its key",
    "set_key": "`baton doctor` shows where the key is read from",
    "change_agent": "Choose an agent with `baton run --agent NAME`",
    "extract": "To compact with no model, use --method extract",
    "choose_session": "`baton sessions` lists the sessions, and `baton import` copies another agent's log in",
}


def with_advice(message: str, remedy: Remedy | None) -> str:
    return f"{message.rstrip('.')}. {_ADVICE[remedy]}" if remedy in _ADVICE else message


def show(text: str, end: str = "\n") -> None:
    """Writes a result to standard output."""
    print(strip_escapes(text), end=end, flush=True)


def tell(*lines: str) -> None:
    """Writes what is no result to standard error."""
    from baton_ls.brief.masking import mask  # a command that has nothing to tell is spared its patterns

    for line in lines:
        print(mask(strip_escapes(line)), file=sys.stderr, flush=True)


def styled(text: str, style: Style) -> str:
    """Returns the text styled for standard error, if that is a terminal that shows colours."""
    text = strip_escapes(text)
    wanted = style and takes_escapes() and not os.environ.get("NO_COLOR")
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if wanted else text


def takes_escapes() -> bool:
    is_capable = "WT_SESSION" in os.environ if sys.platform == "win32" else os.environ.get("TERM") != "dumb"
    return is_capable and sys.stderr.isatty()


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def can_chat() -> bool:
    """Returns whether the keyboard can be taken, which a pager or the shell may need otherwise."""
    if not (can_ask() and takes_escapes() and sys.stdout.isatty()):
        return False
    with suppress(OSError):  # it is not this process's controlling terminal, so no shell competes for it
        return sys.platform == "win32" or os.tcgetpgrp(0) == os.getpgrp()
    return True


async def ask_in_thread(prompt: str) -> str | None:
    """Runs `ask` on a thread that does not keep the process from ending while it still waits for a line."""
    import asyncio
    from concurrent.futures import Future

    line: Future[str | None] = Future()
    line.set_running_or_notify_cancel()
    threading.Thread(target=lambda: line.set_result(ask(prompt)), daemon=True).start()
    return await asyncio.wrap_future(line)


def ask(prompt: str) -> str | None:
    """Returns a line from the terminal, or None at the end of input. It blocks.

    What was typed before the question appeared is no answer to it.
    """
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        with suppress(termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
    print(prompt, end="", file=sys.stderr, flush=True)
    # Without a buffer, since Python cannot end while a thread holds a buffer's lock.
    with suppress(OSError), open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
        if line := keyboard.read(4096):
            return line.decode(errors="replace").strip()
    return None
