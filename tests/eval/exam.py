"""The exam: what a successor must know at a cut, and whether a document quotes the evidence for it.

A model wrote the questions from the logs, with no sight of any document. They quote other people's sessions,
so `exam.tsv` keeps only each question's log, cut and kind, and the length and checksum of its evidence.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

from tests.eval.logs import Cut
from tests.eval.truth import strings_in

SEALED = Path(__file__).with_suffix(".tsv")
KINDS = ("task", "rule", "decision", "state", "next")


@dataclass(frozen=True)
class Question:
    cut: Cut
    kind: str
    evidence: tuple[str, ...]  # fingerprints of passages, any one of which holds the answer
    # Only a questions file has these.
    text: str = ""
    answer: str = ""
    passages: tuple[str, ...] = ()


def sealed_questions():
    rows = (line.split("\t") for line in SEALED.read_text("utf-8").splitlines())
    return [Question(Cut(log, int(at)), kind, tuple(evidence)) for log, at, kind, *evidence in rows]


def read_questions(paths):
    """From JSON lists of {log, cut, kind, question, answer, evidence}."""
    return [
        Question(
            cut=Cut(row["log"], row["cut"]),
            kind=row["kind"],
            evidence=tuple(map(fingerprint, row["evidence"])),
            text=row["question"],
            answer=row["answer"],
            passages=tuple(row["evidence"]),
        )
        for path in paths
        for row in json.loads(path.read_text("utf-8"))
    ]


def seal(questions):
    """Rewrite `exam.tsv`, once every passage is seen to stand before its cut."""
    for cut, asked in by_cut(questions).items():
        data = cut.content()
        records = [data] if cut.log.endswith(".json") else filter(bytes.strip, data.splitlines())
        log = letters(" ".join(strings_in([json.loads(record) for record in records])))
        if absent := [each for question in asked for each in question.passages if letters(each) not in log]:
            raise SystemExit(f"Not in the log before {cut.name}: {absent}")
    rows = ("\t".join([each.cut.log, str(each.cut.at), each.kind, *each.evidence]) for each in questions)
    SEALED.write_text("".join(f"{row}\n" for row in rows), "utf-8")


def evidence_found(questions, write):
    """For each question, whether the document that `write` makes at its cut quotes any of its evidence."""
    found = {}
    for cut, asked in by_cut(questions).items():
        document = letters(write(cut))
        found |= {question: any(holds(document, each) for each in question.evidence) for question in asked}
    return found


def by_cut(questions):
    groups = {}
    for question in questions:
        groups.setdefault(question.cut, []).append(question)
    return groups


def fingerprint(passage):
    kept = letters(passage)
    return f"{len(kept)}:{crc32(kept):08x}"


def holds(document, fingerprint):
    length, checksum = fingerprint.split(":")
    size = int(length)
    windows = (document[start : start + size] for start in range(len(document) - size + 1))
    return int(checksum, 16) in map(crc32, windows)


def letters(text):
    """Letters and digits alone, so that spacing, quotation marks and Markdown make no difference."""
    return "".join(filter(str.isalnum, text.casefold())).encode()
