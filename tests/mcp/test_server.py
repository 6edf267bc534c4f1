"""The SDK's own client against `baton mcp`."""

import json
import os
import subprocess
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

from baton_ls.session.entries import AssistantMessage, Header, Text, UserMessage
from baton_ls.session.stored import Session
from tests.support.logs import assistant, codex, user, write_lines
from tests.support.provider import ScriptedProvider

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def connect(workspace, **env):
    command = {"command": sys.executable, "args": ["-m", "baton_ls", "mcp"]}
    return Client(StdioServerParameters(**command, cwd=workspace, env={**os.environ, **env}))


async def call(client, tool, *, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    (block,) = result.content
    assert result.is_error == fails, block.text
    assert TOKEN[4:] not in block.text and "\x1b" not in block.text
    return block.text


def codex_log(name, folder):
    turns = [user(f"Fix the rounding, with {TOKEN}"), assistant("It is in \x1b[1mtotal().\n" + "pad " * 9000)]
    return str(write_lines(Path.home() / ".codex/sessions" / name, codex(*turns, cwd=str(folder))))


async def test_another_agent_pulls_in_earlier_work_and_changes_nothing(workspace):
    log = codex_log("ours.jsonl", workspace)
    history = [UserMessage(text="Rename the basket"), AssistantMessage(parts=[Text("Renamed.")])]
    Session.create(Header(id="", workspace=str(workspace)), history).close()
    (workspace / "handoff.md").write_text(f"## Goal\nDeploy with {TOKEN}\n")

    with ScriptedProvider() as provider:
        async with connect(workspace, **provider.env()) as client:
            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools] == ["list_sessions", "handoff", "recall", "check"]
            own, _, other, _ = (await call(client, "list_sessions")).split("\n")
            assert other == "x1"
            assert "Fix the rounding" in await call(client, "handoff", session=other)
            assert "Rename the basket" in await call(client, "handoff", session=own)
            assert (await call(client, "recall", session=log, query="rounding")).startswith("x1:e1 · user")
            first_page = await call(client, "recall", session=log, entry="e2")
            assert "It is in total()" in first_page and first_page.endswith("offset 30000)")
            assert "continues" not in await call(client, "recall", session=log, entry="2", offset=30_000)
            assert "Next Steps" in await call(client, "check", path="handoff.md")
    assert not provider.requests
    with Session(own, write=False) as session:
        assert len(list(session.entries())) == len(history)


async def test_nothing_outside_the_project_can_be_reached(workspace, tmp_path):
    (elsewhere := tmp_path / "other").mkdir()
    log = codex_log("theirs.jsonl", elsewhere)
    with Session.create(Header(id="", workspace=str(elsewhere)), [UserMessage(text="Private")]) as stored:
        pass
    (elsewhere / "handoff.md").write_text("## Goal\nPrivate\n")
    (workspace / "link.md").symlink_to(elsewhere / "handoff.md")

    async with connect(workspace) as client:
        assert "No session" in await call(client, "list_sessions")
        for session in (log, stored.id, TOKEN):
            assert "no session of this project" in await call(client, "handoff", fails=True, session=session)
            assert "no session of this project" in await call(
                client, "recall", fails=True, session=session, entry="e1"
            )
        for path in ("../other/handoff.md", str(elsewhere / "handoff.md"), "link.md"):
            assert "no file of this project" in await call(client, "check", fails=True, path=path)


async def test_by_default_a_caller_recalls_its_own_session_and_is_handed_another(workspace):
    own = write_lines(
        Path.home() / ".codex/sessions/rollout-t1.jsonl",
        codex(user("Count the wombats"), assistant("Two."), cwd=str(workspace)),
    )
    async with connect(workspace) as client:
        assert "no other session" in await call(
            client, "handoff", fails=True, session="previous", caller="rollout-t1"
        )
        assert "wombats" in await call(client, "handoff", caller="rollout-t1")
        other = codex_log("rollout-t2.jsonl", workspace)
        os.utime(own, (1, 1))
        assert "wombats" in await call(client, "recall", query="wombats", caller=str(own))
        assert "wombats" in await call(client, "handoff", session="previous", caller=other)
        assert "your own" in (await call(client, "list_sessions", caller="rollout-t1")).split("\n")[3]
        as_codex = await client.call_tool("handoff", {}, meta={"threadId": "rollout-t1"})
        assert "rounding" in as_codex.content[0].text and "wombats" not in as_codex.content[0].text
        assert "cannot tell" in await call(client, "handoff", fails=True, session="previous")
        assert "has no log" in await call(client, "recall", fails=True, query="wombats", caller="rollout-t3")


async def test_every_listed_parameter_is_accepted_and_a_wrong_one_is_named(workspace):
    codex_log("ours.jsonl", workspace)
    async with connect(workspace) as client:
        for tool in (await client.list_tools()).tools:
            for name in tool.input_schema["properties"].keys() - {"caller"}:
                assert f"{name}: Input should be" in await call(client, tool.name, fails=True, **{name: []})
        assert "words: Unexpected" in await call(client, "recall", fails=True, words="rounding")
        assert "no such tool" in await call(client, "forget", fails=True)


def test_it_lists_its_tools_without_loading_them_and_outlives_bad_lines():
    lines = ["{", "[]", '{"id": 1, "method": "resources/list"}', '{"method": "ping"}', ""]
    lines += ['{"id": 2, "method": "tools/list"}']
    command = [sys.executable, "-X", "importtime", "-m", "baton_ls", "mcp"]
    done = subprocess.run(command, input="\r\n".join(lines), capture_output=True, text=True, check=True)
    *refused, listed = map(json.loads, done.stdout.splitlines())
    assert [each["error"]["code"] for each in refused] == [-32700, -32600, -32601]
    assert listed["id"] == 2 and listed["result"]["tools"]
    assert "baton_ls.mcp.server" in done.stderr and "baton_ls.host" not in done.stderr
