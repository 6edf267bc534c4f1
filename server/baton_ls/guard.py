"""Runs one command, and ends all that it started once this program's standard input closes.

That happens when Baton stops the command, and also when Baton exits or is killed, which Baton could not act
on by itself. It is run as a script, once per command, so it imports little.

Usage: guard.py MARKER COUNT SIZE LIBRARIES, with the command's COUNT words in BATON_GUARD_0 and onward; as
arguments they would make `pgrep -f` find the guard. The first SIZE bytes of standard input are the command's,
or with a SIZE of -1 all of them. When it exits, MARKER and a line with the exit code follow on both output
streams, because a background child may keep them open for much longer. LIBRARIES is the folder of psutil.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from queue import SimpleQueue
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

_GRACE = 0.5  # seconds in which a program may remove its lock files
_CHECK = 1.0  # seconds between looks at what still runs in the background
# All that the command starts inherits this variable, also what leaves its session or outlives its parent.
_TAG = f"BATON_GUARDED_{os.urandom(6).hex().upper()}"


def main(marker: str, count: str, size: str, libraries: str) -> None:
    command = [os.environ.pop(f"BATON_GUARD_{index}") for index in range(int(count))]
    sys.path.append(libraries)
    # Whatever ends every Python process ends Baton too, and then there is work to do here.
    signal.signal(signal.SIGTERM, lambda *_: None)
    given: SimpleQueue[bytes | None] = SimpleQueue()
    if int(size) >= 0:
        given.put(sys.stdin.buffer.read(int(size)))
        given.put(None)
    try:
        stdin = subprocess.PIPE if int(size) else subprocess.DEVNULL
        child = subprocess.Popen(command, stdin=stdin, start_new_session=True, env={**os.environ, _TAG: "1"})
    except OSError as error:
        os.write(2, f"Cannot start {command[0]}: {error.strerror}\n".encode())
        _report(marker, 127)
        return
    is_ending = threading.Event()
    ending = threading.Thread(target=_end_when_abandoned, args=[child.pid, given, is_ending], daemon=True)
    ending.start()
    threading.Thread(target=_feed, args=[child, given], daemon=True).start()
    _report(marker, child.wait())
    while ending.is_alive() and (jobs := _started_by(child.pid)):
        while ending.is_alive() and any(map(_runs, jobs)):
            ending.join(_CHECK)
    if is_ending.is_set():
        ending.join()


def _feed(child: subprocess.Popen[bytes], given: SimpleQueue[bytes | None]) -> None:
    """Writes the input on a thread of its own, so that a command that reads nothing can still be ended."""
    if child.stdin:
        with contextlib.suppress(OSError), child.stdin as pipe:
            for data in iter(given.get, None):
                pipe.write(data)
                pipe.flush()


def _report(marker: str, code: int) -> None:
    for stream in (1, 2):
        with contextlib.suppress(OSError):
            os.write(stream, f"{marker}{code if code >= 0 else 128 - code}\n".encode())


def _end_when_abandoned(leader: int, given: SimpleQueue[bytes | None], is_ending: threading.Event) -> None:
    while data := os.read(0, 65_536):
        given.put(data)
    is_ending.set()
    import psutil

    found: set[psutil.Process] = set()
    # The second kill is for a process that was started while the first was being sent.
    for end in (psutil.Process.terminate, psutil.Process.kill, psutil.Process.kill):
        if not (found := set(filter(_runs, found)) | _started_by(leader)):
            return
        for process in sorted(found, key=lambda each: (each.create_time(), each.pid)):  # a shell goes first
            with contextlib.suppress(psutil.Error):
                end(process)
        deadline = time.monotonic() + _GRACE
        while any(map(_runs, found)) and time.monotonic() < deadline:
            time.sleep(0.02)


def _started_by(leader: int) -> "set[psutil.Process]":
    """Returns a command's live processes.

    One that cleared its environment is known by its session or parent.
    """
    import psutil

    found: set[psutil.Process] = set()
    began = psutil.Process().create_time()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process in found or process.create_time() < began:
                continue
            if (sys.platform != "win32" and os.getsid(process.pid) == leader) or _TAG in process.environ():
                found |= {process, *process.children(recursive=True)}
    return set(filter(_runs, found))


def _runs(process: "psutil.Process") -> bool:
    """Returns whether the process is alive.

    In a container, often nobody collects an orphan that has exited.
    """
    import psutil

    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


if __name__ == "__main__":
    main(*sys.argv[1:])
