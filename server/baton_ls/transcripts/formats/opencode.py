"""opencode: messages made of parts, where one part holds a call and its result. Version 2 types them."""

import re
from collections.abc import Iterator
from itertools import takewhile

from baton_ls.session.actions import kind_of, questions_of
from baton_ls.session.entries import AssistantMessage, Attachment, Said, Text, Thinking, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.opencode_store import child_of, messages_beside
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import answers_in, between, blocks, string, text_of, tool_call

_BOOKKEEPING = (
    *("step-start", "step-finish", "patch", "snapshot", "retry", "agent", "compaction", "file"),
    *("agent-switched", "model-switched", "system", "idle"),
)
_REFUSALS = tuple(
    f"{prefix}The user {verb}" for prefix in ("", "Error: ") for verb in ("rejected permission", "dismissed")
)
_RULE = "The user has specified a rule which prevents"
_STOPPED = re.compile(r"User aborted the command|terminated command after exceeding timeout")
_FEEDBACK = "with the following feedback: "


def claims(record: Record) -> bool:
    info = record.get("info", record)
    return isinstance(info, dict) and str(info.get("id")).startswith("ses_") and "role" not in info


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent = "opencode"
    build.each(build.newest_run(filter(claims, records)), _Reader(build).session)


def _describe(info: Record, build: Builder) -> None:
    header, title = build.header, string(info.get("title"))
    header.id, header.workspace = string(info["id"]), string((info.get("location") or info).get("directory"))
    header.title = "" if title.startswith("New session - ") else title
    build.is_subagent |= bool(info.get("parentID"))
    # `opencode run` forbids questions, since nobody is there to answer.
    header.scripted = {"permission": "question", "pattern": "*", "action": "deny"} in (
        info.get("permission") or []
    )


def _standing(messages: list[Record], info: Record, build: Builder) -> list[Record]:
    """Returns the messages that were not undone. Undone ones stay in the store until the next prompt."""
    undone_from = (info.get("revert") or {}).get("messageID")
    if not undone_from:
        return messages
    kept = list(takewhile(lambda message: message.get("info", message).get("id") != undone_from, messages))
    build.left_out += len(messages) - len(kept)
    return kept


def _add_call(call: ToolCall, state: Record, outcome: str, build: Builder) -> None:
    metadata = state.get("metadata") or {}
    build.reply([call], extend=True)
    build.at((state.get("time") or {}).get("end"))
    if state["status"] == "completed":
        _completed(call, outcome, metadata, build)
    elif state["status"] == "error" and outcome.startswith(_REFUSALS):
        build.result(call.id, outcome, "refused", said=[Said(outcome.partition(_FEEDBACK)[2])])
    elif state["status"] == "error":
        stopped = outcome.startswith("Tool execution aborted")
        build.result(call.id, outcome, "stopped" if stopped else "not_run" if _RULE in outcome else "failed")
    if child := child_of(build.path, string(metadata.get("sessionId") or metadata.get("sessionID"))):
        build.subagent(child)


def _completed(call: ToolCall, text: str, metadata: Record, build: Builder) -> None:
    match kind_of(call):
        case "shell":
            stopped = metadata.get("exit") is None and _STOPPED.search(text[-500:])
            build.result(call.id, text, "stopped" if stopped else None, exit_code=metadata.get("exit"))
        case "ask":
            build.result(call.id, text, said=answers_in(text, questions_of(call)))
        case "agent":
            build.result(
                call.id, between(text, "task_result") or text.partition("<task_metadata>")[0].strip()
            )
        case _:
            build.result(call.id, text)
            if call.name == "skill":
                folder = string(metadata.get("dir"))
                build.skill(string(call.arguments.get("name")), folder and f"{folder}/SKILL.md")


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.positions: dict[str, int] = {}
        self.kept_from: int | None = None
        self.is_users_command = False  # it is logged as the next reply

    def session(self, session: Record) -> None:
        build, info = self.build, session.get("info", session)
        _describe(info, build)
        messages = session.get("messages") or messages_beside(build.path, info["id"], build.skipped)
        build.each(
            _standing(messages, info, build),
            lambda message: self._message(message) if "info" in message else _typed_message(message, build),
        )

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
        elif self.is_users_command:
            build.each((part for part in parts if part["type"] == "tool"), self._command)
        else:
            reply = build.reply([], info.get("modelID"))
            build.each(parts, lambda part: _part(part, build))
            _end(reply, info, build)

    def _command(self, part: Record) -> None:
        state = part["state"]
        self.build.command(string(state["input"]["command"]), string(state.get("output")))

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
        self.is_users_command = added == "The following tool was executed by the user"
        if typed.strip():
            self.build.user(typed, [Attachment("context", added)] if added else [])
        elif not self.is_users_command:
            self.build.note(added)


def _typed_message(message: Record, build: Builder) -> None:
    build.at(message.get("time", {}).get("created"))
    error = text_of((message.get("error") or {}).get("message"))
    match kind := message["type"]:
        case "user":
            build.user(string(message["text"]))
        case "synthetic" | "skill":
            if name := string(message.get("name")) if kind == "skill" else "":
                build.skill(name)
            build.note(string(message["text"]))
        case "location-switched":
            build.located(string((message.get("location") or {}).get("directory")))
        case "assistant":
            reply = build.reply([], message.get("model", {}).get("id"))
            build.each(blocks(message["content"]), lambda part: _part(part, build))
            if error:
                build.failure(error, of=reply)
        case "shell":
            output = string((message.get("output") or {}).get("output"))
            build.command(string(message["command"]), output, message.get("exit"))
        case "compaction" if message.get("status", "completed") == "completed":
            build.compaction(string(message["summary"]))
        case "idle" if message["outcome"] == "interrupted":
            build.interrupt()
        case "idle" if error:
            build.failure(error)
        case _ if kind not in _BOOKKEEPING:
            build.unknown(kind)


def _part(part: Record, build: Builder) -> None:
    match kind := part["type"]:
        case "text" | "reasoning":
            build.reply([(Text if kind == "text" else Thinking)(string(part["text"]))], extend=True)
        case "tool":
            state = part["state"]
            call = tool_call(
                part.get("callID", part.get("id")), part.get("tool") or part["name"], state.get("input")
            )
            error = error.get("message") if isinstance(error := state.get("error"), dict) else error
            _add_call(call, state, text_of(error or state.get("output") or state.get("content")), build)
        case _ if kind not in _BOOKKEEPING:
            build.unknown(kind)


def _joined(parts: list[Record]) -> str:
    return "\n".join(string(part["text"]) for part in parts if part["type"] == "text")


def _end(reply: AssistantMessage, info: Record, build: Builder) -> None:
    error = info.get("error") or {}
    if error.get("name") == "MessageAbortedError":
        reply.stop = "aborted"
    elif error:
        data = error.get("data", {})
        build.failure(
            string(data.get("message") or error.get("name")), str(data.get("responseBody")), of=reply
        )
    elif info.get("finish") == "length":
        reply.stop = "length"
