"""Cline 4 and Cline CLI 3: one document of messages, with a manifest and a summary beside it."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from baton_ls.session.actions import kind_of, questions_of
from baton_ls.session.entries import Action, Change, Outcome, Part, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.formats import cline
from baton_ls.transcripts.homes import json_in
from baton_ls.transcripts.source import MALFORMED, Record
from baton_ls.transcripts.values import answer, blocks, parts_of, string, text_of, tool_call

# Tools that do several things in one call: the argument that lists those, and the name and argument of each.
_BATCHES = {
    "run_commands": ("commands", "run_command", "command"),
    "read_files": ("files", "read_file", "path"),
    "search_codebase": ("queries", "search_codebase", "query"),
    "fetch_web_content": ("requests", "fetch_web_content", "url"),
}
_MARKUP = re.compile(r"<mode_notice>[^<]*</mode_notice>|</?user_(?:input|command)\b[^<>]*>")
_EXIT = re.compile(r"Command exited with code (-?\d{1,10})")
_ERRORS: dict[str, Outcome] = {
    "rejected by the user": "refused",
    "rejected before execution": "not_run",
    **dict.fromkeys(["Command was aborted", "Command timed out", "execution was interrupted"], "stopped"),
}


def claims(record: Record) -> bool:
    return isinstance(record.get("messages"), list) and {"sessionId", "version"} <= record.keys()


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent, build.shell = "cline", ""
    build.each(build.newest_run(filter(claims, records)), _Reader(build).session)


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.calls: dict[str, list[ToolCall]] = {}  # by the id of the call that they were made in
        self.positions: list[int] = []  # before each message

    def session(self, session: Record) -> None:
        build, header, messages = self.build, self.build.header, session["messages"]
        header.id, build.is_subagent = string(session["sessionId"]), session.get("agent", "lead") != "lead"
        manifest = self._beside("json")
        header.workspace = string(manifest.get("cwd")) or header.workspace
        header.title = string((manifest.get("metadata") or {}).get("title"))
        header.scripted = manifest.get("interactive") is False
        if manifest:
            build.subagents_in(build.path.parent, "*.messages.json")
            build.subagent_logs.pop(build.path, None)
        if (
            messages and isinstance(messages[0], dict) and cline.claims(messages[0])
        ):  # an older task, moved here
            cline.read(iter(messages), build)
            return
        compaction = self._beside("compaction.json")
        count = compaction.get("source_message_count", len(messages))
        build.each(messages[:count], self._message)
        if count <= len(messages) and (
            kept := compaction.get("messages")
        ):  # the summary, and the newest messages
            kept_from = self.positions[1 - len(kept)] if 1 < len(kept) <= len(self.positions) else None
            build.each(kept[:1], lambda first: build.compaction(_summary(first), kept_from))
        build.each(messages[count:], self._message)

    def _beside(self, ending: str) -> Record:
        path = self.build.path
        found = json_in(path.with_name(f"{path.name.removesuffix('.messages.json')}.{ending}"))
        return found if isinstance(found, dict) else {}

    def _message(self, message: Record) -> None:
        build, about, content = self.build, message.get("metadata") or {}, blocks(message["content"])
        build.at(message.get("ts"))
        self.positions.append(build.position)
        if about.get("displayRole") == "error":
            build.failure(text_of(content))
        elif message["role"] == "assistant":
            parts = [each for part in parts_of(content) for each in self._unbatched(part)]
            build.reply(parts, (message.get("modelInfo") or {}).get("id"))
        elif summary := _summary(message):
            build.compaction(summary)
        else:
            build.each((block for block in content if block.get("type") == "tool_result"), self._results)
            text = text_of([block for block in content if block.get("type") != "tool_result"])
            if "<user_" not in text and (
                about.get("userRunSpan") == 0 or about.keys() & {"kind", "displayRole"}
            ):
                build.note(text)
            else:
                words, has_files, files = _MARKUP.sub("", text).partition("<file_content path=")
                build.user(words)
                build.note(has_files + files)

    def _unbatched(self, part: Part) -> list[Part]:
        if not isinstance(part, ToolCall):
            return [part]
        calls = [part]
        if part.name in _BATCHES:
            listing, name, argument = _BATCHES[part.name]
            items = (
                items if isinstance(items := part.arguments.get(listing), list) else [items or part.arguments]
            )
            calls = [
                tool_call(f"{part.id}_{n}", name, _arguments(item, argument)) for n, item in enumerate(items)
            ]
        self.calls[part.id] = calls
        return [*calls]

    def _results(self, block: Record) -> None:
        calls, content = self.calls.pop(block["tool_use_id"]), block.get("content")
        with suppress(*MALFORMED):
            content = json.loads(content) if isinstance(content, str) and content[0] in "[{" else content
        results = [
            each if each.keys() & {"result", "error"} else {"result": each} for each in blocks(content)
        ]
        if len(results) != len(calls):  # the call ended as a whole
            results = [results[0] if results else {}] * len(calls)
        for call, result in zip(calls, results, strict=True):
            self._result(
                call, result, has_failed=bool(block.get("is_error")) or result.get("success") is False
            )

    def _result(self, call: ToolCall, result: Record, *, has_failed: bool) -> None:
        build, kind, error = self.build, kind_of(call), string(result.get("error"))
        text = text_of(result.get("result"))
        if has_failed:
            status, error = _EXIT.match(error), error or text
            outcome: Outcome = next(
                (each for words, each in _ERRORS.items() if words in error[:300]), "failed"
            )
            build.result(
                call.id, text.removeprefix(f"[{error}]\n") or error, outcome, exit_code=status and status[1]
            )
        elif kind == "ask":
            build.result(call.id, text, said=[answer(" ".join(questions_of(call)), text)])
        else:
            build.result(call.id, text, exit_code=0 if kind == "shell" and result.get("success") else None)
            if call.name == "editor" and text.startswith("File created"):
                path = string(call.arguments.get("path"))
                call.action = Action("change", (path,), (Change("write", path),))
            elif call.name == "skills":
                build.skill(string(call.arguments.get("skill")))


def _arguments(item: Any, name: str) -> Record:
    if not isinstance(item, dict):
        return {name: item}
    return {name: shlex.join([item[name], *item["args"]])} if item.get("args") else item


def _summary(message: Record) -> str:
    about = message.get("metadata") or {}
    return string(about.get("summary")) if about.get("kind") == "compaction_summary" else ""
