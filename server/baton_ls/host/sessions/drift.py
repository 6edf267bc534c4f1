"""Telling the agent how the workspace has moved since it last worked there. Everything here blocks."""

import hashlib
import time
from collections.abc import Iterable
from pathlib import Path

from baton_ls.brief.facts import Facts
from baton_ls.brief.mentions import mentions
from baton_ls.brief.parse import parse
from baton_ls.brief.repo import branch_and_head
from baton_ls.session.actions import action_of
from baton_ls.session.entries import AssistantMessage, Checkpoint, Entry, Moved, Note
from baton_ls.session.log import Transcript
from baton_ls.session.stored import Session
from baton_ls.templates import render_prompt

_WATCHED = 200  # the files touched last
_RECENT = 5000  # entries of another agent's log in which those are looked for
_REREAD = 200  # entries after which a checkpoint is stored anyway, since each turn rereads those
_RULE_FILES = ("AGENTS.md", "CLAUDE.md")
_HASHED_BYTES = 1 << 20
_UNKNOWN = "?"  # the file was there, but Baton never saw its content
_CLOCK_SLACK = 5  # seconds between a write and its record


def record(session: Session, workspace: Path) -> None:
    """Note the workspace as a turn leaves it."""
    earlier = session.context.checkpoint or Checkpoint()
    rules = [name for name in _RULE_FILES if (workspace / name).exists()]
    now = _checkpoint(workspace, [*earlier.files, *_touched(session.entries(earlier.id)), *rules])
    if _state(now) != _state(earlier) or session.context.last_id - earlier.id > _REREAD:
        session.write(now)


def drift(session: Session, workspace: Path) -> list[Entry]:
    """Returns a note on what has moved in the workspace and a new checkpoint, if anything has."""
    earlier = session.context.checkpoint
    if not earlier:
        return []
    now = _checkpoint(workspace, earlier.files)
    recorded_in = session.header.workspace
    moved = {
        "folder": (recorded_in, workspace)
        if _is_inherited(session) and recorded_in != str(workspace)
        else None,
        "branch": (earlier.branch, now.branch)
        if earlier.branch and now.head and earlier.branch != now.branch
        else None,
        "head": (earlier.head[:12], now.head[:12])
        if now.head and not now.head.startswith(earlier.head)
        else None,
        "gone": [path for path, stamp in now.files.items() if earlier.files[path] and not stamp],
        "changed": [
            path for path, stamp in now.files.items() if stamp and _differs(earlier, workspace, path, stamp)
        ],
    }
    if not any(moved.values()):
        return []
    return [Note(kind="drift", text=render_prompt("context-drift", **moved)), now]


def as_recorded(transcript: Transcript) -> Checkpoint:
    """Returns what another agent's log tells of the workspace at its end."""
    moves: list[Entry] = [each for each in transcript.records[:-_RECENT] if isinstance(each, Moved)]
    facts = Facts(transcript.header)
    for entry in moves + transcript.records[-_RECENT:]:
        facts.add(entry)
    ended = max((entry.time for entry in transcript.records), default=0) or time.time()
    files = dict.fromkeys(facts.changed_files()[-_WATCHED:], _UNKNOWN)
    return Checkpoint(branch=transcript.header.branch, files=files, time=ended)


def as_described(document: str, written: float, branch: str = "", head: str = "") -> Checkpoint:
    """Returns the workspace as it was when a handoff document was written."""
    found = (each for item in parse(document).items for each in mentions(item.text, item.section))
    paths = [each.path for each in found if each.claim == "present" and "/" in each.path][:_WATCHED]
    return Checkpoint(branch=branch, head=head, files=dict.fromkeys(paths, _UNKNOWN), time=written)


def _is_inherited(session: Session) -> bool:
    """Returns whether Baton has yet to run a turn in the session."""
    context = session.context
    return bool(session.header.workspace) and not (context.instructions or context.turn_end)


def _checkpoint(workspace: Path, paths: Iterable[str]) -> Checkpoint:
    branch, head = branch_and_head(str(workspace))
    newest = list(dict.fromkeys(reversed(list(paths))))[:_WATCHED][::-1]
    files = {path: _stamp(workspace / path) for path in newest if _is_inside(workspace / path, workspace)}
    return Checkpoint(branch=branch, head=head, files=files)


def _is_inside(path: Path, workspace: Path) -> bool:
    try:
        return path.resolve().is_relative_to(workspace.resolve())
    except (OSError, ValueError, RuntimeError):  # a name that no file can have, or a loop of links
        return False


def _state(checkpoint: Checkpoint) -> object:
    return checkpoint.branch, checkpoint.head, checkpoint.files


def _touched(entries: Iterable[Entry]) -> Iterable[str]:
    actions = (
        action_of(call) for entry in entries if isinstance(entry, AssistantMessage) for call in entry.calls
    )
    for action in actions:
        if action.kind in ("read", "change"):
            yield from (*action.paths, *(change.path for change in action.changes))


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
        if not path.is_file():
            return "folder"
        if status.st_size > _HASHED_BYTES:
            return f"{status.st_size}-{status.st_mtime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    except OSError:
        return ""


def _differs(earlier: Checkpoint, workspace: Path, path: str, stamp: str) -> bool:
    if earlier.files[path] != _UNKNOWN:
        return earlier.files[path] != stamp
    return stamp != "folder" and (workspace / path).stat().st_mtime > earlier.time + _CLOCK_SLACK
