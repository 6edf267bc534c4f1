"""`baton hook`, which another agent waits for after each of its compactions."""

import json
import statistics

from tests.bench.rig import SAMPLES, SESSION, SIZES
from tests.support.needs import corpus


async def hook(rig):
    logs = [
        ("claude", corpus("claude-code/cc-01.jsonl")),
        ("codex", SAMPLES / "codex/desktop.jsonl"),
        ("pi", corpus(SESSION)),
        *(("claude", rig.claude_log(times)) for times in SIZES),
    ]
    for agent, log in logs:
        event = {"hook_event_name": "SessionStart", "source": "compact", "transcript_path": str(log)}
        runs = [rig.baton("hook", agent, given=json.dumps(event)) for _ in range(rig.runs)]
        assert "additionalContext" in runs[0].output, f"the hook added nothing to {log}"
        size = log.stat().st_size / 1e6
        taken = statistics.median(run.wall_seconds for run in runs)
        measure = f"`baton hook {agent}` on {size:.1f} MB, whole process"
        rig.report.alone(measure, "s", taken, most=0.3 if size < 4 else None)
        peak = max(run.peak_mib for run in runs)
        rig.report.alone("the same, memory", "MiB", peak, most=80 if size < 4 else None)
