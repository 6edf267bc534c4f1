"""An agent's process as a stream of JSON-RPC messages."""

import asyncio
import json
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from baton_ls.codec import Json
from baton_ls.errors import BatonError
from baton_ls.process import Process
from baton_ls.text import well_formed

_LONGEST_LINE = 64 * 2**20
_KEPT_ERRORS = 2000  # characters
_BACKLOG = 100  # messages; past that, the agent has to wait until Baton has caught up


class Pipes:
    """The library's `Transport` over a guarded process. Lines are parsed on the threads that read them.

    The library would start a task for each notification, without limit. So `notified` takes them here, one
    at a time and before whatever follows them.
    """

    def __init__(
        self,
        command: list[str],
        folder: Path,
        environment: dict[str, str],
        notified: Callable[[str, Json], Awaitable[None]],
        logged: Callable[[str], None],
    ) -> None:
        self.ending = ""  # how the process ended
        self.errors = self.junk = ""
        self._notified, self._logged = notified, logged
        self._loop = asyncio.get_running_loop()
        self._messages: asyncio.Queue[Json | None] = asyncio.Queue()
        self._room = threading.Semaphore(_BACKLOG)
        self._line: list[str] = []
        self._length = 0
        self._process = Process(command, folder, environment, None, [self._read, self._read_errors])
        self._exit = asyncio.create_task(self._await_exit())

    async def send(self, message: Json) -> None:
        self._process.send(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        while message := await self._messages.get():
            self._room.release()
            method = message.get("method")
            if (
                not method and str(message.get("id")).isdecimal()
            ):  # Baton's are numbers, and may return as text
                message["id"] = int(message["id"])
            if "id" in message or not isinstance(method, str) or method.startswith("$/"):
                return message
            if isinstance(params := message.get("params"), dict):
                await self._notified(method, params)
        return None

    async def close(self) -> None:
        self.ending = self.ending or "was closed"
        self._process.end()
        await asyncio.to_thread(self._process.wait)
        await asyncio.wait([self._exit], timeout=1)

    async def _await_exit(self) -> None:
        try:
            code, _ = await asyncio.gather(*map(asyncio.wrap_future, self._process.streams))
            self.ending = self.ending or f"exited with code {code}"
        except BatonError as error:
            self.ending = str(error)
        finally:
            self._process.end()
            self._messages.put_nowait(None)

    def _read(self, text: str) -> None:
        *lines, rest = text.split("\n")
        if lines:
            lines[0], self._line, self._length = "".join([*self._line, lines[0]]), [], 0
        for message in _joined(filter(None, map(self._parsed, lines))):
            while not self.ending and not self._room.acquire(timeout=0.1):
                pass
            self._on_loop(self._messages.put_nowait, message)
        self._line.append(rest)
        self._length += len(rest)
        if self._length > _LONGEST_LINE:
            raise BatonError(f"sent a message of over {_LONGEST_LINE >> 20} MiB, and was ended")

    def _parsed(self, line: str) -> Json | None:
        with suppress(ValueError, RecursionError):
            message = json.loads(line)
            if "\\ud" in line or "\\uD" in line:  # JSON can carry half a character, and the log cannot
                message = json.loads(well_formed(json.dumps(message, ensure_ascii=False)))
            if isinstance(message, dict) and "jsonrpc" in message:
                return message
        self.junk = line.strip() or self.junk
        return None

    def _read_errors(self, text: str) -> None:
        *lines, _ = (self.errors.rpartition("\n")[2] + text).split("\n")
        self.errors = (self.errors + text)[-_KEPT_ERRORS:]
        for line in lines[-10:]:
            self._on_loop(self._logged, line)

    def _on_loop(self, take: Callable[[Any], None], what: object) -> None:
        with suppress(RuntimeError):  # the event loop has closed
            self._loop.call_soon_threadsafe(take, what)


def nested(value: object, *keys: str) -> object:
    """Returns a field of a protocol extension, which may have any shape or be missing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if keys else None


def _joined(messages: Iterator[Json]) -> Iterator[Json]:
    """Chunks of one text that arrive together become one, since each costs a round of the event loop."""
    for text_of, run in groupby(messages, _text_of):
        first, *more = run
        if text_of:
            contents = [each["params"]["update"]["content"] for each in (first, *more)]
            contents[0]["text"], more = "".join(each["text"] for each in contents), []
        yield from (first, *more)


def _text_of(message: Json) -> tuple[object, ...]:
    """Returns a key that the chunks of one text share. It is empty for any other message."""
    update = nested(message, "params", "update")
    kind = nested(update, "sessionUpdate")
    if kind in ("agent_message_chunk", "agent_thought_chunk") and isinstance(
        nested(update, "content", "text"), str
    ):
        return nested(message, "params", "sessionId"), kind, nested(update, "messageId")
    return ()
