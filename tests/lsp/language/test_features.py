"""The language features, through a real `baton serve`."""

import json
import subprocess
import sys

import pytest

from baton_ls.brief.model import Item
from baton_ls.home import artifacts_folder
from baton_ls.session.entries import AssistantMessage, Header, Text, ToolCall, ToolResult, UserMessage
from baton_ls.session.stored import Session
from tests.support import documents
from tests.support.documents import CLEAN, make_files
from tests.support.lsp import editor, path_of

PUBLISH = "textDocument/publishDiagnostics"
MARKDOWN_HOVER = {"textDocument": {"hover": {"contentFormat": ["markdown"]}}}


class Page:
    """A document open in the editor."""

    def __init__(self, client, path, text=None):
        self.client, self.uri, self.version = client, path.as_uri(), 1
        self.text = path.read_text() if text is None else text
        item = {"uri": self.uri, "languageId": "markdown", "version": 1, "text": self.text}
        client.notify("textDocument/didOpen", textDocument=item)

    def change(self, **change):
        self.version += 1
        named = {"uri": self.uri, "version": self.version}
        self.client.notify("textDocument/didChange", textDocument=named, contentChanges=[change])

    def retype(self, text):
        self.text = text
        self.change(text=text)

    def tell(self, method):
        self.client.notify(f"textDocument/{method}", textDocument={"uri": self.uri})

    async def ask(self, method, **params):
        return await self.client.request(f"textDocument/{method}", textDocument={"uri": self.uri}, **params)

    async def ask_at(self, method, words):
        before = self.text[: self.text.index(words)].split("\n")
        return await self.ask(method, position={"line": len(before) - 1, "character": len(before[-1])})

    def published(self, since=0):
        return [each for each in self.client.sent(PUBLISH, since) if each["uri"] == self.uri]

    async def diagnostics(self, since=0):
        current = await self.client.until(
            lambda: [each for each in self.published(since) if each["version"] == self.version]
        )
        return current[-1]["diagnostics"]

    async def codes(self, since=0):
        return [each["code"] for each in await self.diagnostics(since)]

    async def lenses(self):
        return [lens["command"] for lens in await self.ask("codeLens")]


def span(line, start, end):
    return {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}}


def stored(workspace, *entries):
    with Session.create(Header(id="", workspace=str(workspace)), entries) as session:
        return session.id


def saved(session_id, *items):
    with Session(session_id, write=False) as session:
        made = [Item(id="m1", section="done", text=text, author="model", sources=(at,)) for text, at in items]
        return documents.saved(session, items=made)


@pytest.fixture
def project(workspace):
    make_files(workspace, "src/upload.py")
    return workspace


@pytest.mark.parametrize(
    ("encoding", "codec", "unit"),
    [("utf-8", "utf-8", 1), ("utf-16", "utf-16-le", 2), ("utf-32", "utf-32-le", 4)],
)
async def test_positions_hold_for_any_text_in_each_encoding(project, encoding, codec, unit):
    def width(text):
        return len(text.encode(codec)) // unit

    lead, token = "- é😀\u2028中\f ", "ghp_" + "a1" * 18
    lines = [
        "\ufeff## Goal",
        "- one\u2028two\x85\f",
        f"{lead}`src/upload.py` `x.py:1` 😀 {token}",
        "## Next Steps",
        "1. Go",
    ]
    async with editor(project, capabilities={"general": {"positionEncodings": [encoding]}}) as client:
        assert client.server["capabilities"]["positionEncoding"] == encoding
        page = Page(client, project / "HANDOFF.md", "\r\n".join(lines))
        path_at, word_at = width(f"{lead}`src/upload.py` `"), width(lines[2].removesuffix(token))
        marked = [span(2, word_at, word_at + len(token)), span(2, path_at, path_at + 6)]
        assert [each["range"] for each in await page.diagnostics()] == marked

        (link,) = await page.ask("documentLink")
        assert link["range"] == span(2, width(lead) + 1, width(lead) + 14)
        (place,) = await page.ask("definition", position=link["range"]["start"])
        assert path_of(place["uri"]) == project / "src/upload.py"
        assert await page.ask("definition", position={"line": 2, "character": width(lead)}) is None

        (action,) = await page.ask("codeAction", range=span(2, 0, 0), context={"diagnostics": []})
        (edit,) = action["edit"]["changes"][page.uri]
        page.change(range=edit["range"], text=edit["newText"])
        page.change(range=span(2, path_at, path_at + 1), text="upload")
        page.change(range=span(2, 999, 999), text=" 😀")
        assert await page.diagnostics() == []
        item = (await page.ask("documentSymbol"))[0]["children"][1]
        assert item["name"].endswith("`upload.py:1` 😀 [secret] 😀")


