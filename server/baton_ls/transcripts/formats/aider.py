"""aider: Markdown where `#### ` marks the user's lines, `> ` aider's own, and the rest is the model's."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise, takewhile
from typing import Literal

from baton_ls.session.entries import NOT_LOGGED, Text, ToolCall, ToolResult
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.homes import AIDER_LOG
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import tool_call

_LAUNCH = "# aider chat started at "
_SHELL = re.compile(r"(?:/run |/test |/(?=git )|!)(.+)", re.DOTALL)
_MODE = re.compile(r"/(?:ask|code|architect|context)\s+")
_COMMAND = re.compile(r"/[a-z-]+(?:\s|$)")
_APPLIED = re.compile(r"^Applied edit to (.+)$", re.MULTILINE)
_MISMATCH = re.compile(r"^# \d+ SEARCH/REPLACE blocks? failed to match!", re.MULTILINE)
_COMMIT = re.compile(r"^Commit ([0-9a-f]{7,40}) (.+)$", re.MULTILINE)
_REMOVED = re.compile(r"^Removed: ([0-9a-f]{7,40}) .*", re.MULTILINE)
_CHECK = re.compile(r"^## Running: (.+)\n", re.MULTILINE)
_SUGGESTED = re.compile(r"^Running (.+)$", re.MULTILINE)
_SHARED = re.compile(r"^Add(?:ed)? .{0,40} output to the chat[.?].*", re.MULTILINE)

_Speaker = Literal["user", "aider", "model"]


def claims(record: Record) -> bool:
    return isinstance(line := record.get("line"), str) and line.startswith(
        (_LAUNCH, "> Aider v", "> Tokens: ")
    )


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent = "aider"
    if build.path.name == AIDER_LOG:
        build.header.workspace = str(build.path.absolute().parent)
    for lines in build.newest_run(filter(_has_request, _launches(records))):
        build.at(lines[0].removeprefix(_LAUNCH).strip())
        reader = _Reader(build)
        blocks = [*_blocks(lines), ("user", "")]
        for (speaker, text), (next_speaker, following) in pairwise(blocks):
            outcome = following if next_speaker == "aider" else ""
            if speaker == "user":
                reader.prompt(text, outcome)
            elif speaker == "model":
                reader.reply(text, outcome)


def _launches(records: Iterator[Record]) -> Iterator[list[str]]:
    lines: list[str] = []
    for record in records:
        if isinstance(line := record.get("line"), str):
            if line.startswith(_LAUNCH):
                yield lines
                lines = []
            lines.append(line)
    yield lines


def _has_request(lines: list[str]) -> bool:
    typed = (line[5:].strip() for line in lines if line.startswith("#### "))
    return any(text and (_MODE.match(text) or not _COMMAND.match(text)) for text in typed)


def _blocks(lines: list[str]) -> Iterator[tuple[_Speaker, str]]:
    blocks = groupby(_spoken(lines), key=lambda spoken: spoken[0])
    for speaker, group in blocks:
        if text := "\n".join(line for _, line in group).strip():
            yield speaker, text


def _spoken(lines: list[str]) -> Iterator[tuple[_Speaker, str]]:
    # Two closing spaces tell these marks from the model's headings and quotations, unless an editor cut them.
    marked = any(line.startswith("#### ") and line.endswith("  ") for line in lines)
    speaker: _Speaker = "aider"
    after_command = in_output = False
    for before, line in pairwise(["", *lines]):
        closed = line.endswith("  ") or not marked
        goes_on = after_command or (speaker == "aider" and bool(before))  # a blank line precedes a reply
        if line.startswith("#### ") and closed:
            speaker, after_command, in_output = "user", bool(_SHELL.match(line[5:])), False
            yield speaker, line[5:].rstrip()
        elif in_output or ((line.startswith("> ") or line == ">") and (closed or goes_on)):
            # A message of many lines has the mark on its first line only.
            yield (speaker := "aider"), (line if in_output else line[2:]).rstrip()
            after_command, in_output = False, not closed
        elif not line.startswith(_LAUNCH):
            speaker = "model" if line.strip() or speaker == "user" else speaker
            yield speaker, line


@dataclass(slots=True)
class _Edit:
    path: str
    old: str
    new: str


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.asked = ""
        self.run: ToolResult | None = None
        self.test: ToolResult | None = None
        self.uncommitted: list[ToolResult] = []
        self.commits: dict[str, list[ToolResult]] = {}
        self.failing: list[str] = []  # lint commands

    def prompt(self, text: str, outcome: str) -> None:
        run, self.run, self.test = self.run, None, None
        if shell := _SHELL.match(text):
            is_test = text.startswith("/test")
            self.run = self.build.command(shell[1].strip(), _SHARED.sub("", outcome).strip() or NOT_LOGGED)
            self.test = self.run if is_test else None
            return
        if run and text.startswith("What's wrong? Fix"):  # aider offers these words after a command fails
            run.outcome = "failed"
        if _MODE.match(text) or not _COMMAND.match(text):
            text = _MODE.sub("", text, count=1) if text.startswith("/") else text
            if text not in (self.asked, "<blank>"):  # `/ask` logs its question twice
                self.build.user(text)
            self.asked = text
        for removed in _REMOVED.finditer(outcome):
            for result in self.commits.pop(removed[1], []):
                if result.exit_code is None and not result.is_error:  # an edit
                    result.text, result.outcome = "[undone by the user]", "refused"
                else:
                    self.build.retract(result)
            self.build.note(f"/undo\n{removed[0]}")
        self._commits(outcome)

    def reply(self, text: str, outcome: str) -> None:
        if self.test:  # the model is shown a test's output only when it fails
            self.test.outcome = "failed"
        self.asked, self.test = "", None
        applied, mismatch = _APPLIED.findall(outcome), _MISMATCH.search(outcome)
        prose, edits = _split_edits(text) if applied or mismatch else (text, [])
        named = {edit.path for edit in edits}
        edits += [_Edit(path, "", "") for path in applied if path not in named]  # other edit formats
        calls = [_call(edit) for edit in edits]
        self.build.reply(calls or [Text(prose)])
        complaint = outcome[mismatch.start() :] if mismatch else ""
        for edit, call in zip(edits, calls, strict=True):
            old = "\n".join(line.rstrip() for line in edit.old.split("\n"))
            if edit.path not in applied and (not mismatch or f"SEARCH\n{old}\n=====" in complaint):
                self.build.result(call.id, complaint or "[not applied]", "failed")
            else:
                self.uncommitted.append(self.build.result(call.id, f"Applied edit to {edit.path}"))
        self._commits(outcome)
        self._checks(outcome, applied)
        if calls:  # one message holds the edits and the words that end the turn
            self.build.reply([Text(prose)])
        if "KeyboardInterrupt" in outcome:
            self.build.interrupt()

    def _commits(self, outcome: str) -> None:
        for commit, subject in _COMMIT.findall(outcome):
            result = self.build.command(
                f"git commit -m {shlex.quote(subject)}", f"[HEAD {commit}] {subject}", 0, by="agent"
            )
            self.commits[commit], self.uncommitted = [*self.uncommitted, result], []

    def _checks(self, outcome: str, edited: list[str]) -> None:
        """Adds the lint that aider runs on each file that it edits, and does not mention when it passes."""
        before, *reports = _CHECK.split(outcome)
        failed = dict(zip(reports[::2], reports[1::2], strict=True))
        passed = [each for each in self.failing if each not in failed and set(each.split()) & set(edited)]
        self.failing = [
            *(each for each in self.failing if each not in passed and each not in failed),
            *failed,
        ]
        for command in passed:
            self.build.command(command, "", 0, by="agent")
        for command, output in failed.items():
            result = self.build.command(command, output.strip(), by="agent")
            result.outcome = "failed"
            # An undo takes back the errors together with the edit that caused them.
            (self.uncommitted or next(reversed(self.commits.values()), [])).append(result)
        for command in _SUGGESTED.findall(before):
            self.build.command(command, NOT_LOGGED, by="agent")


def _call(edit: _Edit) -> ToolCall:
    return tool_call("", "edit", {"path": edit.path, "old": edit.old, "new": edit.new})


def _split_edits(text: str) -> tuple[str, list[_Edit]]:
    """Returns a reply's prose, and its SEARCH/REPLACE blocks.

    A file's name stands before or inside the fence.
    """
    prose: list[str] = []
    edits: list[_Edit] = []
    lines = iter(text.split("\n"))
    path, after_edit = "", False
    for line in lines:
        if line.startswith("<<<<<<< SEARCH"):
            while prose and prose[-1].startswith(("```", "<source")):
                prose.pop()
            if prose and len(prose[-1].split()) == 1:
                path = prose.pop().strip("`*:# ")
            if prose and prose[-1].startswith("```"):
                prose.pop()
            old, new = _until(lines, "======="), _until(lines, ">>>>>>> REPLACE")
            edits.append(_Edit(path, old, new))
            after_edit = True
        else:
            if not (after_edit and line.startswith(("```", "</source"))):
                prose.append(line)
            after_edit = False
    return "\n".join(prose).strip(), edits


def _until(lines: Iterator[str], mark: str) -> str:
    return "\n".join(takewhile(lambda line: line.rstrip() != mark, lines))
