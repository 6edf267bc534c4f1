"""A turn's snapshots: one before its first change and one after its last, with who changed what in between.

The workspace is shared with the user and with other sessions. So while a turn's snapshots are open, its
session holds a lock by which the others know of it, and any Baton adds the user's saves to a list there.
"""

import asyncio
import json
import logging
import os
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from baton_ls.agent.ports import Diff
from baton_ls.agent.runner import BeforeChange
from baton_ls.agent.snapshots.repository import Repository
from baton_ls.agent.snapshots.store import Difference, Snapshots
from baton_ls.agent.textfiles import is_same_text
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, write_private
from baton_ls.host.events import Notice
from baton_ls.host.host import LiveSession
from baton_ls.session.actions import action_of
from baton_ls.session.entries import Action, AssistantMessage, Entry, Snapshot, ToolResult, UserMessage
from baton_ls.session.store import Store
from baton_ls.session.stored import session_path
from baton_ls.waiting import uninterrupted

if TYPE_CHECKING:
    from filelock import BaseFileLock

log = logging.getLogger(__name__)

_PATIENCE = 3  # seconds that a snapshot may take before the user is told why they wait
_CLOCK_SLACK = 0.02  # seconds by which a file's time may lag behind the clock
_LATE = "The agent began before the workspace was copied, so rewind may miss this turn's first changes"
_SAVES = "saves.jsonl"
_NOT_OURS = "another Baton session edited it"


@asynccontextmanager
async def recording(live: LiveSession) -> AsyncIterator[BeforeChange]:
    """Goes around a turn, and gives its `before_change`. A snapshot that fails never fails the turn."""
    recorder = _Recorder(live)
    try:
        yield recorder.before_change
    finally:
        await uninterrupted(recorder.finish())


def note_save(path: str) -> None:
    """Tells each turn that is changing files, in any process, that the user has saved this one. It blocks."""
    for saves in artifacts_folder("").glob(f"*/{_SAVES}"):
        with suppress(OSError):
            if _is_at_work(saves.parent.name):
                with saves.open("a", encoding="ascii") as file:
                    file.write(json.dumps(os.path.realpath(path)) + "\n")


@dataclass(slots=True)
class Effects:
    """What the calls in a stretch of a log may have done to files."""

    edited: set[Path] = field(default_factory=set)  # real paths
    ran_commands: bool = False

    @classmethod
    def of(cls, entries: Iterable[Entry], root: Path, since: float = 0) -> "Effects":
        """Returns the effects of the calls that ended after `since`, or have not ended yet. It blocks."""
        actions: list[Action | None] = []
        places: dict[str, int] = {}
        for entry in entries:
            for call in entry.calls if isinstance(entry, AssistantMessage) else ():
                places[call.id] = len(actions)
                actions.append(action_of(call))
            if isinstance(entry, ToolResult) and (at := places.pop(entry.call_id, None)) is not None:
                failed_edit = entry.is_error and (action := actions[at]) and action.kind == "change"
                if failed_edit or entry.outcome in ("refused", "not_run") or entry.time < since:
                    actions[at] = None
        made = list(filter(None, actions))
        names = (name for each in made if each.kind == "change" for name in each.paths)
        edited = {Path(os.path.realpath(root / os.path.expanduser(name))) for name in names}  # noqa: PTH111 (it never raises)
        return cls(edited, any(each.kind in ("shell", "poll", "agent", "other") for each in made))


