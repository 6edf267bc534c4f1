"""Baton and oh-my-pi behind one interface, each a real process that is driven as its editors drive it.

`times` resumes the log of that size. With a `threshold` they compact automatically, by their own defaults.
Without `changes` the session is only looked at, so Baton needs no copy of it.
"""

import asyncio
import shutil
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

from tests.support import peer
from tests.support.lsp import editor


class Baton:
    name = "Baton"

    @classmethod
    @asynccontextmanager
    async def started(cls, rig, provider, *, times=0, window=200_000, threshold=None, changes=True):
        stored = times and (rig.copy(times) if changes else rig.imported(times).output)
        settings = {
            "compaction": {"thresholdTokens": threshold} if threshold else {"enabled": False},
            "model": {"contextWindow": window},
            "approvals": {"allowCommands": ["cat"]},
        }
        self = cls()
        self._began = time.monotonic()
        async with editor(rig.workspace, rig.env | provider.env(), settings=settings) as self.client:
            self.first_answer = self.usage()
            view = await (
                self.client.call("load", stored) if stored else self.client.request("baton/session/new")
            )
            self.ready, self.session = self.usage(), view["session"]
            assert {each["sessionUpdate"] for each in view["updates"]} >= {"state_update", "usage_update"}
            yield self

    def usage(self):
        return peer.usage_of(self.client.process.pid, self._began)

    async def turn(self, text):
        await self.client.turn(self.session, text)

    async def summarise(self):
        """Whether a summary was committed."""
        return "tokensAfter" in await self.client.command(
            "baton.compact", session=self.session, method="soft"
        )

    async def begin(self, text):
        self._work = self.client.send("baton/session/prompt", session=self.session, text=text)

    async def cancel(self):
        """Returns once the work has ended, with the moment at which the request was answered."""
        since = len(self.client.received)
        await self.client.call("cancel", self.session)
        answered = time.monotonic()
        await self.client.until(
            lambda: any(each["state"] == "idle" for each in self.client.updates("state_update", since))
        )
        await self._work
        return answered


class OhMyPi:
    name = "oh-my-pi"
    _DEFAULT_METHODS = ("remote", "snapcompact", "handoff", "shake", "soft")

    @classmethod
    @asynccontextmanager
    async def started(cls, rig, provider, *, times=0, window=200_000, threshold=None, changes=True):
        automatic = {"enabled": True, "thresholdTokens": threshold, "methodOrder": cls._DEFAULT_METHODS}
        self = cls()
        with tempfile.TemporaryDirectory(dir=rig.folder) as folder:
            self._peer = await asyncio.to_thread(
                peer.Peer,
                rig.folder / "oh-my-pi",
                f"{provider.url}/v1",
                session=times and shutil.copy(rig.log(times), Path(folder, "session.jsonl")),
                workspace=rig.workspace,
                key=provider.key,
                window=window,
                compaction=automatic if threshold else {},
            )
            with self._peer:
                self.first_answer = self.ready = self._peer.usage_when_ready
                assert bool(self._peer.state["messageCount"]) == bool(times)
                yield self

    def usage(self):
        return self._peer.usage()

    async def turn(self, text):
        await asyncio.to_thread(self._peer.turn, text)

    async def summarise(self):
        return "complete" in await asyncio.to_thread(self._peer.command, "/compact soft")

    async def begin(self, text):
        self._peer.send("prompt", message=text)

    async def cancel(self):
        self._peer.request("abort")
        return time.monotonic()
