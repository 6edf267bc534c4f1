"""Following a project's folder through a rename, so that it keeps its sessions. Everything here blocks.

A folder keeps its inode when it is renamed, but a new folder is often given the inode of a deleted one. So
the record of a folder also names its oldest files, and one of them must still be there, unchanged.
"""

import json
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from baton_ls.errors import BatonError
from baton_ls.home import home, write_private

_WITNESSES = 8
_LOOKED_AT = 200  # files in a folder


def former_names(folder: Path) -> list[Path]:
    """Notes the folder's present path, and returns those that it had and no other has taken since."""
    try:
        path = home() / "folders" / f"{folder.stat().st_ino}.json"
    except OSError:
        return []
    record = _read(path)
    unchanged = [_witness(folder, name) == seen for name, seen in record["witnesses"].items()]
    is_here = record["names"][:1] == [str(folder)]
    names = list(dict.fromkeys([str(folder), *(record["names"] if is_here or any(unchanged) else [])]))
    if not (is_here and unchanged and all(unchanged)):
        with suppress(BatonError, OSError):  # reading a session must work without a place to write
            if (now := {"names": names, "witnesses": _oldest(folder)}) != record:
                write_private(path, json.dumps(now))
    return [Path(name) for name in names[1:] if not os.path.lexists(name)]


def present_name(folder: str) -> str:
    """Returns where a folder is now. A rename is known once Baton has run in the project again."""
    for path in () if not folder or os.path.lexists(folder) else (home() / "folders").glob("*.json"):
        names = _read(path)["names"]
        for name in names[1:]:
            if Path(folder).is_relative_to(name) and not os.path.lexists(name):
                return str(Path(names[0], Path(folder).relative_to(name)))
    return folder


def _read(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(path.read_bytes())
        return {"names": list(map(str, record["names"])), "witnesses": dict(record["witnesses"])}
    return {"names": [], "witnesses": {}}


def _oldest(folder: Path) -> dict[str, list[int]]:
    names = (
        file.relative_to(folder) for each in ("*", ".git/*") for file in islice(folder.glob(each), _LOOKED_AT)
    )
    seen = {str(name): found for name in names if (found := _witness(folder, str(name)))}
    return dict(sorted(seen.items(), key=lambda each: each[1])[:_WITNESSES])


def _witness(folder: Path, name: str) -> list[int]:
    with suppress(OSError, ValueError):
        stat = (folder / name).lstat()
        return [stat.st_mtime_ns, stat.st_ino]
    return []
