"""How Claude Code words the end of a tool call, and of work that ran in the background."""

import re

from baton_ls.session.actions import kind_of, questions_of, task
from baton_ls.session.entries import Action, Outcome, Said, Skill, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import answer, answers_in, between, integer, string, text_of

_EXIT = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\n?")
_REFUSALS = (
    "The user doesn't want to proceed with this tool use",
    "The user doesn't want to take this action",
    "Permission for this tool use was denied. The tool use was rejected",
)
_REASON = re.compile(r"[Tt]he user said:\n|The user provided the following reason for the rejection: ")
_BLOCKED = re.compile(
    r"(?:Error: )?(?:PreToolUse:|Hook PreToolUse|Permission (?:to use|for this)|Claude requested permissions"
    r"|\w+ operation blocked by hook|Sibling tool call errored|Cancelled: parallel|InputValidationError)"
)
_STOPPED = ("[Request interrupted", "Command timed out", "Interrupted by user")
_BACKGROUND = re.compile(
    r"Command [^\n]{0,120}?(?:with ID|\(ID): ([\w-]+)\)?(?:\. Output is being written to: (.+?\.output))?"
)
_AGENT_FOOTER = re.compile(r"\n?agentId: \w+ \(.*(?:\n.*){0,8}\Z")
_STATES: dict[str, Outcome] = {
    **dict.fromkeys(["running", "pending"], "running"),
    **dict.fromkeys(["killed", "stopped"], "stopped"),
    "completed": "ok",
    "failed": "failed",
}
_KILLERS = ("KillBash", "KillShell", "TaskStop")


def add_result(build: Builder, block: Record, record: Record) -> Skill | None:
    """Add a `tool_result` block. Returns the skill that the call launched, if it did."""
    text = without_reminders(text_of(block.get("content")))
    call = build.calls.get(block["tool_use_id"]) or ToolCall(string(block["tool_use_id"]), "unknown", {})
    detail = detail if isinstance(detail := record.get("toolUseResult"), dict) else {}
    if block.get("is_error"):
        _failure(build, call, text, record)
        return None
    match kind_of(call):
        case "shell":
            _command(build, call, text, detail)
        case "poll":
            _poll(build, call, text)
        case "agent":
            _agent(build, call, text, detail)
        case "ask":
            build.result(call.id, text, said=_answers(call, text, detail))
        case "plan" if plan := string(detail.get("plan")):  # as approved, since the user can edit it
            call.action = Action("plan", text=plan)
            build.result(call.id, text)
        case "todo" if call.name == "TaskCreate" and (number := re.search(r"#(\d+)", text)):
            created = task(number[1], string(call.arguments.get("subject")), "pending")
            call.action = Action("todo", tasks=(created,), replaces_tasks=False)
            build.result(call.id, text)
        case _:
            build.result(call.id, text)
    if call.name in _KILLERS and (job := _job_of(call)):
        build.job_ended(job, "stopped")
    if call.name == "Skill":
        return build.skill(string(call.arguments.get("skill") or call.arguments.get("command")))
    return None


def add_notification(build: Builder, text: str) -> None:
    """Adds the notice that a job has ended, or that a monitor has seen something."""
    head, _, report = text.partition("<result>")
    job = between(head, "task-id") or between(head, "shell-id") or between(head, "agent-id")
    summary, outcome = between(head, "summary"), _STATES.get(between(head, "status"), "running")
    if job and outcome != "running":
        status = re.search(r"exit code (\d{1,3})\)?\.?$", summary)
        code = int(status[1]) if status else None
        build.job_ended(job, "failed" if code and outcome == "ok" else outcome, code)
    if report:
        build.note(report.rpartition("</result>")[0] or report, "summary", build.jobs.get(job) or summary)
    else:
        build.note(f"{summary}\n{between(head, 'event')}" if summary else text.partition(">")[2])


