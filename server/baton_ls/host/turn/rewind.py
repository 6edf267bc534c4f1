"""Going back to before a prompt: the files, the conversation or both.

`preview` works out what to put back from the snapshots that `recording.py` took around each turn. `apply`
stores the way back before it touches a file, so that a rewind can be undone even if it was killed.
"""

import asyncio
import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count, dropwhile, takewhile, zip_longest
from pathlib import Path
from typing import Literal

from baton_ls.agent.ports import Diff
from baton_ls.agent.snapshots.listing import ALWAYS_IGNORED, PARTIAL
from baton_ls.agent.snapshots.restoring import require_writable, restore, roll_back
from baton_ls.agent.snapshots.store import Difference, Snapshots, Version
from baton_ls.agent.textfiles import TextFile, TextFiles, for_showing, is_same_text
from baton_ls.agent.visible import visible
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, write_private
from baton_ls.host.events import Notice
from baton_ls.host.host import LiveSession
from baton_ls.host.turn import agents
from baton_ls.host.turn.recording import Effects
from baton_ls.session.entries import Rewind, Snapshot, UserMessage
from baton_ls.session.store import EVERY_ID, Store
from baton_ls.text import one_line, well_formed
from baton_ls.waiting import finish

_MAX_LISTED = 40  # lines under one heading
_MAX_BUFFERS = 500  # files that the editor is asked about
_BESIDE = ".unsaved"
# Tools make these folders again, and nobody misses them.
_DISPOSABLE = ("cache/", *ALWAYS_IGNORED)


@dataclass(frozen=True, slots=True)
class RewindChoice:
    """What the user asks for."""

    entry: int = 0  # the prompt to go back to; by default the newest
    files: bool = True
    conversation: bool = True
    undo: bool = False  # take back the newest rewind instead
    overwrite: bool = False


_NEWEST = RewindChoice()


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str  # relative to the workspace
    conflict: (
        str  # why it may hold what the agent did not write, and so is kept unless the user overwrites it
    )
    now: Version | None
    wanted: Version | None
    unsaved: TextFile | None = None

    @property
    def action(self) -> Literal["restore", "delete", "recreate"]:
        return "delete" if not self.wanted else "restore" if self.now else "recreate"


@dataclass(frozen=True, slots=True, kw_only=True)
class RewindPlan(RewindChoice):
    """A choice, with what it would do."""

    prompt: UserMessage  # the one that it goes back to, or that the undone rewind went back to
    undoes: int = 0  # the rewind that it takes back
    is_redo: bool = False  # what it takes back was an undo
    dropped: list[UserMessage] = field(default_factory=list)  # the prompts that leave the conversation
    changes: list[FileChange] = field(default_factory=list)
    unrestorable: list[tuple[str, str]] = field(default_factory=list)  # each path with the reason
    ran_commands: bool = False
    now: str = ""  # the snapshot that it was worked out from
    done: bool = False

    @property
    def digest(self) -> str:
        """A hash that differs whenever the plan would do anything else."""
        turns = (self.prompt.id, self.undoes, self.files, [each.id for each in self.dropped])
        return hashlib.sha256(ascii((turns, self.changes)).encode()).hexdigest()[:16]

    @property
    def turns(self) -> str:
        """A sentence on what leaves the conversation. It is empty when nothing does."""
        number = len(self.dropped)
        turns = "1 turn" if number == 1 else f"{number} turns"
        since = ", made since the rewind," if self.undoes and not self.is_redo else ""
        leave = "left" if self.done else "leaves" if number == 1 else "leave"
        return f"{turns}{since} {leave} the conversation" if number else ""

    @property
    def text(self) -> str:
        what = " and ".join(["files"] * self.files + ["conversation"] * self.conversation)
        verb = "Rewound" if self.done else "Rewind"
        if self.undoes:
            verb = f"{'Re' if self.is_redo else 'Un'}{'did' if self.done else 'do'} the rewind of"
        lines = [f'{verb} the {what} to before e{self.prompt.id}: "{one_line(self.prompt.text, 80)}"']
        lines += _listed("", [f"{each.action} {each.path}" for each in self.changes if not each.conflict])
        doubtful = [each for each in self.changes if each.conflict]
        if self.overwrite:
            lines += _listed("Overwritten:", [f"{c.action} {c.path} ({c.conflict})" for c in doubtful])
        else:
            heading = "Kept as they are:" if self.done else "Kept, unless you overwrite them:"
            lines += _listed(heading, [f"{each.path} ({each.conflict})" for each in doubtful])
        lines += _listed("Cannot be put back:", [f"{path} ({why})" for path, why in self.unrestorable])
        if self.files and not self.changes:
            lines.append("There is no file to put back.")
        lines += _listed(f"{self.turns}:", [f"e{each.id} {one_line(each.text, 70)}" for each in self.dropped])
        if self.ran_commands:
            lines.append(
                "What commands did to git, in ignored folders or outside the workspace stays as it is."
            )
        return visible("\n".join(lines))


