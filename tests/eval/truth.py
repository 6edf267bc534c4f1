"""What a document should hold at a cut, read from the log with none of the product's fact code."""

import posixpath
import re
from dataclasses import dataclass

from baton_ls.session.entries import AssistantMessage, ToolResult, UserMessage

ERROR = re.compile(r"error|fail|fatal|exception|not found|no such|denied|cannot|can't", re.IGNORECASE)
MOVED = re.compile(r"^\*\*\* Update File: (.+)\n\*\*\* Move to: ", re.MULTILINE)
PATCHED = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
LOOKING = {"cd", "ls", "cat", "grep", "rg", "find", "echo", "sed", "head", "tail", "wc"}


@dataclass
class Truth:
    files: set[str]  # names of changed files that are still there
    requests: list[str]  # the three newest
    error: list[str]  # the newest command's lines, if it failed
    cleared: list[list[str]]  # error lines of each command that passed later
    gone: set[str]  # relative paths that were changed and then moved or deleted


def truth_of(transcript):
    entries = transcript.records
    exchanges = list(_exchanges(entries))
    files, gone = _files(exchanges, transcript.header.workspace.replace("\\", "/"))
    commands = [(command, result) for call, result in exchanges if (command := _command(call))]
    newest = commands[-1][1] if commands else None
    requests = [entry.text for entry in entries if isinstance(entry, UserMessage) and entry.text.strip()]
    return Truth(
        files={posixpath.basename(path) for path in files},
        requests=requests[-3:],
        error=_error_lines(newest) if newest and newest.outcome == "failed" else [],
        cleared=_cleared(commands),
        gone=gone,
    )


def strings_in(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)
    elif isinstance(value, str):
        yield value


def _exchanges(entries):
    calls = {}
    for entry in entries:
        if isinstance(entry, AssistantMessage):
            calls.update((call.id, call) for call in entry.calls)
        elif isinstance(entry, ToolResult) and entry.call_id in calls and entry.outcome != "refused":
            yield calls[entry.call_id], entry


def _command(call):
    is_shell = re.search("bash|shell|exec_command", call.name, re.IGNORECASE)
    return str(call.arguments.get("command") or call.arguments.get("cmd") or "") if is_shell else ""


def _files(exchanges, workspace):
    files, gone = set(), set()
    for call, result in exchanges:
        if result.is_error:
            continue
        values = call.arguments
        patch = "\n".join(strings_in(values)) if "patch" in call.name.lower() else ""
        changes = PATCHED.findall(MOVED.sub(r"*** Delete File: \1\n*** Add File: ", patch))
        path = values.get("path") or values.get("file_path") or values.get("filePath")
        if (
            path
            and re.search("edit|write|replace|create", call.name, re.I)
            and values.get("command") != "view"
        ):
            changes.append(("Update", path))
        for verb, changed in changes:
            relative = changed.strip().replace("\\", "/").removeprefix(f"{workspace}/")
            (gone if verb == "Delete" else files).add(relative)
            (files if verb == "Delete" else gone).discard(relative)
        for program, rest in re.findall(r"\b(rm|mv) ([^;&|\n]+)", _command(call)):
            words = [word.strip("\"'/") for word in rest.split() if not word.startswith(("-", "2>"))]
            for word in words[:-1] if program == "mv" else words:
                removed = {each for each in files if _names_path(word.removeprefix("./"), each)}
                files, gone = files - removed, gone | removed
            gone -= {
                each for each in gone if program == "mv" and _names_path(words[-1], each) and "." in words[-1]
            }
    return files, gone


def _names_path(word, path):
    return f"/{word}/" in f"/{path}/" or word.endswith(f"/{path}")


def _error_lines(result):
    lines = (line.strip() for line in re.sub(r"\x1b\[[\d;]*m", "", result.text).split("\n"))
    return [line for line in lines if 12 < len(line) < 400 and ERROR.search(line)]


def _cleared(commands):
    """Failures whose command, flags and pipes aside, later ran clean."""
    failing, cleared = {}, []
    for command, result in commands:
        parts = [part.split("|")[0].split() for part in re.split(r"&&|;|\n", command)]
        words = [word for part in parts if part and part[0] not in LOOKING for word in part]
        key = tuple(word for word in words if not word.startswith(("-", "2>")))
        lines = _error_lines(result)
        if key and result.outcome == "failed":
            failing.setdefault(key, []).append(lines)
        elif (
            key
            and result.outcome == "ok"
            and not [line for line in lines if not re.search(r"\b0 (?:fail|error)", line)]
        ):
            cleared += failing.pop(key, [])
    still = {line for runs in failing.values() for lines in runs for line in lines}
    return [lines for each in cleared if (lines := [line for line in each if line not in still])]