class _Recorder:
    def __init__(self, live: LiveSession) -> None:
        self._live = live
        self._hosted = False  # a hosted agent has had a part in the turn; it may take over at any point
        self._opening: Snapshot | None = None
        self._opened, self._prompt_id = 0.0, 0  # when the opening snapshot was begun, and for which prompt
        self._call_began = 0.0  # the newest call that may change files
        self._idle: list[tuple[float, float]] = []  # the times between such calls
        self._mixed: set[Path] = set()  # files that the user had changed when the agent edited them
        self._work: asyncio.Task[None] | None = None
        self._securing: asyncio.Task[None] | None = None
        self._at_work = ExitStack()
        self._saves = artifacts_folder(live.id) / _SAVES
        self._abandon = threading.Event()
        self._off = not live.host.settings.agent.snapshots

    async def before_change(self, edit: Diff | None = None, /) -> None:
        """Waits for the turn's first snapshot. Cancelling the wait leaves the snapshot running."""
        self._hosted |= bool(self._live.agent_status)
        if not self._work or self._work.done():
            self._work = asyncio.create_task(self._guarded(self._open))
        self._securing = self._securing or asyncio.create_task(self._secure(self._work))
        # An edit cannot harm the user's repository, so only a command waits for what is borrowed from it.
        needed = [self._work] if edit else [self._work, self._securing]
        if (await asyncio.wait(needed, timeout=_PATIENCE))[1]:
            self._live.emit(Notice("info", "Copying the workspace's files, so that turns can be rewound…"))
        await asyncio.wait(needed)
        self._end_idle_time()
        if edit and not self._off and await asyncio.to_thread(self._takes_users_text, edit):
            self._mixed.add(edit.path)
        self._call_began = time.time()

    async def finish(self) -> None:
        if not (self._work and self._securing):
            return
        self._abandon.set()
        try:
            await asyncio.gather(self._work, self._securing)
            await self._guarded(self._close)
        finally:
            await asyncio.to_thread(self._at_work.close)
        try:
            if self._opening:
                await asyncio.to_thread(lambda: Snapshots(self._live.workspace).tidy())
        except BatonError as error:
            log.warning("The snapshots were not packed: %s", error)

    async def _secure(self, opening: Awaitable[None]) -> None:
        def secure() -> list[Snapshot]:
            if self._opening:
                Snapshots(self._live.workspace).secure(self._opening.commit)
            return []

        await opening
        await self._guarded(secure)

    async def _guarded(self, step: Callable[[], list[Snapshot]]) -> None:
        try:
            began = self._live.session.context.last_id
            if not self._off and (entries := await asyncio.to_thread(step)):
                results = [e.id for e in self._live.session.context.entries if isinstance(e, ToolResult)]
                if self._hosted and max(results, default=0) > began:
                    self._live.warn_once(_LATE)
                await self._live.append(*entries)
        except (BatonError, OSError) as error:
            self._off = True
            # Baton's own loop has changed nothing if it was stopped while it waited for the first snapshot.
            if self._opening or self._hosted or not self._abandon.is_set():
                self._live.warn_once(f"Rewind cannot put back this turn's files: {error}")

    def _open(self) -> list[Snapshot]:
        """Takes the snapshot before a change.

        A steering message can be gone back to, so it starts a new pair.
        """
        session = self._live.session
        (prompt,) = session.store.of_type(UserMessage, 1)
        if self._opening and self._opening.id > prompt.id:
            return []
        began, ended = time.time(), self._close()
        write_private(self._saves, "")
        if ended:
            commit = ended[0].commit
        else:
            self._at_work.callback(self._saves.unlink, missing_ok=True)
            self._at_work.enter_context(_work_lock(session.id))
            commit = Snapshots(self._live.workspace).take(session.id, self._abandon)
        self._opening, self._opened, self._prompt_id = Snapshot(commit=commit), began, prompt.id
        self._call_began, self._idle, self._mixed = 0.0, [], set()
        return [*ended, self._opening]

    def _close(self) -> list[Snapshot]:
        if not (opening := self._opening):
            return []
        store = Snapshots(self._live.workspace)
        commit = store.take(self._live.id)
        self._end_idle_time()
        changed = store.difference(opening.commit, commit)
        others = self._by_others(store, changed, commit) if changed else {}
        files = [
            name
            for name in changed
            if not _changed_within(store.root / name, self._idle) and others.get(name) != _NOT_OURS
        ]
        mixed = [name for name in files if store.root / name in self._mixed]
        return [Snapshot(commit=commit, since=opening.commit, files=files, mixed=mixed, others=others)]

    def _by_others(self, store: Snapshots, changed: Difference, commit: str) -> dict[str, str]:
        """Returns the changed files that may hold what the agent did not write, each with the reason."""
        own, found = Effects.of(self._live.session.store.entries(self._prompt_id), store.root), {}
        saved = {Path(json.loads(line)) for line in self._saves.read_bytes().split(b"\n")[:-1]}
        paths = {store.root / name for name in changed}
        edited, touched = _by_other_sessions(store, self._live.id, self._opened, commit, paths)
        displaced = {old.blob for old, _ in changed.values() if old}
        for name, (_, new) in changed.items():
            path = store.root / name
            if path in saved:
                found[name] = "you saved it in the editor during the turn"
            elif path in own.edited:
                if path in edited:
                    found[name] = "another Baton session edited it too"
            elif path in edited:
                found[name] = _NOT_OURS
            elif path in touched:
                found[name] = "it changed while another Baton session ran a command"
            elif new and new.blob not in displaced and _is_older(path, self._opened):
                found[name] = "older than the turn, so it may have been moved here and be the only copy"
        return found

    def _end_idle_time(self) -> None:
        """Records the time since the last call as idle.

        A hosted agent may work unannounced, so it never is.
        """
        if self._call_began and not self._hosted:
            results = (each for each in self._live.session.context.entries if isinstance(each, ToolResult))
            ended = next((each.time for each in results if each.time >= self._call_began), time.time())
            self._idle.append((ended, time.time() - _CLOCK_SLACK))

    def _takes_users_text(self, edit: Diff) -> bool:
        with suppress(OSError):
            return _changed_within(edit.path, self._idle) or not is_same_text(
                edit.old, edit.path.read_bytes()
            )
        return False