def prompts(live: LiveSession) -> list[UserMessage]:
    """Returns those that the session can go back to, oldest first. It blocks."""
    return live.session.store.of_type(UserMessage)


async def preview(live: LiveSession, choice: RewindChoice = _NEWEST) -> RewindPlan:
    """Returns what the rewind would do, and changes nothing."""
    plan = await asyncio.to_thread(_plan_undo if choice.undo else _plan_rewind, live, choice)
    files = await asyncio.to_thread(TextFiles, live.workspace, live.host.front.editor)
    for index, change in enumerate(plan.changes[:_MAX_BUFFERS]):
        buffer = await files.buffer(files.root / change.path)
        if buffer is not None and await asyncio.to_thread(_is_unsaved, files.root, buffer.text or "", change):
            conflict = ", and ".join(filter(None, [change.conflict, "unsaved changes in the editor"]))
            plan.changes[index] = replace(change, conflict=conflict, unsaved=buffer)
    return plan


async def apply(live: LiveSession, choice: RewindChoice, shown: str = "") -> RewindPlan:
    """Does all of the rewind or nothing. `shown` is the digest of the plan that the user has agreed to."""
    live.session.require_writable()
    live.require_idle("rewind")
    async with live.hold("idle"):
        plan = await preview(live, choice)
        if shown and shown != plan.digest:
            raise BatonError(
                "Nothing was rewound, as files or turns have changed since the preview: look again"
            )
        return await finish(_carry_out(live, plan))


async def show(live: LiveSession, choice: RewindChoice) -> RewindPlan:
    """Previews a rewind for a chat, where the user agrees by a message that has no digest."""
    plan = await preview(live, choice)
    await asyncio.to_thread(write_private, _shown_file(live), f"{choice}\n{plan.digest}")
    return plan


async def apply_as_shown(live: LiveSession, choice: RewindChoice) -> RewindPlan:
    path = _shown_file(live)
    asked, _, digest = (await asyncio.to_thread(lambda: path.read_text() if path.exists() else "")).partition(
        "\n"
    )
    done = await apply(live, choice, digest if asked == str(choice) else "")
    await asyncio.to_thread(path.unlink, missing_ok=True)
    return done


def _shown_file(live: LiveSession) -> Path:
    return artifacts_folder(live.id) / "rewind-shown.txt"


async def diff(live: LiveSession, choice: RewindChoice, path: str) -> Diff:
    """Returns what the rewind would do to one of its files."""
    versions = {each.path: (each.now, each.wanted) for each in (await preview(live, choice)).changes}
    return await asyncio.to_thread(lambda: _diff(Snapshots(live.workspace), path, versions))


