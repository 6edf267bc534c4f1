"""`baton hook`, which another agent waits for at each prompt and after each compaction, and the thread."""

import json
import shutil
import statistics
import sys
from datetime import UTC, datetime
from pathlib import Path

from baton_ls.transcripts.homes import claude_name
from baton_ls.transcripts.launch import launch_command
from tests.bench.logs import SAMPLES, SESSION, claude_records, with_images, write_log
from tests.bench.rig import SIZES, median_seconds
from tests.support.needs import corpus

_MEMBERS = 5
_IMAGES_MB = 500


async def hook(rig):
    logs = [
        ("claude", corpus("claude-code/cc-01.jsonl")),
        ("codex", SAMPLES / "codex/desktop.jsonl"),
        ("pi", corpus(SESSION)),
        *(("claude", rig.claude_log(times)) for times in SIZES),
        ("claude", images := write_log(rig.folder / "images.jsonl", with_images(_IMAGES_MB))),
    ]
    for agent, log in logs:
        runs = [_after_compaction(rig, agent, log) for _ in range(rig.runs)]
        size = log.stat().st_size / 1e6
        measure = f"`baton hook {agent}` after a compaction, {size:.1f} MB{' of images' * (log == images)}"
        rig.report.alone(measure, "s", median_seconds(runs), most=0.3 if size < 4 else None)
        peak = max(run.peak_mib for run in runs)
        rig.report.alone("the same, memory", "MiB", peak, most=80 if size < 4 or log == images else None)
    images.unlink()


async def thread(rig):
    for times in SIZES:
        home = rig.folder / f"thread-x{times}"
        env = {"HOME": str(home), "BATON_HOME": str(home / "baton")}
        first, *_, last = logs = _handed_along(rig, home, times, env)
        runs = range(rig.runs if times == 1 else 1)
        size = f"a thread of {len(logs)} logs of {first.stat().st_size / 1e6:.1f} MB"
        figures = {
            "the hook after a compaction": [_after_compaction(rig, "claude", last, env) for _ in runs],
            "the hook's news for the first session": [_coming_back(rig, first, env) for _ in runs],
            "`baton show`": [rig.baton("show", last, "e10", env=env) for _ in runs],
        }
        _quiet(rig, first, env, size)  # before a new document makes it look for a successor again
        figures["`baton handoff --no-model`"] = [
            rig.baton("handoff", last, "--no-model", env=env) for _ in runs
        ]
        for name, done in figures.items():
            most = 1 if times == 1 and "hook" in name else None
            rig.report.alone(f"{name}, on {size}", "s", median_seconds(done), most=most)
        shutil.rmtree(home)


def _quiet(rig, log, env, size):
    _hook(rig, "claude", log, env, "UserPromptSubmit")  # this one is told the news
    bare, asked = [], []
    for _ in range(21):
        bare.append(rig.run(sys.executable, "-c", ""))
        asked.append(_hook(rig, "claude", log, env, "UserPromptSubmit"))
    assert not any(run.output for run in asked)
    ratio = statistics.median(a.wall_seconds / b.wall_seconds for a, b in zip(asked, bare, strict=True))
    start = f"a bare Python start ({median_seconds(bare) * 1000:.0f} ms)"
    rig.report.alone(f"the hook with nothing to say on {size}, against {start}", "x", ratio, most=2.5)


def _handed_along(rig, home, times, env):
    """Logs of Claude Code's, each of which was started on the handoff of the one before."""
    logs, opening = [], "Let us begin."
    for number in range(_MEMBERS):
        if logs:
            rig.baton("handoff", logs[-1], "--no-model", env=env)
            saved = max((home / "baton").rglob("handoff-*.md"), key=lambda path: path.stat().st_mtime)
            opening = launch_command("pi", saved)[1]
        key = f"00000000-0000-4000-8000-{number:012}"
        place = {"sessionId": key, "cwd": str(rig.workspace)}
        copies = range(number * times, (number + 1) * times)
        records = claude_records(corpus("claude-code/cc-01.jsonl"), copies, opening)
        path = home / ".claude/projects" / claude_name(str(rig.workspace)) / f"{key}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        logs.append(
            write_log(path, (e | place | {"timestamp": datetime.now(UTC).isoformat()} for e in records))
        )
    return logs


def _coming_back(rig, log, env):
    """A session is told only once, so each run has a copy of Baton's state."""
    copy = shutil.copytree(env["BATON_HOME"], Path(env["HOME"], "copy"))
    done = _hook(rig, "claude", log, env | {"BATON_HOME": str(copy)}, "UserPromptSubmit")
    shutil.rmtree(copy)
    assert "what happened meanwhile" in done.output, f"the hook had no news for {log}"
    return done


def _after_compaction(rig, agent, log, env=None):
    done = _hook(rig, agent, log, env, "SessionStart")
    assert "additionalContext" in done.output, f"the hook added nothing to {log}"
    return done


def _hook(rig, agent, log, env, name):
    """It is started as the installed plugins start it."""
    event = {"hook_event_name": name, "source": "compact", "prompt": "Go on"}
    event |= {"session_id": log.stem, "transcript_path": str(log)}
    command = [sys.executable, "-E", "-P", "-m", "baton_ls", "hook", agent]
    return rig.run(*command, env=env, given=json.dumps(event))
