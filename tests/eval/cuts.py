"""The sessions of the corpus, and the places where they are cut."""

from dataclasses import dataclass

from baton_ls.session.entries import AssistantMessage
from baton_ls.session.log import Transcript
from baton_ls.transcripts import read_transcript

EVERY = 25  # tool calls


@dataclass
class Cut:
    session: str
    transcript: Transcript
    at: int  # the number of entries before it

    @property
    def before(self):
        return Transcript(self.transcript.header, self.transcript.records[: self.at])


def sessions(corpus):
    paths = (path for path in sorted(corpus.glob("*/*.*")) if path.parent.name != "LICENSES")
    return {path.stem: read_transcript(path) for path in paths}


def regular_cuts(name, transcript):
    """Before a reply, about every 25 tool calls."""
    cuts, calls = [], 0
    for at, entry in enumerate(transcript.records):
        if isinstance(entry, AssistantMessage):
            if calls >= EVERY:
                cuts.append(Cut(name, transcript, at))
                calls = 0
            calls += len(entry.calls)
    return cuts