async def turn_diff(live: LiveSession, snapshot_id: int, path: str) -> Diff:
    """Returns what the turn that ended with this snapshot did to one file."""

    def read() -> Diff:
        entry, store = live.session.entry(snapshot_id), Snapshots(live.workspace)
        if not (isinstance(entry, Snapshot) and entry.since and store.holds([entry.since, entry.commit])):
            raise BatonError("The files of that turn are not stored any more")
        return _diff(store, path, store.difference(entry.since, entry.commit))

    return await asyncio.to_thread(read)


@dataclass(frozen=True, slots=True)
class _Step:
    """One change to the workspace, by a turn or by a rewind. Rewound ones count too, since they happened."""

    opening: Snapshot
    following: Snapshot | None  # it closes a turn's step, unless a crash left that open
    by_rewind: bool


def _steps(log: Store) -> list[_Step]:
    marks = log.of_type(Snapshot, rewound=True)
    # In format 2 a rewind names no files, and is stored right after a pair of snapshots.
    closed_by_rewinds = {each.id - 1 for each in log.of_type(Rewind, rewound=True)}
    return [
        _Step(each, after, bool(each.restoring or (after and after.since and after.id in closed_by_rewinds)))
        for each, after in zip_longest(marks, marks[1:])
        if not each.since
    ]


def _plan_rewind(live: LiveSession, choice: RewindChoice) -> RewindPlan:
    if not (choice.files or choice.conversation):
        raise BatonError("There is nothing to rewind: choose the files, the conversation or both")
    if not (known := {each.id: each for each in prompts(live)}):
        raise BatonError("This session has no prompt to go back to")
    if not (prompt := known.get(choice.entry or max(known))):
        newest = ", ".join(f"e{each}" for each in list(known)[-5:])
        raise BatonError(f"e{choice.entry} is no prompt of this session: its newest are {newest}")
    plan = RewindPlan(
        entry=prompt.id,
        prompt=prompt,
        conversation=choice.conversation,
        files=choice.files,
        overwrite=choice.overwrite,
        dropped=[each for each in known.values() if each.id >= prompt.id and choice.conversation],
    )
    steps = [each for each in _steps(live.session.store) if each.opening.id > prompt.id]
    return _with_files(live, plan, [], steps)


def _plan_undo(live: LiveSession, choice: RewindChoice) -> RewindPlan:
    """Plans an undo. An attempt that was cut short counts as part of the rewind or undo that finished it."""
    log = live.session.store
    steps, rewinds = _steps(log), log.of_type(Rewind, rewound=True)

    def attempts(after: int, before: int, undoes: int) -> list[_Step]:
        between = [each for each in steps if after < each.opening.id < before]
        newest_first = dropwhile(lambda step: not step.by_rewind, reversed(between))
        together = takewhile(lambda step: step.by_rewind, newest_first)
        return [each for each in together if each.opening.undoes == undoes or not each.opening.restoring][
            ::-1
        ]

    def is_undo(rewind: Rewind) -> bool:
        return bool(rewind.undoes) and not any(each.id == rewind.undoes and is_undo(each) for each in rewinds)

    def plan(undone: Rewind, own: list[_Step]) -> RewindPlan:
        if not isinstance(prompt := log.entry(undone.prompt_id, rewound=True), UserMessage):
            raise BatonError("This session has no rewind to undo")
        talk = bool(undone.first_id)
        dropped = [
            each
            for each in (prompts(live) if talk else [])
            if each.id > undone.id or not log.entry(each.id, undone.id - 1)
        ]
        later = [each for each in steps if each.opening.id > undone.id and (talk or each.by_rewind)]
        bare = RewindPlan(
            undo=True,
            prompt=prompt,
            conversation=talk,
            files=undone.files,
            overwrite=choice.overwrite,
            undoes=undone.id,
            is_redo=is_undo(undone),
            dropped=dropped,
        )
        return _with_files(live, bare, own, [each for each in later if each not in own])

    last = rewinds[-1] if rewinds else Rewind()
    if cut_short := attempts(last.id, EVERY_ID, 0):
        first = cut_short[0].opening
        partial = plan(Rewind(id=first.id, prompt_id=first.prompt_id, files=True), cut_short)
        if partial.changes:
            return partial
    previous = max((each.id for each in rewinds[:-1] if each.files), default=0)
    return plan(last, attempts(previous, last.id, last.undoes))


