"""Finding the sessions that were given a handoff where no plugin told Baton of it. Everything here blocks."""

import json
import mmap
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.home import write_private
from baton_ls.renames import present_name
from baton_ls.thread.links import threads_folder
from baton_ls.thread.members import Member
from baton_ls.transcripts.places import LogFile, candidates
from baton_ls.transcripts.project import Project

_SIGNS = (b"handoff-2", b"## Critical Context")
_CLOCK_SLACK = 5  # seconds


class Search:
    """One look at the agents' folders, which are listed once for each project."""

    def __init__(self) -> None:
        self._logs: dict[str, list[LogFile]] = {}

    def successors(self, workspace: str, since: float, known: Container[str]) -> Iterator[Member]:
        """Yields the logs outside `known` that have named a handoff since they were last searched."""
        logs = [e for e in self._of(workspace) if e.updated > since - _CLOCK_SLACK and e.session not in known]
        cache, searched = threads_folder() / "searched.json", dict[str, int]()
        with suppress(OSError, ValueError, TypeError):
            searched = dict(json.loads(cache.read_bytes())) if logs else {}
        changed = [each for each in logs if each.size != searched.get(each.session)]
        for ref, _, size, *_ in changed:
            with suppress(OSError, ValueError, BatonError):
                names_one, size = (
                    _search(ref, searched.get(ref, 0)) if ref.endswith(".jsonl") else (True, size)
                )
                if names_one:
                    yield Member.read(ref)
            searched[ref] = size
        if changed:
            with suppress(BatonError):
                write_private(cache, json.dumps(searched))

    def moved(self, key: str, workspace: str) -> str:
        """Returns where a log is now. Agents archive their logs, and keep the session's id in the name."""
        refs = (each.session for each in self._of(workspace))
        return next((ref for ref in refs if len(key) > 8 and key in Path(ref).name), "")

    def _of(self, workspace: str) -> list[LogFile]:
        if workspace not in self._logs:
            self._logs[workspace] = candidates(Project(Path(present_name(workspace))))
        return self._logs[workspace]


def _search(path: str, start: int) -> tuple[bool, int]:
    """Returns whether the file names a handoff after `start`, and where its last whole line ends."""
    with Path(path).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = start if start <= len(data) else 0
        return any(data.find(sign, start) >= 0 for sign in _SIGNS), data.rfind(b"\n") + 1
