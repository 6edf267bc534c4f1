"""Claude Code: one record per content block, with much that only its interface shows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from baton_ls.session.actions import action_of
from baton_ls.session.entries import Attachment, Quota, Skill, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.formats.claude_tools import add_notification, add_result, without_reminders
from baton_ls.transcripts.homes import claude_name
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.subagents import InlineCalls
from baton_ls.transcripts.values import (
    between,
    blocks,
    integer,
    parts_of,
    seconds,
    string,
    text_of,
    tool_call,
)

# Record types that name the session, and the field with the name. A later type outranks an earlier one.
_TITLES = {"summary": "summary", "ai-title": "aiTitle", "custom-title": "customTitle"}
_INTERFACE = {
    *("file-history-snapshot", "file-history-delta", "attribution-snapshot", "content-replacement"),
    *("agent-name", "agent-color", "agent-setting", "mode", "permission-mode", "last-prompt", "tag"),
    *("api-request", "api-request-blob", "api-request-route", "api-request-shape", "cost-state"),
    *("call-started", "declined-call", "tools-used", "atis-latch", "isolation-latch", "worktree-state"),
    *("pr-link", "frame-link", "bridge-session", "session-owner", "fork-context-ref", "continued-in"),
    *("history-suppression", "artifact-comment-monitor", "artifact-autoreact-ledger"),
    *("memory-mode", "derived-from", "data-flow-records"),
}
_OPENING_TAG = re.compile(r"\s*<([a-z][a-z_-]*)[ >]")
_NOISE = ("system-reminder", "ide_opened_file", "ide_diagnostics", "local-command-caveat")
_NOTIFICATIONS = ("<task-notification>", "<agent-notification>", "<bash-notification>")
_NOTES = {"user-prompt-submit-hook", "teammate-message", "agent-message", "cross-session-message", "channel"}
_SKILL_FOLDER = "Base directory for this skill: "
_WORKTREE = re.compile(r"worktrees[/\\][^/\\]+")
_EARLY = 3  # prompts, within which a user may still go back to the very first
_CHANNEL = re.compile(r'\s*<channel [^<>]{0,1000}?\buser="[^>]{0,1000}>')  # an alert has no user
_QUEUED = 200  # messages that can wait at once, far more than anyone types
_PASTE = re.compile(r'</?pasted_content id="\w+">\n?')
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
    reader.deliver(reader.queue.rest())
    build.header.title = next(
        (reader.titles[kind] for kind in reversed(_TITLES) if kind in reader.titles), ""
    )


class _Queue:
    """What the user types during a turn. Some versions log it nowhere but in the queue's own records."""

    def __init__(self) -> None:
        self._waiting: list[str] = []
        self._absorbed: list[str] = []  # taken into the running turn, and not logged in any other way yet
        self._delivered: list[str] = []  # their own record may still come, a little late
        self._dequeued = 0  # taken out to start a turn, whose prompt is yet to come

    def record(self, operation: str, text: str, reason: object) -> None:
        if operation == "enqueue":
            self._waiting = [*self._waiting[-_QUEUED:], text]
        elif operation == "dequeue":
            self._dequeued += 1
        elif operation == "popAll":  # back into the input box
            self._waiting.clear()
        elif operation == "remove":
            # Older versions do not say which. A turn takes in all that waits, except for commands.
            taken = [each for each in self._waiting if (each == text if text else each[:1] != "/")]
            self._waiting = [each for each in self._waiting if each not in taken]
            self._absorbed += taken if reason in (None, "absorbed_mid_turn") else []

    def is_new(self, text: str) -> bool:
        """Take note that a message has turned up in a record of its own."""
        texts = next(
            (each for each in (self._absorbed, self._waiting, self._delivered) if text in each), None
        )
        if texts is self._waiting or text.startswith(_NOTIFICATIONS):
            self._dequeued = max(0, self._dequeued - 1)
        if texts:
            texts.remove(text)
        return texts is not self._delivered

    def absorbed(self) -> list[str]:
        """Returns the messages that the reply which starts now has seen, and that no record holds."""
        del self._waiting[: self._dequeued]
        absorbed, self._absorbed, self._dequeued = self._absorbed, [], 0
        self._delivered = [*self._delivered, *absorbed][-8:]
        return absorbed

    def rest(self) -> list[str]:
        """Returns the messages that no reply has seen when the log ends."""
        return [*self.absorbed(), *(text for text in self._waiting if text[:1] != "/")]