def _by_other_sessions(
    store: Snapshots, own_id: str, since: float, now: str, changed: set[Path]
) -> tuple[set[Path], set[Path]]:
    """Returns the files that others have edited since then, and those that their commands may have hit."""
    edited: set[Path] = set()
    touched: set[Path] = set()
    # A session that was started in a folder above or below this one has a store of its own.
    for root, session_id in _sessions_at_work({each for path in changed for each in path.parents}, since):
        if session_id == own_id:
            continue
        with suppress(BatonError), closing(Store(session_path(session_id), to="read")) as other:
            marks = other.of_type(Snapshot, rewound=True)
            recent = [each for each in marks if each.time >= since] or marks[-1:] * _is_at_work(session_id)
            if not recent:
                continue
            first = [each for each in marks if not each.since and each.id <= recent[0].id][-1]
            # The call that brought about the snapshot is stored before it.
            asked = other.of_type(UserMessage, 1, before=first.id, rewound=True)
            effects = Effects.of(other.entries(asked[0].id if asked else 0, rewound=True), root, since)
            edited |= effects.edited | {root / name for each in recent for name in each.restoring}
            if not effects.ran_commands:
                continue
            if recent[-1].since or root == store.root:
                end = recent[-1].commit if recent[-1].since else now
                touched.update(root / name for name in Snapshots(root).difference(first.commit, end))
            else:  # its store has no snapshot of the present yet
                touched.update(path for path in changed if path.is_relative_to(root))
    return edited, touched


def _sessions_at_work(workspaces: set[Path], since: float) -> list[tuple[Path, str]]:
    """Returns each workspace's sessions that are changing files, or have taken a snapshot since then."""
    found = []
    for root in workspaces:
        for refs in Repository.of(root).sessions.glob("*"):
            with suppress(OSError):
                if refs.stat().st_mtime >= since - 2 or _is_at_work(refs.name):
                    found.append((root, refs.name))
    return found


def _work_lock(session_id: str) -> "BaseFileLock":
    import filelock  # a turn without changes never needs it

    return filelock.FileLock(artifacts_folder(session_id) / "changing.lock", mode=0o600, thread_local=False)


def _is_at_work(session_id: str) -> bool:
    """Returns whether the session is in a turn. Its list of saves outlasts a kill, so its lock decides."""
    if not (artifacts_folder(session_id) / _SAVES).exists():
        return False
    try:
        with _work_lock(session_id).acquire(blocking=False):
            return False
    except TimeoutError:
        return True


def _changed_within(path: Path, times: list[tuple[float, float]]) -> bool:
    try:
        info = path.lstat()
    except OSError:
        return False
    changed = info.st_mtime if sys.platform == "win32" else info.st_ctime
    return any(start < changed < end - _rounding(changed) for start, end in times)


def _is_older(path: Path, moment: float) -> bool:
    """Returns whether the file's content predates the moment.

    Moving a file keeps that time; writing does not.
    """
    try:
        written = path.lstat().st_mtime
    except OSError:
        return False
    return written < moment - _rounding(written)


def _rounding(file_time: float) -> float:
    """Returns how far the file system may have rounded a time down, which on some is two seconds."""
    return 2 if file_time.is_integer() else 0
