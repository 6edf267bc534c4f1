"""Claude Code: one record per content block, with much that only its interface shows."""

import re
from collections.abc import Iterator

from baton_ls.session.entries import Attachment
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import between, blocks, parts_of, seconds, string, text_of, tool_call

_TITLES = {
    "summary": "summary",
    "ai-title": "aiTitle",
    "custom-title": "customTitle",
}  # the later, the better
_INTERFACE = {
    *("file-history-snapshot", "file-history-delta", "attribution-snapshot", "content-replacement"),
    *("agent-name", "agent-color", "agent-setting", "mode", "permission-mode", "last-prompt", "tag"),
    *("api-request", "api-request-blob", "api-request-route", "api-request-shape", "cost-state"),
    *("call-started", "declined-call", "tools-used", "atis-latch", "isolation-latch", "worktree-state"),
    *("pr-link", "frame-link", "bridge-session", "session-owner", "fork-context-ref", "continued-in"),
    *("relocated", "history-suppression", "artifact-comment-monitor", "artifact-autoreact-ledger"),
}
_OPENING_TAG = re.compile(r"\s*<([a-z][a-z_-]*)[ >]")
_NOISE = ("system-reminder", "ide_opened_file", "ide_diagnostics", "local-command-caveat")
_NOTES = {
    *("task-notification", "agent-notification", "user-prompt-submit-hook"),
    *("teammate-message", "agent-message", "cross-session-message"),
}
_PASTE = re.compile(r'</?pasted_content id="\w+">\n?')
_EXIT = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\n?")
_REFUSALS = (
    "The user doesn't want to proceed with this tool use",
    "The user doesn't want to take this action",
)
_REASON = re.compile(r"the user said:\n|The user provided the following reason for the rejection: ")
_SUMMARY_END = re.compile(
    r"^(?:If you need specific details from before|Please continue the conversation"
    r"|Continue the conversation from)",
    re.MULTILINE,
)


