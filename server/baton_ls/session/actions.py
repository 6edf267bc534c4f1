"""What a tool call does, whichever agent made it. Each agent has its own names for the same few tools."""

import re
import shlex
from typing import Any

from baton_ls.session.entries import Action, ActionKind, Change, ToolCall

DELEGATED = "[done by a sub-agent]"  # opens the result of a call that a reader took from another log
NOT_LOGGED = "[output not logged]"  # the result of a command of which the log tells nothing
_NAMES: dict[ActionKind, str] = {
    "read": "read readfile readmanyfiles view viewfile open notebookread",
    "change": "edit editfile multiedit replace strreplace insert notebookedit write writefile writetofile"
    " create createfile patch applypatch delete deletefile undoedit",
    "shell": "bash shell sh run execcommand executebash executecommand runshellcommand runcommand"
    " runterminalcmd localshell shellcommand terminal powershell",
    "poll": "writestdin bashoutput taskoutput",
    "search": "grep grepsearch glob find findfile ls list listdirectory search searchdir searchfile"
    " searchfilecontent recall",
    "todo": "todo todowrite writetodos updateplan taskcreate taskupdate tasktracker",
    "ask": "ask askuser askuserquestion question requestuserinput askfollowupquestion",
    "plan": "exitplanmode",
    "agent": "task agent invokeagent spawnagent",
    "finish": "finish submit attemptcompletion",
    "think": "think",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_EDITORS = {"strreplaceeditor", "strreplacebasededittool", "fileeditor"}  # their `command` names the tool
_PATH = ("path", "file_path", "filePath", "absolute_path", "notebook_path", "target_file", "filename")
_OLD = ("old", "old_string", "oldString", "oldText", "old_str", "old_text")
_NEW = ("new", "new_string", "newString", "newText", "new_str", "new_text", "new_source")
_CONTENT = ("content", "file_text", "contents")
_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n(?:\*\*\* Move to: (.+))?", re.MULTILINE)


def action_of(call: ToolCall) -> Action:
    if call.action:
        return call.action
    arguments, name = call.arguments, _plain(call.name)
    if name in _EDITORS:
        name = _plain(text_of(arguments, "command"))
    kind = _KINDS.get(name, "other")
    match kind:
        case "read":
            return Action(kind, tuple(filter(None, [text_of(arguments, *_PATH)])))
        case "change":
            changes = _changes(name, arguments)
            return Action(kind, tuple(change.moved_to or change.path for change in changes), changes)
        case "shell":
            return Action(
                kind, text=_command(arguments), folder=text_of(arguments, "workdir", "cwd", "dir_path")
            )
        case "ask":
            asked = (text_of(each, "question") for each in records_of(arguments, "questions") or [arguments])
            return Action(kind, text=" ".join(asked))
        case "agent":
            return Action(kind, text=text_of(arguments, "description", "prompt", "message"))
        case _:
            return Action(
                kind, text=text_of(arguments, "pattern", "plan", "final_thought", "message", "thought")
            )


def patch_changes(patch: str) -> tuple[Change, ...]:
    """The files of a patch in the `*** Begin Patch` format."""
    pieces = _PATCHED_FILE.split(patch)
    changes = []
    for verb, path, moved_to, body in zip(*(pieces[start::4] for start in range(1, 5)), strict=True):
        lines = body.split("\n")
        old, new = (
            "\n".join(line[1:].lstrip("@") for line in lines if line[:1] in f" @{sign}") for sign in "-+"
        )
        how: Any = {"Add": "write", "Update": "edit", "Delete": "delete"}[verb]
        changes.append(Change(how, path.strip(), old, new, (moved_to or "").strip()))
    return tuple(changes)


def text_of(record: dict[str, Any], *names: str) -> str:
    """The first of these arguments that is text. Models send any type for any argument."""
    for name in names:
        if isinstance(value := record.get(name), str) and value:
            return value
    return ""


def records_of(record: dict[str, Any], *names: str) -> list[dict[str, Any]]:
    listed = next((value for name in names if isinstance(value := record.get(name), list)), [])
    return [each for each in listed if isinstance(each, dict)]


def _changes(name: str, arguments: dict[str, Any]) -> tuple[Change, ...]:
    path = text_of(arguments, *_PATH)
    if not path:
        return patch_changes(text_of(arguments, "input", "patch", "patchText"))
    if name.startswith("delete"):
        return (Change("delete", path),)
    if name.startswith(("write", "create")):
        return (Change("write", path, new=text_of(arguments, *_CONTENT)),)
    edits = records_of(arguments, "edits") or [arguments]
    old, new = ("\n".join(text_of(edit, *names) for edit in edits) for names in (_OLD, _NEW))
    return (Change("edit", path, old, new),)


def _command(arguments: dict[str, Any]) -> str:
    words = arguments.get("command")
    if not isinstance(words, list):
        return text_of(arguments, "command", "cmd")
    if len(words) == 3 and words[1] in ("-c", "-lc"):
        return str(words[2])
    return shlex.join(map(str, words))


def _plain(name: str) -> str:
    return name.rpartition(".")[2].lower().replace("_", "").replace("-", "")
