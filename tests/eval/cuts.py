"""The sessions of the corpus, and the places where they are cut."""

from dataclasses import dataclass
from functools import cached_property

from baton_ls.session.entries import AssistantMessage, Compaction
from baton_ls.session.log import Transcript
from baton_ls.transcripts import read_transcript
from tests.eval.truth import truth_at

EVERY = 25  # tool calls
# Their documents are not read, and their scores not looked at, while the facts are tuned.
HELD_OUT = {"pi-02", "codex-02", "aider-02", "swe-02", "gemini-02", "opencode-02"}


@dataclass
class Cut:
    session: str
    transcript: Transcript
    at: int  # the number of entries before it

    @property
    def before(self):
        return Transcript(self.transcript.header, self.transcript.records[: self.at])

    @cached_property
    def truth(self):
        return truth_at(self.transcript.records, self.at, self.transcript.header.workspace)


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


def summarised_cuts(name, transcript):
    """Where the agent wrote a summary of its own, which is the first entry after the cut."""
    written = (
        at for at, e in enumerate(transcript.records) if isinstance(e, Compaction) and e.document.strip()
    )
    return [Cut(name, transcript, at) for at in written]
