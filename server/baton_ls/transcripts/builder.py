"""What every format's reader writes to. It pairs results with calls and drops dead branches."""

import errno
import hashlib
import heapq
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from baton_ls.brief.masking import mask
from baton_ls.session.entries import (
    AssistantMessage,
    Attachment,
    Compaction,
    Entry,
    Header,
    Note,
    Part,
    ToolCall,
    ToolResult,
    UserMessage,
)
from baton_ls.session.log import Transcript
from baton_ls.text import one_line, strip_escapes
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import MALFORMED, integer, seconds, string, tool_call

_Run = TypeVar("_Run")
_TITLE_LENGTH = 80
_SAFE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}")


def as_title(text: str) -> str:
    # Masked before it is cut, since half a secret is no longer recognised.
    return one_line(mask(strip_escapes(text.strip()[: _TITLE_LENGTH * 4])), _TITLE_LENGTH)


@dataclass(slots=True)
class _Step:
    """An entry. A reply is followed by its results, whatever the log put between them."""

    entries: list[Entry]
    branch: int


class Builder:
    def __init__(self, path: Path, *, is_subagent: bool = False) -> None:
        self.path = path
        self.is_subagent = is_subagent
        self.glancing = False  # a listing wants the header alone
        self.header = Header(id="", workspace="")
        self.skipped: Counter[str] = Counter()
        self.notices: list[str] = []
        self.time = 0.0
        self.left_out = 0  # rewound, or on another branch
        self.first_prompt = ""
        self.branch = 0  # what is added belongs to this branch; see `fork`
        self.calls: dict[str, ToolCall] = {}
        self._parents = [0]
        self._steps: list[_Step] = []
        self._waiting: dict[str, _Step] = {}
        self._kept_from: list[tuple[Compaction, int]] = []
        self._delegated: list[tuple[float, int, ToolCall, str]] = []  # a heap
        self._delegated_ids: set[str] = set()
        self._subagent_logs: set[Path] = set()
        self._made_calls = 0
        self._retracted: set[str] = set()

    def each(self, records: Iterable[Record], read: Callable[[Record], object]) -> None:
        """Read the records one by one. One of the wrong shape is counted and skipped."""
        for record in records:
            try:
                read(record)
            except MALFORMED:
                self.skipped["malformed"] += 1

    def newest_run(self, runs: Iterable[_Run], started: Callable[[_Run], float] = lambda _: 0) -> list[_Run]:
        """Of the runs in one file, the one that started last or else stands last; none if there is none."""
        newest: list[_Run] = []
        count = 0
        for run in runs:
            count += 1
            newest = [max([run, *newest], key=started)]
        if count > 1:
            self.notices.append(f"The file holds {count} runs: read the newest")
        return newest

    def unknown(self, kind: object) -> None:
        self.skipped[f"of unknown type {one_line(string(kind), 40)!r}"] += 1

    def at(self, time: object) -> None:
        """Set the time of what is added next."""
        self.time = seconds(time) or self.time
        self.header.created = self.header.created or self.time

    def user(self, text: str, attachments: Sequence[Attachment] = ()) -> None:
        if text.strip():
            self.first_prompt = self.first_prompt or text
            self._add(UserMessage(text=text.strip(), attachments=list(attachments), time=self.time))

    def note(self, text: str, kind: Literal["handoff", "summary", "context"] = "context") -> None:
        if text.strip():
            self._add(Note(text=text.strip(), kind=kind, time=self.time))

    def reply(self, parts: Iterable[Part], model: object = "", *, extend: bool = False) -> AssistantMessage:
        """With `extend`, the parts join the newest entry if that is a reply."""
        reply = self.last if extend else None
        if not isinstance(reply, AssistantMessage):
            reply = AssistantMessage(parts=[], model=string(model), time=self.time)
            self._add(reply)
        for part in parts:
            if isinstance(part, ToolCall):
                self._made_calls += not part.id
                part.id = part.id or f"imported_{self._made_calls}"
                self.calls[part.id], self._waiting[part.id] = part, self._steps[-1]
                reply.stop = "tools"
            elif not part.text.strip():
                continue
            reply.parts.append(part)
        return reply

    def result(
        self,
        call_id: object,
        text: str,
        *,
        error: object = False,
        exit_code: object = None,
        refused: bool = False,
    ) -> ToolResult:
        code = integer(exit_code)
        result = ToolResult(
            call_id=string(call_id),
            text=text,
            outcome="refused" if refused else "failed" if error or code else "ok",
            exit_code=code,
            time=self.time,
        )
        if step := self._waiting.pop(result.call_id, None):
            step.entries.append(result)
        else:
            self._add(result)
        return result

    def command(self, command: str, output: str, exit_code: object = None) -> ToolResult:
        """A shell command that the user ran."""
        call = tool_call("", "bash", {"command": command})
        self.reply([call])
        return self.result(call.id, output, exit_code=exit_code)

    def failure(self, error: str) -> None:
        """A request to the model that failed."""
        self._add(AssistantMessage(parts=[], stop="error", error=error, time=self.time))

    def subagent(self, log: Path) -> None:
        """Take in the changes from a sub-agent's own log."""
        if log not in self._subagent_logs and not self.glancing:
            from baton_ls.transcripts.subagents import add_subagent  # which reads with a builder in turn

            self._subagent_logs.add(log)
            add_subagent(self, log)

    def subagents_in(self, folder: Path, pattern: str) -> None:
        for log in [] if self.glancing else sorted(folder.glob(pattern)):
            if log.is_file():
                self.subagent(log)

    def delegated(self, call: ToolCall, output: str, time: float) -> None:
        """A change that a sub-agent made. It is added once the log has passed its time."""
        if call.id not in self._delegated_ids:
            self._delegated_ids.add(call.id)
            heapq.heappush(self._delegated, (time, len(self._delegated_ids), call, output))

    def interrupt(self) -> None:
        """The user stopped the newest reply."""
        if isinstance(reply := self.last, AssistantMessage):
            reply.stop = "aborted"

    def compaction(self, document: str, kept_from: int | None = None, tokens_before: object = 0) -> None:
        """The agent's own summary. `kept_from` is the `position` from which it kept the conversation."""
        if document.strip():
            self._cut(document.strip(), kept_from).tokens_before = integer(tokens_before) or 0

    def retract(self, result: ToolResult) -> None:
        """Take out a `command` that turned out to count for nothing."""
        self._retracted.add(result.call_id)

    def clear(self) -> None:
        """The user emptied the context. The history stays."""
        self._cut("", None)

    def return_to_last_entry(self) -> None:
        """Go back to the newest entry's branch, for logs that can end in a branch of nothing but noise."""
        self.branch = self._steps[-1].branch if self._steps else 0

    @property
    def position(self) -> int:
        return len(self._steps)

    @property
    def last(self) -> Entry | None:
        """The newest entry, results aside."""
        return self._steps[-1].entries[0] if self._steps else None

    def fork(self, parent: int) -> None:
        """Go on in a new branch under `parent`, where 0 is the root. Only the final branch's line is kept."""
        self.branch = len(self._parents)
        self._parents.append(parent)

    def finish(self) -> Transcript:
        self._add_delegated(math.inf)
        live, branch = {0}, self.branch
        while branch:
            live.add(branch)
            branch = self._parents[branch]
        entries: list[Entry] = []
        first_ids = []
        for step in self._steps:
            first_ids.append(len(entries) + 1)
            first, last = step.entries[0], step.entries[-1]
            if step.branch not in live or (isinstance(last, ToolResult) and last.call_id in self._retracted):
                self.left_out += len(step.entries)
            elif not isinstance(first, AssistantMessage) or first.parts or first.error:
                entries += step.entries
        for number, entry in enumerate(entries, 1):
            entry.id = number
        for compaction, position in self._kept_from:
            compaction.first_kept_id = first_ids[position]
        return Transcript(self._finished_header(entries), entries, self._finished_notices())

    def _add(self, entry: Entry) -> None:
        if self._delegated and self._delegated[0][0] < self.time:
            self._add_delegated(self.time)
        self._steps.append(_Step([entry], self.branch))

    def _add_delegated(self, until: float) -> None:
        changes: dict[str, tuple[ToolCall, ToolResult]] = {}
        while self._delegated and self._delegated[0][0] < until:
            time, _, call, output = heapq.heappop(self._delegated)
            key = call.name + call.arguments_json
            changes.pop(key, None)
            changes[key] = call, ToolResult(call_id=call.id, text=output, time=time)
        if changes:
            reply = AssistantMessage(parts=[call for call, _ in changes.values()], stop="tools", time=time)
            self._steps.append(_Step([reply, *(result for _, result in changes.values())], self.branch))

    def _cut(self, document: str, kept_from: int | None) -> Compaction:
        entry = Compaction(document=document, first_kept_id=0, method="imported", time=self.time)
        self._add(entry)
        self._kept_from.append((entry, self.position - 1 if kept_from is None else kept_from))
        return entry

    def _finished_header(self, entries: list[Entry]) -> Header:
        header = self.header
        # The id names a folder, so a log may choose only a harmless one.
        if not _SAFE_ID.fullmatch(header.id):
            seed = ascii(header.id or str(self.path.resolve()))
            header.id = hashlib.sha256(seed.encode()).hexdigest()[:16]
        header.id = f"{header.agent}-{header.id}"
        prompt = next((entry.text for entry in entries if isinstance(entry, UserMessage)), "")
        header.title = as_title(header.title or prompt)
        header.workspace = header.workspace.replace("\0", "")
        try:
            Path(header.workspace).exists()
        except OSError as error:  # others are for whoever uses the folder to report
            header.workspace = "" if error.errno == errno.ENAMETOOLONG else header.workspace
        return header

    def _finished_notices(self) -> list[str]:
        notices = list(self.notices)
        if self.left_out:
            notices.append(f"Left out {self.left_out} entries that were rewound or lie on another branch")
        if total := self.skipped.total():
            kinds = ", ".join(f"{count} {kind}" for kind, count in self.skipped.most_common(5))
            notices.append(f"Skipped {total} record{'s' * (total > 1)}: {kinds}")
        return notices
