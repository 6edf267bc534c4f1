"""Telling from the sizes and times of files that a session's thread has no news. No log is read.

The hook asks at every prompt, so this file imports next to nothing. A session that is in no thread has no
watch file. An empty one means that the hook has to look.
"""

import os


def is_quiet(home: str, key: str) -> bool:
    try:
        with open(watch_file(home, key), encoding="utf-8", errors="surrogateescape") as file:
            lines = file.read().splitlines()
    except FileNotFoundError:
        return True
    return bool(lines) and all(line == stamped(line.partition("\t")[2]) for line in lines)


def watch_file(home: str, key: str) -> str:
    return os.path.join(home, "threads", f"{key.encode().hex()[:200]}.watch")


def stamped(path: str) -> str:
    """Returns a watch file's line for the path.

    An empty write-ahead log, which any reader makes, is no change.
    """
    try:
        status = os.stat(path)
    except OSError:
        return f"0\t{path}"
    return f"{status.st_size and f'{status.st_size} {status.st_mtime_ns}'}\t{path}"
