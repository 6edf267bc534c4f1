"""pi and oh-my-pi: a header line, then a tree of entries whose last line is the live leaf."""

import re
from collections.abc import Iterator

from baton_ls.session.actions import kind_of, task
from baton_ls.session.entries import Action, Outcome, Said, Stop
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import between, blocks, parts_of, string, text_of

_STOPS: dict[str, Stop] = {"aborted": "aborted", "error": "error", "length": "length"}
_SETTINGS = {
    *("model_change", "thinking_level_change", "service_tier_change", "mode_change", "model_usage"),
    *("custom", "label", "session_init", "ttsr_injection", "credential_pin", "usage", "context_edit"),
}
_EXIT = re.compile(r"^Command exited with code (-?\d{1,10})$", re.MULTILINE)
_SKILL = re.compile(r'<skill name="([^"\n]+)"(?: location="([^"\n]+)")?[^>\n]*>')
_RULES = re.compile(r'^<project_instructions path="(.+)">$', re.MULTILINE)
_STOPPED = re.compile(r"(?:Command|Operation) (?:was )?(?:aborted|cancelled|timed out).*\s*\Z")
_NOT_RUN = (
    "Skipped due to",
    "Tool execution was blocked",
    "Tool call was not executed",
    "Validation failed for",
)


def claims(record: Record) -> bool:
    if record.get("type") == "session":
        return "cwd" in record or "id" in record
    return record.get("type") == "message" and isinstance(record.get("message"), dict)


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent = "pi"
    build.subagents_in(build.path.parent / build.path.stem, "*.jsonl")
    build.each(records, _Reader(build).record)
    build.return_to_last_entry()


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.nodes: dict[str, tuple[int, int]] = {}  # entry id: its branch and position
        self.positions: list[int] = []  # version 1 has no ids, and counts entries instead

    def record(self, record: Record) -> None:
        build = self.build
        self.positions.append(build.position)
        if "parentId" in record:
            if build.is_repeat(record["id"]):
                return
            # A parent that is missing was a damaged line: what came before it still counts.
            parent = self.nodes.get(record["parentId"], (build.branch, 0))[0]
            # Only the user goes back to the root, which shows as a message or as a summary of the old branch.
            is_root = not record["parentId"] and record["type"] in ("message", "branch_summary")
            build.fork(0 if is_root else parent)
            self.nodes[record["id"]] = build.branch, build.position
        build.at(record.get("timestamp"))
        match kind := record["type"]:
            case "message":
                self._message(record["message"])
            case "session":
                self.positions = [build.position]
                build.header.id, build.header.workspace = string(record.get("id")), string(record.get("cwd"))
                build.header.title = build.header.title or string(record.get("title"))
            case "title" | "title_change" | "session_info":
                build.header.title = string(record.get("title") or record.get("name")) or build.header.title
            case "compaction":
                build.compaction(string(record["summary"]), self._kept(record), record.get("tokensBefore"))
            case "reset_boundary":
                build.clear()
            case "branch_summary":
                build.note(string(record["summary"]), "summary")
            case "custom_message":
                self._custom(record)
            case _ if kind not in _SETTINGS:
                build.unknown(kind)

    def _kept(self, compaction: Record) -> int | None:
        if node := self.nodes.get(compaction.get("firstKeptEntryId", "")):
            return node[1]
        index = compaction.get("firstKeptEntryIndex")
        return self.positions[index] if isinstance(index, int) and 0 <= index < len(self.positions) else None

    def _message(self, message: Record) -> None:
        build = self.build
        match role := message["role"]:
            case "assistant":
                reply = build.reply(parts_of(message["content"]), message.get("model"))
                reply.stop = _STOPS.get(message.get("stopReason", ""), reply.stop)
                if reply.stop == "error":
                    build.failure(string(message.get("errorMessage")), of=reply)
            case "system":  # its own prompt and tools
                build.rules(*_RULES.findall(string((message.get("sections") or {}).get("project_context"))))
            case "toolResult":
                self._result(message)
            case "user" if not message.get("synthetic") and message.get("attribution") != "agent":
                self._prompt(text_of(message["content"]))
            case "user" | "developer":
                build.note(text_of(message["content"]))
            case "bashExecution" | "pythonExecution" if message.get("excludeFromContext"):
                pass  # the user chose to keep this from the model
            case "bashExecution":
                result = build.command(
                    string(message["command"]), string(message.get("output")), message.get("exitCode")
                )
                result.outcome = "stopped" if message.get("cancelled") else result.outcome
            case "pythonExecution":
                build.note(f"{string(message['code'])}\n\n{string(message.get('output'))}")
            case "fileMention":
                for file in blocks(message["files"]):
                    build.note(f"{string(file['path'])}\n{string(file.get('content'))}")
            case "custom" | "hookMessage":
                self._custom(message)
            case _:
                build.unknown(role)

    def _prompt(self, text: str) -> None:
        if skill := _SKILL.match(text):
            body, _, typed = text[skill.end() :].rpartition("</skill>")
            self.build.user(f"/skill:{skill[1]} {typed.strip()}")
            self.build.skill(skill[1], skill[2] or "")
            self.build.note(body)
        else:
            self.build.user(text)

    def _result(self, message: Record) -> None:
        build, call = self.build, self.build.calls.get(message["toolCallId"])
        text, kind = text_of(message["content"]), kind_of(call) if call else "other"
        details = details if isinstance(details := message.get("details"), dict) else {}
        if message.get("isError"):
            status = _EXIT.search(text, max(0, len(text) - 200)) if kind == "shell" else None
            text = text[: status.start()].rstrip() if status else text
            build.result(message["toolCallId"], text, _failure(text), exit_code=status and status[1])
        elif isinstance(job := details.get("async"), dict) and job.get("state", "running") == "running":
            build.result(message["toolCallId"], text, "running", job=string(job.get("jobId")))
        elif call and kind == "ask":
            build.result(call.id, text, said=_answers(details))
        else:
            build.result(message["toolCallId"], text, exit_code=0 if kind == "shell" else None)
            if call and kind == "todo" and "phases" in details:  # the call holds only the change
                tasks = enumerate((each for phase in details["phases"] for each in phase["tasks"]), 1)
                listed = (task(str(n), string(each["content"]), string(each["status"])) for n, each in tasks)
                call.action = Action("todo", tasks=tuple(listed))
            elif call and kind == "read":
                build.skill_read(string(call.arguments.get("path")))

    def _custom(self, message: Record) -> None:
        text = text_of(message["content"])
        if message.get("customType") == "handoff":
            self.build.note(between(text, "handoff-context") or text, "handoff")
        else:
            self.build.note(text)
            if message.get("customType") == "async-result":
                details = message.get("details") or {}
                for job in details.get("jobs") or [details]:
                    if job_id := string(job.get("jobId")):
                        self.build.job_ended(job_id)


def _failure(text: str) -> Outcome:
    if text.startswith(_NOT_RUN):
        return "not_run"
    if text.startswith("Tool call denied by user"):
        return "refused"
    return "stopped" if text.startswith("[Command cancelled]") or _STOPPED.search(text[-200:]) else "failed"


def _answers(details: Record) -> list[Said]:
    said = []
    for each in details.get("results") or [details]:
        chosen = [
            *each.get("selectedOptions", []),
            each.get("customInput"),
            each.get("answer"),
            each.get("note"),
        ]
        # After a timeout it is the agent that chose.
        if not each.get("timedOut") and (
            words := ", ".join(dict.fromkeys(filter(None, map(string, chosen))))
        ):
            said.append(Said(words, string(each.get("question"))))
    return said
