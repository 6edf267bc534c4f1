import sqlite3
from contextlib import closing

import pytest

from baton_ls.errors import BatonError
from baton_ls.host.documents.targets import OccupiedError, Target
from baton_ls.host.setup.reports import export_file
from baton_ls.session.stored import Session
from baton_ls.thread.members import open_log
from baton_ls.transcripts.export import to_pi
from tests.support import logs
from tests.support.documents import saved
from tests.support.hosted import worked_session


def test_a_file_is_replaced_until_the_user_writes_in_it(workspace):
    (path := workspace / "out.md").touch()
    Target(path).write(["one\ntwo\n"])
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    Target(path).write(["three\n"])
    path.write_text("three\nmy note\n")
    with pytest.raises(OccupiedError, match="edited since"):
        Target(path).write(["four\n"])
    assert path.read_text() == "three\nmy note\n"
    Target(path, force=True).write(["four\n"])
    assert path.read_text() == "four\n"


def test_a_handoff_that_was_copied_is_known_by_its_mark(workspace):
    with open_log(worked_session(workspace, turns=1)) as log:
        text = saved(log).read_text()
    (path := workspace / "HANDOFF.md").write_text(text + "- my note\n")
    with pytest.raises(OccupiedError):
        Target(path).check()
    path.write_text(text)
    Target(path).write(["new\n"])
    assert path.read_text() == "new\n"


def test_no_force_replaces_a_log_even_through_a_link(workspace):
    claude = logs.write_lines(workspace / "a.jsonl", logs.claude(logs.user("Hi")))
    (aider := workspace / "history.md").write_text("# aider chat started at 2026-03-01\n\n#### Hi  \n")
    with closing(sqlite3.connect(database := workspace / "opencode.db")) as connection:
        connection.execute("CREATE TABLE session (id)")
    (link := workspace / "link.md").symlink_to(claude)
    for path in (claude, aider, database, link):
        before = path.read_bytes()
        with pytest.raises(BatonError, match="never replaces"):
            Target(path, force=True).write(["x"])
        assert path.read_bytes() == before


def test_an_exported_log_is_replaced_only_until_an_agent_goes_on_in_it(workspace):
    target = Target(workspace / "out.jsonl", force=True)
    with open_log(worked_session(workspace, turns=1)) as log:
        target.write(to_pi(log))
        target.write(to_pi(log))
        with target.path.open("a") as file:
            file.write('{"type": "model_change"}\n')
        with pytest.raises(BatonError, match="never replaces"):
            target.write(to_pi(log))


def test_a_write_that_fails_halfway_leaves_the_file_as_it_was(workspace):
    def pieces():
        yield "half"
        raise BatonError("The session is damaged")

    (path := workspace / "out.md").write_text("whole")
    with pytest.raises(BatonError, match="damaged"):
        Target(path, force=True).write(pieces())
    assert [each.read_text() for each in workspace.iterdir()] == ["whole"]


def test_an_export_outlives_its_session_and_the_next_export(workspace):
    (notes := workspace / "notes.md").write_text("mine")
    with open_log(session := worked_session(workspace, turns=1)) as log:
        first, second = export_file(log), export_file(log)
        with pytest.raises(OccupiedError):
            export_file(log, str(notes))
        export_file(log, str(notes), overwrite=True)
    Session.delete(session)
    assert first != second and first.read_text() == notes.read_text() and "marker0x1" in first.read_text()