def _with_files(live: LiveSession, plan: RewindPlan, undone: list[_Step], steps: list[_Step]) -> RewindPlan:
    if not plan.files:
        return plan
    store = Snapshots(live.workspace)
    effects = Effects.of(live.session.store.entries(plan.undoes or plan.prompt.id), store.root)
    history = _FileHistory(store, effects.edited)
    if undone or steps:
        marks = (mark for step in (*undone, *steps) for mark in (step.opening, step.following) if mark)
        if not store.holds(mark.commit for mark in marks):
            raise BatonError("The files of that turn are not stored any more: rewind the conversation alone")
        now = Snapshot(commit=store.take(live.id))
        for step in undone:
            history.undo(step)
        for step in steps:
            history.add(step, step.following or now)
        plan = replace(plan, changes=history.changes(now.commit), now=now.commit)
    lost = {}
    for path in effects.edited:
        if not path.is_relative_to(store.root):
            lost[str(path)] = "outside the workspace"
        elif (name := path.relative_to(store.root).as_posix()) not in history.wanted and os.path.lexists(
            path
        ):
            lost[name] = "no copy from before the change"
    return replace(
        plan, unrestorable=sorted((lost | history.lost).items()), ran_commands=effects.ran_commands
    )


class _FileHistory:
    """What a run of steps did to each file, by its path."""

    def __init__(self, store: Snapshots, edited: set[Path]) -> None:
        self._store, self._edited = store, edited
        self.wanted: dict[str, Version | None] = {}  # as the first step found it
        self.lost: dict[str, str] = {}  # why no snapshot has it
        self._left: dict[str, set[Version | None]] = {}  # as the last step may have left it
        self._conflicts: dict[str, str] = {}
        self._first = ""  # the snapshot before the first turn

    def undo(self, step: _Step) -> None:
        """Adds an attempt at the rewind that is taken back. What the user wrote between two attempts wins."""
        for path, (old, new) in self._by_rewind(step).items():
            if old not in self._left.get(path, ()):
                self.wanted[path] = old
            self._left[path] = {old, new}

    def add(self, step: _Step, following: Snapshot) -> None:
        changes = self._by_rewind(step) if step.by_rewind else self._by_turn(step.opening, following)
        for path, (old, new) in changes.items():
            if step.by_rewind and path.endswith(_BESIDE):
                continue  # it was never on disk, and only an undo brings it there
            if old not in self._left.get(path, {old}):
                self._conflicts[path] = "changed between two turns"
            self.wanted.setdefault(path, old)
            self._left[path] = {old, new} if step.by_rewind else {new}  # a rewind may not have got that far

    def _by_rewind(self, step: _Step) -> Difference:
        opening = step.opening
        if step.following and not opening.restoring:
            return self._store.difference(opening.commit, step.following.commit)
        found = self._store.versions(opening.commit, opening.restoring)
        goals = opening.restoring.items()
        return {
            path: (found.get(path), Version(goal[:6], goal[7:]) if goal else None) for path, goal in goals
        }

    def _by_turn(self, opening: Snapshot, following: Snapshot) -> Difference:
        store, self._first = self._store, self._first or opening.commit
        before, after = store.left_out(opening.commit), store.left_out(following.commit)
        for path in before.keys() | after.keys():
            if before.get(path) != after.get(path) and not path.endswith(_DISPOSABLE):
                self.lost[path] = "ignored or too large"
        changes = store.difference(opening.commit, following.commit)
        # A file that was there but not copied must not be deleted, nor one that a command made out of it.
        uncovered = {path for path, (old, _) in changes.items() if not old and _is_among(path, before)}
        still_there = {name for path in uncovered for name in _with_folders(path)}
        gone = sorted(
            path
            for path in before.keys() - after.keys() - still_there
            if not (path.endswith(_DISPOSABLE) or _is_among(path, after))
        )
        own = set(following.files)
        for path in changes.keys() - uncovered:
            if not following.since:
                self._conflicts[path] = "changed during or after a turn that was cut short"
            elif path in following.others:
                self._conflicts[path] = following.others[path]
            elif path not in own:
                self._conflicts[path] = "changed while none of the agent's calls was running"
            elif path in following.mixed:
                self._conflicts[path] = "you had changed it too when the agent edited it"
        if gone:
            self._keep_new_files(changes, f"it may be all that is left of {gone[0]}, which is gone")
        return {path: versions for path, versions in changes.items() if path not in uncovered}

    def _keep_new_files(self, changes: Difference, reason: str) -> None:
        """Keeps the files that commands made in this turn or an earlier one, as any may be a copy."""
        at_first = {path: old for path, (old, _) in changes.items()} | self.wanted
        for path, old in at_first.items():
            if not old and self._store.root / path not in self._edited:
                self._conflicts.setdefault(path, reason)

    def changes(self, now: str) -> list[FileChange]:
        present, uncopied, changes = self._store.versions(now, self.wanted), self._store.left_out(now), []
        for path, version in sorted(self.wanted.items()):
            current = present.get(path)
            if not current and _is_among(path, uncopied):  # overwriting it could not be undone
                self.lost[path] = "now ignored or too large"
            elif current != version and well_formed(path) != path:  # the log could not name it for an undo
                self.lost[well_formed(path)] = "its name is not UTF-8"
            elif current != version:
                conflict = self._conflicts.get(path, "") if current in self._left[path] else "changed since"
                changes.append(FileChange(path, conflict, current, version))
        # The file that it was moved from stays as it is, so this one is the last with that content.
        sources = {each.wanted.blob: each.path for each in changes if each.conflict and each.wanted}
        for index, each in enumerate(changes):
            if each.now and not each.conflict and (source := sources.get(each.now.blob)):
                changes[index] = replace(each, conflict=f"it holds what {source} held before")
        return self._without_blocked(self._without_renamed(changes))

    def _without_blocked(self, changes: list[FileChange]) -> list[FileChange]:
        """Drops each missing file whose place is taken by something that the rewind does not delete."""
        root, free = self._store.root, []
        deleted = {root / each.path: each for each in changes if not each.wanted}
        for each in changes:
            obstacles = [] if each.now else _in_the_way(root / each.path, root)
            if not all(path in deleted for path in obstacles):
                self.lost[each.path] = "something else is now in its place"
            elif kept := next((deleted[path] for path in obstacles if deleted[path].conflict), None):
                free.append(replace(each, conflict=f"{kept.path} is in its way"))
            else:
                free.append(each)
        return free

    def _without_renamed(self, changes: list[FileChange]) -> list[FileChange]:
        """Drops new files that are old ones in other letter case, on a disk that ignores case."""
        new = {each.path.casefold(): each.path for each in changes if not each.wanted}
        recreated = {each.path for each in changes if not each.now}
        for old in self._store.paths(self._first) if new and self._first else ():
            if (name := new.get(old.casefold(), old)) != old and old not in recreated:
                with suppress(OSError):
                    if (self._store.root / name).samefile(self._store.root / old):
                        self.lost[name] = f"it is {old} in other letter case"
                        changes = [each for each in changes if each.path != name]
        return changes


