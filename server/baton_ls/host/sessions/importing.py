"""A Baton session that is a copy of another agent's log. Everything here blocks."""

import os
import threading
import time
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from baton_ls.errors import StoppedError
from baton_ls.home import unlisted_marker
from baton_ls.host.sessions.drift import as_recorded
from baton_ls.host.sessions.listing import stored_headers
from baton_ls.session.entries import Entry, entry_text
from baton_ls.session.stored import Session
from baton_ls.thread.links import Link, Links, key_of
from baton_ls.thread.thread import Thread
from baton_ls.transcripts import read_transcript


class Import:
    """Another agent's log that has been read, and can now be stored as a session."""

    def __init__(self, path: Path, project: Path) -> None:
        self._transcript = transcript = read_transcript(path)
        # A file's time says too little: one database holds all of opencode's sessions.
        last = zlib.crc32(entry_text(transcript.records[-1]).encode(errors="replace"))
        self._header = replace(
            transcript.header,
            imported_in=str(project),
            source=os.path.realpath(path),
            source_stamp=f"{len(transcript.records)}-{last:x}",
        )
        self._copies = [
            each
            for each in stored_headers()
            if (each.source, each.imported_in) == (self._header.source, str(project))
        ]

    @property
    def notices(self) -> list[str]:
        """What to say once it is stored."""
        earlier = ", ".join(each.id for each in self._copies if not unlisted_marker(each.id).exists())
        again = f"This is a new copy of the log as it is now. It was imported before, as {earlier}"
        return [*self._transcript.notices, *([again] if earlier else [])]

    def existing(self) -> str:
        """Returns the id of a session that is a copy of the log as it is now, if there is one."""
        same = (each.id for each in self._copies if each.source_stamp == self._header.source_stamp)
        return next((each for each in same if not unlisted_marker(each).exists()), "")

    def store(self, stop: threading.Event | None = None) -> Session:
        """Stores the log as a session. Setting `stop` makes it fail, and nothing is stored."""

        def entries() -> Iterator[Entry]:
            live = self._transcript.context
            counted = {each.id: each for each in (live.compaction, *live.entries) if each}
            for entry in [*self._transcript.records, as_recorded(self._transcript)]:
                if stop and stop.is_set():
                    raise StoppedError("Import cancelled")
                yield counted.get(entry.id, entry)

        original = Thread(self._transcript, self._header.source)
        original.history()
        session = Session.create(self._header, entries())
        if len(original.seated) > 1 or original.seated[0].seat:
            link = Link(
                session=session.id, ref=session.id, source=key_of(self._header.id), source_ref=original.ref
            )
            Links().add(replace(link, kind="copy", time=time.time()))
        return session
