"""An editor in miniature, which drives a real `baton serve` over its pipes."""

import asyncio
import itertools
import json
import os
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from pygls.uris import to_fs_path

BATON = str(Path(sys.executable).with_name("baton"))
PATIENCE = 60
CAPABILITIES = {
    "window": {"workDoneProgress": True, "showDocument": {"support": True}},
    "workspace": {"applyEdit": True},
}


class RequestError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]
        self.actions = (error.get("data") or {}).get("actions", [])


@asynccontextmanager
async def editor(
    workspace, env=None, *, settings=None, answers=True, capabilities=None, command=(BATON, "serve")
):
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env={**os.environ, **(env or {})},
        cwd=workspace,
    )
    client = Client(process)
    try:
        options = {"editor": answers, "settings": settings}
        params = {"capabilities": {**CAPABILITIES, **(capabilities or {})}, "initializationOptions": options}
        client.server = await client.request(
            "initialize", rootUri=workspace.as_uri(), processId=None, **params
        )
        client.notify("initialized")
        yield client
    finally:
        await client.close()


class Client:
    def __init__(self, process):
        self.process = process
        self.received = []  # (method, params) of all that the server sent
        self.buffers = {}  # path: text of the open files
        self.answer = lambda question: {
            "outcome": "selected",
            "optionId": "allow_once",
        }  # None leaves it open
        self.handlers = {
            "baton/session/requestPermission": lambda params: {"outcome": self.answer(params)},
            "baton/editor/read": self._read,
            "baton/editor/save": self._save,
            "baton/editor/diagnostics": lambda params: {"diagnostics": []},
            "workspace/applyEdit": self._apply,
            "window/showDocument": lambda params: {"success": True},
        }
        self.log = ""
        self._ids = itertools.count(1)
        self._waiting = {}
        self._news = asyncio.Event()
        self._readers = [asyncio.create_task(self._listen()), asyncio.create_task(self._keep_log())]

    def send(self, method, /, **params):
        """A request under way: a future with the request's `id`."""
        future = _Request()
        future.id = next(self._ids)
        self._waiting[future.id] = future
        self._write({"id": future.id, "method": method, "params": params or None})
        return future

    async def request(self, method, /, **params):
        return await asyncio.wait_for(self.send(method, **params), PATIENCE)

    def notify(self, method, /, **params):
        self._write({"method": method, "params": params})

    def command(self, name, /, **argument):
        return self.send("workspace/executeCommand", command=name, arguments=[argument])

    async def call(self, name, session, /, **params):
        return await self.request(f"baton/session/{name}", session=session, **params)

    async def new(self):
        return (await self.request("baton/session/new"))["session"]

    async def turn(self, session, text, **params):
        """Send a prompt and wait until the session is idle. Returns the updates that came meanwhile."""
        start = len(self.received)
        await self.call("prompt", session, text=text, **params)
        await self.idle(start)
        return self.updates(since=start)

    async def idle(self, since=0, *, may_wait=lambda: False):
        """Returns the messages that still wait, which are none unless `may_wait` allows them."""

        def settled():
            states = self.updates("state_update", since)
            busy = any(state["state"] != "idle" for state in states)
            return busy and states[-1]["state"] == "idle" and (not states[-1]["queued"] or may_wait())

        await self.until(settled)
        return self.updates("state_update", since)[-1]["queued"]

    async def until(self, condition):
        async with asyncio.timeout(PATIENCE):
            while not (found := condition()):
                assert not self._readers[0].done(), f"the server ended: {self.log}"
                self._news.clear()
                await self._news.wait()
        return found

    def sent(self, method, since=0):
        return [params for name, params in self.received[since:] if name == method]

    def updates(self, kind=None, since=0):
        updates = (params["update"] for params in self.sent("baton/session/update", since))
        return [update for update in updates if kind in (None, update["sessionUpdate"])]

    def notices(self, since=0):
        return [update["text"] for update in self.updates("notice", since)]

    async def close(self):
        if self.process.returncode is None:
            self.process.stdin.close()
            try:
                await asyncio.wait_for(self.process.wait(), PATIENCE)
            except TimeoutError:
                self.process.kill()
                raise
        await asyncio.gather(*self._readers)

    def _write(self, message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def _listen(self):
        try:
            while True:
                header = await self.process.stdout.readuntil(b"\r\n\r\n")
                self._take(json.loads(await self.process.stdout.readexactly(int(header.split()[1]))))
                self._news.set()
        except asyncio.IncompleteReadError:
            for future in self._waiting.values():
                if not future.done():
                    future.set_exception(ConnectionError(f"the server ended: {self.log}"))
        finally:
            self._news.set()

    def _take(self, message):
        if "method" not in message:
            future = self._waiting.pop(message["id"])
            if "error" in message:
                future.set_exception(RequestError(message["error"]))
            else:
                future.set_result(message.get("result"))
            return
        self.received.append((message["method"], message.get("params")))
        if "id" in message:
            result = self.handlers.get(message["method"], lambda params: None)(message["params"])
            if result != {"outcome": None}:
                self._write({"id": message["id"], "result": result})

    async def _keep_log(self):
        while chunk := await self.process.stderr.read(65536):
            self.log += chunk.decode(errors="replace")

    def _read(self, params):
        text = self.buffers.get(path_of(params["uri"]))
        return None if text is None else {"text": text}

    def _save(self, params):
        path = path_of(params["uri"])
        path.write_bytes(self.buffers[path].encode())

    def _apply(self, params):
        (change,) = params["edit"]["documentChanges"]
        path, (edit,) = path_of(change["textDocument"]["uri"]), change["edits"]
        lines = [line.encode("utf-16-le") for line in re.split(r"(?<=\n)", self.buffers[path])]
        start, end = (
            len(b"".join(lines[: at["line"]])) + 2 * at["character"]
            for at in (edit["range"]["start"], edit["range"]["end"])
        )
        units = b"".join(lines)
        self.buffers[path] = (
            units[:start].decode("utf-16-le") + edit["newText"] + units[end:].decode("utf-16-le")
        )
        return {"applied": True}


class _Request(asyncio.Future):
    id = 0


def path_of(uri):
    return Path(to_fs_path(uri))


def text_of(updates, kind="agent_message_chunk"):
    return "".join(update["content"]["text"] for update in updates if update["sessionUpdate"] == kind)
