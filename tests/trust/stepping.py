"""A server in this process, on an event loop whose every step comes in the same order on every run."""

import asyncio
import itertools
import json
import selectors
from collections import deque

from baton_ls.lsp.server import BatonServer
from tests.support.lsp import CAPABILITIES, PATIENCE

ANSWERS = {
    "baton/session/requestPermission": {"outcome": {"outcome": "selected", "optionId": "allow_always"}},
    "window/showDocument": {"success": True},
}


class SteppingLoop(asyncio.SelectorEventLoop):
    """Work for a thread is done here, once nothing else is ready: as by the slowest thread."""

    def __init__(self):
        super().__init__(_Selector(self._when_idle))
        self.before_step = lambda: None
        self.abandoned = []  # work that its caller has stopped waiting for, which a thread would still do
        self._jobs = deque()

    def call_soon(self, callback, *args, context=None):
        def step():
            self.before_step()
            callback(*args)

        return super().call_soon(step, context=context)

    def run_in_executor(self, executor, work, *args):
        self._jobs.append((future := self.create_future(), lambda: work(*args)))
        return future

    def _when_idle(self):
        if not self._jobs:
            return False
        future, job = self._jobs.popleft()
        if future.cancelled():
            self.abandoned.append(job)
            return True
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)
        return True


class RepeatableLoop(SteppingLoop):
    """Its clock counts steps, so a timer fires at the same step however busy the machine is."""

    def __init__(self):
        self._now = 0.0
        super().__init__()
        self.before_step = lambda: self._pass(0.0001)

    def time(self):
        return self._now

    def _pass(self, seconds):
        self._now += seconds

    def _when_idle(self):
        if not super()._when_idle():
            self._pass(0.001)
        return True


class _Selector(selectors.DefaultSelector):
    def __init__(self, when_idle):
        super().__init__()
        self._when_idle = when_idle

    def select(self, timeout=None):
        return super().select(0 if timeout == 0 or self._when_idle() else timeout)


class Editor:
    """Its messages reach the server at once, so that they can come between any two steps."""

    def __init__(self, workspace, settings):
        self.received, self.responses = [], {}
        self._news = asyncio.Event()
        self._ids = itertools.count(1)
        self.server = BatonServer()
        self._protocol = self.server.protocol
        self._protocol.set_writer(self, include_headers=False)
        options = {"editor": True, "settings": settings}
        self.send(
            "initialize", rootUri=workspace.as_uri(), capabilities=CAPABILITIES, initializationOptions=options
        )

    def send(self, method, /, **params):
        self._deliver(id=(request := next(self._ids)), method=method, params=params or None)
        return request

    def notify(self, method, /, **params):
        self._deliver(method=method, params=params)

    async def request(self, method, /, **params):
        request = self.send(method, **params)
        await settled()
        assert "error" not in self.responses[request], self.responses[request]
        return self.responses[request]["result"]

    async def leave(self, shutdown):
        """What follows the answer to `shutdown`, as far as the end of `asyncio.run`."""
        while shutdown not in self.responses:
            self._news.clear()
            await self._news.wait()
        await self.server.close_sessions()
        for task in _others():
            task.cancel()
        await settled()

    def sent(self, method):
        return [each["params"] for each in self.received if each["method"] == method]

    def updates(self, *kinds):
        updates = (params["update"] for params in self.sent("baton/session/update"))
        return [update for update in updates if update["sessionUpdate"] in kinds]

    def write(self, data):
        message = json.loads(data)
        if "method" not in message:
            assert self.responses.setdefault(message["id"], message) is message, "answered twice"
            self._news.set()
            return
        self.received.append(message)
        if "id" in message:
            answer = {"id": message["id"], "result": ANSWERS.get(message["method"])}
            asyncio.get_running_loop().call_soon(lambda: self._deliver(**answer))

    def _deliver(self, **message):
        text = json.dumps({"jsonrpc": "2.0", **message})
        self._protocol.handle_message(json.loads(text, object_hook=self._protocol.structure_message))


async def settled(unless=None):
    """Until no other task is left, or that future is done."""
    async with asyncio.timeout(PATIENCE):
        while (others := _others()) and not (unless and unless.done()):
            await asyncio.wait({*others, unless} - {None}, return_when=asyncio.FIRST_COMPLETED)


def _others():
    return asyncio.all_tasks() - {asyncio.current_task()}
