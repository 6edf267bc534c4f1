"""Saving a document, and the way back from one to its session. Everything here blocks."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from baton_ls.brief.masking import safe_text
from baton_ls.brief.parse import MAX_CHARACTERS
from baton_ls.brief.repo import branch_and_head
from baton_ls.errors import BatonError
from baton_ls.home import write_private
from baton_ls.host.documents.sources import Source, SourcedItem, entry_markdown, find_entry, sourced
from baton_ls.host.documents.targets import Target
from baton_ls.session.log import Log
from baton_ls.thread.links import Links, key_of, wake
from baton_ls.thread.records import DocumentRecord, folder_of, record_at, stored_item
from baton_ls.thread.thread import Thread, open_thread

if TYPE_CHECKING:
    from baton_ls.brief.lint import Finding
    from baton_ls.compaction.draft import Draft


def save_document(
    thread: Thread, draft: "Draft", target: Target | None = None, *, preface: str = "", accepted: bool = False
) -> DocumentRecord:
    """Save to the session's artifacts, and to `target` too. With a `preface` it is a draft."""
    header = thread.log.header
    record = DocumentRecord.new(header, draft=bool(preface))
    with thread.history().facts() as facts:
        # Another agent may have moved its session, as into a worktree.
        record.workspace = facts.workspace if os.path.isdir(facts.workspace) else header.workspace  # noqa: PTH112
        record.title = facts.masker_for(header.title).safe_text(header.title)
        record.task = facts.masker_for(draft.task).safe_text(draft.task)
        found = zip(sourced(thread.by_id(), draft.items, facts.masker_for), draft.items, strict=True)
    record.session, record.reach, record.time = thread.ref, draft.last_id, draft.time or record.time
    record.branch, record.head = branch_and_head(record.workspace) if record.workspace else ("", "")
    record.layout, record.brief = draft.compaction.layout, draft.compaction.brief
    record.accepted = accepted
    record.items = [asdict(sources) | {"item": stored_item(item)} for sources, item in found]
    text = safe_text(f"{preface}\n\n{draft.text}".lstrip())
    if target:
        record.copies[str(target.path.absolute())] = ""
    record.save(text)
    if not (preface or draft.task):
        wake(Links().seats(key_of(header.id)))
    if target:
        try:
            target.write([record.marked(text)], thread.ref)
        except BatonError as error:
            raise BatonError(f"{error}. The document is in {record.document}") from error
    return record


def finished_record(text: str, path: Path) -> DocumentRecord | None:
    """Returns the document's record. A draft is refused, since work goes on only from a finished one."""
    record = record_at(text, path)
    if record and record.is_draft:
        raise BatonError(f"{path.name} is a draft: accept or discard it")
    return record


def items_of(record: DocumentRecord) -> list[SourcedItem]:
    return [
        SourcedItem(item["text"], tuple(Source(**source) for source in item["sources"]), item["is_fact"])
        for item in record.items
    ]


def read_document(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)  # enough for the parser to refuse it
    except OSError as error:
        raise BatonError(f"Cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise BatonError(f"{path} is not UTF-8 text: save it as UTF-8") from error


def check_file(path: Path, workspace: Path | None) -> "list[Finding]":
    """Lints a file. `workspace` is the user's folder, and is used unless the document has its own."""
    from baton_ls.brief.lint import lint  # every handoff is saved through this file, and none is linted

    text = read_document(path)
    return lint(text, workspace_of(record_at(text, path), path, workspace))


def workspace_of(record: DocumentRecord | None, path: Path | None, current: Path | None) -> Path | None:
    """Returns the session's workspace, or the current one if it holds the file, or the file's repository."""
    if record:
        return Path(record.workspace) if Path(record.workspace).is_absolute() else None
    folders = path.resolve().parents if path else ()
    if current and current.resolve() in folders:
        return current
    return next((folder for folder in folders if os.path.exists(folder / ".git")), current)  # noqa: PTH110


def entry_file(log: Log, entry_id: int) -> Path:
    """Returns the entry in full, as a private Markdown file."""
    entry = log.entry(entry_id)
    if not entry:
        raise BatonError(f"The session has no entry e{entry_id}")
    path = folder_of(log.header) / f"entry-{entry_id}.md"
    write_private(path, entry_markdown(log, entry))
    return path


def source_places(record: DocumentRecord, sources: Sequence[Source]) -> list[tuple[Path, int]]:
    """Returns, for each source that the thread still has, its `entry_file` and its excerpt's first line."""
    places = []
    with open_thread(record.session) as thread:
        thread.history()
        log = thread.by_id()
        for source in sources:
            if entry := find_entry(log, source):
                path = entry_file(log, entry.id)
                text = path.read_text(encoding="utf-8")
                places.append((path, text.count("\n", 0, max(text.rfind(source.excerpt.strip("…")), 0))))
    if not places:
        raise BatonError("The message that this item came from is no longer in its session")
    return places
