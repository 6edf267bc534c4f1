"""opencode 1: messages made of parts, where one part holds a call and its result."""

from collections.abc import Iterator
from itertools import takewhile

from baton_ls.session.entries import AssistantMessage, Attachment, Text, Thinking, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.opencode_store import child_of, messages_beside
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import string, tool_call

_BOOKKEEPING = ("step-start", "step-finish", "patch", "snapshot", "retry", "agent", "compaction", "file")
_REFUSALS = ("The user rejected permission", "Error: The user rejected permission")
_FEEDBACK = "with the following feedback: "


def claims(record: Record) -> bool:
    info = record.get("info", record)
    return isinstance(info, dict) and str(info.get("id")).startswith("ses_") and "role" not in info


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent = "opencode"
    build.each(build.newest_run(filter(claims, records)), _Reader(build).session)


def describe(info: Record, build: Builder) -> None:
    header, title = build.header, string(info.get("title"))
    header.id, header.workspace = string(info["id"]), string((info.get("location") or info).get("directory"))
    header.title = "" if title.startswith("New session - ") else title
    build.is_subagent |= bool(info.get("parentID"))


def standing(messages: list[Record], info: Record, build: Builder) -> list[Record]:
    """Undone messages stay in the store until the next prompt."""
    undone_from = (info.get("revert") or {}).get("messageID")
    if not undone_from:
        return messages
    kept = list(takewhile(lambda message: message.get("info", message).get("id") != undone_from, messages))
    build.left_out += len(messages) - len(kept)
    return kept


def add_call(call: ToolCall, state: Record, outcome: str, build: Builder) -> None:
    metadata = state.get("metadata") or {}
    build.reply([call], extend=True)
    if state["status"] == "completed":
        build.result(call.id, outcome, exit_code=metadata.get("exit"))
    elif state["status"] == "error":
        refused = outcome.startswith(_REFUSALS)
        build.result(call.id, outcome, error=True, refused=refused)
        if refused:
            build.user(outcome.partition(_FEEDBACK)[2])
    if child := child_of(build.path, string(metadata.get("sessionId") or metadata.get("sessionID"))):
        build.subagent(child)


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.positions: dict[str, int] = {}
        self.kept_from: int | None = None

    def session(self, session: Record) -> None:
        build, info = self.build, session.get("info", session)
        describe(info, build)
        messages = session.get("messages") or messages_beside(build.path, info["id"], build.skipped)
        build.each(standing(messages, info, build), self._message)

    def _message(self, message: Record) -> None:
        build, info = self.build, message["info"]
        build.at(info.get("time", {}).get("created"))
        self.positions[info.get("id")] = build.position
        parts = sorted(message["parts"], key=lambda part: part.get("id", ""))
        if info["role"] == "user":
            self._prompt(parts)
        elif info.get("summary") is True:
            if not info.get("error"):
                build.compaction(_joined(parts), self.kept_from)
        else:
            reply = build.reply([], info.get("modelID"))
            build.each(parts, self._part)
            _end(reply, info)

    def _prompt(self, parts: list[Record]) -> None:
        parts = [part for part in parts if not part.get("ignored")]
        typed = _joined([part for part in parts if not part.get("synthetic")])
        added = _joined([part for part in parts if part.get("synthetic")])
        for part in parts:
            if part["type"] == "compaction":
                self.kept_from = self.positions.get(part.get("tail_start_id", ""))
            elif part["type"] == "subtask":
                typed += f"\n{string(part.get('prompt'))}"
            elif part["type"] == "file" and string(part.get("mime")).startswith("image/"):
                typed += "\n[image]"
        if typed.strip():
            self.build.user(typed, [Attachment("context", added)] if added else [])
        else:
            self.build.note(added)

    def _part(self, part: Record) -> None:
        match kind := part["type"]:
            case "text" | "reasoning":
                self.build.reply([(Text if kind == "text" else Thinking)(string(part["text"]))], extend=True)
            case "tool":
                state = part["state"]
                call = tool_call(part.get("callID"), part["tool"], state.get("input"))
                add_call(call, state, string(state.get("error") or state.get("output")), self.build)
            case _ if kind not in _BOOKKEEPING:
                self.build.unknown(kind)


def _joined(parts: list[Record]) -> str:
    return "\n".join(string(part["text"]) for part in parts if part["type"] == "text")


def _end(reply: AssistantMessage, info: Record) -> None:
    error = info.get("error") or {}
    if error.get("name") == "MessageAbortedError":
        reply.stop = "aborted"
    elif error:
        reply.stop, reply.error = "error", string(error.get("data", {}).get("message") or error.get("name"))
    elif info.get("finish") == "length":
        reply.stop = "length"
