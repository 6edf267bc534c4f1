"""Every command of the command line, on a session of usual size and on one ten times as long."""

from collections import defaultdict

from tests.bench.logs import SESSION, named
from tests.bench.report import shown
from tests.bench.rig import SIZES, median_seconds
from tests.bench.simulation import SimulatedModel
from tests.support.needs import corpus


async def small(rig):
    """The commands take turns with `--version`, so that other load hits all alike."""
    session, logs = rig.copy(1), [corpus("claude-code/cc-01.jsonl"), corpus(SESSION), rig.claude_log(1)]
    rig.baton("pin", session, "Keep the public names")
    commands = {
        "`baton --version`": (None, "--version"),
        f"`baton pins` on {rig.size(1)}": (3, "pins", session),
        f"`baton compactions` on {rig.size(1)}": (3, "compactions", session),
        f"`baton show` on {rig.size(1)}": (3, "show", session, "e10"),
    }
    for log in logs:
        commands[f"no-model handoff of {named(log)}"] = (4, "handoff", log, "--no-model")
    samples = defaultdict(list)
    for _ in range(rig.runs * 2 + 1):
        for name, (_, *words) in commands.items():
            samples[name].append(rig.baton(*words))
    version = median_seconds(samples["`baton --version`"])
    for name, runs in samples.items():
        rig.report.alone(name, "ms", median_seconds(runs) * 1000)
        if most := commands[name][0]:
            rig.report.alone("the same, against `--version`", "x", median_seconds(runs) / version, most=most)


async def every_command(rig):
    with SimulatedModel(overlap=0) as model:
        env = model.env() | {"BATON_CONTEXT_WINDOW": "200000"}
        samples = {times: _one_of_each(rig, times, env) for times in SIZES}
    for name in samples[1]:
        cells = {"command": f"`baton {name}`"}
        for times in SIZES:
            run, size = samples[times][name], rig.size(times)
            cells |= {size: shown(run.wall_seconds, "s"), f"memory, {size}": shown(run.peak_mib, "MiB")}
        rig.report.row("Every command, whole process, one run", cells)


def _one_of_each(rig, times, env):
    values = {"LOG": rig.log(times), "DOC": rig.folder / "handoff.md", "QUERY": "session manager"}
    samples = {}

    def baton(line):
        done = rig.baton(*(values.get(word, word) for word in line.split()), env=env)
        samples[line] = done
        return done.output

    baton("--version")
    baton("handoff LOG --no-model -o DOC")
    baton("check DOC")
    started = baton("continue DOC")
    baton("handoff LOG")
    values["ID"] = baton("import LOG")
    baton("sessions")
    baton("go")
    baton("export ID")
    baton("export ID --format pi")
    forked = baton("fork ID")
    baton("recall ID QUERY")
    baton("recall QUERY")
    baton("show ID e10")
    values["PIN"] = baton("pin ID TEXT")
    baton("pins ID")
    baton("unpin ID PIN")
    baton("run --session ID PROMPT")
    baton("prompts ID")
    baton("rewind ID --yes")
    baton("grants ID")
    baton("compact ID")
    baton("compactions ID")
    baton("diff ID")
    baton("undo ID")
    baton("compact ID --method extract --draft -o DOC")
    baton("discard DOC")
    baton("handoff ID --draft -o DOC")
    baton("accept DOC")
    baton("doctor")
    rig.baton("delete", started)
    rig.baton("delete", forked)
    baton("delete ID")
    return samples
