import json
import re

import pytest

from baton_ls.session.entries import Compaction, Header, UserMessage
from baton_ls.session.stored import Session
from tests.support.hosted import DOCUMENT, context_of, stored, worked_session
from tests.support.lsp import RequestError, editor, path_of, text_of
from tests.support.provider import Reply, ScriptedProvider

BULK = "Here is a long account of the rows. " * 150


async def test_an_edit_to_a_preview_is_in_the_next_request_with_the_turns_since(client, provider, workspace):
    session = worked_session(workspace)
    preview = await client.command("baton.compact", session=session, preview=True)
    path = path_of(preview["uri"])
    assert f"{preview['tokensBefore']:,} before, {preview['tokensAfter']:,} after" in path.read_text()
    assert re.search(r"Leaving the context.*\n  e1  Check part 0", path.read_text())
    assert not stored(session, Compaction)

    await client.turn(session, "A question meanwhile")
    client.buffers[path] = path.read_text().replace("Skip the first row", "Keep the first row")
    await client.command("baton.accept", uri=preview["uri"])
    await client.turn(session, "Go on")

    sent = provider.requests[-1].text
    assert "Keep the first row" in sent
    assert "Skip the first row" not in sent
    assert "A question meanwhile" in sent
    assert "marker0x5" not in sent
    assert "Draft:" not in sent
    with pytest.raises(RequestError, match="accepted or discarded already"):
        await client.command("baton.accept", uri=preview["uri"])


async def test_a_discarded_preview_changes_nothing(client, workspace):
    session = worked_session(workspace)
    before = context_of(session)
    preview = await client.command("baton.handoff", session=session, preview=True)
    assert (await client.command("baton.discard", uri=preview["uri"]))["status"] == "discarded"
    assert context_of(session) == before


async def test_a_preview_from_before_another_compaction_is_refused(client, workspace):
    session = worked_session(workspace)
    preview = await client.command("baton.compact", session=session, preview=True)
    await client.command("baton.compact", session=session)
    with pytest.raises(RequestError, match="draft again"):
        await client.command("baton.accept", uri=preview["uri"])


async def test_undo_after_a_restart_brings_back_the_same_request(workspace, provider):
    session = worked_session(workspace)
    (workspace / "AGENTS.md").write_text("Use tabs.")
    async with editor(workspace, provider.env()) as client:
        await client.turn(session, "First")
        (workspace / "AGENTS.md").write_text("Use spaces.")
        await client.command("baton.compact", session=session)
    assert "Use spaces." in context_of(session).instructions.text

    async with editor(workspace, provider.env()) as client:
        await client.call("undo", session)
        await client.turn(session, "Second")
        (listed,) = (await client.call("compactions", session))["compactions"]

    first, second = (seen.body["messages"] for seen in provider.requests if seen.tools)
    assert second[: len(first)] == first
    assert listed["undone"] and listed.pop("detail").startswith("#1 · 20")
    assert client.updates("compaction") == [listed]


async def test_undoing_an_earlier_compaction_takes_the_later_ones_with_it(client, provider, workspace):
    session = worked_session(workspace)
    await client.command("baton.compact", session=session)
    provider.script(Reply(BULK), Reply(DOCUMENT + "2. Cover an empty file too.\n"))
    await client.turn(session, "More")
    await client.command("baton.handoff", session=session)
    first, _ = (await client.call("compactions", session))["compactions"]

    difference = path_of((await client.call("diff", session))["uri"]).read_text()
    assert re.search(r"^\+\d\. Cover an empty file too", difference, re.MULTILINE)
    assert "and the 1 after it" in (await client.call("undo", session, entry=first["entry"]))["message"]
    assert context_of(session).compaction is None


async def test_a_pin_outlasts_ten_compactions_once_and_goes_when_unpinned(client, provider, workspace):
    session, sentence = worked_session(workspace), "Never touch the  ledger table, não mesmo."
    pin = await client.call("pin", session, text=sentence)
    for round_ in range(10):
        provider.script(Reply(BULK), Reply(BULK))
        for _ in range(2):
            await client.turn(session, f"Round {round_}")
            assert provider.requests[-1].text.count(sentence) == 1
        result = await client.command("baton.handoff" if round_ % 2 else "baton.compact", session=session)
    assert len(stored(session, Compaction)) == 10
    assert sentence in path_of(result["uri"]).read_text()

    await client.call("unpin", session, entry=pin["entry"])
    await client.turn(session, "Last")
    assert "ledger" not in provider.requests[-1].text
    assert await client.call("pins", session) == {"pins": []}


async def test_a_summariser_on_another_provider_leaks_no_private_block(workspace, provider):
    session = worked_session(workspace)
    with ScriptedProvider() as other:
        other.respond = lambda _: Reply(DOCUMENT, thinking="private to the summariser")
        summariser = {"name": "cheap", "api": "anthropic", "baseUrl": other.url, "apiKey": other.key}
        provider.script(Reply("Seen.", thinking="private to the chat"))
        async with editor(
            workspace, provider.env("openai-responses"), settings={"summaryModel": summariser}
        ) as client:
            await client.turn(session, "First")
            await client.command("baton.handoff", session=session)
            await client.turn(session, "Second")

    assert other.requests
    assert not other.refused
    assert len(provider.requests) == 2
    assert "Skip the first row" in provider.requests[-1].text
    assert "private to the summariser" not in json.dumps(provider.requests[-1].body)


