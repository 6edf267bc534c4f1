"""Sessions that start from another agent's log, or from a handoff document. Everything here blocks."""

import os
import threading
import time
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from baton_ls.brief.mark import without_mark
from baton_ls.brief.masking import safe_text
from baton_ls.brief.parse import parse
from baton_ls.errors import BatonError, StoppedError
from baton_ls.home import write_private
from baton_ls.host.documents.drafts import without_preface
from baton_ls.host.documents.saved import origin_to_continue
from baton_ls.host.sessions.drift import as_described, as_recorded
from baton_ls.host.sessions.listing import stored_headers, unlisted_marker
from baton_ls.session.context import Context
from baton_ls.session.entries import Entry, Header, Note, entry_text
from baton_ls.session.messages import measure
from baton_ls.session.stored import Session, is_stored
from baton_ls.text import one_line
from baton_ls.transcripts import read_transcript


class Import:
    """Another agent's log that has been read, and can now be stored as a session."""

    def __init__(self, path: Path, project: Path) -> None:
        self._transcript = transcript = read_transcript(path)
        # A file's time says too little: one database holds all of opencode's sessions.
        last = zlib.crc32(entry_text(transcript.records[-1]).encode(errors="replace"))
        self._header = replace(
            transcript.header,
            imported_in=str(project),
            source=os.path.realpath(path),
            source_stamp=f"{len(transcript.records)}-{last:x}",
        )
        self._copies = [
            each
            for each in stored_headers()
            if (each.source, each.imported_in) == (self._header.source, str(project))
        ]

    @property
    def notices(self) -> list[str]:
        """What to say once it is stored."""
        earlier = ", ".join(each.id for each in self._copies if not unlisted_marker(each.id).exists())
        again = f"This is a new copy of the log as it is now. It was imported before, as {earlier}"
        return [*self._transcript.notices, *([again] if earlier else [])]

    def existing(self, *, listed: bool = True) -> str:
        """The id of a session that is a copy of the log as it is now, if there is one."""
        same = (each.id for each in self._copies if each.source_stamp == self._header.source_stamp)
        return next((each for each in same if unlisted_marker(each).exists() != listed), "")

    def store(self, stop: threading.Event | None = None) -> Session:
        """Setting `stop` makes it fail, and nothing is stored."""

        def entries() -> Iterator[Entry]:
            live = Context.of(self._transcript.records)
            counted = {each.id for each in (live.compaction, *live.entries) if each}
            for entry in [*self._transcript.records, as_recorded(self._transcript)]:
                if stop and stop.is_set():
                    raise StoppedError("Import cancelled")
                yield replace(entry, tokens=measure(entry)) if entry.id in counted else entry

        return Session.create(self._header, entries())


def session_from_document(path: Path, text: str, project: Path) -> Session:
    """From any handoff, whoever wrote it. One of Baton's own is linked to the session that it came from."""
    if path.suffix.lower() in (".json", ".jsonl"):
        raise BatonError(f"{path.name} is no handoff document: `baton import` copies a session's log in")
    document = without_preface(safe_text(without_mark(text)).removeprefix("\ufeff").strip())
    items = parse(document).items
    if not items:
        raise BatonError(f"{path} is empty: there is nothing to continue from")
    origin = origin_to_continue(text, path)
    goal = next((item for item in items if item.section == "goal"), items[0])
    header = Header(id="", workspace=str(project), title=one_line(goal.text, 80))
    written = path.stat().st_mtime if path.exists() else time.time()
    repository = (origin.branch, origin.head) if origin else ()
    entries: list[Entry] = [as_described(document, written, *repository)]
    note = Note(kind="handoff", text=document, time=time.time())
    if origin and (parent := _parent(origin.session, project)):
        with parent:
            header, carried = parent.continuation()
        entries += carried
        note.facts = [item.text for item in origin.items if item.is_fact]
        note.brief = origin.deletions
    return Session.create(replace(header, imported_in=str(project)), [*entries, note])


def _parent(session: str, project: Path) -> Session | None:
    """Recall must outlast another agent's log, so that gets a copy, which goes with its last continuation."""
    try:
        if is_stored(session):
            return Session(session, write=False)
        log = Import(Path(session), project)
        if copy := log.existing(listed=False):
            return Session(copy, write=False)
        parent = log.store()
    except BatonError:
        return None  # it is gone, and the document stands alone
    write_private(unlisted_marker(parent.id), "")
    return parent
