"""Going back to before a prompt: the files, the conversation or both.

`recording` takes a snapshot before a turn's first change and after its last. `preview` works out from those
pairs what to put back, and `apply` does it between a pair of its own, so that a rewind can be undone too.
"""

import asyncio
import os
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

from baton_ls.agent.ports import Diff
from baton_ls.agent.runner import BeforeChange
from baton_ls.agent.snapshots import Snapshots, Version
from baton_ls.agent.textfiles import TextFiles, for_showing, plain
from baton_ls.agent.visible import visible
from baton_ls.errors import BatonError
from baton_ls.host.events import Notice
from baton_ls.host.host import LiveSession
from baton_ls.host.turn import agents
from baton_ls.session.actions import action_of
from baton_ls.session.entries import Action, AssistantMessage, Rewind, Snapshot, ToolResult, UserMessage
from baton_ls.text import one_line
from baton_ls.waiting import finish, uninterrupted

_PATIENCE = 3  # seconds that a snapshot may take before the user is told why they wait
_CLOCK_SLACK = 0.02  # seconds by which a file's time may lag behind the clock
_LATE = "The agent began before the workspace was copied, so rewind may miss this turn's first changes"
_MAX_LISTED = 40  # paths under one heading
_MAX_BUFFERS = 500  # files that the editor is asked about


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str  # relative to the workspace
    conflict: str  # why it may hold the user's own work, and so is kept unless they say otherwise
    now: Version | None
    wanted: Version | None

    @property
    def action(self) -> Literal["restore", "delete", "recreate"]:
        return "delete" if not self.wanted else "restore" if self.now else "recreate"


@dataclass(frozen=True, slots=True)
class RewindPlan:
    prompt: UserMessage  # the one that it goes back to, or that the undone rewind went back to
    conversation: bool
    files: bool
    undoes: int = 0  # the rewind that it takes back
    dropped: int = 0  # how many prompts leave the conversation
    changes: list[FileChange] = field(default_factory=list)
    unrestorable: list[tuple[str, str]] = field(default_factory=list)  # each path with the reason
    ran_commands: bool = False
    done: bool = False

    @property
    def text(self) -> str:
        what = " and ".join(["files"] * self.files + ["conversation"] * self.conversation)
        verb = "Rewound" if self.done else "Rewind"
        if self.undoes:
            verb = "Undid the rewind of" if self.done else "Undo the rewind of"
        lines = [f'{verb} the {what} to before e{self.prompt.id}: "{one_line(self.prompt.text, 80)}"']
        if self.dropped > (0 if self.undoes else 1):
            turns = f"{self.dropped} prompts and their turns" if self.dropped > 1 else "1 prompt and its turn"
            lines.append(f"  leave out {turns}{', sent since the rewind' if self.undoes else ''}")
        lines += _listed("", [f"{each.action} {each.path}" for each in self.changes if not each.conflict])
        kept = [f"{each.path} ({each.conflict})" for each in self.changes if each.conflict]
        lines += _listed("Kept as they are:" if self.done else "Kept, unless you overwrite them:", kept)
        lines += _listed("Cannot be put back:", [f"{path} ({why})" for path, why in self.unrestorable])
        if self.files and not self.changes:
            lines.append("There is no file to put back.")
        if self.ran_commands:
            lines.append(
                "What commands did to git, in ignored folders or outside the workspace stays as it is."
            )
        return visible("\n".join(lines))


@asynccontextmanager
async def recording(live: LiveSession) -> AsyncIterator[BeforeChange]:
    """Goes around a turn, and gives its `before_change`. A snapshot that fails never fails the turn."""
    recorder = _Recorder(live)
    try:
        yield recorder.before_change
    finally:
        await uninterrupted(recorder.finish())


def prompts(live: LiveSession) -> list[UserMessage]:
    """Those that the session can go back to, oldest first. It blocks."""
    return live.session.store.of_type(UserMessage)


async def preview(
    live: LiveSession, prompt_id: int = 0, *, files: bool = True, conversation: bool = True
) -> RewindPlan:
    """What going back to before that prompt, or the newest, would do. It changes nothing."""
    if not (files or conversation):
        raise BatonError("There is nothing to rewind: choose the files, the conversation or both")
    known = {each.id: each for each in await asyncio.to_thread(prompts, live)}
    if not known:
        raise BatonError("This session has no prompt to go back to")
    if not (prompt := known.get(prompt_id or max(known))):
        newest = ", ".join(f"e{each}" for each in list(known)[-5:])
        raise BatonError(f"e{prompt_id} is no prompt of this session: its newest are {newest}")
    dropped = sum(each >= prompt.id for each in known) if conversation else 0
    return await _with_files(live, RewindPlan(prompt, conversation, files, dropped=dropped))


