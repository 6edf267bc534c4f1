"""Codex's folder of logs. A rewind or a fork starts a new file, which points into an earlier one."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.transcripts.homes import files_in
from baton_ls.transcripts.source import Record, records_of
from baton_ls.transcripts.values import MALFORMED, integer, string

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ARCHIVE = "archived_sessions"


def logs_in(home: Path, pattern: str = "*") -> Iterator[Path]:
    for folder in ("sessions", _ARCHIVE):
        yield from _logs(home / folder, f"**/{pattern}")


def _logs(folder: Path, pattern: str) -> list[Path]:
    """Codex compresses old logs. When both forms exist, the plain one is the newer."""
    files = set(files_in(folder, f"{pattern}.jsonl*"))
    packed = {file for file in files if file.suffix == ".zst" and file.with_suffix("") not in files}
    return [file for file in files if file.suffix == ".jsonl" or file in packed]


def current_logs(home: Path) -> Iterable[Path]:
    """Each thread's newest file. A name holds the time, the thread's id and, after a rewind, its own id."""
    logs = sorted(logs_in(home), key=lambda log: _ID.findall(log.name))  # ids grow with time
    return {thread_of(log): log for log in logs}.values()


def thread_of(log: Path) -> str:
    return found[0] if (found := _ID.search(log.name)) else str(log)


def thread_names(home: Path) -> dict[str, str]:
    names = {}
    with suppress(BatonError):
        for record in records_of(home / "session_index.jsonl", Counter()):
            with suppress(*MALFORMED):
                names[record["id"]] = string(record["thread_name"])
    return names


def log_beside(log: Path, log_id: object) -> Path | None:
    """The file with this id, in the same store or, for logs that were copied out, the same folder."""
    if not _ID.fullmatch(string(log_id)):
        return None
    pattern, folders = f"rollout-*{log_id}", log.absolute().parents
    homes = (folder.parent for folder in islice(folders, 4) if folder.name in ("sessions", _ARCHIVE))
    return next(chain(_logs(log.parent, pattern), *(logs_in(home, pattern) for home in homes)), None)


def inherited(log: Path, meta: Record, skipped: Counter[str], notices: list[str]) -> Iterator[Record]:
    """The records of earlier files that come before this one's, oldest first."""
    ends: dict[Path, int] = {}
    while base := meta.get("history_base"):
        earlier = log_beside(log, base["thread_id"])
        if not earlier or earlier in ends or not (meta := _meta(earlier)):
            notices.append("The start of this session is missing: it is in an earlier log that was not found")
            break
        ends[earlier] = integer(base["end_ordinal_exclusive"]) or 0
    for earlier, end in reversed(ends.items()):
        with closing(records_of(earlier, skipped)) as records:
            yield from (
                each for each in islice(records, 1, None) if (integer(each.get("ordinal")) or 0) < end
            )


def _meta(log: Path) -> Record:
    with suppress(BatonError, *MALFORMED), closing(records_of(log, Counter())) as records:
        return dict(next(records, {})["payload"])
    return {}
