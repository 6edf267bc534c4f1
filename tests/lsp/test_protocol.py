"""The protocol page says what the types say, and the server keeps to the wire format."""

import asyncio
import dataclasses
import os
import re
import signal
import subprocess
import sys
import time
import typing

import pytest
from pydantic.alias_generators import to_camel

from baton_ls.host.updates import ChatUpdate
from baton_ls.lsp import protocol
from baton_ls.lsp.requests import Requests
from baton_ls.lsp.router import Router, handler_name
from tests.support.hosted import worked_session
from tests.support.lsp import editor
from tests.support.needs import ROOT

PAGE = (ROOT / "docs/protocol.md").read_text()
ROWS = {
    cells[0].strip(" `"): re.findall(r"`(\w+\??)`", re.sub(r"\([^)]*\)", "", cells[1]))
    for cells in (line.split("|")[1:] for line in PAGE.splitlines() if line.startswith("| `"))
}


def test_the_page_lists_exactly_the_messages():
    named = [value for name, value in vars(protocol).items() if name.isupper() and isinstance(value, str)]
    assert set(re.findall(r"`(baton[./][\w/]+)`", PAGE)) == {*protocol.COMMANDS, *protocol.REQUESTS, *named}


@pytest.mark.parametrize("name", [*protocol.COMMANDS, *protocol.REQUESTS])
def test_the_page_lists_each_parameter(name):
    def spelled(field):
        required = field.default is field.default_factory is dataclasses.MISSING
        return to_camel(field.name) + ("" if required else "?")

    fields = dataclasses.fields((protocol.COMMANDS | protocol.REQUESTS)[name])
    assert set(ROWS[name]) == set(map(spelled, fields))


@pytest.mark.parametrize("update", typing.get_args(ChatUpdate))
def test_the_page_lists_each_field_of_an_update(update):
    fields = update.__required_keys__ - {"sessionUpdate"} | {f"{key}?" for key in update.__optional_keys__}
    for kind in typing.get_args(update.__annotations__["sessionUpdate"]):
        assert set(ROWS[kind]) == fields


async def test_the_server_offers_its_commands_and_ends_cleanly(client):
    assert client.server["capabilities"]["executeCommandProvider"]["commands"] == list(protocol.COMMANDS)
    await client.request("shutdown")
    client.notify("exit")
    assert await client.process.wait() == 0


async def test_a_long_message_arrives_whole_when_a_signal_interrupts_its_write(workspace):
    """Unbuffered, standard output takes only what the pipe held at that moment."""
    session = worked_session(workspace, turns=60)
    async with editor(workspace, {"PYTHONUNBUFFERED": "1"}) as client:
        await client.call("load", session)
        view = client.send("baton/session/load", session=session)
        for number in (signal.SIGSTOP, signal.SIGCONT):
            time.sleep(0.5)  # blocking, so that nothing reads and the pipe fills
            os.kill(client.process.pid, number)
        assert (await asyncio.wait_for(view, 20))["session"] == session


def test_a_first_view_needs_neither_the_engine_nor_an_agent():
    code = "import sys, baton_ls.lsp.router; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    heavy = {"baton_ls.brief.facts", "baton_ls.agent.loop", "baton_ls.transcripts", "acp", "httpx", "jinja2"}
    assert not heavy & set(loaded.split())


@pytest.mark.parametrize("name", [*protocol.COMMANDS, *protocol.REQUESTS])
def test_each_message_has_a_handler(name):
    assert hasattr(Router, handler_name(name)) or hasattr(Requests, handler_name(name))
