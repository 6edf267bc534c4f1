import stat

import pytest

from baton_ls.brief.mark import without_mark
from baton_ls.brief.model import Item
from baton_ls.errors import BatonError
from baton_ls.host.documents.saved import (
    check_file,
    entry_file,
    items_of,
    source_places,
)
from baton_ls.host.documents.targets import Target
from baton_ls.session.entries import (
    AssistantMessage,
    Compaction,
    Header,
    ToolCall,
    ToolResult,
    UserMessage,
)
from baton_ls.session.log import Transcript
from baton_ls.session.stored import Session
from baton_ls.thread.members import open_log
from baton_ls.thread.records import record_at
from tests.support.documents import CLEAN, make_files, saved

TOKEN = "ghp_" + "a1" * 18


@pytest.fixture
def session(workspace):
    noise = "collecting\n" * 300
    entries = [
        UserMessage(text=f"Use \x1b[31m{TOKEN}\x1b[0m for the upload"),
        AssistantMessage(parts=[ToolCall("c1", "bash", {"command": "pytest -x"})]),
        ToolResult(call_id="c1", text=f"{noise}TimeoutError: upload stalled\n```\n{noise}", exit_code=1),
        Compaction(document=CLEAN, first_kept_id=4, method="extract"),
    ]
    with Session.create(Header(id="", workspace=str(workspace)), entries) as created:
        yield created


def save(log, *sources, text="Fix it", **options):
    item = Item(id="m1", section="context", text=text, author="model", sources=sources)
    return saved(log, items=[item], **options)


def test_a_document_is_its_text_and_one_comment_that_tells_nothing_of_the_machine(session, baton_home):
    path = save(session, 1)
    text = path.read_text()
    assert path.parent == baton_home / "artifacts" / session.id
    assert text == f"{CLEAN}\n<!-- baton: {session.id}/{path.stem} -->\n"
    assert without_mark(text) == CLEAN


def test_what_baton_keeps_is_private_and_masked(session):
    path = saved(session, f"{CLEAN}{TOKEN}")
    save(session, 1, text=TOKEN)
    entry_file(session, 1)
    for kept in path.parent.iterdir():
        assert stat.S_IMODE(kept.stat().st_mode) == 0o600
        assert TOKEN not in kept.read_text() and "[31m" not in kept.read_text()


def test_a_copy_anywhere_leads_back_to_its_session(session, workspace):
    path = save(session, 1, preface="<!-- Draft -->", target=Target(workspace / "out.md"))
    copy = "\ufeff" + (workspace / "out.md").read_text().replace("\n", "\r\n") + "- added below the mark"
    record = record_at(copy)
    assert (record.session, record.workspace, record.document) == (session.id, str(workspace), path)
    assert record.is_draft and not record_at(save(session).read_text()).is_draft
    (workspace / "plain").touch()
    assert (workspace / "out.md").stat().st_mode == (workspace / "plain").stat().st_mode


def test_the_saved_copy_is_known_without_its_mark(session, workspace):
    path = save(session, preface="<!-- Draft -->")
    assert record_at(CLEAN, path).is_draft
    assert record_at(CLEAN, workspace / path.name) is None


def test_a_target_that_cannot_be_written_loses_nothing(session, workspace):
    with pytest.raises(BatonError, match=r"Cannot write .*The document is in") as failure:
        save(session, target=Target(workspace / "no" / "out.md"))
    assert record_at((workspace / str(failure.value).split(" is in ")[1]).read_text())


def test_the_log_is_never_overwritten_by_its_document(workspace):
    make_files(workspace, "log.jsonl")
    log = workspace / "log.jsonl"
    with pytest.raises(BatonError, match="own log"):
        saved(Transcript(Header(id="a", workspace=""), []), ref=str(log), target=Target(log, True))
    assert log.read_text() == "pass\n"


def test_a_mark_cannot_lead_out_of_the_artifacts(session, baton_home):
    path = save(session)
    (baton_home / f"{path.stem}.json").write_bytes(path.with_suffix(".json").read_bytes())
    for folder in ("..", str(baton_home), f"{session.id}/../.."):
        assert record_at(f"<!-- baton: {folder}/{path.stem} -->\n") is None


def test_a_logs_id_cannot_lead_out_of_the_artifacts(baton_home):
    path = save(Transcript(Header(id="../../escape", workspace=""), []))
    assert path.parent.parent == baton_home / "artifacts"
    assert record_at(path.read_text()).document == path


@pytest.mark.parametrize("record", ["", "[]", '{"items": [{}]}'])
def test_a_damaged_record_is_no_record(session, record):
    path = save(session)
    path.with_suffix(".json").write_text(record)
    assert record_at(path.read_text()) is None


def test_a_source_points_at_the_part_of_a_long_entry_that_the_item_is_about(session):
    record = record_at(save(session, 3, text="Fails with `TimeoutError: upload stalled`").read_text())
    (source,) = items_of(record)[0].sources
    assert source.excerpt.startswith("…TimeoutError") and len(source.excerpt) < 600
    ((path, line),) = source_places(record, [source])
    assert path.read_text().split("\n")[line] == "TimeoutError: upload stalled"


def test_a_result_is_shown_with_its_call_and_a_compaction_as_its_document(session):
    shown = entry_file(session, 3).read_text()
    assert "command: pytest -x" in shown and "exit code 1\n\n````text\n" in shown
    assert entry_file(session, 4).read_text() == CLEAN
    with pytest.raises(BatonError, match="no entry e99"):
        entry_file(session, 99)


def test_a_session_can_be_read_while_it_is_being_written(session):
    with open_log(session.id) as log:
        assert log.entry(4).document == CLEAN


def test_paths_are_checked_in_the_sessions_workspace_wherever_the_file_is(session, workspace, tmp_path):
    path = save(session)
    make_files(tmp_path / "other", "src/upload.py")
    assert {each.code for each in check_file(path, tmp_path / "other")} == {"path-not-found"}
    make_files(workspace, "src/upload.py")
    assert check_file(path, None) == []


def test_a_file_with_no_record_is_checked_in_its_own_repository(workspace, tmp_path):
    make_files(workspace, ".git/HEAD", "src/upload.py", "notes/HANDOFF.md")
    (workspace / "notes/HANDOFF.md").write_text(CLEAN, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "other").mkdir()
    assert check_file(workspace / "notes/HANDOFF.md", tmp_path / "other") == []


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "Cannot read"), (CLEAN.encode("utf-16"), "not UTF-8"), (b"x" * 1_000_001, "at most")],
    ids=["missing", "utf-16", "huge"],
)
def test_a_file_that_cannot_be_checked_is_refused_in_one_line(workspace, content, message):
    if content:
        (workspace / "HANDOFF.md").write_bytes(content)
    with pytest.raises(BatonError, match=message):
        check_file(workspace / "HANDOFF.md", workspace)
