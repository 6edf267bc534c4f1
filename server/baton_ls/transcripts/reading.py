"""From a log of any format to a transcript."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.session.log import Transcript
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.formats import format_of
from baton_ls.transcripts.source import Record, records_of

_RECORDS_TO_RECOGNISE = 1000


def read_transcript(path: Path) -> Transcript:
    """Another agent's session, whatever its format. It blocks, and never writes to the file."""
    build = Builder(path)
    if path.is_dir():
        raise BatonError(f"{path} is a folder: name a session file, as `baton sessions` lists them")
    with closing(records_of(path, build.skipped)) as records:
        read_records(records, build)
    transcript = build.finish()
    if not transcript.records:
        raise BatonError(f"{path} is a {build.header.agent} session with no messages yet")
    return transcript


def read_records(records: Iterator[Record], build: Builder) -> None:
    head = []
    for record in islice(records, _RECORDS_TO_RECOGNISE):
        head.append(record)
        if reader := format_of(record):
            reader.read(chain(head, records), build)
            return
    raise BatonError(
        f"{build.path} is not a session log that Baton knows: `baton sessions` lists this project's sessions"
    )
