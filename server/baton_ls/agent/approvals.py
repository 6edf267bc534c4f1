"""What may run without asking. It depends on the user's settings and answers, and on no text."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from baton_ls.agent.describe import describe
from baton_ls.agent.ports import Ask, Diff, Question
from baton_ls.agent.prefixes import missing_prefixes
from baton_ls.agent.visible import visible
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, config_path, home
from baton_ls.session.entries import Grant, ToolCall
from baton_ls.session.stored import Session
from baton_ls.settings import ApprovalSettings

# Git and the editors run what these say, and an editor passes its settings on to Baton.
_PROTECTED = {".git", ".vscode", ".nvim.lua", ".nvimrc", ".exrc"}

Need = Path | Diff | str  # to read a real path, to make a change at one, or to run a command


class RefusedError(BatonError):
    """The user said no."""


@dataclass(frozen=True, slots=True)
class _Doubt:
    detail: str
    always: str = ""
    grants: list[Grant] = field(default_factory=list)


class Approvals:
    def __init__(self, session: Session, root: Path, settings: ApprovalSettings, ask: Ask) -> None:
        """`root` is the workspace's real path. It blocks."""
        self._session, self._root, self._settings, self._ask = session, root, settings, ask
        self._artifacts = [artifacts_folder(each).resolve() for each in session.lineage()]
        self._own = [home().resolve(), config_path().resolve()]
        self._user = Path.home().resolve()
        self._asking = asyncio.Lock()

    async def require(self, call: ToolCall, need: Need) -> None:
        """Returns once the call may go ahead, and raises `RefusedError` otherwise."""
        if not await asyncio.to_thread(self._doubt, need):
            return
        async with self._asking:
            # The answer to the question before may have covered this one.
            if not (doubt := await asyncio.to_thread(self._doubt, need)):
                return
            title, kind = describe(call, self._root)
            diff = await asyncio.to_thread(_for_showing, need) if isinstance(need, Diff) else None
            answer = await self._ask(
                Question(call.id, title, kind, visible(doubt.detail), diff, visible(doubt.always))
            )
            if answer.choice == "always":
                await self._session.append(*doubt.grants)
            elif answer.choice != "once":
                reason = answer.reason.strip()
                raise RefusedError(f"The user refused this: {reason}" if reason else "The user refused this.")

    def _doubt(self, need: Need) -> _Doubt | None:
        if isinstance(need, Path):
            free = [self._root, *self._artifacts, *self._folders("read"), *self._folders("edit")]
            return None if _within(need, free) else self._outside("read", need)
        return self._edit(need.path) if isinstance(need, Diff) else self._command(need)

    def _edit(self, path: Path) -> _Doubt | None:
        inside = path.is_relative_to(self._root)
        # Some file systems ignore case.
        own = _within(Path(str(path).lower()), [Path(str(each).lower()) for each in self._own])
        if own or _PROTECTED & {part.lower() for part in path.parts}:
            return _Doubt(f"{path} belongs to git, an editor or Baton, and can change what runs")
        if _within(path, self._folders("edit")) or (inside and self._settings.accept_edits):
            return None
        if not inside:
            return self._outside("edit", path)
        grant = Grant(scope="edit", value=str(self._root))
        always = "Always allow edits in this workspace in this session"
        return _Doubt(str(path.relative_to(self._root)), always, [grant])

    def _outside(self, scope: Literal["read", "edit"], path: Path) -> _Doubt:
        detail = f"{path} is outside the workspace"
        folder = path if path.is_dir() else path.parent
        if self._user.is_relative_to(folder):  # that would be all of the user's files
            return _Doubt(detail)
        grant = Grant(scope=scope, value=str(folder))
        return _Doubt(detail, f"Always allow {scope}s in {folder} in this session", [grant])

    def _command(self, command: str) -> _Doubt | None:
        missing = missing_prefixes(command, [*self._settings.allow_commands, *self._granted("command")])
        if missing is None:
            return _Doubt(command)
        if not missing:
            return None
        label = f"Always allow {', '.join(f'`{prefix}`' for prefix in missing)} in this session"
        return _Doubt(command, label, [Grant(scope="command", value=prefix) for prefix in missing])

    def _granted(self, scope: str) -> list[str]:
        return [grant.value for grant in self._session.context.grants if grant.scope == scope]

    def _folders(self, scope: str) -> list[Path]:
        return [Path(folder) for folder in self._granted(scope)]


def _within(path: Path, folders: list[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _for_showing(diff: Diff) -> Diff:
    old, new = (visible(text.removeprefix("\ufeff").replace("\r\n", "\n")) for text in (diff.old, diff.new))
    return Diff(diff.path, old, new)
