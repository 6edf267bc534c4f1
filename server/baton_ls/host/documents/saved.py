"""Saved handoff documents, and the way back from one to its session. Everything here blocks."""

import hashlib
import json
import os
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from baton_ls.brief.mark import FOLDER, Mark, mark_of, without_mark
from baton_ls.brief.masking import safe_text
from baton_ls.brief.model import Item
from baton_ls.brief.parse import MAX_CHARACTERS
from baton_ls.brief.repo import branch_and_head
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, write_private
from baton_ls.host.documents.sources import Source, SourcedItem, entry_markdown, find_entry, sourced
from baton_ls.host.documents.targets import Target
from baton_ls.session.entries import Moved
from baton_ls.session.log import Log, Transcript
from baton_ls.session.stored import Session, is_stored
from baton_ls.transcripts import read_transcript

if TYPE_CHECKING:
    from baton_ls.brief.lint import Finding
    from baton_ls.compaction.draft import Draft


@dataclass(frozen=True, slots=True)
class Origin:
    session: str  # a Baton session's id, or the path of another agent's log
    workspace: str
    draft: bool
    document: Path  # the copy in the artifacts folder
    items: tuple[SourcedItem, ...]
    branch: str  # of the workspace when it was written; both are empty when unknown
    head: str
    deletions: dict[str, Any]  # see `Draft.deletions`


def save_finished(log: Log, session_ref: str, draft: "Draft", target: Target | None = None) -> Path:
    return save_document(log, session_ref, draft.text, draft.items, deletions=draft.deletions, target=target)


def save_document(
    log: Log,
    session_ref: str,
    text: str,
    items: Sequence[Item],
    *,
    deletions: dict[str, Any] | None = None,
    draft: bool = False,
    target: Target | None = None,
) -> Path:
    """Save to the session's artifacts, and to `target` too. Returns the path among the artifacts."""
    # The random part keeps a document from elsewhere from guessing its way to a session.
    name = f"{'draft-' if draft else ''}handoff-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}"
    folder = _folder(log)
    path = folder / f"{name}.md"
    workspace = _last_workspace(log)
    branch, head = branch_and_head(workspace) if workspace else ("", "")
    record = {
        "session": session_ref if session_ref == log.header.id else str(Path(session_ref).absolute()),
        "workspace": workspace,
        "branch": branch,
        "head": head,
        "deletions": deletions or {},
        "items": [asdict(item) for item in sourced(log, items)],
    }
    marked = f"{without_mark(safe_text(text)).rstrip()}\n\n{Mark(folder.name, name)}\n"
    write_private(path.with_suffix(".json"), json.dumps(record))
    write_private(path, marked)
    if target:
        try:
            target.write([marked], session_ref)
        except BatonError as error:
            raise BatonError(f"{error}. The document is in {path}") from error
    return path


def origin_of(text: str, path: Path | None = None) -> Origin | None:
    """None when no record is on this machine. The saved copy is known by its `path` too, mark or no mark."""
    if mark := mark_of(text):
        path = artifacts_folder(mark.folder) / f"{mark.name}.md"
    elif not path or path.parent != artifacts_folder(path.parent.name):
        return None
    try:
        record = json.loads(path.with_suffix(".json").read_bytes())
        if "accepted_as" in record:
            return origin_of("", path.with_name(record["accepted_as"]))
        items = tuple(
            SourcedItem(item["text"], tuple(Source(**source) for source in item["sources"]), item["is_fact"])
            for item in record["items"]
        )
        draft, repository = path.name.startswith("draft-"), (record.get("branch", ""), record.get("head", ""))
        deletions = dict(record.get("deletions", {}))
        return Origin(record["session"], record["workspace"], draft, path, items, *repository, deletions)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def origin_to_continue(text: str, path: Path) -> Origin | None:
    """Work goes on only from a finished document."""
    origin = origin_of(text, path)
    if origin and origin.draft:
        raise BatonError(f"{path.name} is a draft: accept or discard it")
    return origin


def read_document(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)  # enough for the parser to refuse it
    except OSError as error:
        raise BatonError(f"Cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise BatonError(f"{path} is not UTF-8 text: save it as UTF-8") from error


def check_file(path: Path, workspace: Path | None) -> "list[Finding]":
    """`workspace` is where the user stands. The document may know better."""
    from baton_ls.brief.lint import lint  # every command opens logs through this file, and only one lints

    text = read_document(path)
    return lint(text, workspace_of(origin_of(text, path), path, workspace))


def workspace_of(origin: Origin | None, path: Path | None, current: Path | None) -> Path | None:
    """Its session's; or else the current one if the file is in it, or the repository that the file is in."""
    if origin:
        return Path(origin.workspace) if Path(origin.workspace).is_absolute() else None
    folders = path.resolve().parents if path else ()
    if current and current.resolve() in folders:
        return current
    return next((folder for folder in folders if os.path.exists(folder / ".git")), current)  # noqa: PTH110


def entry_file(log: Log, entry_id: int) -> Path:
    """The entry in full, as a private Markdown file."""
    entry = log.entry(entry_id)
    if not entry:
        raise BatonError(f"The session has no entry e{entry_id}")
    path = _folder(log) / f"entry-{entry_id}.md"
    write_private(path, entry_markdown(log, entry))
    return path


def source_places(origin: Origin, sources: Sequence[Source]) -> list[tuple[Path, int]]:
    """For each source that the session still has, its `entry_file` and the line where its excerpt starts."""
    places = []
    with open_log(origin.session) as log:
        for source in sources:
            if entry := find_entry(log, source):
                path = entry_file(log, entry.id)
                text = path.read_text(encoding="utf-8")
                places.append((path, text.count("\n", 0, max(text.rfind(source.excerpt.strip("…")), 0))))
    if not places:
        raise BatonError("The message that this item came from is no longer in its session")
    return places


@contextmanager
def open_log(session_ref: str) -> Iterator[Log]:
    """For reading only, so it works while another process writes the session."""
    if is_stored(session_ref):
        with Session(session_ref, write=False) as session:
            yield session
    else:
        yield read_transcript(Path(session_ref))


def _last_workspace(log: Log) -> str:
    """Another agent may have moved its session, as into a worktree."""
    records = reversed(log.records) if isinstance(log, Transcript) else ()
    moved_to = next((each.folder for each in records if isinstance(each, Moved) and each.folder), "")
    return moved_to if os.path.isdir(moved_to) else log.header.workspace  # noqa: PTH112


def _folder(log: Log) -> Path:
    """Another agent's log chooses its own id, which may be no name for a folder."""
    name = log.header.id
    return artifacts_folder(
        name if re.fullmatch(FOLDER, name) else hashlib.sha256(ascii(name).encode()).hexdigest()[:16]
    )
