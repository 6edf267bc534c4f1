"""Sessions that start from another agent's log, or from a handoff document. Everything here blocks."""

import time
from dataclasses import replace
from pathlib import Path

from baton_ls.brief.mark import without_mark
from baton_ls.brief.masking import safe_text
from baton_ls.brief.parse import parse
from baton_ls.errors import BatonError
from baton_ls.host.documents import origin_of
from baton_ls.host.drift import as_described, as_recorded
from baton_ls.session.entries import Entry, Header, Note
from baton_ls.session.stored import Session, is_stored
from baton_ls.text import one_line
from baton_ls.transcripts import read_transcript


def import_session(path: Path, project: Path) -> tuple[Session, list[str]]:
    """Copy another agent's log in. Returns the session and what the reader has to say. It blocks."""
    transcript = read_transcript(path)
    header = replace(transcript.header, imported_in=str(project))
    return Session.create(header, [*transcript.records, as_recorded(transcript)]), transcript.notices


def session_from_document(path: Path, text: str, project: Path) -> Session:
    """From any handoff, whoever wrote it. One of Baton's own is linked to the session that it came from."""
    if path.suffix.lower() in (".json", ".jsonl"):
        raise BatonError(f"{path.name} is no handoff document: `baton import` copies a session's log in")
    document = safe_text(without_mark(text)).removeprefix("\ufeff").strip()
    items = parse(document).items
    if not items:
        raise BatonError(f"{path} is empty: there is nothing to continue from")
    origin = origin_of(text, path)
    if origin and origin.draft:
        raise BatonError(f"{path.name} is a draft: accept or discard it")
    goal = next((item for item in items if item.section == "goal"), items[0])
    header = Header(id="", workspace=str(project), title=one_line(goal.text, 80))
    written = path.stat().st_mtime if path.exists() else time.time()
    repository = (origin.branch, origin.head) if origin else ()
    entries: list[Entry] = [as_described(document, written, *repository)]
    note = Note(kind="handoff", text=document, time=time.time())
    if origin and (parent := _parent(origin.session, project)):
        with parent:
            header, carried = parent.continuation()
        header.imported_in = str(project)
        entries += carried
        note.facts = [item.text for item in origin.items if item.is_fact]
    return Session.create(header, [*entries, note])


def _parent(session: str, project: Path) -> Session | None:
    try:
        return (
            Session(session, write=False) if is_stored(session) else import_session(Path(session), project)[0]
        )
    except BatonError:
        return None  # it is gone, and the document stands alone
