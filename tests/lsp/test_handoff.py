import shutil
import threading

import pytest

from baton_ls.session.entries import Compaction
from tests.support.hosted import DOCUMENT, context_of, stored, worked_session
from tests.support.lsp import RequestError, editor, path_of, text_of
from tests.support.needs import ROOT
from tests.support.provider import Fault, Reply
from tests.trust.rig import long_log


def progress(client):
    return [params["value"] for params in client.sent("$/progress")]


async def test_a_handoff_is_saved_opened_and_compacts_in_place(client, provider, workspace):
    session = worked_session(workspace)
    await client.turn(session, "Carry on")
    result = await client.call("prompt", session, text="/handoff the header row")
    await client.until(lambda: progress(client) and progress(client)[-1]["kind"] == "end")

    assert result["message"] == "Context handed off and compacted in place"
    assert result["session"] == session
    assert "Skip the first row" in path_of(result["uri"]).read_text()
    assert [shown["uri"] for shown in client.sent("window/showDocument")] == [result["uri"]]
    assert progress(client)[0] | {"title": "Generating handoff…", "cancellable": True} == progress(client)[0]
    assert text_of(client.updates(), "document_chunk") == DOCUMENT
    (divider,) = client.updates("compaction")
    assert divider["tokensBefore"] > divider["tokensAfter"] > 0

    live, side = provider.requests
    assert "the header row" in side.last
    assert side.text.startswith(live.text)
    await client.turn(session, "Next")
    assert "<handoff>" in provider.requests[-1].text
    assert "/handoff" not in [text for _, text in provider.requests[-1].messages]


async def test_another_agents_log_is_handed_off_with_no_model_and_left_unchanged(workspace):
    log = workspace / "session.jsonl"
    shutil.copy(ROOT / "examples/session.jsonl", log)
    before = log.read_bytes()
    async with editor(workspace) as client:
        result = await client.command("baton.handoff", session=str(log))

    assert path_of(result["uri"]).read_text().startswith("## Goal")
    assert "session" not in result
    assert log.read_bytes() == before


@pytest.mark.parametrize("route", ["progress", "request", "session"])
async def test_each_way_of_cancelling_stops_the_model_and_changes_nothing(route, client, provider, workspace):
    session = worked_session(workspace)
    before = context_of(session)
    provider.script(Reply(DOCUMENT, hold=threading.Event()))
    running = client.command("baton.handoff", session=session)
    await client.until(lambda: client.updates("document_chunk") and progress(client))

    if route == "progress":
        client.notify("window/workDoneProgress/cancel", token=client.sent("$/progress")[0]["token"])
    elif route == "request":
        client.notify("$/cancelRequest", id=running.id)
    else:
        await client.call("cancel", session)

    assert await running == {"status": "cancelled", "message": "Handoff cancelled"}
    await provider.until(lambda: provider.requests[0].closed)
    await client.until(lambda: progress(client)[-1]["kind"] == "end")
    assert context_of(session) == before
    assert not client.sent("window/showDocument")


async def test_progress_uses_the_token_that_the_client_offers(client, workspace):
    arguments = [{"session": worked_session(workspace)}]
    await client.request(
        "workspace/executeCommand", command="baton.handoff", arguments=arguments, workDoneToken=7
    )
    assert {params["token"] for params in client.sent("$/progress")} == {7}
    assert not client.sent("window/workDoneProgress/create")


async def test_a_handoff_is_refused_while_a_reply_streams(client, provider, workspace):
    session = worked_session(workspace)
    provider.script(Reply("Thinking aloud", hold=threading.Event()))
    await client.call("prompt", session, text="Go")
    with pytest.raises(RequestError, match="a reply is still streaming"):
        await client.command("baton.handoff", session=session)


async def test_an_empty_session_has_nothing_to_hand_off(client):
    with pytest.raises(RequestError, match=r"^Nothing to hand off \(no messages yet\)$"):
        await client.command("baton.handoff", session=await client.new())


@pytest.mark.parametrize("step", [Fault(status=401, message="Bad key"), Reply(""), Reply("OK")])
async def test_a_failed_handoff_names_its_cause_is_logged_and_commits_nothing(
    step, client, provider, workspace
):
    session = worked_session(workspace)
    provider.respond = lambda _: step
    with pytest.raises(RequestError, match=r"^Handoff failed: (?!Handoff)\w") as failure:
        await client.command("baton.handoff", session=session)
    await client.close()

    assert str(failure.value) in client.log
    assert not stored(session, Compaction)


@pytest.mark.parametrize("saving", ["off", "on", "failing"])
async def test_an_automatic_handoff_is_written_to_disk_only_on_request(
    saving, workspace, provider, baton_home
):
    session = worked_session(workspace)
    if saving == "failing":
        (baton_home / "artifacts").write_text("in the way")
    settings = {"compaction": {"thresholdTokens": 6000, "handoffSaveToDisk": saving != "off"}}
    async with editor(workspace, provider.env(), settings=settings) as client:
        updates = await client.turn(session, "Go on")

    assert [divider["method"] for divider in client.updates("compaction")] == ["handoff"]
    assert text_of(updates) == "Done."
    assert len(list(baton_home.glob(f"artifacts/{session}/handoff-*.md"))) == (saving == "on")
    assert ("not saved to disk" in client.log) == (saving == "failing")


async def test_a_compaction_that_gains_nothing_is_not_committed_and_says_so(client):
    session = await client.new()
    await client.turn(session, "Hello")
    result = await client.command("baton.compact", session=session, method="extract")
    assert "would not shrink" in result["message"]
    assert not stored(session, Compaction)


@pytest.mark.parametrize("argument", [{"session": 3}, {"focus": {}}, {"budget": "much"}])
async def test_a_wrong_argument_is_named(argument, client):
    with pytest.raises(RequestError, match=next(iter(argument))):
        await client.command("baton.handoff", **argument)


async def test_a_preview_of_another_agents_log_is_saved_only_as_it_was_accepted(client, workspace):
    log = long_log(workspace / "log.jsonl", 2)
    before = log.read_bytes()
    preview = await client.command("baton.handoff", session=str(log), preview=True, noModel=True)
    draft = path_of(preview["uri"])
    assert preview["status"] == "preview" and draft.name.startswith("draft-")
    client.buffers[draft] = draft.read_text().replace("## Goal\n", "## Goal\n- Ship it by Friday\n")

    done = await client.command("baton.accept", uri=preview["uri"])
    assert "Ship it by Friday" in path_of(done["uri"]).read_text()
    assert "session" not in done and log.read_bytes() == before


async def test_a_handoff_gives_the_command_that_goes_on_in_an_installed_agent(workspace, tmp_path_factory):
    (codex := tmp_path_factory.mktemp("bin") / "codex").touch(mode=0o755)
    async with editor(workspace, {"PATH": str(codex.parent)}) as client:
        uri = (await client.command("baton.handoff", session=worked_session(workspace)))["uri"]
        ways = await client.request("baton/launch", uri=uri)
        client.buffers[path_of(uri)] = path_of(uri).read_text() + "An unsaved line\n"
        with pytest.raises(RequestError, match="save it first"):
            await client.request("baton/launch", uri=uri)

    (way,) = ways["agents"]
    assert way["command"][0] == str(codex) and str(path_of(uri)) in way["command"][1]
    assert ways["folder"] == str(workspace) and "Check part 5" in ways["prompt"]