async def preview_undo(live: LiveSession) -> RewindPlan:
    """What taking back the newest rewind would do. If that hid turns, any turns since then go instead."""
    store = live.session.store
    rewinds = await asyncio.to_thread(store.of_type, Rewind, 1, rewound=True)
    prompt = await asyncio.to_thread(store.entry, rewinds[0].prompt_id if rewinds else 0, rewound=True)
    if not isinstance(prompt, UserMessage):
        raise BatonError("This session has no rewind to undo")
    (last,) = rewinds
    later = await asyncio.to_thread(prompts, live) if last.first_id else []
    dropped = sum(each.id > last.id for each in later)
    return await _with_files(live, RewindPlan(prompt, bool(last.first_id), last.files, last.id, dropped))


async def apply(live: LiveSession, plan: RewindPlan, *, overwrite: bool = False) -> RewindPlan:
    """Does what the plan showed, or nothing if that is out of date. Returns what was done."""
    live.session.require_writable()
    live.require_idle("rewind")
    async with live.hold("idle"):
        if await asyncio.to_thread(live.session.store.entry, plan.undoes or plan.prompt.id) is None:
            raise BatonError("The session has been rewound since the preview, so nothing was changed")
        if (await _with_files(live, plan)).changes != plan.changes:
            raise BatonError("Files have changed since the preview, so nothing was changed: rewind again")
        return await finish(_carry_out(live, plan, overwrite))


async def diff(live: LiveSession, plan: RewindPlan, path: str) -> Diff:
    """What the plan would do to one of its files."""
    versions = {each.path: (each.now, each.wanted) for each in plan.changes}
    return await asyncio.to_thread(lambda: _diff(Snapshots(live.workspace), path, versions))


async def turn_diff(live: LiveSession, snapshot_id: int, path: str) -> Diff:
    """What the turn that ended with this snapshot did to one file."""

    def read() -> Diff:
        entry, store = live.session.entry(snapshot_id), Snapshots(live.workspace)
        if not (isinstance(entry, Snapshot) and entry.since and store.holds([entry.since, entry.commit])):
            raise BatonError("The files of that turn are not stored any more")
        return _diff(store, path, store.difference(entry.since, entry.commit))

    return await asyncio.to_thread(read)


class _Recorder:
    """Takes a turn's snapshots, and tells the agent's changes from the user's by when they were made."""

    def __init__(self, live: LiveSession) -> None:
        self._live = live
        self._hosted = False  # a hosted agent has had a part in the turn; it may take over at any point
        self._opening: Snapshot | None = None
        self._call_began = 0.0  # the newest call that may change files
        self._idle: list[tuple[float, float]] = []  # the times between such calls
        self._mixed: set[Path] = set()  # files that the user had changed when the agent edited them
        self._work: asyncio.Task[None] | None = None
        self._abandon = threading.Event()
        self._off = not live.host.settings.agent.snapshots

    async def before_change(self, edit: Diff | None = None, /) -> None:
        """Cancelling the wait leaves the snapshot running."""
        self._hosted |= bool(self._live.agent_status)
        if not self._work or self._work.done():
            self._work = asyncio.create_task(self._guarded(self._open))
        if not (await asyncio.wait([self._work], timeout=_PATIENCE))[0]:
            self._live.emit(Notice("info", "Copying the workspace's files, so that turns can be rewound…"))
        await asyncio.shield(self._work)
        self._end_idle_time()
        if edit and not self._off and await asyncio.to_thread(self._takes_users_text, edit):
            self._mixed.add(edit.path)
        self._call_began = time.time()

    async def finish(self) -> None:
        if self._work:
            self._abandon.set()
            await self._work
            await self._guarded(self._close)

    async def _guarded(self, step: Callable[[], list[Snapshot]]) -> None:
        try:
            began = self._live.session.context.last_id
            if not self._off and (entries := await asyncio.to_thread(step)):
                results = [e.id for e in self._live.session.context.entries if isinstance(e, ToolResult)]
                if self._hosted and max(results, default=0) > began:
                    self._live.warn_once(_LATE)
                await self._live.append(*entries)
        except BatonError as error:
            self._off = True
            # Baton's own loop has changed nothing if it was stopped while it waited for the first snapshot.
            if self._opening or self._hosted or not self._abandon.is_set():
                self._live.warn_once(f"Rewind cannot put back this turn's files: {error}")

    def _open(self) -> list[Snapshot]:
        """A message that steers the turn can be gone back to, so it starts a new pair of snapshots."""
        session = self._live.session
        if self._opening and self._opening.id > session.store.of_type(UserMessage, 1)[0].id:
            return []
        closing = self._close()
        store = Snapshots(self._live.workspace)
        self._opening = Snapshot(
            commit=closing[0].commit if closing else store.take(session.id, self._abandon)
        )
        self._call_began, self._idle, self._mixed = 0.0, [], set()
        return [*closing, self._opening]

    def _close(self) -> list[Snapshot]:
        if not (opening := self._opening):
            return []
        store = Snapshots(self._live.workspace)
        commit = store.take(self._live.id)
        self._end_idle_time()
        changed = store.difference(opening.commit, commit)
        files = [name for name in changed if not _changed_within(store.root / name, self._idle)]
        mixed = [name for name in files if store.root / name in self._mixed]
        return [Snapshot(commit=commit, since=opening.commit, files=files, mixed=mixed)]

    def _end_idle_time(self) -> None:
        """A hosted agent does not always say when it is at work, so it never counts as idle."""
        if self._call_began and not self._hosted:
            results = (each for each in self._live.session.context.entries if isinstance(each, ToolResult))
            ended = next((each.time for each in results if each.time >= self._call_began), time.time())
            self._idle.append((ended, time.time() - _CLOCK_SLACK))

    def _takes_users_text(self, edit: Diff) -> bool:
        with suppress(OSError):
            return _changed_within(edit.path, self._idle) or not _is_same(edit.old, edit.path.read_bytes())
        return False


