import asyncio
import sys
import threading

import pytest

from baton_ls.session.entries import Compaction, UserMessage
from tests.support.hosted import DOCUMENT, git, stored, worked_session
from tests.support.lsp import RequestError, editor, text_of
from tests.support.provider import APIS, Fault, Reply


@pytest.mark.parametrize("api", APIS)
async def test_the_agent_fixes_a_failing_test(api, workspace, provider):
    (workspace / "add.py").write_text("def add(a, b):\n    return a - b\n")
    (workspace / "check.py").write_text("from add import add\nassert add(2, 2) == 4\n")
    run = ("bash", {"command": f"{sys.executable} -B check.py"})
    provider.script(
        Reply(thinking="Run it first.", calls=[run, ("read", {"path": "add.py"})]),
        Reply(calls=[("edit", {"path": "add.py", "old": "a - b", "new": "a + b"})]),
        Reply(calls=[run]),
        Reply("It passes now."),
    )
    async with editor(workspace, provider.env(api)) as client:
        updates = await client.turn(await client.new(), "Fix the failing check")

    ended = [each["status"] for each in client.updates("tool_call_update") if "entry" in each]
    assert ended == ["failed", "completed", "completed", "completed"]
    assert "a + b" in (workspace / "add.py").read_text()
    assert text_of(updates) == "It passes now."
    assert text_of(updates, "agent_thought_chunk") == "Run it first."
    for earlier, later in zip(provider.requests, provider.requests[1:], strict=False):
        assert later.text.startswith(earlier.text)


async def test_a_refusal_reaches_the_model_with_its_reason(client, provider, workspace):
    provider.script(Reply(calls=[("write", {"path": "new.txt", "content": "x\n"})]))
    client.answer = lambda _: {"outcome": "selected", "optionId": "reject_once", "reason": "use the old file"}
    await client.turn(await client.new(), "Write it")

    (question,) = client.sent("baton/session/requestPermission")
    assert question["toolCall"]["diff"] == {
        "path": str(workspace / "new.txt"),
        "oldText": "",
        "newText": "x\n",
    }
    assert "use the old file" in provider.requests[-1].last
    assert not (workspace / "new.txt").exists()


@pytest.mark.parametrize(
    "buffer", ["é😀 one\r\nunsaved\r\n", "unsaved\né😀 one", "a\u2028b\nunsaved é😀 one\n"], ids=ascii
)
async def test_an_edit_goes_through_the_unsaved_buffer(buffer, client, provider, workspace):
    path = workspace / "notes.txt"
    path.write_text("as saved")
    client.buffers[path] = buffer
    provider.script(
        Reply(calls=[("read", {"path": "notes.txt"})]),
        Reply(calls=[("edit", {"path": "notes.txt", "old": "one", "new": "two"})]),
    )
    await client.turn(await client.new(), "Change it")

    assert "unsaved" in provider.requests[1].last
    assert path.read_bytes().decode() == client.buffers[path] == buffer.replace("one", "two")


async def test_a_plain_lsp_client_approves_and_shows_its_buffers(workspace, provider):
    path = workspace / "notes.txt"
    path.write_text("as saved\n")
    provider.script(Reply(calls=[("edit", {"path": "notes.txt", "old": "typed", "new": "edited"})]))
    async with editor(workspace, provider.env(), answers=False) as client:
        client.buffers[path] = "typed\n"
        client.handlers["window/showMessageRequest"] = lambda params: params["actions"][0]
        document = {"uri": path.as_uri(), "languageId": "text", "version": 4, "text": "typed\n"}
        client.notify("textDocument/didOpen", textDocument=document)
        await client.turn(await client.new(), "Change it")

    (applied,) = client.sent("workspace/applyEdit")
    assert applied["edit"]["documentChanges"][0]["textDocument"]["version"] == 4
    assert client.buffers[path] == "edited\n"


@pytest.mark.parametrize("ending", ["succeeds", "fails", "is cancelled"])
async def test_prompts_sent_during_a_compaction_run_once_in_order(ending, client, provider, workspace):
    session, hold = worked_session(workspace), threading.Event()
    provider.script(
        *[Reply("OK" if ending == "fails" else DOCUMENT, hold=hold)] * (2 if ending == "fails" else 1)
    )
    compaction = client.command("baton.compact", session=session)
    await provider.until(lambda: provider.requests)
    for text in ("one more", "and another"):
        await client.call("prompt", session, text=text)
    if ending == "is cancelled":
        client.notify("$/cancelRequest", id=compaction.id)
        await asyncio.wait([compaction])
    hold.set()
    await asyncio.gather(compaction, return_exceptions=True)
    await client.until(lambda: len(client.updates("user_message_chunk")) == 2)
    await client.idle()

    assert [seen.last for seen in provider.requests if seen.tools] == ["and another"]
    assert [each.text for each in stored(session, UserMessage)[-2:]] == ["one more", "and another"]
    assert len(stored(session, Compaction)) == (ending == "succeeds")


async def test_a_prompt_that_was_waiting_at_a_crash_runs_when_the_user_retries(workspace, provider):
    provider.script(Reply("Working", hold=threading.Event()))
    async with editor(workspace, provider.env()) as client:
        session = await client.new()
        await client.call("prompt", session, text="first")
        await provider.until(lambda: provider.requests)
        await client.call("prompt", session, text="second")
        client.process.kill()
        await client.process.wait()

    async with editor(workspace, provider.env()) as client:
        view = await client.call("load", session)
        assert len(provider.requests) == 1
        await client.turn(session, "/retry")

    assert text_of(view["updates"], "user_message_chunk") == "first"
    assert [entry.text for entry in stored(session, UserMessage)] == ["first", "second"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fault(status=401, message="Incorrect API key"), "key"),
        (
            Fault(cut=Reply("Let me look at it", calls=[("read", {"path": "a.py"})])),
            "before the reply was complete",
        ),
    ],
)
async def test_a_failed_turn_says_why_and_the_session_goes_on(fault, cause, client, provider):
    provider.script(fault)
    session = await client.new()
    await client.turn(session, "first")
    (notice,) = client.updates("notice")
    assert notice["level"] == "error"
    assert cause in notice["text"]
    assert text_of(await client.turn(session, "again")) == "Done."


