"""The rules for handoff documents (docs/documents.md)."""

from pathlib import Path

from baton_ls.brief.lint.document import Document, Finding
from baton_ls.brief.lint.files import WorkspaceFiles
from baton_ls.brief.lint.paths import check_paths
from baton_ls.brief.lint.rules import check_items, check_secrets, check_sections

__all__ = ["Finding", "findings", "lint"]


def lint(text: str, workspace: Path | None) -> list[Finding]:
    """Returns findings in the text's order.

    Paths are checked only in a workspace on this machine. It blocks.
    """
    return findings(Document(text), WorkspaceFiles.of(workspace))


def findings(document: Document, files: WorkspaceFiles | None) -> list[Finding]:
    """Does what `lint` does, for a caller that keeps the document and the workspace's files between calls."""
    found = [*check_sections(document), *check_items(document), *check_secrets(document)]
    if files:
        found += check_paths(document, files)
    return sorted(found, key=lambda finding: finding.range)
