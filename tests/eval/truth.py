"""What a document should hold at a cut, read from the log with none of the product's fact code."""

import posixpath
import re
from dataclasses import dataclass

from baton_ls.session.entries import AssistantMessage, Compaction, ToolResult, UserMessage, entry_text

LOOK_AHEAD = 20  # tool calls
SUFFIXES = "py|tsx?|jsx?|mjs|exs?|rs|go|rb|java|c|h|cc|pony|sh|sql|css|html|md|json|toml|ya?ml"
FILE_NAME = re.compile(rf"(?<![\w.*-])\w[\w.-]{{0,80}}\.(?:{SUFFIXES})\b")
WORD = re.compile(r"\b[A-Za-z_]\w{5,80}\b")
ERROR = re.compile(r"error|fail|fatal|exception|not found|no such|denied|cannot|can't", re.IGNORECASE)
PATCHED = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
NOT_NAMES = {"in_progress", "REDACTED_EMAIL"}  # a to-do status, and a mark left by anonymising
LOOKING = {"cd", "ls", "cat", "grep", "rg", "find", "echo", "sed", "head", "tail", "wc"}


@dataclass
class Truth:
    files: set[str]  # names of changed files that are still there
    requests: list[str]  # the three newest
    names: set[str]  # used after the cut, and known only from before it
    error: list[str]  # the newest command's lines, if it failed
    cleared: list[list[str]]  # error lines of each command that passed later
    gone: set[str]  # relative paths that were changed and then moved or deleted


def truth_at(entries, cut, workspace):
    before, after = entries[:cut], entries[cut:]
    exchanges = list(_exchanges(before))
    files, gone = _files(exchanges, workspace)
    commands = [(command, result) for call, result in exchanges if (command := _command(call))]
    newest = commands[-1][1] if commands else None
    return Truth(
        files={posixpath.basename(path) for path in files},
        requests=[entry.text for entry in before if isinstance(entry, UserMessage) and entry.text.strip()][
            -3:
        ],
        names=_needed(before, after, workspace),
        error=_error_lines(newest) if newest and newest.is_error else [],
        cleared=_cleared(commands),
        gone=gone,
    )


def names_in(text):
    symbols = (
        word
        for word in WORD.findall(FILE_NAME.sub(" ", text))
        if re.search(r"[a-z][A-Z]|[a-zA-Z]_[a-zA-Z]", word)
    )
    # TypeScript imports a.ts as a.js, and both name one file.
    files = (re.sub(r"\.js$", ".ts", name) for name in FILE_NAME.findall(text))
    return {*symbols, *files} - NOT_NAMES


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
        changes = PATCHED.findall("\n".join(map(str, values.values()))) if "patch" in call.name else []
        path = values.get("path") or values.get("file_path") or values.get("filePath")
        if (
            path
            and re.search("edit|write|replace|create", call.name, re.I)
            and values.get("command") != "view"
        ):
            changes.append(("Update", path))
        for verb, changed in changes:
            relative = changed.strip().removeprefix(f"{workspace}/")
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


def _needed(before, after, workspace):
    known = names_in("\n".join(entry_text(e) for e in before if not isinstance(e, Compaction)))
    told, needed, calls = names_in(workspace), set(), 0
    for entry in after:
        if isinstance(entry, AssistantMessage):
            for call in entry.calls[: max(LOOK_AHEAD - calls, 0)]:
                needed |= (names_in(" ".join(_strings(call.arguments))) & known) - told
            calls += len(entry.calls)
        elif isinstance(entry, ToolResult | UserMessage):
            told |= names_in(entry_text(entry))
        if calls >= LOOK_AHEAD:
            break
    return needed


def _strings(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
    else:
        yield str(value)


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
        if key and result.is_error:
            failing.setdefault(key, []).append(lines)
        elif key and not [line for line in lines if not re.search(r"\b0 (?:fail|error)", line)]:
            cleared += failing.pop(key, [])
    still = {line for runs in failing.values() for lines in runs for line in lines}
    return [lines for each in cleared if (lines := [line for line in each if line not in still])]
