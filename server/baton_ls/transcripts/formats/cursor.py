"""Cursor's agent transcripts. They hold prompts, replies and calls, but no results or folder."""

import re
from collections.abc import Iterator
from dataclasses import replace

from baton_ls.session.actions import action_of, kind_of
from baton_ls.session.entries import NOT_LOGGED, Text, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.homes import CURSOR_LOGS, cursor_folder
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import (
    between,
    clock_time,
    is_windows_path,
    parts_of,
    string,
    text_of,
    tool_call,
)

_SKILL = re.compile(r"^Skill Name: (.+)\nPath: (.+)", re.MULTILINE)
_APPROVAL = "\n\nImplement the plan as specified, it is attached for your reference."  # what Build sends


def claims(record: Record) -> bool:
    message = record.get("message")
    return record.get("role") in ("user", "assistant") and isinstance(message, dict) and "content" in message


def read(records: Iterator[Record], build: Builder) -> None:
    header, log = build.header, build.path.absolute()
    header.agent, header.id = "cursor", log.stem
    if store := next((folder for folder in log.parents[:3] if folder.name == CURSOR_LOGS), None):
        header.workspace = header.workspace or cursor_folder(store.parent.name)
        build.subagents_in(log.parent / "subagents", "*.jsonl")
    build.each(records, _Reader(build).record)


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.plan: ToolCall | None = None  # proposed, and not answered yet

    def record(self, record: Record) -> None:
        match kind := record.get("role") or record["type"]:
            case "user":
                self._prompt(text_of(record["message"]["content"]))
            case "assistant":
                self._reply(record["message"]["content"])
            case "turn_ended":
                error = string(record.get("error"))
                if record.get("status") == "aborted" or error.startswith("User aborted"):
                    self.build.interrupt()
                elif error:
                    self.build.failure(error)
            case _:
                self.build.unknown(kind)

    def _prompt(self, text: str) -> None:
        build = self.build
        # What Cursor attaches comes first, and may quote the tag.
        context, tagged, typed = text.rpartition("<user_query>")
        build.at(clock_time(between(context or text, "timestamp"), "%A, %b %d, %Y, %I:%M %p"))
        if not tagged and text.lstrip().startswith("<"):
            build.note(text)
            return
        typed = typed.rpartition("</user_query>")[0] or typed
        title, approved, _ = typed.partition(_APPROVAL)
        plan, self.plan = self.plan, None
        if plan:
            build.result(plan.id, "", "ok" if approved else "unknown")
        build.user(f"Implement the plan: {title.strip()}" if approved else typed)
        if plan and approved and (todos := plan.arguments.get("todos")):
            build.reply([listing := tool_call("", "TodoWrite", {"todos": todos})])
            build.result(listing.id, "")
        for name, path in _SKILL.findall(between(context, "manually_attached_skills")):
            build.skill(name.strip(), path.strip())
        build.note(context)

    def _reply(self, content: object) -> None:
        build, parts = self.build, parts_of(content)
        for part in parts:
            if isinstance(part, Text):  # this stands where the model's reasoning was
                part.text = part.text.removesuffix("[REDACTED]")
        reply = build.reply(parts)
        for call in reply.calls:
            kind = kind_of(call)
            if kind == "plan":
                if self.plan:
                    build.result(self.plan.id, "", "unknown")
                self.plan, reply.stop = call, "end"
                continue
            if kind == "shell":
                action = action_of(call)
                build.header.workspace = build.header.workspace or action.folder
                posix = not is_windows_path(build.header.workspace)
                call.action = replace(action, keeps_folder=True, posix=posix)
            build.result(call.id, NOT_LOGGED, "ok" if kind == "todo" else "unknown")