async def test_diagnostics_follow_edits_saves_and_closing(project):
    versioned = {"workspace": {"workspaceEdit": {"documentChanges": True}}}
    async with editor(project, capabilities=versioned) as client:
        page = Page(client, project / "my notes é.md", CLEAN)
        assert await page.codes() == []
        for count in range(50):
            page.retype(CLEAN.replace("Goal", "Gaol" * count))
        page.retype(CLEAN.replace("`pytest`", "`src/upload.py` is missing, and `ghost.py`"))
        assert await page.codes() == ["path-exists", "path-not-found"]
        versions = [each["version"] for each in page.published()]
        assert versions == sorted(set(versions))

        make_files(project, "deep/ghost.py")
        since = len(client.received)
        page.tell("didSave")
        assert await page.codes(since) == ["path-exists"]

        page.retype(CLEAN.replace("[x]", "[ ]"))
        (action,) = await page.ask("codeAction", range=span(9, 0, 0), context={"diagnostics": []})
        assert action["edit"]["documentChanges"][0]["textDocument"]["version"] == page.version
        assert (
            await page.ask("codeAction", range=span(9, 0, 0), context={"diagnostics": [], "only": ["source"]})
            == []
        )

        since = len(client.received)
        page.tell("didClose")
        assert await page.codes(since) == []
        assert await page.ask("codeLens") is None


async def test_other_markdown_gets_nothing_until_it_becomes_a_handoff(project):
    async with editor(project) as client:
        page = Page(client, project / "README.md", "# Me\n\nI wrote `ghost.py` and `src/upload.py`.")
        for method in ("codeLens", "documentLink", "documentSymbol"):
            assert await page.ask(method) is None
        assert await page.ask_at("definition", "upload") is None
        assert page.published() == []
        page.retype(CLEAN + "2. Write the handoff")
        assert await page.codes() == ["handoff-as-work"]
        page.retype("I will stop")
        assert await page.codes() == []


async def test_links_outline_and_lens_of_a_hand_written_file(project):
    make_files(project, "a/index.ts", "b/index.ts")
    async with editor(project) as client:
        page = Page(client, project / "HANDOFF.md", CLEAN + "2. Look in `b/`: `index.ts:3:7`\n\n##")
        upload = (project / "src/upload.py").as_uri()
        assert [link["target"] for link in await page.ask("documentLink")] == [
            upload,
            f"{upload}#L12",
            (project / "b").as_uri(),
            (project / "b/index.ts").as_uri() + "#L3,7",
        ]
        assert await page.ask_at("definition", "upload.py:12") == [{"uri": upload, "range": span(11, 0, 0)}]
        assert await page.ask_at("hover", "Added") is None

        outline = await page.ask("documentSymbol")
        assert all(symbol["name"] for symbol in outline)
        progress = outline[2]
        assert [each["name"] for each in progress["children"]] == ["Done", "In Progress", "Pending"]
        assert (progress["range"]["start"]["line"], progress["range"]["end"]["line"]) == (6, 15)
        assert [(each["command"], each["arguments"]) for each in await page.lenses()] == [
            ("baton.continue", [{"uri": page.uri}])
        ]

        page.retype("x" * 1_000_001)
        assert await page.codes() == ["too-long"]


