import os
import pty
import select
import subprocess
import termios
import time

import pytest

from tests.support.lsp import BATON
from tests.support.provider import ScriptedProvider


@pytest.fixture
def provider():
    with ScriptedProvider() as scripted:
        yield scripted


@pytest.fixture
def terminal(workspace):
    """Starts `baton` on a pseudo-terminal."""
    started = []

    def start(*arguments, **options):
        started.append(OnTerminal(workspace, arguments, **options))
        return started[-1]

    yield start
    for each in started:
        each.close()


class OnTerminal:
    def __init__(self, folder, arguments, env=None, stdout=None, typed_ahead=""):
        self.screen, self._seen = b"", 0
        self._ours, self._theirs = pty.openpty()
        self.type(typed_ahead)
        self.process = subprocess.Popen(
            [BATON, *map(str, arguments)],
            cwd=folder,
            env=os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"} | (env or {}),
            stdin=self._theirs,
            stdout=stdout or self._theirs,
            stderr=self._theirs,
        )

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._theirs)[3] & termios.ECHO)

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def shows(self, text):
        """Waits for it to be printed, after whatever was waited for before."""
        self._read_until(lambda: text.encode() in self.screen[self._seen :])
        self._seen = self.screen.index(text.encode(), self._seen) + len(text.encode())

    def status(self):
        self._read_until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)
        os.close(self._theirs)

    def _read_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.screen.decode(errors="replace")
            if select.select([self._ours], [], [], 0.05)[0]:
                self.screen += os.read(self._ours, 65_536)
