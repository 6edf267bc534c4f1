"""Cursor's agent transcripts. They hold prompts, replies and calls, but no results or folder."""

import re
from collections.abc import Iterator

from baton_ls.session.actions import action_of, kind_of
from baton_ls.session.entries import NOT_LOGGED, Text, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.homes import CURSOR_LOGS, cursor_folder
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import (
    between,
    clock_time,
    parts_of,
    string,
    text_of,
)

_SKILL = re.compile(r"^Skill Name: (.+)\nPath: (.+)", re.MULTILINE)
_TIME = re.compile(r"<timestamp>[^<]{0,100}</timestamp>")
_APPROVAL = "\n\nImplement the plan as specified, it is attached for your reference."  # what Build sends


def claims(record: Record) -> bool:
    message = record.get("message")
    return record.get("role") in ("user", "assistant") and isinstance(message, dict) and "content" in message


def read(records: Iterator[Record], build: Builder) -> None:
    header, log = build.header, build.path.absolute()
    header.agent, header.id, build.shell, build.keeps_folder = "cursor", log.stem, "", True
    if store := next((folder for folder in log.parents[:3] if folder.name == CURSOR_LOGS), None):
        header.workspace = header.workspace or cursor_folder(store.parent.name)
        build.subagents_in(log.parent / "subagents", "*.jsonl")
    build.each(records, lambda record: _record(record, build))


def _record(record: Record, build: Builder) -> None:
    match kind := record.get("role") or record["type"]:
        case "user":
            _prompt(text_of(record["message"]["content"]), build)
        case "assistant":
            _reply(record["message"]["content"], build)
        case "turn_ended":
            error = string(record.get("error"))
            if record.get("status") == "aborted" or error.startswith("User aborted"):
                build.interrupt()
            elif error:
                build.failure(error)
        case _:
            build.unknown(kind)


def _prompt(text: str, build: Builder) -> None:
    # What Cursor attaches comes first, and may quote the tag. Some versions put no tag after the time.
    context, tagged, typed = text.rpartition("<user_query>" if "<user_query>" in text else "</timestamp>")
    build.at(clock_time(between(context + tagged, "timestamp"), "%A, %b %d, %Y, %I:%M %p"))
    if tagged != "<user_query>" and typed.lstrip().startswith("<"):
        build.note(text)
        return
    typed = typed.rpartition("</user_query>")[0] or typed
    title, approved, _ = typed.partition(_APPROVAL)
    plan = build.settle_plan(approved=bool(approved))
    build.user(f"Implement the plan: {title.strip()}" if approved else typed)
    if plan and approved and (todos := plan.arguments.get("todos")):
        build.tasks(todos)
    for name, path in _SKILL.findall(between(context, "manually_attached_skills")):
        build.skill(name.strip(), path.strip())
    build.note(_TIME.sub("", context + tagged.removeprefix("<user_query>")))


def _reply(content: object, build: Builder) -> None:
    parts = parts_of(content)
    for part in parts:
        if isinstance(part, Text):  # this stands where the model's reasoning was
            part.text = part.text.removesuffix("[REDACTED]")
        elif isinstance(part, ToolCall) and not build.header.workspace:
            build.header.workspace = action_of(part).folder
    reply = build.reply(parts)
    for call in reply.calls:
        if (kind := kind_of(call)) == "plan":
            build.settle_plan(approved=False)
            build.plan, reply.stop = call, "end"
        else:
            build.result(call.id, NOT_LOGGED, "ok" if kind == "todo" else "unknown")
