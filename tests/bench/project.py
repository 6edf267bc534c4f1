"""The work that grows with a project's history: listing its sessions, indexing them and searching them."""

import json
import os
import shutil
import statistics
import sys
import time
from itertools import cycle, islice
from unittest import mock

from baton_ls.session.entries import AssistantMessage, Header, Text, UserMessage
from baton_ls.session.stored import Session, session_path
from baton_ls.transcripts.homes import claude_name
from tests.bench.rig import milliseconds
from tests.eval.logs import SHARED, Cut
from tests.eval.recall import questions
from tests.support.lsp import editor

_LISTED, _SEARCHED = 2000, 500
# Every real log of over a megabyte whose agent files it by project or by date.
_LOGS = [
    *(f"corpus/claude-code/cc-0{number}.jsonl" for number in (1, 3, 4, 5, 6)),
    *("samples/claude-code/chinese.jsonl", "samples/claude-code/windows.jsonl"),
    *("corpus/codex/codex-01.jsonl", "samples/codex/desktop.jsonl", "corpus/pi/pi-01.jsonl"),
]
_PARSE = """
import json, pathlib, sys
for log in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in log.open("rb"): json.loads(line)
"""


async def project(rig):
    home = rig.folder / "history"
    env = {"HOME": str(home), "BATON_HOME": str(rig.folder / "index")}
    size = sum(write_logs(home, rig.workspace, _SEARCHED))
    parsing = rig.run(sys.executable, "-c", _PARSE, home)
    built = rig.baton("recall", "migration", env=env)
    rig.report.alone(f"first index of {_SEARCHED} sessions and {size / 1e9:.1f} GB", "s", built.wall_seconds)
    ratio = built.wall_seconds / parsing.wall_seconds
    rig.report.alone(f"the same, against parsing its JSON ({parsing.wall_seconds:.1f} s)", "x", ratio, most=6)
    rig.report.alone("the same, memory", "MiB", built.peak_mib, most=300)
    queries = [each.query for each in questions() if not each.held_out][::4]
    runs = [rig.baton("recall", query, env=env) for query in queries]
    assert all(run.output for run in runs)
    _report(rig, "`baton recall WORDS` there, whole process", "s", [run.wall_seconds for run in runs], 0.3)
    async with editor(rig.workspace, rig.env | env) as client:
        taken = [await milliseconds(client.send("baton/session/recall", query=each)) for each in queries * 2]
    _report(rig, "the same in a running server", "ms", taken[len(queries) :], 50)
    shutil.rmtree(home)


async def listing(rig):
    for agent, store in {"Baton": _store_ours, "pi": _store_theirs}.items():
        env = {"HOME": str(rig.folder / agent), "BATON_HOME": str(rig.folder / agent / "baton")}
        with mock.patch.dict("os.environ", env):
            store(rig)
        first, *runs = [rig.baton("sessions", "--json", env=env) for _ in range(rig.runs + 1)]
        assert len(json.loads(runs[0].output)) == _LISTED
        taken = statistics.median(run.wall_seconds for run in runs)
        rig.report.alone(
            f"`baton sessions` with {_LISTED:,} of {agent}'s, whole process", "s", taken, most=0.4
        )
        rig.report.alone("the same with no index yet", "s", first.wall_seconds)


def write_logs(home, workspace, count):
    """Copies of the real logs, an hour apart, each under its own id. Yields their sizes."""
    folders = {
        "claude-code": home / ".claude/projects" / claude_name(str(workspace)),
        "codex": home / ".codex/sessions",
        "pi": home / ".pi/agent/sessions/project",
    }
    headers = {log: Cut(log).read().header for log in _LOGS}
    for number, log in enumerate(islice(cycle(_LOGS), count)):
        header, source = headers[log], SHARED / log
        own_id = header.id.partition("-")[2]
        text = source.read_text("utf-8").replace(json.dumps(header.workspace)[1:-1], str(workspace))
        path = folders[source.parent.name] / f"{number}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace(own_id, f"{own_id[:-8]}{number:08x}"), "utf-8")
        os.utime(path, (time.time() - (count - number) * 3600,) * 2)
        yield path.stat().st_size


def _report(rig, measure, unit, figures, most):
    rig.report.alone(
        f"{measure}, median of {len(figures)} queries", unit, statistics.median(figures), most=most
    )
    rig.report.alone("the slowest of them", unit, max(figures))


def _store_ours(rig):
    entries = [UserMessage(text="Fix the cart total"), AssistantMessage(parts=[Text("Fixed.")])]
    with Session.create(Header(id="", workspace=str(rig.workspace)), entries) as session:
        first = session_path(session.id)
    for number in range(1, _LISTED):
        shutil.copy(first, session_path(f"{number:012x}"))


def _store_theirs(rig):
    name = str(rig.workspace).strip("/").replace("/", "-")
    folder = rig.folder / "pi" / ".pi" / "agent" / "sessions" / f"--{name}--"
    folder.mkdir(parents=True)
    for number in range(_LISTED):
        (folder / f"{number}.jsonl").hardlink_to(rig.log(1))