async def test_an_item_leads_to_its_message_after_it_is_copied_moved_and_reworded(project):
    markup = "```\n![x](https://example.com/x.png) [run](command:quit) <img src=x>\n````"
    session = stored(project, UserMessage(text="Retry, please"), AssistantMessage(parts=[Text(markup)]))
    document = saved(session, ("Added retries to `src/upload.py`", 1), ("Run the whole suite", 2))
    text = document.read_text().replace("- [x] Added retries to `src/upload.py`\n", "")
    text = text.replace(
        "## Critical Context\n", "## Critical Context\n- Added three retries to `src/upload.py`\n"
    )
    async with editor(project, capabilities=MARKDOWN_HOVER) as client:
        page = Page(client, project / "copy.md", text)
        assert (await page.ask_at("hover", "three"))["contents"] == {
            "kind": "markdown",
            "value": "**User, e1**\n```text\nRetry, please\n```",
        }
        (place,) = await page.ask_at("definition", "three")
        assert (
            path_of(place["uri"]).read_text().split("\n")[place["range"]["start"]["line"]] == "Retry, please"
        )
        assert await page.ask_at("hover", "Cap the delay") is None
        page.retype(text.replace("1. Run", "1. Run the whole benchmark\n2. Run"))
        assert await page.ask_at("hover", "benchmark") is None

        shown = (await page.ask_at("hover", "whole suite"))["contents"]["value"]
        assert shown == f"**Agent, e2**\n`````text\n{markup}\n`````"


async def test_a_source_is_found_in_another_agents_log_after_it_changed_and_missed_in_words(project):
    log = project / "messages.json"
    messages = [
        {"role": "user", "content": "Rename the flag"},
        {"role": "assistant", "content": "Which one?"},
    ]
    log.write_text(json.dumps(messages))
    async with editor(project) as client:
        page = Page(client, path_of((await client.command("baton.handoff", session=str(log)))["uri"]))
        assert (await page.ask_at("hover", "Rename"))["contents"]["kind"] == "plaintext"

        log.write_text(json.dumps([{"role": "user", "content": "Hello"}, messages[1], *messages]))
        places = await page.ask_at("definition", "Rename")
        assert "Rename the flag" in path_of(places[0]["uri"]).read_text()

        log.unlink()
        assert await page.ask_at("definition", "Rename") is None
        assert "messages.json" in client.sent("window/showMessage")[-1]["message"]


async def test_a_saved_plan_and_its_source_resolve_after_two_handoffs_into_new_sessions(project):
    session = stored(project, UserMessage(text="Plan the migration"))
    plan = artifacts_folder(session) / "plan.md"
    make_files(plan.parent, plan.name)
    with Session(session) as first:
        first.write(
            AssistantMessage(parts=[ToolCall("c1", "write", {"path": str(plan), "content": "1. Copy rows"})]),
            ToolResult(call_id="c1", text="Written"),
            AssistantMessage(parts=[Text("The plan is saved.")]),
        )
    async with editor(project) as client:
        for _ in range(2):
            result = await client.command("baton.handoff", session=session, newSession=True)
            assert result["session"] != session
            session = result["session"]
            await client.call("close", session)
            with Session(session) as child:
                child.write(UserMessage(text="Go on"), AssistantMessage(parts=[Text("Going on.")]))
        page = Page(client, path_of(result["uri"]))
        assert await page.codes() == []
        assert plan.as_uri() in [link["target"] for link in await page.ask("documentLink")]
        (place,) = await page.ask_at("definition", "Plan the migration")
        assert "Plan the migration" in path_of(place["uri"]).read_text()


async def test_a_draft_offers_accept_and_discard_until_it_is_settled(project):
    session = stored(
        project, UserMessage(text="Rename the flag"), AssistantMessage(parts=[Text("Which one?")])
    )
    async with editor(project) as client:
        result = await client.command("baton.handoff", session=session, preview=True)
        page = Page(client, path_of(result["uri"]))
        assert await page.codes() == []
        page.retype(CLEAN)  # the mark is gone too
        accept, discard = await page.lenses()
        assert (accept["command"], discard["command"]) == ("baton.accept", "baton.discard")
        assert (await client.command(discard["command"], **discard["arguments"][0]))["status"] == "discarded"
        assert await page.lenses() == []


def test_the_rules_are_not_loaded_at_start_up():
    code = "import sys, baton_ls.lsp.language; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"baton_ls.brief", "baton_ls.host", "markdown_it", "pydantic"} & set(loaded.split())