def claims(record: Record) -> bool:
    if record.get("type") in ("user", "assistant"):
        return isinstance(record.get("message"), dict)
    return "parentUuid" in record or record.get("type") == "file-history-snapshot" or "leafUuid" in record


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent = "claude"
    reader = _Reader(build)
    build.each(records, reader.record)
    build.return_to_last_entry()
    build.header.title = next(
        (reader.titles[kind] for kind in reversed(_TITLES) if kind in reader.titles), ""
    )


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.side_calls: dict[str, Record] = {}
        self.titles: dict[str, str] = {}
        self.nodes: dict[str, tuple[int, int]] = {}  # uuid: its branch and position
        self.agent_id: str | None = None  # not empty when the file is a sub-agent's own
        self.linked = False
        self.response_id: object = None
        self.shell_calls: set[str] = set()
        self.boundary: Record = {}
        self.slash_command = ""  # held until the next record shows whether it is a task
        self.shell_command = ""
        self.queue: list[str] = []
        self.delivered = ""

    def record(self, record: Record) -> None:
        kind = record["type"]
        if kind in ("user", "assistant"):
            self._message(record)
            return
        if "uuid" in record:
            self.nodes[record["uuid"]] = self._parent(record), self.build.position
        if kind == "progress":
            if record["data"].get("type") == "agent_progress":
                self._sidechain(record["data"]["message"])
        elif kind == "system":
            self.boundary = record.get("compactMetadata") or self.boundary
            if string(record.get("content")).startswith("<command-name>"):  # what follows is this one's
                self.slash_command = ""
        elif kind == "attachment":
            if record["attachment"].get("type") == "queued_command" and not record.get("isSidechain"):
                self._deliver(text_of(record["attachment"]["prompt"]), typed=_is_typed(record["attachment"]))
        elif kind == "queue-operation":
            self._queue(record)
        elif kind in _TITLES:
            # A `summary` at the top of a file describes some other session.
            if kind != "summary" or record.get("leafUuid") in self.nodes:
                self.titles[kind] = string(record[_TITLES[kind]])
        elif kind not in _INTERFACE:
            self.build.unknown(kind)

    def _parent(self, record: Record) -> int:
        node = self.nodes.get(record.get("parentUuid") or record.get("logicalParentUuid") or "")
        return node[0] if node else self.build.branch

    def _message(self, record: Record) -> None:
        build, uuid = self.build, record.get("uuid")
        if self.agent_id is None:
            self.agent_id = string(record.get("agentId")) if record.get("isSidechain") else ""
            build.is_subagent |= bool(self.agent_id)
            build.subagents_in(build.path.parent / build.path.stem / "subagents", "**/agent-*.jsonl")
        if record.get("isSidechain") and not self.agent_id:
            self._sidechain(record)
            return
        if uuid in self.nodes:  # written again on resume
            return
        self._describe(record)
        content = blocks(record["message"]["content"])
        results = [block for block in content if block.get("type") == "tool_result"]
        # Parallel calls fork the chain too, so only a prompt opens a branch.
        build.branch = self._parent(record)
        if record["type"] == "user" and not results:
            restarts = self.linked and record.get("parentUuid", "") is None
            build.fork(0 if restarts and not record.get("isCompactSummary") else build.branch)
        self.linked = record.get("parentUuid") in self.nodes
        if uuid:
            self.nodes[uuid] = build.branch, build.position
        if record["type"] == "assistant":
            self._reply(record, content)
            return
        for block in results:
            self._result(block, record)
        if len(results) < len(content):
            self._user(record, text_of([block for block in content if block.get("type") != "tool_result"]))

    def _describe(self, record: Record) -> None:
        header = self.build.header
        self.build.at(record.get("timestamp"))
        header.id = "-".join(filter(None, [string(record.get("sessionId")), self.agent_id])) or header.id
        header.workspace = header.workspace or string(record.get("cwd"))
        header.branch = string(record.get("gitBranch")) or header.branch

    def _reply(self, record: Record, content: list[Record]) -> None:
        build, message = self.build, record["message"]
        if message.get("model") == "<synthetic>":
            if record.get("isApiErrorMessage"):
                build.failure(text_of(content))
            return
        build.user(self.slash_command)
        self.slash_command = ""
        continues = message.get("id") is not None and message["id"] == self.response_id
        self.response_id = message.get("id")
        reply = build.reply(parts_of(content), message.get("model"), extend=continues)
        if message.get("stop_reason") == "max_tokens":
            reply.stop = "length"
        self.shell_calls.update(
            block["id"] for block in content if block.get("name") in ("Bash", "PowerShell")
        )

    def _result(self, block: Record, record: Record) -> None:
        text, failed = _without_reminders(text_of(block.get("content"))), block.get("is_error")
        detail = detail if isinstance(detail := record.get("toolUseResult"), dict) else {}
        code = None
        if failed and record.get("toolCallEnded") == "stopped_during_run":  # worded as a refusal
            text = "[Request interrupted by user while this ran]"
        elif failed and (status := _EXIT.match(text)):
            code, text = int(status[1]), text[status.end() :]
        elif failed and text.startswith("<tool_use_error>"):
            text = between(text, "tool_use_error")
        elif not failed and block["tool_use_id"] in self.shell_calls:
            code = None if detail.get("backgroundTaskId") or detail.get("interrupted") else 0
        refused = bool(failed) and text.startswith(_REFUSALS)
        self.build.result(block["tool_use_id"], text, error=failed, exit_code=code, refused=refused)
        if refused and (reason := _REASON.search(text)):
            self.build.user(text[reason.end() :].partition("\n\nNote: The user's next message")[0])
        if re.fullmatch(r"[\w-]{1,64}", agent_id := string(detail.get("agentId"))):
            self.build.subagents_in(self.build.path.parent, f"agent-{agent_id}.jsonl")

    def _sidechain(self, record: Record) -> None:
        """A sub-agent's message, inline or inside a progress record. Several may be interleaved."""
        from baton_ls.transcripts.subagents import add_change  # few sessions need it

        for block in blocks(record.get("message", {}).get("content")):
            if block.get("type") == "tool_use":
                self.side_calls[block["id"]] = block
            elif (use := self.side_calls.pop(block.get("tool_use_id", ""), None)) and not block.get(
                "is_error"
            ):
                call = tool_call(use["id"], use["name"], use["input"])
                add_change(self.build, call, text_of(block.get("content")), seconds(record.get("timestamp")))

    def _user(self, record: Record, text: str) -> None:
        build = self.build
        command, self.slash_command = self.slash_command, ""
        if record.get("isCompactSummary"):
            kept = self.nodes.get(self.boundary.get("preservedSegment", {}).get("headUuid"))
            build.compaction(_summary(text), kept[1] if kept else None, self.boundary.get("preTokens"))
        elif text.startswith("Caveat: The messages below"):
            pass
        elif text.startswith("[Request interrupted by user"):
            build.interrupt()
        elif text.startswith(("<local-command-stdout>", "<local-command-stderr>")):
            self.slash_command = command if " " in command and not command.startswith("/compact") else ""
        elif record.get("isMeta") and command:
            build.user(command, [Attachment(command.split()[0], text)])
        elif plan := string(record.get("planContent")):
            build.user(text.replace(plan.strip(), "").partition("\n")[0] or text, [Attachment("plan", plan)])
        else:
            self._prompt(text, typed=_is_typed(record))

    def _prompt(self, text: str, *, typed: bool = True) -> None:
        build, attachments = self.build, []
        start = 0
        while (opening := _OPENING_TAG.match(text, start)) and opening[1] in (*_NOISE, "ide_selection"):
            end = text.find(f"</{opening[1]}>", start)
            if end < 0:
                break
            if opening[1] == "ide_selection":
                attachments.append(Attachment("selection", text[opening.end() : end]))
            start = end + len(opening[1]) + 3
        tag, text = opening[1] if opening else "", _without_reminders(text[start:])
        if tag in ("command-name", "command-message") and typed:
            self.slash_command = f"{between(text, 'command-name')} {between(text, 'command-args')}".strip()
        elif tag == "bash-input":
            self.shell_command = between(text, tag)
        elif tag in ("bash-stdout", "bash-stderr"):
            output = f"{between(text, 'bash-stdout')}\n{between(text, 'bash-stderr')}"
            build.command(self.shell_command, output.strip())
        elif tag in _NOTES or not typed:
            build.note(text)
        elif text.strip():
            text = between(text, tag) if tag == "user-memory-input" else _PASTE.sub("", text)
            build.user(text, attachments)

    def _queue(self, record: Record) -> None:
        """What is typed during a turn is `remove`d into that turn, and some versions log it nowhere else."""
        match record["operation"]:
            case "enqueue":
                self.queue.append(text_of(record.get("content")))
            case "popAll":
                self.queue.clear()
            case operation if self.queue:
                text = self.queue.pop(0)
                if operation == "remove" and "reason" not in record:  # else an attachment tells of it
                    self._deliver(text_of(record.get("content")) or text)

    def _deliver(self, text: str, *, typed: bool = True) -> None:
        if text != self.delivered:
            self.delivered = text
            self._prompt(text, typed=typed)


def _is_typed(record: Record) -> bool:
    """Other agents, timers and finished tasks speak in the user's role too."""
    return not record.get("isMeta") and (record.get("origin") or {}).get("kind", "human") == "human"


def _without_reminders(text: str) -> str:
    end = len(text.rstrip()) if "</system-reminder>" in text[-40:] else 0
    if not end:
        return text
    while (
        text.endswith("</system-reminder>", 0, end)
        and (start := text.rfind("<system-reminder>", 0, end)) >= 0
    ):
        end = start
        while end and text[end - 1].isspace():
            end -= 1
    return text[:end]


def _summary(text: str) -> str:
    """Without the harness's opening and closing words, and the model's notes to itself before it."""
    if "<summary>" in text:
        return between(text, "summary")
    _, found, summary = text.partition("\nSummary:\n")
    if not found:
        summary = text.partition("\n")[2] if text.startswith("This session is being continued") else text
    return _SUMMARY_END.split(summary)[0] or text