class _Rewinds:
    """Tells a rewind from a wrong link, since each record's `parentUuid` is often stale, missing or a copy's.

    A rewind shows as a prompt that takes the place of an earlier prompt. All else keeps the file's order.
    """

    def __init__(self, build: Builder) -> None:
        self.build = build
        self._messages: dict[object, object] = {None: None}  # for each record, the message at or before it
        self._branches: dict[object, int] = {}  # of each message
        self._before_prompt: dict[object, int] = {}  # by the message that a prompt followed, the branch then
        self._dropped: set[int] = set()
        self._newest: object = None  # message
        self._copied: object = None  # the message that was last written again, until a new one comes
        self._is_linked = False  # some tools that rewrite logs leave out all links
        self._prompts = 0

    def copy(self, record: Record) -> None:
        self._copied = self._messages.get(record["uuid"])

    def passing(self, record: Record) -> None:
        """Takes a record that is no part of the conversation."""
        self._messages[record["uuid"]] = self._follows(record)

    def message(self, record: Record, *, is_prompt: bool, is_typed: bool) -> None:
        build, follows = self.build, self._follows(record)
        if (branch := self._branches.get(follows)) in self._dropped and (
            is_typed or record["type"] != "user"
        ):
            build.keep(branch)  # two windows were open on the session
        if is_prompt:
            before = self._before_prompt.get(follows) if is_typed and self._is_linked else None
            is_doubtful = follows == self._copied if follows else self._prompts > _EARLY
            if before is not None and not is_doubtful and self._branches.get(follows) not in self._dropped:
                self._dropped.update(takewhile(lambda each: each > before, build.ancestry(build.branch)))
                build.branch = before
            self._before_prompt[follows] = build.branch
            self._prompts += is_typed
            build.fork(build.branch)
        self._is_linked = record.get("parentUuid") is not None
        self._newest, self._copied = record.get("uuid") or object(), None
        self._messages[self._newest], self._branches[self._newest] = self._newest, build.branch

    def _follows(self, record: Record) -> object:
        is_compaction = "compactMetadata" in record or record.get("isCompactSummary")
        return (
            self._newest if is_compaction else self._messages.get(record.get("parentUuid", ""), self._newest)
        )


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.side_calls = InlineCalls(build)
        self.titles: dict[str, str] = {}
        self.positions: dict[object, int] = {}  # of each record, by its uuid
        self.rewinds = _Rewinds(build)
        self.agent_id: str | None = None  # not empty when the file is a sub-agent's own
        self.response_id: object = None
        self.home = ""  # where it began, or where `/cd` took it
        self.place = ("", "")  # the folder and branch of the last message
        self.skill: Skill | None = None  # launched, and its text is yet to come
        self.boundary: Record = {}
        self.slash_command = ""  # held until the next record shows whether it is a task
        self.shell_command = ""
        self.queue = _Queue()
        self.notifications: set[str] = set()

    def record(self, record: Record) -> None:
        kind, uuid = record["type"], record.get("uuid")
        if self.build.is_repeat(uuid):
            self.rewinds.copy(record)
            return
        self.positions[uuid or ""] = self.build.position
        if kind in ("user", "assistant"):
            self._message(record)
            return
        if uuid:
            self.rewinds.passing(record)
        if kind in ("attachment", "queue-operation", "system"):
            self.build.at(record.get("timestamp"))
        if kind == "progress":
            if record["data"].get("type") == "agent_progress":
                self._sidechain(record["data"]["message"])
        elif kind == "system":
            self.boundary = record.get("compactMetadata") or self.boundary
            if string(record.get("content")).startswith("<command-name>"):  # what follows is this one's
                self.slash_command = ""
        elif kind == "attachment":
            if not record.get("isSidechain"):
                self._attachment(record["attachment"])
        elif kind == "queue-operation":
            text = text_of(record.get("content"))
            if text.startswith(_NOTIFICATIONS):
                self._prompt(text)
            else:
                self.queue.record(record["operation"], text, record.get("reason"))
        elif kind == "relocated":
            self.home = string(record["relocatedCwd"])
            self.build.located(self.home)
        elif kind in _TITLES:
            # A `summary` at the top of a file describes some other session.
            if kind != "summary" or record.get("leafUuid") in self.positions:
                self.titles[kind] = string(record[_TITLES[kind]])
        elif kind not in _INTERFACE:
            self.build.unknown(kind)

    def deliver(self, texts: list[str]) -> None:
        for text in texts:
            self._prompt(text)

    def _attachment(self, attachment: Record) -> None:
        match attachment.get("type"):
            case "queued_command":
                if self.queue.is_new(text := text_of(attachment["prompt"])):
                    self._prompt(text, typed=_is_typed(attachment))
            case "goal_status":
                self._start_command()
                ended = attachment.get("met") or attachment.get("failed")
                self.build.goal("" if ended else string(attachment["condition"]))
            case "instructions":
                self.build.rules(*(string(file["path"]) for file in attachment["files"]))
            case "nested_memory":
                self.build.rules(string(attachment["path"]))
            case "hook_additional_context":
                self.build.note(text_of(attachment["content"]))
            case "hook_success" if attachment.get("hookEvent") == "SessionStart":
                if attachment.get("hookName") == "SessionStart:resume":
                    self.build.job_ended("")
                self.build.note(text_of(attachment.get("content")))

    def _start_command(self) -> None:
        self.build.user(self.slash_command)
        self.slash_command = ""

    def _message(self, record: Record) -> None:
        build = self.build
        if self.agent_id is None:
            self.agent_id = string(record.get("agentId")) if record.get("isSidechain") else ""
            build.is_subagent |= bool(self.agent_id)
            build.subagents_in(build.path.parent / build.path.stem / "subagents", "**/agent-*.jsonl")
        if record.get("isSidechain") and not self.agent_id:
            self._sidechain(record)
            return
        self._describe(record)
        content = blocks(record["message"]["content"])
        results = [block for block in content if block.get("type") == "tool_result"]
        is_prompt = record["type"] == "user" and not results
        text = (
            text_of([block for block in content if block.get("type") != "tool_result"])
            if record["type"] == "user"
            else ""
        )
        if text.startswith(("Caveat: The messages below", "<local-command-caveat>")) and "uuid" in record:
            self.rewinds.passing(record)
        else:
            is_typed = is_prompt and _is_typed(record) and not text.startswith(_NOTIFICATIONS)
            self.rewinds.message(
                record, is_prompt=is_prompt, is_typed=is_typed and not record.get("isCompactSummary")
            )
        self._locate(string(record.get("cwd")), string(record.get("gitBranch")))
        if record["type"] == "assistant":
            self._reply(record, content)
            return
        for block in results:
            self.skill = add_result(build, block, record) or self.skill
        if len(results) < len(content):
            self._user(record, text)

    def _describe(self, record: Record) -> None:
        header = self.build.header
        self.build.at(record.get("timestamp"))
        header.id = "-".join(filter(None, [string(record.get("sessionId")), self.agent_id])) or header.id
        # Editors drive Claude Code through its other SDK entry points, with a person at the keyboard.
        header.scripted = record.get("entrypoint") == "sdk-cli"

    def _locate(self, cwd: str, branch: str) -> None:
        """Follows the shell's folder, which each record has.

        A `cd` is a move only if it leads to another worktree.
        """
        if (cwd, branch) == self.place:
            return
        build, self.place = self.build, (cwd, branch)
        if not self.home or claude_name(cwd) == build.path.parent.name:  # `/cd` moves the log too
            self.home = cwd
        is_at_home = cwd == self.home or cwd.startswith((f"{self.home}/", f"{self.home}\\"))
        worktree = _WORKTREE.search(cwd, len(self.home) if is_at_home else 0)
        folder = cwd[: worktree.end()] if worktree else self.home if is_at_home else ""
        build.located(folder, "" if branch == "HEAD" else branch)

    def _reply(self, record: Record, content: list[Record]) -> None:
        build, message = self.build, record["message"]
        continues = message.get("id") is not None and message["id"] == self.response_id
        if not continues:
            self.deliver(self.queue.absorbed())
        if message.get("model") == "<synthetic>":
            if record.get("isApiErrorMessage"):
                self._start_command()
                reply = build.failure(text_of(content))
                reply.quota = _quota(record, reply.error)
            return
        self._start_command()
        self.response_id, parts = message.get("id"), parts_of(content)
        for part in parts:
            if isinstance(part, ToolCall):
                _place_call(part, record)
        reply = build.reply(parts, message.get("model"), extend=continues)
        if message.get("stop_reason") == "max_tokens":
            reply.stop = "length"
        elif message.get("stop_reason") in ("tool_use", "pause_turn"):
            reply.stop = "tools"

    def _sidechain(self, record: Record) -> None:
        """Reads a sub-agent's message, inline or inside a progress record. Several may be interleaved."""
        for block in blocks(record.get("message", {}).get("content")):
            if block.get("type") == "tool_use":
                _place_call(call := tool_call(block["id"], block["name"], block["input"]), record)
                self.side_calls.made(call)
            elif "tool_use_id" in block and not block.get("is_error"):
                text, time = text_of(block.get("content")), seconds(record.get("timestamp"))
                self.side_calls.worked(block["tool_use_id"], text, time)

    def _user(self, record: Record, text: str) -> None:
        build = self.build
        command, self.slash_command = self.slash_command, ""
        self.queue.is_new(text)
        if record.get("isCompactSummary"):
            kept = self.positions.get(self.boundary.get("preservedSegment", {}).get("headUuid"))
            build.compaction(_summary(text), kept, self.boundary.get("preTokens"))
        elif text.startswith("Caveat: The messages below"):
            pass
        elif text.startswith("[Request interrupted by user"):
            build.interrupt()
        elif text.startswith(("<local-command-stdout>", "<local-command-stderr>")):
            self.slash_command = command if " " in command and not command.startswith("/compact") else ""
        elif _CHANNEL.match(text):
            self._prompt(text)
        elif record.get("isMeta") and _origin(record) != "auto-continuation" and (command or self.skill):
            self._expansion(command, text)
        elif plan := string(record.get("planContent")):  # approved, to be carried out in a fresh context
            build.user(text.replace(plan.strip(), "").partition("\n")[0] or text)
            build.note(plan, "command", "plan")
        else:
            self._prompt(text, typed=_is_typed(record))

    def _expansion(self, command: str, text: str) -> None:
        """Adds the text that a slash command or a skill stands for."""
        build, name = self.build, command.partition(" ")[0]
        skill, self.skill = self.skill, None
        build.user(command)
        if text.startswith(_SKILL_FOLDER):
            folder, _, text = text.removeprefix(_SKILL_FOLDER).partition("\n")
            skill = skill if skill and not command else build.skill(name.removeprefix("/"))
            skill.path = "" if folder.strip() == "none" else f"{folder.strip()}/SKILL.md"
        build.note(text, "command" if command else "context", name)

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
        tag, text = opening[1] if opening else "", without_reminders(text[start:])
        if text.lstrip().startswith(_NOTIFICATIONS):
            if (notification := text.partition(f"</{tag}>")[0].strip()) not in self.notifications:
                self.notifications.add(notification)  # it is logged when queued, and again when delivered
                add_notification(build, notification)
        elif sender := _CHANNEL.match(text):  # the user wrote from a chat app
            build.user(text[sender.end() :].rpartition("</channel>")[0])
        elif tag in ("command-name", "command-message") and typed:
            self.slash_command = f"{between(text, 'command-name')} {between(text, 'command-args')}".strip()
            if self.slash_command in ("/exit", "/quit"):
                build.job_ended("")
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


