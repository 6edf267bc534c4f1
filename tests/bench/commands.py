"""Every command of the command line, on a session of usual size and on one ten times as long."""

from collections import defaultdict

from tests.bench.report import shown
from tests.bench.rig import SIZES, medians
from tests.bench.simulation import SimulatedModel


async def every_command(rig):
    samples = {times: defaultdict(list) for times in SIZES}
    with SimulatedModel(overlap=0) as model:
        for _ in range(rig.runs):
            for times in SIZES:
                _one_of_each(rig, times, model.env() | {"BATON_CONTEXT_WINDOW": "200000"}, samples[times])
    for name in samples[1]:
        cells = {"command": f"`baton {name}`"}
        for times in SIZES:
            runs, size = samples[times][name], rig.size(times)
            usual = medians({"s": [run.wall_seconds for run in runs], "MiB": [run.peak_mib for run in runs]})
            cells |= {size: shown(usual["s"], "s"), f"memory, {size}": shown(usual["MiB"], "MiB")}
        rig.report.row("Every command, whole process", cells)


def _one_of_each(rig, times, env, samples):
    values = {"LOG": rig.log(times), "DOC": rig.folder / "handoff.md", "QUERY": "session manager"}

    def baton(line):
        done = rig.baton(*(values.get(word, word) for word in line.split()), env=env)
        samples[line].append(done)
        return done.output

    baton("--version")
    baton("handoff LOG --no-model -o DOC")
    baton("check DOC")
    started = baton("continue DOC")
    baton("handoff LOG")
    values["ID"] = baton("import LOG")
    baton("sessions")
    baton("export ID")
    baton("export ID --format pi")
    forked = baton("fork ID")
    baton("recall ID QUERY")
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
    baton("handoff ID --draft -o DOC")
    baton("accept DOC")
    baton("compact ID --method extract --draft -o DOC")
    baton("discard DOC")
    baton("doctor")
    rig.baton("delete", started)
    rig.baton("delete", forked)
    baton("delete ID")
