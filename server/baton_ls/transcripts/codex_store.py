"""Codex's folder of logs. A rewind or a fork starts a new file, which points into an earlier one."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.transcripts.homes import CODEX_FOLDERS, CODEX_ID, codex_logs
from baton_ls.transcripts.source import MALFORMED, Record, records_of
from baton_ls.transcripts.values import integer, string


def log_beside(log: Path, log_id: object) -> Path | None:
    """Returns the file with this id, in the same store or, for logs that were copied out, the same folder."""
    if not CODEX_ID.fullmatch(string(log_id)):
        return None
    pattern, folders = f"rollout-*{log_id}", log.absolute().parents
    homes = [folder.parent for folder in islice(folders, 4) if folder.name in CODEX_FOLDERS]
    stored = (codex_logs(home / name, f"**/{pattern}") for home in homes for name in CODEX_FOLDERS)
    return next(chain(codex_logs(log.parent, pattern), *stored), None)


def inherited(log: Path, meta: Record, skipped: Counter[str], notices: list[str]) -> Iterator[Record]:
    """Yields the records of earlier files that come before this one's, oldest first."""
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
