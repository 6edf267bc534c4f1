"""The real sessions, and copies of them that end at a cut."""

import json
import shutil
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from baton_ls.transcripts import read_transcript
from tests.support.needs import CORPUS

SHARED = CORPUS.parent
# Drawn at random before any question was written. Nobody who tunes reads their documents or questions.
HELD_OUT = {
    "corpus/claude-code/cc-05.jsonl",
    "corpus/claude-code/cc-06.jsonl",
    "corpus/codex/codex-01.jsonl",
    "corpus/codex/codex-02.jsonl",
    "corpus/opencode/opencode-01.json",
    "samples/cursor/chinese.jsonl",
}
CHINESE = {"samples/claude-code/chinese.jsonl", "samples/cursor/chinese.jsonl"}
LONG = 200  # lines


@dataclass(frozen=True, order=True)
class Cut:
    log: str  # relative to SHARED
    at: int | None = None  # the lines before it, or the messages in a JSON file; None for the whole log

    @property
    def name(self):
        path = Path(self.log)
        return f"{path.parent.name}-{path.stem}-{self.at or 'end'}"

    @contextmanager
    def copy(self):
        """The path of a file that holds the log as it was at the cut."""
        source = SHARED / self.log
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, source.name)
            path.write_bytes(self.content())
            if (subagents := source.with_suffix("")).is_dir():
                shutil.copytree(subagents, path.with_suffix(""))
            yield path

    def content(self):
        data = (SHARED / self.log).read_bytes()
        if self.at is None:
            return data
        if not self.log.endswith(".json"):
            return b"".join(data.splitlines(keepends=True)[: self.at])
        session = json.loads(data)
        messages = session if isinstance(session, list) else session["messages"]
        del messages[self.at :]
        return json.dumps(session).encode()

    def read(self):
        with self.copy() as path:
            return read_transcript(path)


def regular_cuts():
    """The end of every log, and each quarter of a long one that is written line by line."""
    paths = [*SHARED.glob("corpus/*/*.*"), *SHARED.glob("samples/*/*.*")]
    for path in sorted(path for path in paths if path.parent.name != "LICENSES"):
        log = path.relative_to(SHARED).as_posix()
        lines = path.read_bytes().count(b"\n") if path.suffix == ".jsonl" else 0
        if lines >= LONG:
            yield from (Cut(log, lines * quarter // 4) for quarter in (1, 2, 3))
        yield Cut(log)
