"""The protocol page says what the types say."""

import dataclasses
import re
import typing

import pytest
from pydantic.alias_generators import to_camel

from baton_ls.lsp import protocol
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


@pytest.mark.parametrize("update", typing.get_args(protocol.Update))
def test_the_page_lists_each_field_of_an_update(update):
    fields = update.__required_keys__ - {"sessionUpdate"} | {f"{key}?" for key in update.__optional_keys__}
    for kind in typing.get_args(update.__annotations__["sessionUpdate"]):
        assert set(ROWS[kind]) == fields


async def test_the_server_offers_its_commands_and_ends_cleanly(client):
    assert client.server["capabilities"]["executeCommandProvider"]["commands"] == list(protocol.COMMANDS)
    await client.request("shutdown")
    client.notify("exit")
    assert await client.process.wait() == 0