def without_reminders(text: str) -> str:
    """Returns the text without the reminders that Claude Code appends to prompts and results."""
    if "</system-reminder>" not in text[-40:]:
        return text
    end = len(text.rstrip())
    while (
        text.endswith("</system-reminder>", 0, end)
        and (start := text.rfind("<system-reminder>", 0, end)) >= 0
    ):
        end = start
        while end and text[end - 1].isspace():
            end -= 1
    return text[:end]


def _failure(build: Builder, call: ToolCall, text: str, record: Record) -> None:
    is_shell, is_invalid = kind_of(call) == "shell", text.startswith("<tool_use_error>")
    text = between(text, "tool_use_error") if is_invalid else text
    if record.get("toolCallEnded") == "stopped_during_run":  # worded as a refusal
        build.result(call.id, "[Request interrupted by user while this ran]", "stopped")
    elif text.startswith(_REFUSALS):
        reason = _REASON.search(text)
        words = text[reason.end() :].partition("\n\nNote: The user's next message")[0] if reason else ""
        build.result(call.id, text, "refused", said=[Said(words.strip())])
    elif status := _EXIT.match(text):
        text = text[status.end() :]
        stopped = text.startswith(_STOPPED)
        build.result(call.id, text, "stopped" if stopped else "failed", exit_code=status[1])
    elif text.startswith(_STOPPED):
        build.result(call.id, text, "stopped")
    else:
        # Since 2.1 a command that ran and failed has an exit code. One without was blocked, as by a hook.
        never_ran = is_shell and (is_invalid or string(record.get("version")) >= "2.1")
        build.result(call.id, text, "not_run" if never_ran or _BLOCKED.match(text) else "failed")


def _command(build: Builder, call: ToolCall, text: str, detail: Record) -> None:
    started = _BACKGROUND.match(text)
    if job := string(detail.get("backgroundTaskId")) or (started[1] if started else ""):
        build.result(call.id, text, "running", job=job).output_file = (started and started[2]) or ""
    elif detail.get("interrupted"):
        build.result(call.id, text, "stopped")
    else:
        # Claude Code excuses some exit codes, such as that of a grep that finds nothing.
        build.result(call.id, text, "ok", exit_code=None if detail.get("returnCodeInterpretation") else 0)


def _poll(build: Builder, call: ToolCall, text: str) -> None:
    code, outcome = integer(between(text, "exit_code")), _STATES.get(between(text, "status"), "unknown")
    output = "\n".join(filter(None, (between(text, tag) for tag in ("output", "stdout", "stderr"))))
    outcome = "failed" if code and outcome == "ok" else outcome
    build.result(call.id, output or text, outcome, exit_code=code, job=_job_of(call))


def _agent(build: Builder, call: ToolCall, text: str, detail: Record) -> None:
    agent = string(detail.get("agentId"))
    if re.fullmatch(r"[\w-]{1,64}", agent):
        build.subagents_in(build.path.parent, f"agent-{agent}.jsonl")
    if detail.get("isAsync") or text.startswith("Async agent launched"):
        named = re.search(r"agentId: (\w+)", text)
        result = build.result(call.id, text, "running", job=agent or (named[1] if named else call.id))
        result.output_file = string(detail.get("outputFile"))
    elif detail.get("status") == "teammate_spawned":  # the log never says when a teammate is done
        build.result(call.id, text, "unknown")
    else:
        footer = _AGENT_FOOTER.search(text, max(0, len(text) - 1000))
        build.result(call.id, text[: footer.start()] if footer else text)


def _answers(call: ToolCall, text: str, detail: Record) -> list[Said]:
    if not isinstance(answers := detail.get("answers"), dict):
        return answers_in(text, questions_of(call))
    notes = detail.get("annotations") or {}
    said = [answer(asked, given, notes.get(asked, {}).get("notes")) for asked, given in answers.items()]
    beside = string(detail.get("response")).strip()  # what the user wrote beside the choices
    return (
        said
        if any(beside in each.words.split("\n") or beside == each.words for each in said)
        else [*said, Said(beside)]
    )


def _job_of(call: ToolCall) -> str:
    return next((string(value) for name, value in call.arguments.items() if name.endswith("_id")), "")
