"""What shell commands did to files."""

import posixpath
import re
from dataclasses import replace

from baton_ls.brief.facts.files import Files
from baton_ls.brief.facts.steps import Step
from baton_ls.session.actions import patch_changes
from baton_ls.session.entries import Change

_READERS = {"cat", "head", "tail", "nl", "bat", "sed"}
_FILE_NAME = re.compile(r"[\w@~./\[\]()+ -]*(?:\w\.[A-Za-z]\w{0,9}|file)")
# Not spelled out, no file, or a Windows path whose backslashes the shell has taken for escapes.
_UNKNOWN = re.compile(r"[$`{\n]|^/dev/|(?:^|/)[A-Za-z]:[^/]|(?i:^nul$)")
# Made by tools, and removed to start afresh.
_GENERATED = re.compile(r"(?:^|/)(?:node_modules|__pycache__|\.\w+_cache|\.next|\.venv|dist|_?build|target)$")
_MANIFESTS = {
    **dict.fromkeys(
        ["npm install", "npm i", "npm uninstall", "pnpm add", "yarn add", "bun add"], "package.json"
    ),
    **dict.fromkeys(["uv add", "uv remove", "poetry add"], "pyproject.toml"),
    "cargo add": "Cargo.toml",
    "go get": "go.mod",
}
_LITERAL = r"""(?:(?:pathlib\.)?Path\()?["']([^"'\n]{1,300})["']\)?"""
_ASSIGNED = re.compile(rf"\s*(?:const |let |var )?(\w+) ?= ?{_LITERAL}(?:;|$)")
_WRITES = re.compile(
    r"""open\(([^,()\n]{1,300}), *["'][wa]|writeFileSync\(([^,()\n]{1,300}),"""
    r"""|(?:Path\(([^,()\n]{1,300})\)|\b(\w{1,60}))\.write_(?:text|bytes)\("""
)
_DIFFED = re.compile(r"^--- (?:a/)?(\S+).*\n\+\+\+ (?:b/)?(\S+)", re.MULTILINE)


def apply_steps(files: Files, entry_id: int, steps: list[Step], output: str, committed: int) -> None:
    """Records the steps' changes to files.

    Git restores as far back as `committed`, the newest commit's entry.
    """
    complaints = "\n" + output[:4000]  # as in: "mv: no such file"
    spared: list[str] = []  # as in: for f in *; do [ "$f" != keep ] && mv "$f" ...
    for step in steps:
        if (
            step.program == "git"
            and step.operands[:1] in (["mv"], ["rm"])
            and "--cached" not in step.arguments
        ):
            step = replace(step, program=step.operands[0], arguments=step.arguments[1:])
        if step.program in ("[", "[[", "test"):
            spared += _paths(files, step, re.findall(r"!= *[\"']?([^\s\"']+)", " ".join(step.arguments)))
        elif f"\n{step.program}: " not in complaints:
            _apply(files, entry_id, step, spared, committed)
            for path in _paths(files, step, _read_by(step)):
                if path not in files.former:
                    files.read(entry_id, path)


def _read_by(step: Step) -> list[str]:
    reads = step.program in _READERS and not _in_place(step)
    return [word for word in step.operands if _FILE_NAME.fullmatch(word)] if reads else []


