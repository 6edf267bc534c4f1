"""What a document says about files, held against the workspace."""

from collections.abc import Iterator

from baton_ls.brief.lint.document import Document, Edit, Finding, Fix, Position, Range
from baton_ls.brief.lint.files import Files


def check_paths(document: Document, files: Files) -> Iterator[Finding]:
    excused = {
        each.path.removeprefix("./").rstrip("/")
        for each, _ in document.mentions
        if each.claim in ("planned", "deleted", "missing", "former")
    }
    names = {path.rpartition("/")[2] for path in excused}
    for mention, where in document.mentions:
        path = mention.path
        if mention.claim in ("missing", "deleted") and files.exact(path):
            yield Finding(where, "warning", "path-exists", f"{path} is called {mention.claim}, but it exists")
        elif mention.claim == "present" and not _is_excused(path, excused, names) and files.lacks(path):
            typed = Range(where.start, Position(where.start.line, where.start.column + len(path)))
            fixes = tuple(
                Fix(f"Change to {each}", (Edit(typed, each),)) for each in files.namesakes(path)[:3]
            )
            message = f"{path} is not in the workspace, and is not planned or recorded as deleted"
            yield Finding(where, "warning", "path-not-found", message, fixes)


def _is_excused(path: str, excused: set[str], names: set[str]) -> bool:
    """Elsewhere the document accounts for the file, perhaps by its name alone, or for a folder above it."""
    parts = path.removeprefix("./").rstrip("/").split("/")
    if parts[-1] in (names if len(parts) == 1 else excused):
        return True
    return any("/".join(parts[:length]) in excused for length in range(1, len(parts) + 1))
