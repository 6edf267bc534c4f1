"""Sessions that start from a handoff. Everything here blocks."""

import time
from dataclasses import replace
from pathlib import Path

from baton_ls.brief.masking import safe_text
from baton_ls.brief.parse import parse
from baton_ls.compaction.draft import Draft
from baton_ls.errors import BatonError
from baton_ls.host.documents import origin_of, without_mark
from baton_ls.host.drift import as_described
from baton_ls.host.opening import import_session
from baton_ls.session.entries import Entry, Header, Message, ModelChange, Note, Pin
from baton_ls.session.stored import Session, is_stored
from baton_ls.text import one_line


def linked_session(parent: Session, draft: Draft, drafted_at: int) -> Session:
    """The parent is left as it is, and recall reaches into it."""
    if drafted_at and any(isinstance(entry, Message) for entry in parent.entries(drafted_at)):
        raise BatonError(
            "The session has gone on since this draft, and a new session would miss that: preview again"
        )
    header = _child_header(parent)
    carried = _carried(parent)
    own_id = header.first_id + len(carried)
    opening = replace(
        draft.compaction, id=0, time=time.time(), first_kept_id=own_id, replacements=[], tokens_before=0
    )
    opening.tokens_after = opening.tokens
    return Session.create(header, [*carried, opening])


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
    entries: list[Entry] = [as_described(document, path.stat().st_mtime if path.exists() else time.time())]
    note = Note(kind="handoff", text=document, time=time.time())
    if origin and (parent := _parent(origin.session, project)):
        with parent:
            header = replace(_child_header(parent), imported_in=str(project))
            entries += _carried(parent)
        note.facts = [item.text for item in origin.items if item.is_fact]
    return Session.create(header, [*entries, note])


def _parent(session: str, project: Path) -> Session | None:
    try:
        return (
            Session(session, write=False) if is_stored(session) else import_session(Path(session), project)[0]
        )
    except BatonError:
        return None  # it is gone, and the document stands alone


def _child_header(parent: Session) -> Header:
    return replace(parent.header, created=0, parent=parent.id, first_id=parent.context.last_id + 1)


def _carried(parent: Session) -> list[Entry]:
    context = parent.context
    carried: list[Entry] = [Pin(text=pin.text) for pin in context.pins]
    if context.model:
        carried.append(ModelChange(model=context.model))
    if context.checkpoint:
        carried.append(replace(context.checkpoint, id=0))
    return carried
