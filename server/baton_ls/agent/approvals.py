"""What may run without asking. That depends on the user's settings and answers, and never on any text."""

import asyncio
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from baton_ls.agent.commands import missing_grants, pattern_label
from baton_ls.agent.describe import describe
from baton_ls.agent.ports import Ask, Diff, Question
from baton_ls.agent.sensitive import ProtectedFiles, holds_secrets, is_within
from baton_ls.agent.textfiles import for_showing
from baton_ls.agent.visible import visible
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, config_path, home
from baton_ls.session.entries import Grant, ToolCall
from baton_ls.session.stored import Session, is_stored
from baton_ls.settings import ApprovalSettings
from baton_ls.thread.links import Links


@dataclass(frozen=True, slots=True)
class ReadAccess:
    path: Path  # real
    named: str = ""  # as the call spelled it; a symlink's own name counts too


@dataclass(frozen=True, slots=True)
class WriteAccess:
    diff: Diff  # at a real path
    named: str = ""


@dataclass(frozen=True, slots=True)
class RunCommand:
    command: str


Need = ReadAccess | WriteAccess | RunCommand


class RefusedError(BatonError):
    """The user said no."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"The user refused this: {reason}" if reason else "The user refused this.")
        self.reason = reason


class UnaskedError(BatonError):
    """The call needs approval, and there was nobody to ask. The message says why."""


def grant_label(grant: Grant, root: Path | None = None) -> str:
    """Returns what a grant allows, in the words that follow "Always allow".

    `root` is the workspace's real path.
    """
    if grant.scope in ("command", "script"):
        return visible(pattern_label(grant.value) if grant.scope == "command" else f"exactly `{grant.value}`")
    path = Path(grant.value)
    place = "in this workspace" if path == root else f"of {path}" if os.path.isfile(path) else f"in {path}"  # noqa: PTH113
    return visible(f"{grant.scope}s {place}")


@dataclass(frozen=True, slots=True)
class _Request:
    """What to show the user, and what "always" would grant."""

    detail: str
    grants: list[Grant] = field(default_factory=list)


class Approvals:
    def __init__(self, session: Session, root: Path, settings: ApprovalSettings, ask: Ask) -> None:
        """`root` is the workspace's real path. It blocks."""
        self._session, self._root, self._settings, self._ask = session, root, settings, ask
        # A handoff may name the file in which an earlier session of the thread saved a command's output.
        self._artifacts = [
            artifacts_folder(each).resolve() for each in Links().seats(session.id) if is_stored(each)
        ]
        self._own = [home().resolve(), config_path().resolve()]
        self._user = Path.home().resolve()
        self._asking = asyncio.Lock()

    def allows(self, need: Need) -> bool:
        """Returns whether the call may go ahead without a question. It blocks."""
        return not self._request(need)

    async def require(self, call: ToolCall, need: Need) -> None:
        """Returns once the call may go ahead. Raises `RefusedError` or `UnaskedError` otherwise."""
        if await asyncio.to_thread(self.allows, need):
            return
        async with self._asking:
            # The answer to the question before may have covered this one.
            if not (request := await asyncio.to_thread(self._request, need)):
                return
            title, kind = describe(call, self._root)
            diff = await asyncio.to_thread(for_showing, need.diff) if isinstance(need, WriteAccess) else None
            allowed = " and ".join(grant_label(grant, self._root) for grant in request.grants)
            always = allowed and f"Always allow {allowed} in this session"
            answer = await self._ask(Question(call.id, title, kind, visible(request.detail), diff, always))
            if answer.choice == "always":
                await self._session.append(*request.grants)
            elif answer.choice == "unasked":
                raise UnaskedError(answer.reason)
            elif answer.choice != "once":
                raise RefusedError(answer.reason.strip())

    def _request(self, need: Need) -> _Request | None:
        """Returns what the user has to be asked, or None when no question is needed."""
        match need:
            case ReadAccess(path, named):
                return self._to_read(path, self._spelled(path, named))
            case WriteAccess(diff, named):
                return self._to_write(diff, self._spelled(diff.path, named))
            case RunCommand(command):
                allowed, granted = self._settings.allow_commands, self._session.context.grants
                protected = ProtectedFiles(self._root, *self._own)
                missing = missing_grants(command, allowed, granted, self._root, protected)
                return None if missing == [] else _Request(command, missing or [])

    def _to_read(self, path: Path, spelled: Path) -> _Request | None:
        if _is_in(path, self._artifacts) or path in self._granted("read"):
            return None
        if is_within(path, *self._own):
            return _Request(f"{path} belongs to Baton, and may hold keys or other sessions")
        if (holds_secrets(path) or holds_secrets(spelled)) and not path.is_dir():
            detail = f"{path} may hold secrets, which would be sent to the model"
            return _Request(detail, [Grant(scope="read", value=str(path))])
        if _is_in(path, [self._root, *self._granted("read"), *self._granted("edit")]):
            return None
        return self._outside("read", path)

    def _to_write(self, diff: Diff, spelled: Path) -> _Request | None:
        path, protected = diff.path, ProtectedFiles(self._root, *self._own)
        if path in protected or spelled in protected:
            return _Request(f"{path} can change what git, an editor, a shell or an agent runs")
        if path.is_dir():  # a hosted agent can delete one, with whatever it holds
            return _Request(f"{path} is a folder")
        # Whether an edit matches would tell the model what the file holds.
        if (holds_secrets(path) or holds_secrets(spelled)) and path.exists() and self._to_read(path, spelled):
            return _Request(f"{path} may hold secrets")
        inside = path.is_relative_to(self._root)
        if _is_in(path, self._granted("edit")) or (inside and self._settings.accept_edits):
            return None
        if not inside:
            return self._outside("edit", path)
        return _Request(str(path.relative_to(self._root)), [Grant(scope="edit", value=str(self._root))])

    def _outside(self, scope: Literal["read", "edit"], path: Path) -> _Request:
        folder = path if path.is_dir() else path.parent
        too_wide = self._user.is_relative_to(folder)  # that would be all of the user's files
        grants = [] if too_wide else [Grant(scope=scope, value=str(folder))]
        return _Request(f"{path} is outside the workspace", grants)

    def _spelled(self, path: Path, named: str) -> Path:
        return Path(os.path.normpath(self._root / named)) if named else path

    def _granted(self, scope: str) -> list[Path]:
        return [Path(grant.value) for grant in self._session.context.grants if grant.scope == scope]


def _is_in(path: Path, folders: list[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
