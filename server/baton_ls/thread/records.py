"""Baton's private record of a saved document, which its mark leads to. Everything here blocks."""

import hashlib
import json
import re
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from baton_ls.brief.edits import joined, revised
from baton_ls.brief.mark import FOLDER, Mark, mark_of, without_mark
from baton_ls.brief.masking import mask
from baton_ls.brief.model import Brief, Item
from baton_ls.brief.parse import MAX_CHARACTERS
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, write_private
from baton_ls.session.entries import Header, Layout

_SEARCHED = 200  # the newest documents, among which one without a mark is looked for


@dataclass(kw_only=True)
class DocumentRecord:
    """The fields after `document` are its stored form (docs/storage.md)."""

    document: Path  # the copy in the artifacts folder
    session: str = ""  # a Baton id or a log's path; empty for a document that came from elsewhere
    reach: int = 0  # the session's last entry when the document was written
    time: float = 0
    task: str = ""  # of a side task
    accepted: bool = False  # the user edited and accepted it as a draft, so its edits hold at once
    title: str = ""  # of the session
    workspace: str = ""
    branch: str = ""
    head: str = ""
    layout: Layout = "handoff"
    items: list[dict[str, Any]] = field(default_factory=list)  # see `host/documents/sources.py`
    brief: dict[str, Any] = field(default_factory=dict)
    digest: str = ""  # of the document as it was written
    copies: dict[str, str] = field(default_factory=dict)  # each file that holds it, with its last digest
    edited: dict[str, dict[str, Any]] = field(default_factory=dict)  # the brief as each of those has it

    @classmethod
    def new(cls, header: Header, *, draft: bool = False) -> "DocumentRecord":
        # The random part keeps a document from elsewhere from guessing its way to a session.
        name = f"{'draft-' if draft else ''}handoff-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}"
        return cls(document=folder_of(header) / f"{name}.md", time=time.time())

    @property
    def mark(self) -> Mark:
        return Mark(self.document.parent.name, self.document.stem)

    @property
    def is_draft(self) -> bool:
        return self.document.name.startswith("draft-")

    def marked(self, text: str) -> str:
        return f"{without_mark(text).rstrip()}\n\n{self.mark}\n"

    def save(self, text: str | None = None) -> None:
        """Stores the record, and with `text` the document too."""
        if text is not None:
            self.digest = _digest(text)
            self.copies = dict.fromkeys(self.copies, self.digest)
        stored = {name: value for name, value in asdict(self).items() if name != "document"}
        write_private(self.document.with_suffix(".json"), json.dumps(stored))
        if text is not None:
            write_private(self.document, self.marked(text))

    def text(self) -> str:
        """Returns the document as the user last left it, or nothing if it is gone."""
        edited = (_read(Path(path)) for path in reversed(self.edited))
        return next((text for text in edited if mark_of(text) == self.mark), "") or _read(self.document)

    def as_given(self, text: str = "") -> Brief:
        """Returns the brief with the user's edits, from each file of the document and this text.

        What a file showed is stored, so that an edit outlasts the file.
        """
        before = dict(self.copies)
        for path in dict.fromkeys([str(self.document), *self.copies]):
            held = _read(Path(path))
            is_this = mark_of(held) == self.mark or (held and path == str(self.document))
            if is_this and _digest(held) != self.copies.get(path, self.digest):
                self.copies[path], self.edited[path] = _digest(held), self._revised(held).dump()
        if self.copies != before:
            with suppress(BatonError):
                self.save()
        briefs = [Brief.load(each) for each in self.edited.values() or [self.brief]]
        is_new = text and _digest(text) not in (self.digest, *self.copies.values())
        return joined([*briefs, self._revised(text)] if is_new else briefs)

    def _revised(self, text: str) -> Brief:
        """Returns the brief with this text's edits. A text with no item intact is mangled, and has none."""
        brief = Brief.load(self.brief)
        items = Brief.load(
            {"items": [each["item"] | {"text": each["text"]} for each in self.items if "item" in each]}
        ).items
        edited, shown = revised(brief, items, self.layout, without_mark(text))
        return edited if {item.text for item in items} & {item.text for item in shown} else brief