def _changed_within(path: Path, times: list[tuple[float, float]]) -> bool:
    try:
        info = path.lstat()
    except OSError:
        return False
    changed = info.st_mtime if sys.platform == "win32" else info.st_ctime
    resolution = 2 if changed.is_integer() else 0  # some file systems round down to whole seconds
    return any(start < changed < end - resolution for start, end in times)


async def _with_files(live: LiveSession, plan: RewindPlan) -> RewindPlan:
    if not plan.files:
        return plan
    plan = await asyncio.to_thread(_planned, live, plan)
    files = await asyncio.to_thread(TextFiles, live.workspace, live.host.front.editor)
    changes = list(plan.changes)
    for index, change in enumerate(changes[:_MAX_BUFFERS]):
        buffer = await files.buffer(files.root / change.path)
        if buffer is not None and await asyncio.to_thread(_is_unsaved, files.root, buffer.text or "", change):
            changes[index] = replace(change, conflict="unsaved changes in the editor")
    return replace(plan, changes=changes)


def _is_unsaved(root: Path, text: str, change: FileChange) -> bool:
    """A buffer that the editor has not reloaded since the turn holds the wanted text, and nothing new."""
    return not any(_is_same(text, Snapshots(root).content(each)) for each in (change.now, change.wanted))


def _is_same(buffer: str, saved: bytes) -> bool:
    """An editor may hide the BOM, the line ends and the last newline."""
    return plain(buffer).rstrip("\n") == plain(saved.decode(errors="replace")).rstrip("\n")


def _planned(live: LiveSession, plan: RewindPlan) -> RewindPlan:
    store, marks = Snapshots(live.workspace), _snapshots_since(live, plan)
    history, changes = _FileHistory(), []
    if marks:
        if not store.holds(each.commit for each in marks):
            raise BatonError("The files of that turn are not stored any more: rewind the conversation alone")
        now = Snapshot(commit=store.take(live.id))
        by_rewinds = {each.id - 1 for each in live.session.store.of_type(Rewind, rewound=True)}
        for opening, following in pairwise([*marks, now]):
            if not opening.since:
                history.add(store, opening, following, following.id in by_rewinds)
        changes = history.changes(store, now.commit)
    edited, ran_commands = _calls_since(live, plan, store.root)
    lost = {path: why for path, why in edited.items() if path not in history.wanted} | history.lost
    return replace(plan, changes=changes, unrestorable=sorted(lost.items()), ran_commands=ran_commands)


@dataclass(slots=True)
class _FileHistory:
    """What a run of turns did to each file, by its path."""

    wanted: dict[str, Version | None] = field(default_factory=dict)  # as the first turn found it
    left: dict[str, Version | None] = field(default_factory=dict)  # as the last turn left it
    conflicts: dict[str, str] = field(default_factory=dict)
    lost: dict[str, str] = field(default_factory=dict)  # why no snapshot has it

    def add(self, store: Snapshots, opening: Snapshot, following: Snapshot, by_rewind: bool) -> None:
        """`following` closes the turn, unless a crash left it open."""
        before, after = store.left_out(opening.commit), store.left_out(following.commit)
        own = set(following.files)
        for path, (old, new) in store.difference(opening.commit, following.commit).items():
            if not old and _is_among(path, before):  # it was there but not copied, so it must not be deleted
                continue
            if not following.since:
                self.conflicts[path] = "changed during or after a turn that was cut short"
            elif path not in own and not by_rewind:
                self.conflicts[path] = "changed while none of the agent's calls was running"
            elif path in following.mixed:
                self.conflicts[path] = "you had changed it too when the agent edited it"
            elif self.left.get(path, old) != old:
                self.conflicts[path] = "changed between two turns"
            self.wanted.setdefault(path, old)
            self.left[path] = new
        for path in before.keys() | after.keys():
            # Nearly every test run makes a cache folder, and nobody misses it.
            if before.get(path) != after.get(path) and not path.endswith(("cache/", "cache__/")):
                self.lost[path] = "ignored or too large"

    def changes(self, store: Snapshots, now: str) -> list[FileChange]:
        present, uncopied, changes = store.versions(now, self.wanted), store.left_out(now), []
        for path, version in sorted(self.wanted.items()):
            current = present.get(path)
            if not current and _is_among(path, uncopied):  # overwriting it could not be undone
                self.lost[path] = "now ignored or too large"
            elif current != version:
                conflict = "changed since" if current != self.left[path] else self.conflicts.get(path, "")
                changes.append(FileChange(path, conflict, current, version))
        return changes