def _apply(files: Files, entry_id: int, step: Step, spared: list[str], committed: int) -> None:
    operands, content = step.operands, "\n".join(step.command.heredocs)
    changes: list[Change] = []
    for redirect in step.command.redirects:
        for path in _paths(files, step, [redirect.target] if redirect.writes else []):
            changes.append(Change("edit" if ">>" in redirect.operator else "write", path))
    match step.program:
        case "mkdir":
            for path in _paths(files, step, operands):
                files.add_folder(path)
        case "rm" | "unlink":
            gone = (path for path in _paths(files, step, operands) if path not in spared)
            changes += [Change("delete", path) for path in gone if not _is_generated(files, path)]
        case "mv" | "cp" if len(operands) > 1:
            for folder in _paths(files, step, operands[-1:]) if "*" in "".join(operands[:-1]) else []:
                files.refill(entry_id, folder)
            for source, target in _pairs(files, step):
                if step.program == "cp":
                    changes.append(Change("write", target))
                elif source not in spared:
                    files.move(entry_id, source, target)
        case "tee" | "touch":
            changes += [Change("write", path) for path in _paths(files, step, operands)]
        case "sed" | "perl" if _in_place(step):
            named = [word for word in operands[1:] if _FILE_NAME.fullmatch(word.replace("*", "x"))]
            changes += [Change("edit", path) for path in _paths(files, step, named)]
        case "apply_patch":
            changes += [
                files.resolved(each, step.folder) for each in patch_changes(content or "".join(operands))
            ]
        case "patch" | "git" if content and "--check" not in step.arguments and _applies(step):
            changes += [files.resolved(each, step.folder) for each in _diff_changes(content)]
        case "git":
            for path in _paths(files, step, _restored(step)):
                files.revert(path, committed)
        case "python" | "python3" | "node":
            named = _written_by(content or "".join(operands))
            changes += [Change("edit", path) for path in _paths(files, step, named)]
        case _ if len(operands) > 1 and (manifest := _MANIFESTS.get(f"{step.program} {operands[0]}")):
            # Any other flag may send the package elsewhere.
            if {*step.arguments} <= {*operands, "-D", "--dev", "--save", "--save-dev"}:
                changes += [Change("edit", path) for path in _paths(files, step, [manifest])]
    for change in changes:
        files.apply(entry_id, change)


def _paths(files: Files, step: Step, words: list[str]) -> list[str]:
    if not words:  # as for most steps
        return []
    paths = (files.resolve(word, step.folder) for word in words)
    spelled_out = (path for path in paths if not _UNKNOWN.search(path))
    return [each for path in spelled_out for each in (files.matching(path) if "*" in path else [path])]


def _pairs(files: Files, step: Step) -> list[tuple[str, str]]:
    """Returns each source of a move or copy with the path that it gets."""
    *named, last = step.operands
    pairs = []
    for target in _paths(files, step, [last]):
        into = last.endswith("/") or len(named) > 1 or "*" in named[0] or files.is_folder(target)
        for source in _paths(files, step, named):
            name = posixpath.basename(source)
            inside = into or ("." in name[1:] and "." not in posixpath.basename(target))
            pairs.append((source, files.resolve(name, target) if inside else target))
    return pairs


def _is_generated(files: Files, path: str) -> bool:
    return bool(_GENERATED.search(path)) and not files.has_changes(path)


def _applies(step: Step) -> bool:
    return step.program == "patch" or step.operands[:1] == ["apply"]


def _in_place(step: Step) -> bool:
    return any(re.match(r"-[Enprw0]*i|--in-place", word) for word in step.arguments)


def _restored(step: Step) -> list[str]:
    match step.arguments:
        case ["checkout", "--", *paths] | ["checkout", "HEAD", "--", *paths]:
            return paths
        case ["restore", *_] if "--staged" not in step.arguments:
            return step.operands[1:]
        case ["checkout", path] if "." in path:
            return [path]
        case ["reset", "--hard", *target] if "".join(target).startswith("HEAD") or not target:
            return ["."]
    return []


def _written_by(script: str) -> list[str]:
    """Returns the files that an inline script names in a call that writes, or just before it."""
    values: dict[str, str] = {}
    paths: list[str] = []
    for line in script.split("\n"):
        if assigned := _ASSIGNED.match(line):
            values[assigned[1]] = assigned[2]
        for target in map("".join, _WRITES.findall(line)):
            spelled = re.fullmatch(_LITERAL, target)
            paths += filter(None, [spelled[1] if spelled else values.get(target)])
    return paths


def _diff_changes(diff: str) -> list[Change]:
    return [
        Change("delete", old)
        if new == "/dev/null"
        else Change("write" if old == "/dev/null" else "edit", new)
        for old, new in _DIFFED.findall(diff)
    ]