def record_of(mark: Mark) -> DocumentRecord | None:
    """Returns a mark's record, or None if it is not on this machine.

    A draft's leads to the accepted document.
    """
    path = artifacts_folder(mark.folder) / f"{mark.name}.md"
    try:
        stored = json.loads(path.with_suffix(".json").read_bytes())
        if "accepted_as" in stored:
            return record_of(Mark(mark.folder, Path(stored["accepted_as"]).stem))
        if not all(each.keys() >= {"text", "sources", "is_fact"} for each in stored["items"]):
            return None
        # Formats 1 and 2 kept no time, and of the brief only what was deleted.
        stored = {
            "time": path.with_suffix(".json").stat().st_mtime,
            "brief": stored.get("deletions", {}),
        } | stored
        return DocumentRecord(
            document=path,
            **{each.name: stored[each.name] for each in fields(DocumentRecord) if each.name in stored},
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def record_at(text: str, path: Path | None = None) -> DocumentRecord | None:
    """Returns the record of this document. The saved copy is known by its `path` too, mark or no mark."""
    mark = _mark_at(text, path)
    return mark and record_of(mark)


def is_discarded(text: str, path: Path | None) -> bool:
    """Returns whether this is a discarded draft, whose saved copy has outlasted its record."""
    mark = _mark_at(text, path)
    if not (mark and mark.name.startswith("draft-")):
        return False
    saved = artifacts_folder(mark.folder) / f"{mark.name}.md"
    return saved.exists() and not saved.with_suffix(".json").exists()


def _mark_at(text: str, path: Path | None) -> Mark | None:
    is_saved = path and path.parent == artifacts_folder(path.parent.name)
    return mark_of(text) or (Mark(path.parent.name, path.stem) if path and is_saved else None)


def record_named(name: str) -> DocumentRecord | None:
    """Returns the record with this document name, which the caller has checked to be one."""
    return next(_records(artifacts_folder("").glob(f"*/{name}.json")), None)


def record_like(text: str, before: float) -> DocumentRecord | None:
    """Returns the newest earlier record with nearly all the lines of a document that has lost its mark."""
    lines = set(filter(None, map(str.strip, text.splitlines())))
    saved = sorted(artifacts_folder("").glob("*/handoff-*.md"), key=lambda path: path.name, reverse=True)
    shared = {path: len(lines & set(map(str.strip, _read(path).splitlines()))) for path in saved[:_SEARCHED]}
    alike = sorted((path for path in shared if shared[path] > 0.8 * len(lines)), key=lambda p: -shared[p])
    return next((each for each in _records(alike) if not before or each.time <= before), None)


def records_of(header: Header) -> Iterator[DocumentRecord]:
    """Yields the records of the finished documents that were made of this session."""
    return _records(folder_of(header).glob("handoff-*.json"))


def folder_of(header: Header) -> Path:
    """Returns the folder for a session's documents. Another agent's id may be no valid name for one."""
    is_plain = re.fullmatch(FOLDER, header.id)
    return artifacts_folder(header.id if is_plain else _digest(ascii(header.id)))


def stored_item(item: Item) -> dict[str, Any]:
    """Returns an item to store, without its text. Its keys name files and branches, so they are masked."""
    item = replace(item, keys=tuple(map(mask, item.keys)))
    return {name: value for name, value in asdict(item).items() if value and name != "text"}


def _records(paths: Iterable[Path]) -> Iterator[DocumentRecord]:
    return filter(None, (record_of(Mark(path.parent.name, path.stem)) for path in paths))


def _read(path: Path) -> str:
    with suppress(OSError, UnicodeError):
        if path.is_file() and path.stat().st_size <= MAX_CHARACTERS:
            return path.read_text(encoding="utf-8-sig")
    return ""


def _digest(text: str) -> str:
    words = " ".join(without_mark(text).split())
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]
