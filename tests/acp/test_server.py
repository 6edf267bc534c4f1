"""`baton acp`, driven by the protocol's own Python client."""

import asyncio
import os
from contextlib import asynccontextmanager
from pathlib import Path

import acp
import pytest
from acp import schema

from tests.agent.hosted.chat import until
from tests.support.acp_agent import (
    ScriptedAgent,
    choice,
    compacted,
    fail,
    form,
    out_of_quota,
    plan,
    run,
    say,
    usage,
)
from tests.support.hosted import worked_session
from tests.support.lsp import BATON
from tests.support.provider import Reply, ScriptedProvider

MODERN = {"fs": {"readTextFile": True, "writeTextFile": True}, "session": {"compaction": {}, "notices": {}}}


class Editor:
    def __init__(self):
        self.messages, self.questions, self.buffers = [], [], {}
        self.agent = None

    async def session_update(self, **_):
        """They are read from `messages`, where each is checked strictly."""

    async def request_permission(self, tool_call, options, **_):
        self.questions.append(tool_call)
        allowed = schema.AllowedOutcome(outcome="selected", option_id=options[0].option_id)
        return schema.RequestPermissionResponse(outcome=allowed)

    async def create_elicitation(self, **_):
        return schema.AcceptElicitationResponse(action="accept", content={"choice": "1"})

    async def read_text_file(self, path, **_):
        return schema.ReadTextFileResponse(content=self.buffers[Path(path)])

    async def write_text_file(self, path, content, **_):
        self.buffers[Path(path)] = content

    def updates(self, kind=None):
        sent = [each["params"] for each in self.messages if each.get("method") == "session/update"]
        for each in sent:
            schema.SessionNotification.model_validate(each)
        return [each["update"] for each in sent if kind in (None, each["update"]["sessionUpdate"])]

    def text(self, kind="agent_message_chunk"):
        return "".join(each["content"]["text"] for each in self.updates(kind))

    async def new(self, workspace, **options):
        return (await self.agent.new_session(cwd=str(workspace), **options)).session_id

    async def prompt(self, session, text, *blocks):
        answer = await self.agent.prompt(
            session_id=session, prompt=[schema.TextContentBlock(text=text), *blocks]
        )
        return answer.stop_reason


@asynccontextmanager
async def acp_editor(folder, env=None, capabilities=MODERN):
    editor = Editor()
    observers = [lambda event: editor.messages.append(event.message)]
    env = os.environ | (env or {})
    started = acp.spawn_agent_process(
        editor,
        BATON,
        "acp",
        env=env,
        cwd=folder,
        observers=observers,
        use_unstable_protocol=True,  # for forms
        transport_kwargs={"stderr": asyncio.subprocess.PIPE},
    )
    async with started as (editor.agent, process):
        able = schema.ClientCapabilities.model_validate(capabilities)
        await editor.agent.initialize(protocol_version=acp.PROTOCOL_VERSION, client_capabilities=able)
        yield editor
        editor.updates()
    assert b"Traceback" not in await process.stderr.read()


async def test_batons_loop_edits_the_editors_buffer_after_asking(workspace):
    (path := workspace / "a.py").write_text("saved = 1\n")
    replies = [
        Reply(calls=[("edit", {"path": "a.py", "old": "unsaved", "new": "renamed"})]),
        Reply("Renamed."),
    ]
    with ScriptedProvider() as provider:
        provider.respond = lambda _: replies.pop(0)
        async with acp_editor(workspace.parent, provider.env()) as editor:
            editor.buffers[path] = "unsaved = 1\n"
            session = await editor.new(workspace)
            link = schema.ResourceContentBlock(name="a.py", uri=path.as_uri())
            assert await editor.prompt(session, "Rename it in", link) == "end_turn"
    assert "unsaved = 1" in str(provider.requests[0].body)
    assert editor.questions[0].content[-1].new_text == editor.buffers[path] == "renamed = 1\n"
    assert "+renamed = 1" in str(editor.updates("tool_call_update")[-1])
    assert editor.text() == "Renamed."
    assert editor.updates("usage_update")[-1]["used"] > 0
    first_update = next(n for n, each in enumerate(editor.messages) if each.get("method") == "session/update")
    assert any("sessionId" in each.get("result", {}) for each in editor.messages[:first_update])


