"""Checking a handoff file against its workspace. It blocks."""

import os
from pathlib import Path

from baton_ls.brief.lint import Finding, lint
from baton_ls.host.documents import Origin, origin_of, read_document


def check_file(path: Path, workspace: Path | None) -> list[Finding]:
    """`workspace` is where the user stands. The document may know better."""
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
