"""What the benchmarks share: a scratch project, logs of several sizes, and the `baton` command."""

import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass

from tests.bench.logs import SAMPLES, claude_records, codex_records, pi_records, write_log
from tests.bench.products import Baton, OhMyPi
from tests.bench.report import Report
from tests.support import peer
from tests.support.lsp import BATON
from tests.support.needs import program

SIZES = (1, 10)  # the usual size, and ten times that
HUNDRED_MB = 42  # copies of pi's session, or of Claude Code's
# Linux starts a child's peak memory at its parent's, so a small process stands in between.
_LAUNCHER = """
import os, sys, time
began = time.monotonic()
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Finished(peer.Usage):
    output: str


class Rig:
    def __init__(self, folder, runs):
        self.folder, self.runs, self.report = folder, runs, Report()
        self.products = [Baton, OhMyPi] if peer.is_isolated() else [Baton]
        self.workspace = folder / "project"
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
        self.workspace.mkdir()
        self.env = {"HOME": str(folder), "BATON_HOME": str(folder / "baton")}
        self.run(program("git"), "init")
        self.run(program("git"), *identity, "commit", "--allow-empty", "--message", "Start")
        self._imports = {}

    def log(self, times):
        """The real session so many times over, as one chain in oh-my-pi's current format."""
        return write_log(self.folder / f"pi-x{times}.jsonl", pi_records(times, self.workspace))

    def claude_log(self, times):
        """The same for a session of Claude Code's, held in Chinese."""
        return write_log(
            self.folder / f"claude-x{times}.jsonl",
            claude_records(SAMPLES / "claude-code/chinese.jsonl", range(times)),
        )

    def codex_log(self, times):
        return write_log(self.folder / f"codex-x{times}.jsonl", codex_records(times))

    def size(self, times):
        return f"{self.log(times).stat().st_size / 1e6:.0f} MB"

    def imported(self, times):
        """The one run of `baton import` on that log. Its output is a session that must stay as it is."""
        if times not in self._imports:
            self._imports[times] = self.baton("import", self.log(times))
        return self._imports[times]

    def copy(self, times):
        """The id of a stored session that may be changed."""
        return self.baton("fork", self.imported(times).output).output

    def baton(self, *arguments, env=None, given=""):
        return self.run(BATON, *arguments, env=env, given=given)

    def run(self, *command, env=None, given=""):
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)],
            cwd=self.workspace,
            env=os.environ | self.env | (env or {}),
            input=given,
            capture_output=True,
            encoding="utf-8",
        )
        assert not done.returncode, f"{command} failed: {done.stdout[-500:]}{done.stderr}"
        return Finished(*map(float, done.stderr.split()[-3:]), done.stdout.strip())

    async def side_by_side(self, measure):
        """`measure(product)` gives figures by name. The products take turns, so other load hits both."""
        samples = defaultdict(lambda: defaultdict(list))
        for _ in range(self.runs):
            for product in self.products:
                for name, figure in (await measure(product)).items():
                    samples[name][product.name].append(figure)
        return {name: medians(figures) for name, figures in samples.items()}


def medians(samples):
    return {name: statistics.median(figures) for name, figures in samples.items()}


def median_seconds(runs):
    return statistics.median(run.wall_seconds for run in runs)


async def milliseconds(work):
    began = time.monotonic()
    await work
    return (time.monotonic() - began) * 1000
