"""Baton beside oh-my-pi, as Markdown tables: `python -m tests.bench [--only NAME,...] [--runs N]`."""

import argparse
import asyncio
import compileall
import os
import platform
import sys
import tempfile
import time
import traceback
from pathlib import Path

import pytest

import baton_ls
from tests.bench import (
    commands,
    hook,
    hosting,
    large,
    project,
    replay,
    requests,
    serving,
    starting,
    stopping,
    workspaces,
)
from tests.bench.logs import SAMPLES
from tests.bench.rig import Rig
from tests.support import peer
from tests.support.needs import CORPUS

BENCHMARKS = {
    "start": starting.start,
    "resume": starting.resume,
    "prompt": starting.prompt,
    "rounds": replay.rounds,
    "summaries": replay.summaries,
    "cost": replay.cost,
    "cancel": stopping.cancel,
    "small": commands.small,
    "hook": hook.hook,
    "thread": hook.thread,
    "growth": hosting.growth,
    "handoff": large.handoff,
    "export": large.export,
    "opening": large.opening,
    "stalls": large.stalls,
    "recall": large.recall,
    "project": project.project,
    "listing": project.listing,
    "grep": workspaces.grep,
    "rewind": workspaces.rewind,
    "hosting": hosting.hosting,
    "acp": serving.acp,
    "keystroke": requests.keystroke,
    "cli": commands.every_command,
    "lsp": requests.every_request,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("--only", type=_names, default=list(BENCHMARKS), help=",".join(BENCHMARKS))
    parser.add_argument("--runs", type=int, choices=range(1, 100), metavar="N", default=3)
    options = parser.parse_args()
    for logs in (CORPUS, SAMPLES):
        if not logs.is_dir():
            sys.exit(f"Nothing was measured: the real sessions are missing ({logs})")
    if not peer.is_isolated():
        try:
            sys.exit(peer.run_isolated("-m", "tests.bench", *sys.argv[1:]).returncode)
        except (pytest.skip.Exception, pytest.fail.Exception) as reason:
            print(f"Baton runs alone: {reason.msg}.\n")
    compileall.compile_dir(Path(baton_ls.__file__).parent, quiet=1)  # as pip does when it installs
    for name in [name for name in os.environ if name.startswith(("BATON_", "XDG_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="baton-bench-") as folder:
        failed = asyncio.run(_measure(Rig(Path(folder), options.runs), options.only))
    if failed:
        sys.exit(f"These benchmarks failed, so their rows are missing or incomplete: {', '.join(failed)}")


async def _measure(rig, names):
    """A benchmark that fails does not cost the figures of the others. Returns the names of those that did."""
    began, load, failed = time.monotonic(), os.getloadavg()[0], []
    for name in names:
        print(f"{time.monotonic() - began:4.0f} s  {name}", file=sys.stderr)
        try:
            await BENCHMARKS[name](rig)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    print(
        f"Baton {baton_ls.__version__} on Python {platform.python_version()}, {platform.system()} "
        f"{platform.machine()}, {os.cpu_count()} cores, load {load:.1f} at the start. "
        f"Medians of {rig.runs} runs; the whole took {time.monotonic() - began:.0f} s."
    )
    print(rig.report.markdown())
    return failed


def _names(text):
    if unknown := set(text.split(",")) - set(BENCHMARKS):
        raise argparse.ArgumentTypeError(f"no benchmark {min(unknown)}: choose from {', '.join(BENCHMARKS)}")
    return text.split(",")


if __name__ == "__main__":
    main()