def _in_the_way(path: Path, root: Path) -> list[Path]:
    """Returns the files that must go before a missing file can be written."""
    above = [root / each for each in path.relative_to(root).parents[:-1]]
    if files := [each for each in above if each.is_symlink() or each.is_file()]:
        return files[-1:]
    return [each for each in path.rglob("*") if each.is_symlink() or not each.is_dir()]


def _is_among(path: str, left_out: dict[str, str]) -> bool:
    return any(name in left_out for name in _with_folders(path))


def _with_folders(path: str) -> list[str]:
    """Returns the path and the folders above it, each ending in a slash as a snapshot names them."""
    return [path, *(f"{folder.as_posix()}/" for folder in Path(path).parents)]


def _is_unsaved(root: Path, text: str, change: FileChange) -> bool:
    """Returns whether a buffer has text of its own.

    One that still shows the text before the turn has none.
    """
    return not any(is_same_text(text, each) for each in Snapshots(root).contents(change.now, change.wanted))


async def _carry_out(live: LiveSession, plan: RewindPlan) -> RewindPlan:
    chosen = [each for each in plan.changes if plan.overwrite or not each.conflict]
    changes = {each.path: (each.now, each.wanted) for each in chosen}
    store = await asyncio.to_thread(Snapshots, live.workspace)
    if plan.conversation:
        await agents.detach(live)
    if changes:
        await live.append(await asyncio.to_thread(_way_back, live, store, plan, chosen))
        await asyncio.to_thread(restore, store, changes)
    first_id = (plan.undoes or plan.prompt.id) if plan.conversation else 0
    try:
        await live.append(
            Rewind(first_id=first_id, undoes=plan.undoes, prompt_id=plan.prompt.id, files=plan.files)
        )
    except BatonError as error:
        await asyncio.to_thread(roll_back, store, changes, error)
    for each in chosen:
        if each.unsaved and each.unsaved.buffer:
            try:
                await live.host.front.editor.revert(each.unsaved.buffer, each.unsaved.text or "")
            except BatonError as error:
                live.emit(
                    Notice("warning", f"Reload {each.path} in the editor, which has its old text: {error}")
                )
    return replace(plan, done=True)


