"""Runs one command, and ends all that it started once this program's standard input closes.

That happens when Baton stops the command, and also when Baton exits or is killed, which Baton could not act
on by itself. It is run as a script, once per command, so it imports little.

Usage: guard.py MARKER COUNT SIZE, with the command's COUNT words in BATON_GUARD_0 and onward; as arguments
they would make `pgrep -f` find the guard. The first SIZE bytes of standard input are the command's, or with
a SIZE of -1 all of them. When it exits, MARKER and a line with the exit code follow on both output streams,
because a background child may keep them open for much longer.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from queue import SimpleQueue

_GRACE = 0.5  # seconds in which a program may remove its lock files
_CHECK = 1.0  # seconds between looks at what still runs in the background


def main(marker: str, count: str, size: str) -> None:
    command = [os.environ.pop(f"BATON_GUARD_{index}") for index in range(int(count))]
    # Whatever ends every Python process ends Baton too, and then there is work to do here.
    signal.signal(signal.SIGTERM, lambda *_: None)
    given: SimpleQueue[bytes | None] = SimpleQueue()
    if int(size) >= 0:
        given.put(sys.stdin.buffer.read(int(size)))
        given.put(None)
    try:
        stdin = subprocess.PIPE if int(size) else subprocess.DEVNULL
        child = subprocess.Popen(command, stdin=stdin, start_new_session=True)
    except OSError as error:
        os.write(2, f"Cannot start {command[0]}: {error.strerror}\n".encode())
        _report(marker, 127)
        return
    ending = threading.Thread(target=_end_when_abandoned, args=[child.pid, given], daemon=True)
    ending.start()
    threading.Thread(target=_feed, args=[child, given], daemon=True).start()
    _report(marker, child.wait())
    while ending.is_alive() and _groups(child.pid):
        ending.join(_CHECK)


def _feed(child: subprocess.Popen[bytes], given: SimpleQueue[bytes | None]) -> None:
    """It has a thread of its own, so that a command that reads nothing can still be ended."""
    if child.stdin:
        with contextlib.suppress(OSError), child.stdin as pipe:
            for data in iter(given.get, None):
                pipe.write(data)
                pipe.flush()


def _report(marker: str, code: int) -> None:
    for stream in (1, 2):
        with contextlib.suppress(OSError):
            os.write(stream, f"{marker}{code if code >= 0 else 128 - code}\n".encode())


def _end_when_abandoned(leader: int, given: SimpleQueue[bytes | None]) -> None:
    while data := os.read(0, 65_536):
        given.put(data)
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(leader)], capture_output=True, check=False)
        return
    # The second SIGKILL is for a group that was made while the first was being sent.
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        for group in _groups(leader):
            with contextlib.suppress(OSError):
                os.killpg(group, number)
        deadline = time.monotonic() + _GRACE
        while _groups(leader) and time.monotonic() < deadline:
            time.sleep(0.05)


def _groups(session: int) -> set[int]:
    """Those that still run. `timeout` and job control make process groups of their own."""
    if sys.platform == "win32":
        return set()
    if sys.platform == "linux":
        names = os.listdir("/proc")  # noqa: PTH208
    else:
        names = subprocess.check_output(["ps", "-A", "-o", "pid="], text=True).split()
    groups = set()
    for pid in map(int, filter(str.isdigit, names)):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == session and not _is_zombie(pid):
                groups.add(os.getpgid(pid))
    return groups


def _is_zombie(pid: int) -> bool:
    """In a container there is often nobody to collect an orphan that has exited."""
    if sys.platform != "linux":
        return False
    with open(f"/proc/{pid}/stat", "rb") as stat:  # noqa: PTH123
        return stat.read().rpartition(b") ")[2].startswith(b"Z")


if __name__ == "__main__":
    main(*sys.argv[1:])
