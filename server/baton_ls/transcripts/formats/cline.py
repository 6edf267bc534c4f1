"""Cline: calls are XML in a reply, and their results come back as text in the user's role.

A result can hold anything. So text counts as the user's only inside Cline's own tags, and only where Cline
puts those.
"""

import re
from collections.abc import Iterator

from baton_ls.session.actions import kind_of, questions_of
from baton_ls.session.entries import Attachment, Outcome, Part, Said, Text, Thinking, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import (
    between,
    blocks,
    clock_time,
    integer,
    parts_of,
    string,
    text_of,
    tool_call,
)

_TOOLS = (
    "execute_command read_file write_to_file replace_in_file apply_diff apply_patch search_files list_files"
    " list_code_definition_names browser_action use_mcp_tool access_mcp_resource ask_followup_question"
    " attempt_completion new_task plan_mode_respond act_mode_respond web_fetch web_search use_skill"
    " summarize_task condense focus_chain update_todo_list load_mcp_documentation"
)
_CALL = re.compile(rf"<({'|'.join(_TOOLS.split())})>(?=\s*<)")
_PARAMETER = re.compile(r"<([a-z_]{1,40})>")
_RESULT = re.compile(r"\[\w+(?: [^\0]{0,20000}?)?\] Result:(?:\n|\Z)")
_FOLDER = re.compile(r"^# Current (?:Working|Workspace) Directory \((.+)\) Files", re.MULTILINE)
_EXIT = re.compile(r"Command [^\n]{0,200}?[Ee]xit code:? (-?\d{1,10}).*(?:\nOutput:)?\n?")
_TAGS = ("task", "feedback", "answer", "user_message")
# How a block starts that carries the user's words outside any result.
_OWN_WORDS = (
    *(
        "<task>",
        "<user_message>",
        "<feedback>",
        "[TASK RESUMPTION]",
        "The user provided the following feedback",
    ),
    *("New instructions for task continuation", "New message to respond to", "You seem to be having trouble"),
)
_CLOSING_TOOLS = ("attempt_completion", "plan_mode_respond")


def claims(record: Record) -> bool:
    listed = content if isinstance(content := record.get("content"), list) else []
    texts = (block.get("text") for block in listed if isinstance(block, dict))
    return record.get("role") == "user" and any(
        str(text).startswith("<environment_details>") for text in texts
    )


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent, build.shell = "cline", ""
    if (task := build.path.absolute().parent).parent.name == "tasks":
        build.header.id = task.name
        build.at(integer(task.name))  # a task is named by the time at which it began
    build.each(records, _Reader(build).message)


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.waiting: list[ToolCall] = []

    def message(self, message: Record) -> None:
        self.build.at(message.get("ts") or _time_of(message))
        if message["role"] == "assistant":
            self._reply(parts_of(message["content"]))
            return
        content = iter(blocks(message["content"]))
        for block in content:
            text = text_of(block.get("content") if block.get("type") == "tool_result" else block)
            if heading := _RESULT.match(text):
                # Older versions give a result's heading a block of its own.
                self._result(block.get("tool_use_id"), text[heading.end() :] or text_of(next(content, "")))
            elif block.get("type") == "tool_result":
                self._result(block["tool_use_id"], text)
            elif text.startswith("<environment_details>"):
                if folder := _FOLDER.search(text):
                    self.build.located(folder[1])
            elif text.lstrip().startswith(_OWN_WORDS):
                self._prompt(text)
            elif not self.build.first_prompt:
                self.build.note(text)

    def _prompt(self, text: str) -> None:
        words, rest = _tagged(text)
        self.build.user(words, [Attachment("mentioned files", rest)] if rest else [])

    def _reply(self, given: list[Part]) -> None:
        build = self.build
        parts = [each for part in given for each in (_split(part.text) if isinstance(part, Text) else [part])]
        self.waiting = [part for part in parts if isinstance(part, ToolCall)]
        for call in self.waiting:
            if listed := string(call.arguments.pop("task_progress", "")):  # any call can carry the to-do list
                build.tasks(listed)
        build.reply(_as_words(part) for part in parts)
        for call in self.waiting:
            if call.name == "summarize_task":
                build.compaction(string(call.arguments.get("context")))
        if any(_is_interruption(part) for part in given):
            build.interrupt()

    def _result(self, call_id: object, text: str) -> None:
        build = self.build
        call = next((each for each in self.waiting if not call_id or each.id == call_id), None)
        if not call:
            build.note(text)
            return
        self.waiting.remove(call)
        if call.name in _CLOSING_TOOLS:
            self._prompt(text)
        elif kind_of(call) == "ask":
            build.result(call.id, text, said=[Said(_tagged(text)[0], " ".join(questions_of(call)))])
        elif text.startswith("The user denied this operation"):
            build.result(call.id, text, "refused", said=[Said(_tagged(text)[0])])
        elif text.startswith("The tool execution failed"):
            build.result(call.id, between(text, "error") or text, "failed")
        elif text.startswith(("Task was interrupted", "Skipping tool", "Tool [")):
            outcome: Outcome = "stopped" if text.startswith("Task") else "not_run"
            build.result(call.id, text, outcome)
        elif kind_of(call) == "shell":
            self._command(call, text)
        else:
            build.result(call.id, text.partition("\n\nHere is the full, updated content")[0])
            if call.name == "use_skill":
                build.skill(string(call.arguments.get("skill_name")))

    def _command(self, call: ToolCall, text: str) -> None:
        if status := _EXIT.match(text):
            self.build.result(call.id, text[status.end() :], exit_code=status[1])
        elif text.startswith("Command is still running") and text.endswith("</feedback>"):
            output, _, feedback = text.rpartition("The user provided the following feedback:")
            self.build.result(call.id, output)
            self._prompt(feedback)
        else:
            self.build.result(call.id, text.removeprefix("Command executed.").removeprefix("\nOutput:\n"))


