"""What the host adds to the engine: the agent's own prefix, and what the user sees."""

import json
import re
import time

import pytest

from baton_ls import api
from baton_ls.session.entries import Header, UserMessage
from baton_ls.session.stored import Session
from tests.support.hosted import baton, worked_session
from tests.support.lsp import RequestError, path_of


async def test_the_tools_and_the_cache_key_are_the_same_before_in_and_after_a_handoff(
    client, provider, workspace
):
    session = worked_session(workspace)
    await client.turn(session, "Carry on")
    await api.hand_off_session(session, model=provider.table())
    await client.command("baton.handoff", session=session)
    await client.turn(session, "Next")

    first, *later = (
        (each.body.get("tools"), each.body.get("prompt_cache_key")) for each in provider.requests
    )
    assert all(first) and later == [first] * 3


async def test_a_saved_handoff_is_named_for_the_time_that_it_was_made(client, workspace):
    before = time.strftime("%Y%m%d")
    result = await client.command("baton.handoff", session=worked_session(workspace))
    day = re.match(r"handoff-(\d{8})-\d{6}", path_of(result["uri"]).name)[1]
    assert before <= day <= time.strftime("%Y%m%d")


async def test_one_message_is_too_few_to_hand_off(client, workspace):
    with Session.create(Header(id="", workspace=str(workspace)), [UserMessage(text="Hello")]) as session:
        session_id = session.id
    with pytest.raises(RequestError, match="Nothing to hand off"):
        await client.command("baton.handoff", session=session_id)


async def test_an_imported_handoff_message_is_shown_and_sent(client, provider, workspace):
    content = "## Goal\n- Port the lexer"
    records = [
        {"type": "session", "version": 3, "id": "s", "cwd": str(workspace)},
        {"type": "custom_message", "id": "a", "parentId": None, "customType": "handoff", "content": content},
        {"type": "message", "id": "b", "parentId": "a", "message": {"role": "user", "content": "Go"}},
    ]
    (workspace / "omp.jsonl").write_text("\n".join(map(json.dumps, records)))
    session = baton(workspace, "import", "omp.jsonl").stdout.strip()
    assert "Port the lexer" in json.dumps(await client.call("load", session))
    await client.turn(session, "Go on")
    assert re.search("<handoff>.*Port the lexer", provider.requests[-1].text, re.DOTALL)
