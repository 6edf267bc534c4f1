"""The test of recall: whether a first search, across all the real sessions at once, shows the answer.

A model wrote the questions from the logs, with no sight of any search, and those that are held out were drawn
at random before one was run. They quote other people's sessions, so `recall.tsv` keeps only each question's
log, who said the answer, the query, and the length and checksum of its evidence.
"""

import json
import math
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from baton_ls.recall.hits import Recalled
from baton_ls.recall.listing import name_of
from baton_ls.recall.search import search
from tests.eval.exam import fingerprint, holds, letters
from tests.eval.logs import SHARED, Cut, regular_cuts
from tests.eval.truth import strings_in

SEALED = Path(__file__).with_suffix(".tsv")
SOURCES = ("user", "agent", "tool")
READ = 4000  # characters of the reply
SHARE = 0.7  # of a passage, in one piece
_PIECES = 4


@dataclass(frozen=True)
class Question:
    log: str
    source: str
    held_out: bool
    query: str
    evidence: tuple[str, ...]  # fingerprints of pieces of the passages, any one of which is enough


def questions():
    """The project's own, and those that come with the samples."""
    rows = (line.split("\t") for line in SEALED.read_text("utf-8").splitlines())
    own = [
        Question(log, source, part == "held out", query, tuple(rest))
        for log, source, part, query, *rest in rows
    ]
    return own + read_questions(SHARED / "samples/recall.json")


def read_questions(path):
    """From a JSON list of {log, source, query, evidence}, with `held_out` where that is true."""
    return [
        Question(
            row["log"],
            row["source"],
            row.get("held_out", False),
            row["query"],
            tuple(dict.fromkeys(piece for passage in row["evidence"] for piece in _pieces(passage))),
        )
        for row in json.loads(path.read_text("utf-8"))
    ]


def seal(path):
    """Rewrite `recall.tsv`, once each question's evidence is seen to stand in its log."""
    asked = read_questions(path)
    for log in {each.log for each in asked}:
        text = letters(" ".join(strings_in([json.loads(line) for line in Cut(log).content().splitlines()])))
        if absent := [each.query for each in asked if each.log == log and not _answers(text, each)]:
            raise SystemExit(f"Not in {log}: the evidence for {absent}")
    rows = ([q.log, q.source, "held out" if q.held_out else "tuning", q.query, *q.evidence] for q in asked)
    SEALED.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")


def answered(asked):
    """For each question, whether the start of the reply holds its evidence."""
    logs = [str(SHARED / cut.log) for cut in regular_cuts() if cut.at is None]
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        for variable in ("HOME", "BATON_HOME"):
            patch.setenv(variable, folder)
        replies = {each: search(Path(folder), each.query, logs=logs).hits for each in asked}
    return {each: _answers(letters(_reply(hits)[:READ]), each) for each, hits in replies.items()}


def _reply(hits):
    """These logs lie in no project, so they are given the short names that they would have in one."""
    return Recalled([replace(hit, name=name_of(hit.session)) for hit in hits]).reply


def _answers(text, question):
    return any(holds(text, each) for each in question.evidence)


def _pieces(passage):
    """A checksum fits only a whole piece, so a few are spread over the passage. That can only undercount."""
    kept = letters(passage).decode()
    size = math.ceil(len(kept) * SHARE)
    starts = ((len(kept) - size) * step // (_PIECES - 1) for step in range(_PIECES))
    return [fingerprint(kept[start : start + size]) for start in starts]