async def test_a_session_is_listed_loaded_whole_compacted_and_handed_off(workspace):
    session = worked_session(workspace, turns=60)
    async with acp_editor(workspace) as editor:
        (listed,) = (await editor.agent.list_sessions(cwd=str(workspace))).sessions
        assert (listed.session_id, listed.title) == (session, "Check part 0 of the importer for header rows")
        await editor.agent.load_session(session_id=session, cwd=str(workspace), mcp_servers=[])
        assert editor.text() == "".join(f"Part {turn} is fine." for turn in range(60))
        assert len(editor.updates("user_message_chunk")) == 60
        commands = {
            each["name"] for each in editor.updates("available_commands_update")[-1]["availableCommands"]
        }
        assert commands >= {"handoff", "compact", "agent"}

        assert await editor.prompt(session, "/compact") == "end_turn"
        began, ended = editor.updates("compaction_update")
        assert (began["status"], ended["status"]) == ("in_progress", "completed")
        assert began["compactionId"] == ended["compactionId"]
        assert "header rows" in ended["summary"][0]["text"]

        await editor.prompt(session, "/handoff")
        assert "## Goal" in Path(editor.text().rpartition(": ")[2]).read_text()
        with pytest.raises(acp.RequestError, match="no command /nope"):
            await editor.prompt(session, "/nope")
        with pytest.raises(acp.RequestError, match="No model is set"):
            await editor.prompt(session, "Go on")
        with pytest.raises(acp.RequestError, match="Resource not found"):
            await editor.agent.load_session(session_id="../x", cwd=str(workspace), mcp_servers=[])


@pytest.mark.parametrize("capabilities", [MODERN, {}], ids=["modern", "plain"])
async def test_hosted_agents_are_chosen_stopped_and_changed(workspace, baton_home, capabilities):
    alpha, beta = ScriptedAgent(baton_home, "alpha"), ScriptedAgent(baton_home, "beta")
    alpha.will(
        plan(Build="pending"), usage(5000, cost=0.5), run("make", ask=True), compacted("Gist."), say("Built.")
    )
    alpha.will(run("make slow", "compiling\n", until="never"))
    alpha.will(out_of_quota())
    beta.will(say("Finished."))
    server = schema.McpServerStdio(name="theirs", command="/bin/true", args=[], env=[])
    async with acp_editor(workspace, capabilities=capabilities) as editor:
        session = await editor.new(workspace, mcp_servers=[server])
        chosen = await editor.agent.set_config_option(session_id=session, config_id="agent", value="alpha")
        assert [(each.id, each.current_value) for each in chosen.config_options] == [
            ("agent", "alpha"),
            ("mode", "ask"),
            ("model", "small"),
        ]
        assert await editor.prompt(session, "Build it, with no warnings") == "end_turn"
        assert editor.questions[0].title == "Run make"
        assert editor.updates("plan")[0]["entries"][0]["content"] == "Build"
        assert editor.updates("usage_update")[-1]["cost"] == {"amount": 0.5, "currency": "USD"}
        assert len(editor.updates("compaction_update")) == bool(capabilities)

        slow = asyncio.create_task(editor.prompt(session, "Again"))
        await until(lambda: "compiling" in str(editor.updates("tool_call_update")))
        await editor.agent.cancel(session_id=session)
        assert await slow == "cancelled"

        with pytest.raises(acp.RequestError, match=r"run out of quota.*/retry beta") as refusal:
            await editor.prompt(session, "Once more")
        assert refusal.value.code == -32003
        assert await editor.prompt(session, "/retry beta") == "end_turn"
        assert "with no warnings" in beta.prompts[0]
        assert "beta takes over" in str(editor.updates("notice" if capabilities else "agent_message_chunk"))
        assert editor.updates("config_option_update")[-1]["configOptions"][0]["currentValue"] == "beta"
    assert [each["name"] for each in beta.received("session/new")[0]["mcpServers"]] == [
        "baton-session",
        "theirs",
    ]


async def test_sessions_of_every_project_are_listed_and_a_selection_keeps_its_lines(workspace, baton_home):
    alpha = ScriptedAgent(baton_home, "alpha")
    (elsewhere := workspace.with_name("elsewhere")).mkdir()
    other = worked_session(elsewhere)
    (path := workspace / "a.py").write_text("one\ntwo\nthree\n")
    link = schema.ResourceContentBlock(type="resource_link", name="a.py", uri=f"{path.as_uri()}#L2:2")
    async with acp_editor(workspace, capabilities={}) as editor:
        await editor.prompt(session := await editor.new(workspace), "/agent alpha")
        await editor.prompt(session, "Explain", link)
        listed = (await editor.agent.list_sessions()).sessions
    assert [(each.session_id, each.cwd) for each in listed] == [
        (session, str(workspace)),
        (other, str(elsewhere)),
    ]
    assert "a.py:2" in alpha.prompts[0] and "two" in alpha.prompts[0] and "three" not in alpha.prompts[0]


async def test_a_question_is_passed_on_as_a_form_and_a_lost_login_names_a_way_to_log_in(
    workspace, baton_home
):
    alpha = ScriptedAgent(baton_home, "alpha")
    alpha.will(form(db=choice("Which database?", "SQLite", "Postgres")), fail(-32000, "Expired"))
    able = {"elicitation": {"form": {}}, "auth": {"terminal": True}}
    async with acp_editor(workspace, capabilities=able) as editor:
        await editor.prompt(session := await editor.new(workspace), "/agent alpha")
        with pytest.raises(acp.RequestError) as failure:
            await editor.prompt(session, "Go")
    (method,) = next(each["result"] for each in editor.messages if "result" in each)["authMethods"]
    assert (failure.value.code, method["type"], method["args"]) == (-32000, "terminal", ["--login"])
    assert alpha.received("answer")[0]["content"] == {"db": "postgres"}
