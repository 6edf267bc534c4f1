"""One session as a member of a thread: its entries, and the links that its log shows. It all blocks."""

import json
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from baton_ls import transcripts
from baton_ls.brief.history import SEAT
from baton_ls.brief.model import Brief
from baton_ls.errors import BatonError
from baton_ls.home import write_private
from baton_ls.session.entries import Entry, Header
from baton_ls.session.log import Log, Transcript
from baton_ls.session.stored import Session, is_stored, session_path
from baton_ls.thread.given import Given, with_handoffs
from baton_ls.thread.links import Link, Links, key_of
from baton_ls.thread.records import DocumentRecord, folder_of, record_like, record_named, record_of
from baton_ls.thread.stand_in import stand_in
from baton_ls.thread.watch import stamped


@dataclass(frozen=True, slots=True)
class Handoff:
    """A document that a session was given, with what this machine knows of it."""

    given: Given
    record: DocumentRecord | None
    link: Link | None  # None for a document that cites no entries, such as one that a person wrote

    @property
    def time(self) -> float:
        return self.link.time if self.link else self.given.time

    @property
    def text(self) -> str:
        saved = self.record.text() if self.record and not self.given.is_whole else ""
        return saved or self.given.text

    def brief(self, receiver: Header) -> Brief:
        """Returns what was written and edited in the document.

        Its record goes when its session is deleted, so the receiver keeps what the user took out or changed.
        """
        given, record = self.given, self.record
        kept = folder_of(receiver) / f"edits-{self.link.document if self.link else ''}.json"
        if not (record and record.digest):
            with suppress(OSError, ValueError):
                return Brief.load(json.loads(kept.read_bytes()))
            return Brief.load(given.note.brief if given.note else record.brief if record else {})
        brief = record.as_given(given.text if given.is_whole else "")
        if edits := Brief(dismissed=brief.dismissed, deleted=brief.deleted, edits=brief.edits).dump():
            with suppress(BatonError, OSError):
                if not kept.exists() or kept.read_text(encoding="utf-8") != json.dumps(edits):
                    write_private(kept, json.dumps(edits))
        return brief


@dataclass
class Member:
    ref: str
    header: Header
    entries: Sequence[Entry | Handoff]
    brief: dict[str, Any] = field(default_factory=dict)  # of a Baton session's newest compaction
    briefed_at: float = 0
    last_id: int = 0  # of another agent's log
    stamp: Sequence[str] = ()  # of its files when they were read

    @property
    def key(self) -> str:
        return key_of(self.header.id)

    @cached_property
    def handoffs(self) -> list[Handoff]:
        return [each for each in self.entries if isinstance(each, Handoff)]

    @classmethod
    def of(cls, log: Log, ref: str, own: Iterable[Entry] | None = None) -> "Member":
        """Reads a log as a member of a thread. `own` spares reading its entries again."""
        found = with_handoffs(log.entries() if own is None else own)
        entries = [handoff_of(each, log.header, ref) if isinstance(each, Given) else each for each in found]
        member = cls(ref, log.header, entries)
        if isinstance(log, Transcript):
            member.last_id = len(log.records)
        elif isinstance(log, Session) and (compaction := log.context.compaction):
            member.brief, member.briefed_at = compaction.brief, compaction.time
        return member

    @classmethod
    def read(cls, ref: str) -> "Member":
        stamp = stamp_of(ref)
        with open_log(ref) as log:
            member = cls.of(log, ref)
        member.stamp = stamp
        return member


@contextmanager
def open_log(ref: str) -> Iterator[Log]:
    """Opens a log for reading only, so it works while another process writes the session."""
    if is_stored(ref):
        with Session(ref, write=False) as session:
            yield session
    else:
        yield transcripts.read_transcript(Path(ref))


def files_of(ref: str) -> list[str]:
    """Returns the files that change when the session does. An opencode session is named `DATABASE#ID`."""
    path = str(session_path(ref)) if is_stored(ref) else ref
    path = path if os.path.exists(path) else path.rpartition("#")[0] or path  # noqa: PTH110
    return [path, f"{path}-wal"] if path.endswith(".db") else [path]


def stamp_of(ref: str) -> list[str]:
    return [stamped(path) for path in files_of(ref)]


def handoff_of(given: Given, header: Header, ref: str) -> Handoff:
    record = record_of(given.mark) if given.mark else record_named(given.name) if given.name else None
    if given.note and header.parent:  # formats 1 and 2 name the source in the header
        return Handoff(given, None, None)
    if not (given.mark or given.name) and "### Conversation" in given.text:
        record = record_like(given.text, given.time)
    link = Link(session=key_of(header.id), ref=ref, source="", source_ref="", time=given.time)
    if record and record.session:
        link = replace(link, source=key_of(record.mark.folder), source_ref=record.session, time=record.time)
        kind: Literal["task", "handoff"] = "task" if record.task else "handoff"
        return Handoff(given, record, replace(link, kind=kind, document=record.mark.name, reach=record.reach))
    name = given.mark.name if given.mark else given.name
    if known := next((each for each in Links().all if name and each.document == name), None):
        return Handoff(given, record, replace(known, session=link.session, ref=ref))  # it outlasts the record
    text = Handoff(given, record, None).text
    if not (cited := [entry.id for entry in stand_in(text)[0]]):
        return Handoff(given, record, None)
    name = name or f"document-{zlib.crc32(text.encode(errors='replace')):x}"
    return Handoff(given, record, replace(link, source=name, document=name, seats=max(cited) // SEAT + 1))
