"""Running a program under `guard.py`, which lets nothing that it starts outlive Baton."""

import asyncio
import codecs
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path

from baton_ls.errors import BatonError

_GUARD = [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py"))]
_CHUNK = 65_536
_BREATH = 0.0005  # seconds between chunks; without it a flood keeps the interpreter from the event loop
_LAST_WORDS = 2  # seconds to wait for the output of a command that is being ended


async def run_process(
    command: Sequence[str],
    folder: Path,
    environment: dict[str, str],
    timeout: float,
    write: Callable[[str], None],
) -> int | None:
    """The exit code, or None after a timeout. `write` gets both output streams, on another thread."""
    if any("\0" in word for word in command):
        raise BatonError("A command or pattern cannot hold a NUL character: write it as an escape")
    process = _Process(command, folder, environment, write)
    exited = asyncio.wrap_future(process.exited)
    try:
        await asyncio.wait([exited], timeout=timeout)
        if exited.done():
            return exited.result()
    finally:
        if not process.exited.done():
            process.end()
    await asyncio.wait([exited], timeout=_LAST_WORDS)
    return None


class _Process:
    """Not asyncio's subprocess, which kills its child when the loop closes: the guard must survive that."""

    def __init__(
        self, command: Sequence[str], folder: Path, environment: dict[str, str], write: Callable[[str], None]
    ) -> None:
        self.exited: Future[int] = Future()
        self._marker = f"\x1e{secrets.token_hex(8)}"
        self._guard = subprocess.Popen(
            [*_GUARD, self._marker, str(len(command))],
            cwd=folder,
            env=environment | {f"BATON_GUARD_{index}": word for index, word in enumerate(command)},
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # out of reach of the Ctrl-C or the kill that ends Baton's own group
        )
        threading.Thread(target=self._follow, args=[write], daemon=True).start()

    def end(self) -> None:
        assert self._guard.stdin
        self._guard.stdin.close()

    def _follow(self, write: Callable[[str], None]) -> None:
        with self._guard:
            assert self._guard.stdout
            pipe, code = self._guard.stdout.fileno(), 1
            try:
                code = self._relay(pipe, write)
            finally:
                self.exited.set_result(code)
            # A background job would block on a full pipe, and die on a closed one.
            while os.read(pipe, _CHUNK):
                pass

    def _relay(self, pipe: int, write: Callable[[str], None]) -> int:
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        held = ""
        while chunk := os.read(pipe, _CHUNK):
            text, marker, rest = (held + decode(chunk)).partition(self._marker)
            if "\n" in rest:
                write(text)
                return int(rest.partition("\n")[0])
            # The end of a chunk may be the start of the marker.
            start = -1 if marker else text.find(self._marker[0], -len(self._marker))
            held = marker + rest if start < 0 else text[start:]
            write(text if start < 0 else text[:start])
            time.sleep(_BREATH)
        return 1  # the guard itself was killed
