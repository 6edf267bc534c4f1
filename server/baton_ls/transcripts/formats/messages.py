"""Message lists in OpenAI's or Anthropic's style, bare or in a logged request, and mini-swe-agent's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from baton_ls.session.actions import kind_of
from baton_ls.session.entries import Attachment, Outcome, Part, Text, Thinking, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.source import MALFORMED, Record
from baton_ls.transcripts.values import between, blocks, parts_of, string, text_of, tool_call

_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,10})</returncode>\s*")
_COMMAND_FENCE = re.compile(r"^```(?:mswea_bash_command|bash)[ \t]*\r?\n", re.MULTILINE)
# Harnesses without native tool calls have the model write a call, and send the output in the user's role.
_WRITTEN_CALL = re.compile(r"</(?:\w+:)?(\w+)>\s*\Z|^(Action(?: Input)?):", re.MULTILINE)
_CALL_TAGS = re.compile(r"tool|function|invoke|execute|action|command", re.IGNORECASE)
_ENDS_IN_COMMAND = re.compile(r"```(?:bash|sh|shell)?\r?\n(?:(?!```).){1,4000}```\s*\Z", re.DOTALL)
_WRITTEN_RESULT = re.compile(
    r"\s*(?:<(?:tool|function)[_-]?(?:response|result|output)|<(?:observation|output|result)>"
    r"|\[[^\n]{1,300}\] Result:"
    r"|(?:observation|(?:tool|function|execution) (?:result|output|response))\b.{0,80}:)",
    re.IGNORECASE,
)
# How benchmark harnesses set a task apart from their standing instructions.
_TASK_MARKS = (
    ("<pr_description>", "</pr_description>"),
    ("<issue_description>", "</issue_description>"),
    ("\nISSUE:\n", "\nINSTRUCTIONS:\n"),
    ("Please solve this issue: ", "\nYou can execute bash commands"),
)


def claims(record: Record) -> bool:
    if isinstance(listed := record.get("messages"), list):
        return any(isinstance(message, dict) and "role" in message for message in listed)
    return "role" in record and ("content" in record or "tool_calls" in record)


def read(records: Iterator[Record], build: Builder) -> None:
    first = next(records)
    if "messages" in first:
        runs = (record for record in chain([first], records) if "messages" in record)
        build.each(build.newest_run(runs), lambda request: _request(request, build))
    else:
        _request({"messages": [first, *records]}, build)


def add_task(text: str, build: Builder) -> None:
    """Adds a benchmark's prompt: the task is the request, and the harness's words around it go with it."""
    for opening, closing in _TASK_MARKS:
        before, _, rest = text.partition(opening)
        task, found, after = rest.partition(closing)
        if found and task.strip():
            build.header.workspace = build.header.workspace or between(before, "uploaded_files")
            around = f"{before.strip()}\n\n{closing if closing[0] != '<' else ''}{after}"
            build.user(task, [Attachment("instructions", around.strip())])
            return
    build.user(text)


def reply_parts(message: Record) -> list[Part]:
    parts: list[Part] = [Thinking(string(message.get("reasoning_content")))]
    parts += [*parts_of(message.get("content")), Text(string(message.get("refusal")))]
    for call in message.get("tool_calls") or filter(None, [message.get("function_call")]):
        function = call.get("function") or call.get("custom") or call
        arguments = {"input": function["input"]} if "input" in function else function.get("arguments")
        parts.append(tool_call(call.get("id"), function["name"], arguments))
    return parts


def _request(request: Record, build: Builder) -> None:
    listed = [each.model_dump() if hasattr(each, "model_dump") else each for each in request["messages"]]
    contents = (each.get("content") for each in listed if isinstance(each, dict))
    mini = str(request.get("trajectory_format")).startswith("mini-swe-agent") or any(
        isinstance(content, str) and _RETURN_CODE.match(content) for content in contents
    )
    build.header.agent = "mini-swe-agent" if mini else "messages"
    reader = _Reader(build, mini, [each for each in listed if isinstance(each, dict)])
    build.note(text_of(request.get("system")))
    build.each(listed, reader.message)
    if reader.outputs:
        build.notices.append(f"Read {reader.outputs} messages in the user's role as the output of tools")
    if isinstance(response := request.get("response"), dict):
        reader.message(response["choices"][0]["message"] if "choices" in response else response)


class _Reader:
    def __init__(self, build: Builder, mini: bool, listed: list[Record]) -> None:
        self.build = build
        self.mini = mini  # commands stand in the replies' text, and their output comes back as the user's
        self.running = ""
        self.waiting: list[ToolCall] = []  # native calls that no result has named
        self.wrote_call = False
        self.outputs = 0
        self.names_results = any(map(_is_result, listed))
        self.fences_commands = _fences_commands(listed)
        self.open = False  # the Responses API lists a reply's calls as items after it

    def message(self, message: Record) -> None:
        build = self.build
        match role := string(message.get("role") or message["type"]).strip().lower():
            case "assistant":
                self._reply(message)
            case "user":
                self._user(blocks(message["content"]))
            case "tool" | "function":
                unnamed = self.waiting[0].id if self.waiting else ""
                self._result(message.get("tool_call_id") or unnamed, text_of(message["content"]))
            case "function_call":
                build.reply(
                    [tool_call(message["call_id"], message["name"], message["arguments"])], extend=self.open
                )
            case "function_call_output":
                self._result(message["call_id"], text_of(message["output"]))
            case "system" | "developer" if not self.mini:
                build.note(text_of(message["content"]))
            case _ if role not in ("system", "exit", "reasoning"):
                build.unknown(role)
        self.open = role in ("assistant", "function_call")

    def _reply(self, message: Record) -> None:
        parts = reply_parts(message)
        text = text_of(message.get("content")) if self.mini and not message.get("tool_calls") else ""
        if fence := _COMMAND_FENCE.search(text):
            command, _, after = text[fence.end() :].partition("\n```")
            call = tool_call("", "bash", {"command": command.strip()})
            self.build.reply([Text((text[: fence.start()] + after).strip()), call], message.get("model"))
            self.running = call.id
        else:
            reply = self.build.reply(parts, message.get("model"))
            self.waiting = reply.calls
            self.wrote_call = not self.names_results and (
                bool(reply.calls)
                or _ends_in_call(reply.text)
                or (self.fences_commands and reply.text.rstrip().endswith("```"))
            )

    def _user(self, content: list[Record]) -> None:
        for block in content:
            if block.get("type") == "tool_result":
                outcome: Outcome | None = "failed" if block.get("is_error") else None
                self._result(block["tool_use_id"], text_of(block.get("content")), outcome)
        text = text_of([block for block in content if block.get("type") != "tool_result"])
        if self.running:
            self._result(self.running, text)
            self.running = ""
        elif text and self.build.replies and (self.wrote_call or self._looks_like_output(text)):
            self.outputs += 1
            if self.waiting:
                self._result(self.waiting[0].id, text)
            else:
                self.build.note(text)
            self.wrote_call = bool(self.waiting) and not self.names_results
        elif not self.mini:
            self.build.user(text)
        elif self.build.first_prompt:
            self.build.note(text)
        else:
            add_task(text, self.build)

    def _looks_like_output(self, text: str) -> bool:
        """Returns whether the text reads as a tool's output.

        Where results have their own role, the user pasted it.
        """
        return not self.names_results and bool(_WRITTEN_RESULT.match(text))

    def _result(self, call_id: object, text: str, outcome: Outcome | None = None) -> None:
        self.waiting = [call for call in self.waiting if call.id != call_id]
        if status := _RETURN_CODE.match(text):
            output = text[status.end() :].rstrip().removeprefix("<output>").removesuffix("</output>")
            self.build.result(call_id, output.strip("\n"), exit_code=int(status[1]))
        else:
            self.build.result(call_id, text, outcome)


def _is_result(message: Record) -> bool:
    content = content if isinstance(content := message.get("content"), list) else []
    kinds = [
        message.get("role"),
        message.get("type"),
        *(b.get("type") for b in content if isinstance(b, dict)),
    ]
    return any(kind in ("tool", "function", "function_call_output", "tool_result") for kind in kinds)


def _fences_commands(listed: list[Record]) -> bool:
    """Returns whether a harness has the model end each reply with a command. Only the last may do without."""
    replies = [each for each in listed if each.get("role") == "assistant"][:-1]
    with suppress(*MALFORMED):
        ends = (_ENDS_IN_COMMAND.search(text_of(each.get("content"))[-4100:]) for each in replies)
        return len(replies) > 1 and listed[0].get("role") == "system" and all(ends)
    return False


def _ends_in_call(reply: str) -> bool:
    """Returns whether a result follows.

    A call that asks something or ends the turn is followed by the user.
    """
    if not (found := _WRITTEN_CALL.search(reply, max(0, len(reply) - 2000))):
        return False
    name = found[1] or found[2]
    kind = kind_of(ToolCall("", name, {}))
    return kind in ("read", "change", "shell", "search", "fetch", "todo") or bool(_CALL_TAGS.search(name))
