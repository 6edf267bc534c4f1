"""One line that tells a person what a tool call does, whichever agent made it."""

from pathlib import Path, PurePath

from baton_ls.agent.ports import CallKind
from baton_ls.agent.visible import visible
from baton_ls.session.actions import action_of, text_of
from baton_ls.session.entries import ToolCall
from baton_ls.text import one_line

_TITLE = 120


def describe(call: ToolCall, workspace: Path | str) -> tuple[str, CallKind]:
    title, kind = _describe(call, PurePath(workspace))
    return one_line(visible(title[: _TITLE * 8]).strip().replace("\n", " ⏎ "), _TITLE), kind


def _describe(call: ToolCall, workspace: PurePath) -> tuple[str, CallKind]:
    action = action_of(call)
    paths = ", ".join(_short(path, workspace) for path in action.paths)
    place = _short(text_of(call.arguments, "path", "dir_path"), workspace)
    within = f" in {place}" if place not in ("", ".") else ""
    match action.kind:
        case "read":
            return f"Read {paths}", "read"
        case "change":
            hows = {change.how for change in action.changes}
            return f"{hows.pop().title() if len(hows) == 1 else 'Edit'} {paths}", "edit"
        case "shell":
            return f"Run {action.text}", "execute"
        case "search" if call.name == "recall":
            return f"Recall {text_of(call.arguments, 'entry', 'query')}", "search"
        case "search" if action.text:
            verb = "Find" if call.name.lower() in ("find", "glob") else "Search for"
            return f"{verb} {action.text}{within}", "search"
        case "todo":
            return "Update the to-do list", "other"
        case _ if call.name == "diagnostics":
            return f"Check for problems{within}", "read"
        case _:
            subject = action.text or text_of(call.arguments, "description", "query", "url") or place
            return f"{call.name} {subject}", "search" if action.kind == "search" else "other"


def _short(path: str, workspace: PurePath) -> str:
    inside = workspace.is_absolute() and PurePath(path).is_relative_to(workspace)
    return str(PurePath(path).relative_to(workspace)) if inside else path
