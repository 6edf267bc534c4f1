"""Each format-N.db holds every type of entry. It is never written again: later versions must pass on it."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import pytest

from baton_ls.brief.model import Brief
from baton_ls.recall.search import search
from baton_ls.session.entries import UserMessage
from baton_ls.session.messages import messages_of
from baton_ls.session.stored import Session, session_path


def installed(name):
    path = session_path("0123456789ab")
    path.parent.mkdir(parents=True)
    return Path(shutil.copy(Path(__file__).with_name(name), path))


@pytest.fixture
def path():
    return installed("format-1.db")


def rows(path):
    with closing(sqlite3.connect(path)) as database:
        return [json.loads(body) for (body,) in database.execute("SELECT body FROM entries ORDER BY id")]


def holds(read, written):
    """A later version may add fields, and may lose none."""
    if isinstance(written, dict):
        return all(holds(read[name], value) for name, value in written.items())
    if isinstance(written, list):
        return all(holds(*pair) for pair in zip(read, written, strict=True))
    return read == written


def as_format_1(entry):
    fields = asdict(entry)
    if entry.type == "result":
        return fields | {"is_error": entry.is_error, "refused": entry.outcome == "refused"}
    if entry.type == "compaction":
        return fields | {"replacements": [as_format_1(each) for each in entry.replacements]}
    return fields


def test_every_field_of_every_entry_is_read(path):
    written = rows(path)
    assert len({entry["type"] for entry in written}) == 13
    with Session(path.stem) as session:
        assert holds([as_format_1(entry) for entry in session.entries()], written)
        assert (session.header.workspace, session.header.title[:22]) == ("/shop", "Round the cart's total")


def test_the_context_is_the_one_that_it_had(path):
    with Session(path.stem) as session:
        context = session.context
    assert (context.compaction.id, context.instructions.text, context.model) == (16, "Second rules", "large")
    assert [pin.text for pin in context.pins] == ["Keep prices in cents"]
    assert [prompt.text for prompt in context.queued] == ["Now fix it"]
    assert [(grant.scope, grant.value) for grant in context.grants] == [("command", "pytest")]
    assert context.checkpoint.branch == "fix-total"
    messages = messages_of(context)
    assert [message.id for message in messages] == [16, 4, 12, 13, 14, 21]
    assert "Round the cart's total once." in messages[0].text and messages[4].text == "1001 != 1000"
    brief = Brief.load(context.compaction.brief)
    assert holds(brief.dump()["items"], context.compaction.brief["items"]) and len(brief.items) == 2


def test_it_can_be_searched_and_written(path):
    with Session(path.stem) as session:
        assert [hit.entry for hit in search(path.parent, "合計", session.id).hits] == [7]
        session.write(UserMessage(text="Now fix it", queued_id=22))
    with Session(path.stem) as session:
        assert session.context.last_id == 23 and not session.context.queued


def test_format_2_is_read_whole_and_gives_the_context_that_it_had():
    written = rows(path := installed("format-2.db"))
    assert len({entry["type"] for entry in written}) == 25
    with Session(path.stem) as session:
        assert holds([asdict(entry) for entry in session.store.entries(rewound=True)], written)
        context = session.context
        assert [bool(search(path.parent, each, session.id).hits) for each in ("cents", "floats")] == [
            True,
            False,
        ]
    assert [message.text for message in context.entries if message.type == "user"] == ["Go on"]
    assert (context.agent, context.agent_sessions[0].remote_id, context.turn_end.reason) == (
        "codex",
        "r1",
        "quota",
    )
    assert ([each.value for each in context.grants], [each.text for each in context.queued]) == (
        ["ls"],
        ["Waits"],
    )
