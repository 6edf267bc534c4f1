"""Runs one command, and ends all that it started once this program's standard input closes.

That happens when Baton stops the command, and also when Baton exits or is killed, which Baton could not act
on by itself. It is run as a script, once per command, so it imports little.

Usage: guard.py MARKER PROGRAM [ARGUMENT...]. When the command exits, MARKER and a line with the exit code
follow its output: a background child may keep the pipe open for much longer.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

_GRACE = 0.5  # seconds in which a program may remove its lock files
_CHECK = 1.0  # seconds between looks at what still runs in the background


def main(marker: str, *command: str) -> None:
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=1, start_new_session=True)
    except OSError as error:
        os.write(1, f"Cannot start {command[0]}: {error.strerror}\n{marker}127\n".encode())
        return
    ending = threading.Thread(target=_end_when_abandoned, args=[child.pid], daemon=True)
    ending.start()
    code = child.wait()
    with contextlib.suppress(OSError):
        os.write(1, f"{marker}{code if code >= 0 else 128 - code}\n".encode())
    while ending.is_alive() and _members(child.pid):
        ending.join(_CHECK)


def _end_when_abandoned(leader: int) -> None:
    os.read(0, 1)
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(leader)], capture_output=True, check=False)
        return
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        for pid in _members(leader):
            with contextlib.suppress(OSError):
                os.killpg(os.getpgid(pid), number) if number == signal.SIGKILL else os.kill(pid, number)
        deadline = time.monotonic() + _GRACE
        while _members(leader) and time.monotonic() < deadline:
            time.sleep(0.05)


def _members(session: int) -> list[int]:
    """By session and not by process group, because `timeout` and job control make groups of their own."""
    if sys.platform == "win32":
        return []
    if sys.platform == "linux":
        names = os.listdir("/proc")  # noqa: PTH208
    else:
        names = subprocess.check_output(["ps", "-A", "-o", "pid="], text=True).split()
    members = []
    for pid in map(int, filter(str.isdigit, names)):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == session:
                members.append(pid)
    return members


if __name__ == "__main__":
    main(*sys.argv[1:])
