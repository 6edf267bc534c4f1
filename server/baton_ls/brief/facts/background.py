"""How agents tell that a command or a sub-agent was left running, and that it has ended."""

import re
from dataclasses import dataclass, replace

from baton_ls.session.entries import ToolResult

_RUNNING = re.compile(r"running (?:in background with ID:|with session ID) (\w+)|<status>running")
_RECEIPT = re.compile(r'Async agent launched|\{"(?:task_name|agent_id)"')
_EXIT_CODE = re.compile(r"<exit_code>(\d{1,3})<")
_FIELD = re.compile(r"<(task-id|output-file|summary|result)>(.*?)(?:</\1>|\Z)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Ending:
    task: str
    summary: str
    output_file: str
    report: str  # a sub-agent's
    exit_code: int | None  # a command's


def still_running(result: ToolResult) -> re.Match[str] | None:
    """Its group is the id to ask for later, if the result gives one."""
    return _RUNNING.search(result.text[:400])


def is_receipt(result: ToolResult) -> bool:
    """It says only that a sub-agent has started."""
    return bool(_RECEIPT.match(result.text))


def with_exit_code(polled: ToolResult) -> ToolResult:
    found = _EXIT_CODE.search(polled.text[:400])
    return replace(polled, exit_code=int(found[1])) if found else polled


def ending_in(note: str) -> Ending | None:
    if not note.startswith("<task-notification>"):
        return None
    fields = dict(_FIELD.findall(note))
    task, summary, file, report = (
        fields.get(each, "") for each in ("task-id", "summary", "output-file", "result")
    )
    code = re.search(r"exit code (\d{1,3})\)?$", summary)
    return Ending(task, summary, file, report, int(code[1]) if code else None)
