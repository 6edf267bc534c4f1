"""What a tool call does, whichever agent made it. Each agent has its own names for the same few tools."""

import re
import shlex
from functools import lru_cache
from typing import Any, Literal

from baton_ls.session.entries import Action, ActionKind, Change, Task, ToolCall

# Names are in lower case, without separators or an MCP server's prefix.
_NAMES: dict[ActionKind, str] = {
    "read": "read readfile readtextfile readmanyfiles readmultiplefiles view viewfile open notebookread",
    "change": "edit editfile editblock multiedit replace strreplace searchreplace replaceinfile insert"
    " notebookedit editnotebook write writefile writetofile create createfile createnewfile createtextfile"
    " patch applypatch applydiff delete deletefile undoedit movefile replacetextinfile replacesymbolbody"
    " replacecontent insertaftersymbol insertbeforesymbol editor"
    " replacefilecontent multireplacefilecontent",
    "shell": "bash shell sh run execcommand executebash executecommand runshellcommand runcommand"
    " runterminalcmd localshell shellcommand terminal powershell",
    "poll": "writestdin bashoutput taskoutput readbash readpowershell readagent waitagent commandstatus",
    "search": "grep rg grepsearch glob find findfile ls list listdirectory listfiles search searchdir"
    " searchfile searchfiles searchfilecontent semanticsearch codebasesearch searchcodebase"
    " listdir findbyname recall",
    "fetch": "fetch webfetch websearch googlewebsearch searchweb readurlcontent fetchwebcontent",
    "todo": "todo todowrite writetodos updatetodo updatetodolist updateplan taskcreate taskupdate"
    " tasktracker",
    "ask": "ask askuser askquestion askuserquestion question requestuserinput askfollowupquestion",
    "plan": "exitplanmode createplan plan",
    "agent": "task agent subagent invokeagent invokesubagent spawnagent",
    "finish": "finish submit submitandexit attemptcompletion taskcomplete",
    "think": "think",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_EDITORS = {"strreplaceeditor", "strreplacebasededittool", "fileeditor"}  # their `command` names the tool
# Any MCP server may have a `create` or a `search`. Only longer names say that a tool works on files.
_MCP_FILE_TOOL = re.compile(r"file$|files$|symbol|editblock|replacecontent")
_PATH = (
    *("path", "file_path", "filePath", "absolute_path", "notebook_path", "target_file", "target_notebook"),
    *("filename", "relative_path", "pathInProject", "TargetFile", "AbsolutePath", "Path"),
)
_TEXTS: dict[ActionKind, tuple[str, ...]] = {
    "search": ("pattern", "regex", "glob_pattern", "query", "Query", "Pattern"),
    "fetch": ("url", "Url", "query", "search_term", "prompt"),
    "plan": ("plan", "summary", "planFilePath", "plan_path", "plan_filename"),  # or the file that holds it
    "agent": ("description", "task_name", "prompt", "message"),
    "finish": ("final_thought", "message", "result", "summary"),
    "think": ("thought",),
}
_TASK_LISTS = ("items", "todos", "plan", "task_list")
_TASK_TEXT = ("text", "subject", "content", "step", "title")
_STATUSES: dict[str, Literal["pending", "in_progress", "blocked", "done", "dropped"]] = {
    **dict.fromkeys(["done", "completed", "complete", "x"], "done"),
    **dict.fromkeys(["inprogress", "active", "~"], "in_progress"),
    **dict.fromkeys(["cancelled", "canceled", "deleted", "abandoned"], "dropped"),
    "blocked": "blocked",
}
_CHECKBOX = re.compile(r"^ *(?:[-*] )?\[(.)\] +(.+)", re.MULTILINE)
_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)(?:\n\*\*\* Move to: (.+))?", re.MULTILINE)
_PATCH_VERBS: dict[str, Literal["write", "edit", "delete"]] = {
    "Add": "write",
    "Update": "edit",
    "Delete": "delete",
}
_WINDOWS_SHELL = re.compile(r"(?:^|[/\\])(?:powershell|pwsh|cmd)(?:\.exe)?$", re.IGNORECASE)


def action_of(call: ToolCall) -> Action:
    if call.action:
        return call.action
    arguments, name = call.arguments, _plain(call.name)
    if name in _EDITORS:
        name = _plain(text_of(arguments, "command"))
    match kind := _KINDS.get(name, "other"):
        case "read":
            listed = arguments.get("paths")
            paths = listed if isinstance(listed, list) else [text_of(arguments, *_PATH)]
            return Action(kind, tuple(path for path in paths if path and isinstance(path, str)))
        case "change":
            return changing(_changes(name, arguments))
        case "shell":
            return _shell(name, arguments)
        case "todo":
            return _todo(arguments)
        case "ask":
            return Action(kind, text=" ".join(questions_of(call)))
        case _:
            return Action(kind, text=text_of(arguments, *_TEXTS.get(kind, ())))


