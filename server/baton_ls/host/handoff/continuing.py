"""A Baton session that starts from a handoff document, whoever wrote it. Everything here blocks."""

import os
import re
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from baton_ls.brief.history import SEAT
from baton_ls.brief.mark import mark_of, without_mark
from baton_ls.brief.masking import safe_text
from baton_ls.brief.parse import parse
from baton_ls.errors import BatonError
from baton_ls.host.documents.drafts import without_preface
from baton_ls.host.documents.saved import finished_record
from baton_ls.host.sessions.drift import as_described
from baton_ls.session.entries import AgentChange, Entry, Header, ModelChange, Note, Pin
from baton_ls.session.stored import Session, is_stored
from baton_ls.text import one_line
from baton_ls.thread.given import Given
from baton_ls.thread.links import Links
from baton_ls.thread.members import handoff_of
from baton_ls.thread.records import DocumentRecord


def session_from_document(path: Path, text: str, project: Path) -> Session:
    """Starts a session from a document. One of Baton's own links it to the session that it came from."""
    if path.suffix.lower() in (".json", ".jsonl"):
        raise BatonError(f"{path.name} is no handoff document: `baton import` copies a session's log in")
    document = without_preface(safe_text(without_mark(text)).removeprefix("\ufeff").strip())
    items = parse(document).items
    if not items:
        raise BatonError(f"{path} is empty: there is nothing to continue from")
    record = finished_record(text, path)
    mark = record.mark if record else mark_of(text)
    goal = next((item for item in items if item.section == "goal"), items[0])
    header = Header(id="", workspace=str(project), imported_in=str(project), title=one_line(goal.text, 80))
    written = path.stat().st_mtime if path.exists() else time.time()
    entries: list[Entry] = [
        as_described(document, written, *((record.branch, record.head) if record else ()))
    ]
    note = Note(kind="handoff", text=document, mark="/".join(mark or ()), time=time.time())
    if record:
        header.title = one_line(record.task or record.title or goal.text, 80)
        # Reads in a session's folder are free, so another agent's log cannot choose one outside the project.
        is_inside = Path(os.path.realpath(record.workspace)).is_relative_to(project.resolve())
        if Path(record.workspace).is_absolute() and (is_inside or is_stored(record.session)):
            header.workspace = record.workspace
        entries += _carried_over(record, note)
    given = Given(id=0, time=note.time, mark=mark, pieces=[note.text], is_whole=True, note=note)
    handoff, links = handoff_of(given, header, ""), Links()
    link = handoff.link
    # Its own entries then have the ids under which the thread cites them.
    header.first_id += links.seat_for(link) * SEAT if link else 0
    session = Session.create(header, [*entries, note])
    if link:
        links.add(replace(link, session=session.id, ref=session.id))
        handoff.brief(session.header)  # takes in the edits while the document is as it was given
    return session


def _carried_over(record: DocumentRecord, note: Note) -> list[Entry]:
    """Returns the source session's pins and model.

    The pins leave the note, so that unpinning works at once.
    """
    with suppress(BatonError), Session(record.session, write=False) as source:
        context = source.context
        for pin in context.pins:
            note.text = note.text.replace(
                "\n- " + safe_text(pin.text).strip().replace("\n", "\n  ") + "\n", "\n", 1
            )
        note.text = re.sub(r"## Constraints & Preferences\n\n(?=#)", "", note.text)
        return [
            *(Pin(text=pin.text) for pin in context.pins),
            *([ModelChange(model=context.model)] if context.model else []),
            *([AgentChange(agent=context.agent)] if context.agent else []),
            *([replace(context.checkpoint, id=0)] if context.checkpoint else []),
        ]
    return []