def _snapshots_since(live: LiveSession, plan: RewindPlan) -> list[Snapshot]:
    """Those of rewound turns and of rewinds count too, since each tells of a change to the files."""
    marks = live.session.store.of_type(Snapshot, rewound=True)
    if not plan.undoes:
        return [each for each in marks if each.id > plan.prompt.id]
    # A rewind that changed files is stored right after its pair of snapshots.
    own = [each for each in marks if each.id < plan.undoes][-2:]
    own = own if own and own[-1].id == plan.undoes - 1 else []
    return own + [each for each in marks if each.id > plan.undoes and plan.conversation]


def _calls_since(live: LiveSession, plan: RewindPlan, root: Path) -> tuple[dict[str, str], bool]:
    """The files that tools changed, each with why no snapshot might have it, and whether a command ran."""
    actions: dict[str, Action] = {}
    edited, ran_commands = {}, False
    for entry in () if plan.undoes else live.session.entries(plan.prompt.id):
        if isinstance(entry, AssistantMessage):
            actions |= {call.id: action_of(call) for call in entry.calls}
        elif isinstance(entry, ToolResult) and (action := actions.get(entry.call_id)):
            ran_commands |= action.kind == "shell" and entry.outcome not in ("refused", "not_run")
            for name in action.paths if action.kind == "change" and not entry.is_error else ():
                path = Path(os.path.realpath(root / os.path.expanduser(name)))  # noqa: PTH111 (it never raises)
                if not path.is_relative_to(root):
                    edited[str(path)] = "outside the workspace"
                elif os.path.lexists(path):
                    edited[path.relative_to(root).as_posix()] = "no copy from before the change"
    return edited, ran_commands


def _is_among(path: str, left_out: dict[str, str]) -> bool:
    return path in left_out or any(f"{folder.as_posix()}/" in left_out for folder in Path(path).parents)


async def _carry_out(live: LiveSession, plan: RewindPlan, overwrite: bool) -> RewindPlan:
    changes = [replace(each, conflict="") for each in plan.changes] if overwrite else plan.changes
    failed: dict[str, str] = {}
    closing = []
    if plan.conversation:
        await agents.detach(live)
    if wanted := {each.path: each.wanted for each in changes if not each.conflict}:
        store = await asyncio.to_thread(Snapshots, live.workspace)
        # This is stored first, so that no crash can lose what is about to be overwritten.
        await live.append(opening := Snapshot(commit=await asyncio.to_thread(store.take, live.id)))
        failed = await asyncio.to_thread(store.restore, wanted)
        commit = await asyncio.to_thread(store.take, live.id)
        closing = [Snapshot(commit=commit, since=opening.commit)]  # with files, it would be shown as a turn's
    first_id = (plan.undoes or plan.prompt.id) if plan.conversation else 0
    rewind = Rewind(first_id=first_id, undoes=plan.undoes, prompt_id=plan.prompt.id, files=plan.files)
    await live.append(*closing, rewind)
    changes = [each for each in changes if each.path not in failed]
    return replace(plan, changes=changes, unrestorable=[*plan.unrestorable, *failed.items()], done=True)


def _diff(store: Snapshots, path: str, versions: dict[str, tuple[Version | None, Version | None]]) -> Diff:
    if path not in versions:
        raise BatonError(f"{path} is not among the changed files")
    old, new = map(store.content, versions[path])
    if b"\0" in old or b"\0" in new:
        raise BatonError(f"{path} is binary, so its change cannot be shown")
    return for_showing(Diff(store.root / path, old.decode(errors="replace"), new.decode(errors="replace")))


def _listed(heading: str, items: list[str]) -> list[str]:
    more = [f"and {len(items) - _MAX_LISTED:,} more"] if len(items) > _MAX_LISTED else []
    lines = [f"  {item}" for item in (*items[:_MAX_LISTED], *more)]
    return [heading, *lines] if heading and lines else lines
