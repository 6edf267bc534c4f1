"""`baton acp`, driven by the protocol's own Python client."""

import time
from collections import defaultdict

from tests.acp.test_server import acp_editor
from tests.bench.report import shown
from tests.bench.rig import SIZES, medians, milliseconds
from tests.support.provider import ScriptedProvider


async def acp(rig):
    samples = {times: defaultdict(list) for times in SIZES}
    for _ in range(rig.runs):
        for times in SIZES:
            async for name, figure in _steps(rig, rig.copy(times)):
                samples[times][name].append(figure)
    for name in samples[1]:
        cells = {rig.size(times): shown(medians(samples[times])[name], "ms") for times in SIZES}
        rig.report.row("`baton acp`", {"step": name} | cells)


async def _steps(rig, session):
    where = {"session_id": session, "cwd": str(rig.workspace)}
    with ScriptedProvider(window=1_000_000) as provider:
        env = rig.env | provider.env() | {"BATON_CONTEXT_WINDOW": str(provider.window)}
        began = time.monotonic()
        async with acp_editor(rig.workspace, env) as editor:
            yield "start to the `initialize` reply", (time.monotonic() - began) * 1000
            yield "`session/new`", await milliseconds(editor.new(rig.workspace))
            yield "`session/load`", await milliseconds(editor.agent.load_session(**where))
            for name in ("`session/prompt`", "`session/prompt`, the next"):
                yield name, await milliseconds(editor.prompt(session, "Go on"))
            assert len(provider.requests) == 2
