"""What a document says about files, held against the workspace."""

from collections.abc import Iterable, Iterator

from baton_ls.brief.lint.document import Document, Edit, Finding, Fix, Position, Range
from baton_ls.brief.lint.files import WorkspaceFiles


def check_paths(document: Document, files: WorkspaceFiles) -> Iterator[Finding]:
    said = [mention for mention, _ in document.mentions]
    gone = _Accounted(each.path for each in said if each.claim in ("deleted", "missing", "former"))
    planned = _Accounted(each.path for each in said if each.claim == "planned")
    done = {
        line for item in document.items if item.section == "done" for line in range(item.line, item.end_line)
    }
    for mention, where in document.mentions:
        path = mention.path
        if mention.claim in ("missing", "deleted") and files.exact(path):
            yield Finding(where, "warning", "path-exists", f"{path} is called {mention.claim}, but it exists")
        # A plan to make a file does not explain finished work in it.
        excused = (
            path in gone or gone.has_folder_of(path) or (path in planned and where.start.line not in done)
        )
        if mention.claim == "present" and not excused and files.lacks(path):
            typed = Range(where.start, Position(where.start.line, where.start.column + len(path)))
            fixes = tuple(
                Fix(f"Change to {each}", (Edit(typed, each),)) for each in files.namesakes(path)[:3]
            )
            message = f"{path} is not in the workspace, and is not planned or recorded as deleted"
            yield Finding(where, "warning", "path-not-found", message, fixes)


class _Accounted:
    """Paths that the document explains, here in full and there by their bare name."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = {_parts(path) for path in paths}
        self._names = {parts[-1:] for parts in self._paths}

    def __contains__(self, path: str) -> bool:
        parts = _parts(path)
        return parts in self._paths or parts in self._names or parts[-1:] in self._paths

    def has_folder_of(self, path: str) -> bool:
        parts = _parts(path)
        return any(parts[:length] in self._paths for length in range(1, len(parts)))


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in path.split("/") if part not in ("", "."))