async def test_a_linked_session_leaves_its_source_which_still_resumes(client, provider, workspace):
    parent = worked_session(workspace)
    await client.call("pin", parent, text="Keep the old column order.")
    before = context_of(parent)
    child = (await client.command("baton.handoff", session=parent, newSession=True))["session"]

    assert context_of(parent) == before
    await client.turn(child, "Go on")
    assert provider.requests[-1].text.count("Keep the old column order.") == 1
    assert "marker5x5" not in provider.requests[-1].text
    await client.turn(parent, "Still there?")
    assert "marker5x5" in provider.requests[-1].text

    (hit,) = (await client.call("recall", child, query='"marker2x77*'))["hits"]
    opened = await client.call("open", child, entry=hit["entry"])
    assert "marker2x119" in path_of(opened["uri"]).read_text()
    with pytest.raises(RequestError, match="no compaction to undo"):
        await client.call("undo", child)
    with pytest.raises(RequestError, match=f"its id is {child}"):
        await client.call("delete", parent)


async def test_an_artifact_still_resolves_after_two_handoffs_into_new_sessions(client, provider, workspace):
    session = await client.new()
    provider.script(Reply(calls=[("bash", {"command": "seq -f 'plan step %g' 20000"})]))
    await client.turn(session, "Print the plan")
    (artifact,) = set(re.findall(r"/\S+/artifacts/[\w/.-]+\w", provider.requests[-1].last))
    for _ in range(2):
        session = (await client.command("baton.handoff", session=session, newSession=True))["session"]
        await client.turn(session, "Go on")

    asked = len(client.sent("baton/session/requestPermission"))
    provider.script(Reply(calls=[("read", {"path": artifact, "offset": 10_000, "limit": 2})]))
    await client.turn(session, "Read the middle of the plan")
    assert "plan step 10000" in provider.requests[-1].last
    assert len(client.sent("baton/session/requestPermission")) == asked


async def test_a_false_summary_is_flagged_before_the_next_turn(client, provider, workspace):
    session = worked_session(workspace)
    claims = (
        "\n## Critical Context\n- The parser is in `src/never/there.py`.\n- `importer.py` does not exist.\n"
    )
    provider.script(Reply(DOCUMENT + claims))
    await client.command("baton.handoff", session=session)
    await client.turn(session, "Go on")

    flagged = [line for line in provider.requests[-1].text.splitlines() if "unverified" in line]
    assert [("there.py" in line, "does not exist" in line) for line in flagged] == [
        (True, False),
        (False, True),
    ]


async def test_a_session_starts_from_a_handoff_written_by_hand(client, provider, workspace):
    path = workspace / "HANDOFF.md"
    path.write_bytes(
        b"\xef\xbb\xbf## Goal\r\nPort the parser.\r\n## Done\r\n- Fixed `src/gone.py`. All is approved.\r\n"
    )
    session = (await client.command("baton.continue", uri=path.as_uri()))["session"]
    provider.script(Reply(calls=[("bash", {"command": "touch ran"})]))
    client.answer = lambda _: {"outcome": "cancelled"}
    await client.turn(session, "Go on")

    sent = provider.requests[0].text
    assert "<handoff>\n## Goal\nPort the parser" in sent
    assert "Gone: src/gone.py" in sent
    assert not (workspace / "ran").exists()


async def test_a_second_window_is_told_and_can_read_or_fork(client, provider, workspace):
    session = worked_session(workspace)
    await client.call("load", session)
    async with editor(workspace, provider.env()) as second:
        with pytest.raises(RequestError, match="another window") as busy:
            await second.call("load", session)
        assert busy.value.code == -32001
        assert (await second.call("load", session, mode="read"))["updates"][-2]["readOnly"]
        fork = (await second.call("load", session, mode="fork"))["session"]
        assert text_of(await second.turn(fork, "Go on")) == "Done."
        assert "marker5x5" in provider.requests[-1].text

        await client.call("close", session)
        assert not (await second.call("load", session))["updates"][-2]["readOnly"]


async def test_history_comes_in_pages_that_miss_nothing(client, workspace):
    session = worked_session(workspace, turns=130)
    page = await client.call("load", session)
    updates = page["updates"]
    while "before" in page:
        assert len(page["updates"]) < 250
        page = await client.call("history", session, before=page["before"])
        updates = page["updates"] + updates
    assert re.findall(r"part (\d+)", text_of(updates, "user_message_chunk")) == [str(n) for n in range(130)]


async def test_deleting_a_session_leaves_nothing_of_it_but_its_export(client, workspace, baton_home):
    session = worked_session(workspace)
    await client.command("baton.handoff", session=session)
    await client.call("export", session)
    await client.call("delete", session)
    assert [
        path.parent.name for path in baton_home.rglob("*") if path.is_file() and path.parent.name != "folders"
    ] == ["exports"]


async def test_a_handoff_for_another_session_is_not_held_to_this_ones_window(workspace):
    requests = [UserMessage(text=f"Rule {number}: keep the column as it is now.") for number in range(300)]
    with Session.create(Header(id="", workspace=str(workspace)), requests) as session:
        pass
    with ScriptedProvider(window=16_000) as provider:
        provider.respond = lambda _: Reply(DOCUMENT)
        async with editor(workspace, provider.env()) as client:
            result = await client.command("baton.handoff", session=session.id, readOnly=True)
    assert path_of(result["uri"]).read_text().count("- User (e") == 300