def _split(text: str) -> list[Part]:
    """Returns a reply's thoughts, its words, and its first call. Cline runs only that one."""
    found = _CALL.search(text)
    words, thoughts = text[: found.start()] if found else text, ""
    if words.lstrip().startswith("<thinking>"):
        thoughts, words = between(words, "thinking"), words.partition("</thinking>")[2]
    parts: list[Part] = [Thinking(thoughts), Text(words.partition("[Response interrupted by")[0].strip())]
    if not found:
        return parts
    body, closed, _ = text[found.end() :].partition(f"</{found[1]}>")
    arguments, at = {}, 0
    while closed and (opening := _PARAMETER.search(body, at)):
        end = body.rfind(f"</{opening[1]}>")  # a file's content may hold the same tag
        at = end if end >= opening.end() else len(body)
        arguments[opening[1]] = body[opening.end() : at].strip()
    if found[1] == "use_mcp_tool" and "tool_name" in arguments:
        name = f"mcp__{arguments.get('server_name')}__{arguments['tool_name']}"
        return [*parts, tool_call("", name, arguments.get("arguments"))]
    return [*parts, tool_call("", found[1], arguments)] if closed else parts


def _time_of(message: Record) -> float:
    """Returns a prompt's time from its details, where older versions write it in the user's locale."""
    details = text_of(blocks(message["content"])[-1:]) if message["role"] == "user" else ""
    return clock_time(details.partition("\n# Current Time\n")[2], "%m/%d/%Y, %I:%M:%S %p")


def _as_words(part: Part) -> Part:
    """Returns a call as text if its tool only carries the words that end a turn."""
    if isinstance(part, ToolCall) and part.name in _CLOSING_TOOLS:
        return Text(string(part.arguments.get("result") or part.arguments.get("response")))
    return part


def _is_interruption(part: Part) -> bool:
    return isinstance(part, Text) and part.text.rstrip().endswith("[Response interrupted by user]")


def _tagged(text: str) -> tuple[str, str]:
    """Returns the user's words in a block, and the files that follow them."""
    at, tag = min(((at, tag) for tag in _TAGS if (at := text.find(f"<{tag}>")) >= 0), default=(0, ""))
    if not tag:
        return "", ""
    words, _, rest = text[at + len(tag) + 2 :].partition(f"</{tag}>")
    return words.replace(" (see below for file content)", "").strip(), rest.strip()