def _place_call(call: ToolCall, record: Record) -> None:
    if call.name in ("Bash", "PowerShell"):
        call.action = replace(action_of(call), folder=string(record.get("cwd")), keeps_folder=True)


def _is_typed(record: Record) -> bool:
    """Returns whether a person typed it. Other agents, timers and finished tasks use the user's role too."""
    return not record.get("isMeta") and _origin(record) == "human"


def _origin(record: Record) -> str:
    return string((record.get("origin") or {}).get("kind", "human"))


def _quota(record: Record, error: str) -> Quota | None:
    """Returns the spent quota that an error reports.

    A passing limit has the same code, but the API's words.
    """
    if record.get("apiError") == "usage_limit_reached":
        return Quota(seconds((record.get("quotaLimits") or {}).get("resetsAt")))
    words, _, resets = error.partition("|")  # how version 1 gives the time
    is_limit = record.get("error") in ("rate_limit", "billing_error") or "limit reached" in words
    return Quota(seconds(integer(resets))) if is_limit and not words.startswith("API Error") else None


def _summary(text: str) -> str:
    """Returns the summary without the harness's framing words, or the model's notes before it."""
    if "<summary>" in text:
        return between(text, "summary")
    _, found, summary = text.partition("\nSummary:\n")
    if not found:
        summary = text.partition("\n")[2] if text.startswith("This session is being continued") else text
    return _SUMMARY_END.split(summary)[0] or text
