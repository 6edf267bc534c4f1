"""SWE-agent: a message history, with tool calls since 1.0 and commands in the text before."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from baton_ls.session.entries import Text, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.formats.messages import add_task, reply_parts
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import string, text_of, tool_call

_FOOTER = re.compile(r"\n?\(Open file: (.*)\)\n\(Current directory: (.*)\)\nbash-\$\s*\Z")
_FAILURES = (
    *("Your proposed edit has introduced", "No replacement was performed", "File already exists at"),
    *("The path ", "Invalid `", "Error: File ", "No file open"),
)


def claims(record: Record) -> bool:
    return isinstance(record.get("history"), list) and ("trajectory" in record or "environment" in record)


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent, build.header.scripted, build.keeps_folder = "swe-agent", True, True
    for run in build.newest_run(filter(claims, records)):
        build.each(run["history"], _Reader(build).message)


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.open_file = ""
        self.waiting: list[ToolCall] = []

    def message(self, message: Record) -> None:
        if message.get("is_demo") or message["role"] == "system":
            return
        if message["role"] == "assistant":
            if message.get("tool_calls") or not message.get("action"):
                parts = reply_parts(message)
            else:
                parts = [Text(string(message.get("thought"))), self._call(string(message["action"]).strip())]
            self.waiting = self.build.reply(parts).calls
            return
        text = text_of(message["content"])
        if footer := _FOOTER.search(text, max(0, len(text) - 1000)):
            self.open_file, text = footer[1], text[: footer.start()]
            self.build.header.workspace = self.build.header.workspace or footer[2]
        if self.waiting:
            call, text = self.waiting.pop(0), text.removeprefix("OBSERVATION:\n")
            failed = call.name != "bash" and text.startswith(_FAILURES)
            self.build.result(call.id, text, "failed" if failed else None)
        elif self.build.first_prompt:
            self.build.note(text)
        else:
            add_task(text, self.build)

    def _call(self, action: str) -> ToolCall:
        first_line, _, body = action.partition("\n")
        words = first_line.split()
        if words[:1] in (["edit"], ["insert"]):
            return tool_call(
                "", "edit", {"path": self.open_file, "old": "", "new": body.removesuffix("end_of_edit")}
            )
        with suppress(ValueError):
            match (
                shlex.split(action) if words[:1] in (["create"], ["open"], ["str_replace_editor"]) else words
            ):
                case ["create", path]:
                    return tool_call("", "write", {"path": path, "content": ""})
                case ["open", path, *_]:
                    return tool_call("", "read", {"path": path})
                case ["str_replace_editor", command, path, *options]:
                    named = zip((name.lstrip("-") for name in options[::2]), options[1::2], strict=False)
                    return tool_call("", words[0], {"command": command, "path": path, **dict(named)})
                case ["submit"]:
                    return tool_call("", "submit", {})
        return tool_call("", "bash", {"command": action})
