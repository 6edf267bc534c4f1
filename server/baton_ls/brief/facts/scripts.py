"""The files that a script or a diff inside a command writes."""

import re

from baton_ls.session.entries import Change

_PATH = r"""(?:(?:pathlib\.)?Path\()?["']([^"'\n]{1,300})["']\)?"""
_ASSIGNED = re.compile(rf"\s*(?:const |let |var )?(\w+) ?= ?{_PATH}(?:;|$)")
_WRITES = re.compile(
    r"""open\(([^,()\n]{1,300}), *["'][wa]|writeFileSync\(([^,()\n]{1,300}),"""
    r"""|(?:Path\(([^,()\n]{1,300})\)|\b(\w{1,60}))\.write_(?:text|bytes)\("""
)
_DIFFED = re.compile(r"^--- (?:a/)?(\S+).*\n\+\+\+ (?:b/)?(\S+)", re.MULTILINE)


def written_by(script: str) -> list[str]:
    """Paths that are spelled out, in the call that writes or in the last assignment before it."""
    values: dict[str, str] = {}
    paths: list[str] = []
    for line in script.split("\n"):
        if assigned := _ASSIGNED.match(line):
            values[assigned[1]] = assigned[2]
        for target in map("".join, _WRITES.findall(line)):
            spelled = re.fullmatch(_PATH, target)
            paths += filter(None, [spelled[1] if spelled else values.get(target)])
    return paths


def diff_changes(diff: str) -> list[Change]:
    """Of a unified diff."""
    return [
        Change("delete", old)
        if new == "/dev/null"
        else Change("write" if old == "/dev/null" else "edit", new)
        for old, new in _DIFFED.findall(diff)
    ]