def kind_of(call: ToolCall) -> ActionKind:
    """Returns the kind of `action_of(call)`, without the cost of reading the arguments."""
    name = _plain(call.name)
    return action_of(call).kind if call.action or name in _EDITORS else _KINDS.get(name, "other")


def changing(changes: tuple[Change, ...]) -> Action:
    return Action("change", tuple(change.moved_to or change.path for change in changes), changes)


def patch_changes(patch: str) -> tuple[Change, ...]:
    """Returns the changes that a patch in the `*** Begin Patch` format makes."""
    return tuple(
        Change(_PATCH_VERBS[verb], path.strip(), moved_to=moved_to.strip())
        for verb, path, moved_to in _PATCHED_FILE.findall(patch)
    )


def checklist(text: str) -> tuple[Task, ...]:
    """Returns the tasks of a to-do list that was sent as Markdown."""
    boxes = enumerate(_CHECKBOX.findall(text), 1)
    return tuple(task(str(n), item.strip(), mark.replace("-", "~")) for n, (mark, item) in boxes)


def task(key: str, text: str, status: str) -> Task:
    """Returns a task, given the agent's own word for its status. None leaves the status unchanged."""
    return Task(key, text, _STATUSES.get(_plain(status), "pending") if status else None)


def questions_of(call: ToolCall) -> list[str]:
    asked = records_of(call.arguments, "questions") or [call.arguments]
    return [text_of(each, "question", "Question", "prompt", "message") for each in asked]


def text_of(record: dict[str, Any], *names: str) -> str:
    """Returns the first of the named arguments that is text. Models send any type for any argument."""
    for name in names:
        if isinstance(value := record.get(name), str) and value:
            return value
    return ""


def records_of(record: dict[str, Any], *names: str) -> list[dict[str, Any]]:
    """Returns the objects in the first of the named arguments that is a list."""
    listed = next((value for name in names if isinstance(value := record.get(name), list)), [])
    return [each for each in listed if isinstance(each, dict)]


def _changes(name: str, arguments: dict[str, Any]) -> tuple[Change, ...]:
    if name == "movefile":
        source, target = text_of(arguments, "source"), text_of(arguments, "destination")
        return (Change("edit", source, moved_to=target),) if source and target else ()
    if not (path := text_of(arguments, *_PATH)):
        return patch_changes(text_of(arguments, "input", "patch", "patchText"))
    if arguments.get("dryRun") is True or "repo" in arguments:  # `repo` names a repository on a server
        return ()
    if name.startswith("delete"):
        return (Change("delete", path),)
    return (Change("write" if name.startswith(("write", "create")) else "edit", path),)


def _shell(name: str, arguments: dict[str, Any]) -> Action:
    shell, words = text_of(arguments, "shell") or name, arguments.get("command")
    if not isinstance(words, list):
        command = text_of(arguments, "command", "cmd", "CommandLine")
    elif len(words) > 2 and str(words[-2]).lower() in ("-c", "-lc", "-command", "/c") and _is_shell(words[0]):
        shell, command = str(words[0]), str(words[-1])
    else:
        command = shlex.join(map(str, words))
    folder = text_of(arguments, "workdir", "cwd", "Cwd", "dir_path", "working_directory")
    return Action("shell", text=command, folder=folder, posix=not _WINDOWS_SHELL.search(shell))


def _is_shell(program: object) -> bool:
    return str(program).endswith(("sh", "sh.exe")) or bool(_WINDOWS_SHELL.search(str(program)))


def _todo(arguments: dict[str, Any]) -> Action:
    if any(isinstance(arguments.get(name), list) for name in _TASK_LISTS):
        merges = arguments.get("merge") is True
        tasks = tuple(
            task(
                str(each.get("id", number)),
                text_of(each, *_TASK_TEXT, "description"),
                text_of(each, "status") or ("" if merges else "pending"),
            )
            for number, each in enumerate(records_of(arguments, *_TASK_LISTS), 1)
        )
        return Action("todo", tasks=tasks, replaces_tasks=not merges)
    if listed := text_of(arguments, "todos"):
        return Action("todo", tasks=checklist(listed))
    if "taskId" in arguments:
        key, text = str(arguments["taskId"]), text_of(arguments, "subject")
        return Action("todo", tasks=(task(key, text, text_of(arguments, "status")),), replaces_tasks=False)
    return Action("todo", replaces_tasks=False)


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    """Returns a name as `_NAMES` spells it. It is empty for an MCP tool that does not work on files."""
    tool = name.rpartition("__")[2].rpartition(".")[2].lower().replace("_", "").replace("-", "")
    return tool if "__" not in name or tool == "fetch" or _MCP_FILE_TOOL.search(tool) else ""