async def test_with_no_model_a_prompt_is_refused_with_the_remedy(workspace):
    async with editor(workspace) as client:
        session = await client.new()
        with pytest.raises(RequestError, match="No model is set") as refusal:
            await client.call("prompt", session, text="hello")
        assert {"label": "Set up a model", "screen": "setUpModel"} in refusal.value.actions
        assert not stored(session)


async def test_a_model_saved_in_the_settings_is_used_without_a_restart(workspace, provider, baton_home):
    async with editor(workspace) as client:
        session = await client.new()
        await client.request("baton/settings/open")
        with (baton_home / "config.toml").open("a") as file:
            file.write(f'[model]\nname = "mine"\nbaseUrl = "{provider.url}/v1"\napiKey = "{provider.key}"\n')
        assert text_of(await client.turn(session, "hello")) == "Done."
    assert ["contextWindow" in text for text in client.notices()] == [True]


async def test_the_meter_is_marked_as_an_estimate_until_the_provider_reports(client, provider):
    provider.script(Reply("One", usage=False), Reply("Two"))
    session = await client.new()
    await client.turn(session, "first")
    meter = client.updates("usage_update")[-1]
    assert meter["estimated"]
    assert meter["label"].startswith("~")
    assert meter["used"] == sum(share["tokens"] for share in meter["breakdown"]) > 0

    await client.turn(session, "second")
    assert not client.updates("usage_update")[-1]["estimated"]


async def test_the_meter_and_a_divider_count_as_the_provider_does(client, provider, workspace):
    async def foretells_the_next_request():
        shown = client.updates("usage_update")[-1]["used"]
        await client.turn(session, "Go on")
        return shown == pytest.approx(provider.requests[-1].tokens, rel=0.1)

    provider.token_ratio = 1.6
    session = worked_session(workspace)
    await client.turn(session, "Go on")
    before = client.updates("usage_update")[-1]["used"]
    await client.command("baton.compact", session=session, method="extract")
    divider, after = client.updates("compaction")[-1], client.updates("usage_update")[-1]["used"]
    assert (divider["tokensBefore"], divider["tokensAfter"]) == (before, after)
    assert await foretells_the_next_request()
    await client.call("undo", session)
    assert await foretells_the_next_request()


async def test_a_smaller_model_compacts_before_its_first_request(workspace, provider):
    small = {"name": "small", "baseUrl": f"{provider.url}/v1", "apiKey": provider.key, "contextWindow": 6000}
    session = worked_session(workspace, turns=8)
    async with editor(workspace, provider.env(), settings={"models": {"small": small}}) as client:
        await client.call("setModel", session, model="small")
        await client.turn(session, "Go on")
        models = (await client.call("models", session))["models"]

    assert [model["name"] for model in models if model["current"]] == ["small"]
    assert client.updates("compaction")
    assert all(seen.body["model"] == "small" and seen.tokens < 6000 for seen in provider.requests)


async def test_a_question_that_ends_a_turn_waits_for_the_user_even_after_a_compaction(workspace, provider):
    session = worked_session(workspace, turns=2)
    provider.script(Reply("Some findings. " * 900 + "Shall I delete the old table?"))
    settings = {"compaction": {"thresholdTokens": 6000, "asyncEnabled": False, "methodOrder": ["soft"]}}
    async with editor(workspace, provider.env(), settings=settings) as client:
        await client.turn(session, "Look at the tables")

    assert client.updates("compaction")
    assert len([seen for seen in provider.requests if seen.tools]) == 1


async def test_the_agent_is_told_what_drifted_while_it_was_away(workspace, provider):
    for name in ("kept.py", "edited.py", "gone.py"):
        (workspace / name).write_text("x = 1\n")
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
        git(workspace, *arguments)
    provider.script(Reply(calls=[("read", {"path": name}) for name in ("kept.py", "edited.py", "gone.py")]))
    async with editor(workspace, provider.env()) as client:
        session = await client.new()
        await client.turn(session, "Read them")

    (workspace / "edited.py").write_text("x = 2\n")
    (workspace / "gone.py").unlink()
    for arguments in (["checkout", "-b", "other"], ["commit", "-am", "Move on"]):
        git(workspace, *arguments)
    async with editor(workspace, provider.env()) as client:
        await client.turn(session, "Go on")
        await client.turn(session, "And on")

    (note,) = client.notices()
    for line in ("was main and is now other", "HEAD was", "Changed: edited.py\n", "Gone: gone.py"):
        assert line in note
    assert provider.requests[-1].text.count(note) == 1


async def test_an_attachment_reaches_the_model_without_the_providers_key(client, provider, workspace):
    (workspace / "notes.txt").write_text(f"one\ntwo {provider.key}\nthree\n")
    attachments = [{"path": "notes.txt", "startLine": 2, "endLine": 2}]
    await client.turn(await client.new(), "What is this?", attachments=attachments)

    assert client.updates("user_message_chunk")[0]["attachments"] == ["notes.txt:2"]
    sent = provider.requests[0].last
    assert "two" in sent
    assert "three" not in sent
    assert provider.key not in sent
