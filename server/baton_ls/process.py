"""Running a program under `guard.py`, which lets nothing that it starts outlive Baton."""

import asyncio
import codecs
import contextlib
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue
from typing import IO

from baton_ls.errors import BatonError

Write = Callable[[str], None]

_GUARD = [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py"))]
_CHUNK = 65_536
_BREATH = 0.0005  # seconds between chunks; without it a flood keeps the interpreter from the event loop
_LAST_WORDS = 2  # seconds to wait for the output of a command that is being ended


async def run_process(
    command: Sequence[str],
    folder: Path,
    environment: dict[str, str],
    timeout: float,
    write: Write,
    *,
    write_errors: Write | None = None,
    given: bytes = b"",
    keep_jobs: bool = True,
) -> int | None:
    """Returns the exit code, or None after a timeout. `given` is the program's standard input.

    `write` gets its output on another thread, and its errors too unless `write_errors` takes those. What
    either raises ends the program and is raised here. With `keep_jobs`, background jobs run on after an exit.
    """
    if any("\0" in word for word in command):
        raise BatonError("A command or pattern cannot hold a NUL character: write it as an escape")
    # No await between the start and the `try`: a cancellation there would leave the program running.
    process = Process(command, folder, environment, given, [write, *filter(None, [write_errors])])
    streams = [asyncio.wrap_future(stream) for stream in process.streams]
    exited = False
    try:
        done, pending = await asyncio.wait(streams, timeout=timeout, return_when=asyncio.FIRST_EXCEPTION)
        codes = [stream.result() for stream in done]
        if exited := not pending:
            return codes[0]
    finally:
        if not (exited and keep_jobs):
            process.end()
    await asyncio.wait(streams, timeout=_LAST_WORDS)
    return None


class Process:
    """A running program. `given` is all of its standard input, or None to `send` that as it runs.

    `writes` take its output and its errors, on other threads. This is not asyncio's subprocess, which kills
    its child when the loop closes: the guard must survive that.
    """

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        environment: dict[str, str],
        given: bytes | None,
        writes: list[Write],
    ) -> None:
        # Each gets the exit code, once all that the command wrote to it has been passed on.
        self.streams: list[Future[int]] = [Future() for _ in writes]
        for future in self.streams:
            future.set_running_or_notify_cancel()  # so that a waiter's cancellation leaves it alone
        self._input: SimpleQueue[bytes | None] = SimpleQueue()
        self._marker = f"\x1e{secrets.token_hex(8)}"
        self._guard = subprocess.Popen(
            [
                *_GUARD,
                self._marker,
                str(len(command)),
                str(-1 if given is None else len(given)),
                _libraries(),
            ],
            cwd=folder,
            env=environment | {f"BATON_GUARD_{index}": word for index, word in enumerate(command)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if len(writes) > 1 else subprocess.STDOUT,
            # Both put it out of reach of the Ctrl-C or the kill that ends Baton's own group.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.send(given or b"")
        for target in (self._feed, self.wait):
            threading.Thread(target=target, daemon=True).start()
        for stream in zip([self._guard.stdout, self._guard.stderr], writes, self.streams, strict=False):
            threading.Thread(target=self._follow, args=stream, daemon=True).start()

    def send(self, data: bytes) -> None:
        self._input.put(data)

    def end(self) -> None:
        """End the program and all that it started, once what was sent has been passed on."""
        self._input.put(None)

    def wait(self) -> None:
        """Block until nothing of it runs any more."""
        self._guard.wait()
        self.end()

    def _feed(self) -> None:
        assert self._guard.stdin
        # An error means that the guard was killed, which the streams report.
        with contextlib.suppress(OSError), self._guard.stdin as pipe:
            for data in iter(self._input.get, None):
                pipe.write(data)
                pipe.flush()

    def _follow(self, pipe: IO[bytes], write: Write, stream: Future[int]) -> None:
        chunks: Iterator[bytes] = iter(lambda: os.read(pipe.fileno(), _CHUNK), b"")
        with pipe:
            try:
                stream.set_result(self._relay(chunks, write))
            except Exception as error:
                stream.set_exception(error)
            # A background job would block on a full pipe, and die on a closed one.
            for _ in chunks:
                pass

    def _relay(self, chunks: Iterator[bytes], write: Write) -> int:
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        held = ""
        for chunk in chunks:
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


@cache
def _libraries() -> str:
    """Returns where psutil is, since the guard starts without site packages to be quick."""
    spec = find_spec("psutil")
    assert spec and spec.origin
    return str(Path(spec.origin).parents[1])