def _way_back(live: LiveSession, store: Snapshots, plan: RewindPlan, chosen: list[FileChange]) -> Snapshot:
    """Returns the entry from which an undo can bring back all that is about to go, unsaved text included."""
    require_writable(store.root, [each.path for each in chosen])
    for earlier in live.session.store.of_type(Snapshot, 1, rewound=True):
        for folder in {Path(path).parent for path in earlier.restoring}:
            with suppress(OSError):
                (store.root / folder / PARTIAL).unlink()  # a rewind that was killed leaves it
    goals = {each.path: f"{each.wanted.mode} {each.wanted.blob}" if each.wanted else "" for each in chosen}
    unsaved = {_beside(store.root, each.path): each.unsaved.text or "" for each in chosen if each.unsaved}
    return Snapshot(
        commit=store.take(live.id, unsaved=unsaved) if unsaved else plan.now,
        restoring=dict.fromkeys(unsaved, "") | goals,
        prompt_id=plan.prompt.id,
        undoes=plan.undoes,
    )


def _beside(root: Path, path: str) -> str:
    """Returns a free name for a file's unsaved text. An undo brings back that text and the saved one."""
    names = (f"{path}{f'.{number}' * (number > 1)}{_BESIDE}" for number in count(1))
    return next(name for name in names if not os.path.lexists(root / name))


def _diff(store: Snapshots, path: str, versions: Difference) -> Diff:
    if path not in versions:
        raise BatonError(f"{path} is not among the changed files")
    old, new = store.contents(*versions[path])
    if b"\0" in old or b"\0" in new:
        raise BatonError(f"{path} is binary, so its change cannot be shown")
    return for_showing(Diff(store.root / path, old.decode(errors="replace"), new.decode(errors="replace")))


def _listed(heading: str, items: list[str]) -> list[str]:
    more = [f"and {len(items) - _MAX_LISTED:,} more"] if len(items) > _MAX_LISTED else []
    lines = [f"  {item}" for item in (*items[:_MAX_LISTED], *more)]
    return [heading, *lines] if heading and lines else lines
