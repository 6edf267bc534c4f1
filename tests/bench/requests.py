"""Every request of the language server, at usual size and at ten times that."""

import asyncio
import statistics
import time

from baton_ls.lsp.protocol import COMMANDS, REQUESTS
from tests.bench.products import Baton
from tests.bench.report import shown
from tests.bench.rig import SIZES, milliseconds
from tests.bench.simulation import SimulatedModel
from tests.support.lsp import path_of

_PUBLISH = "textDocument/publishDiagnostics"
_KEYSTROKES = 30


async def every_request(rig):
    samples = {times: {} for times in SIZES}
    for times in SIZES:
        with SimulatedModel(overlap=0) as model:
            async with Baton.started(rig, model) as agent:
                await _one_of_each(rig, times, _Timed(agent.client, samples[times]))
    for name in samples[1]:
        cells = {rig.size(times): shown(samples[times][name], "ms") for times in SIZES}
        rig.report.row(
            "Every request, the first of its kind in a running server, one run", {"request": name} | cells
        )
    # These need a hosted agent, changed files, a waiting prompt, another agent's program or a list of models.
    untimed = {*COMMANDS, *REQUESTS} - {name.split("`")[1] for name in samples[1]}
    rig.report.row(
        "Requests that are not timed", {"requests": ", ".join(f"`{each}`" for each in sorted(untimed))}
    )


async def keystroke(rig):
    with SimulatedModel() as model:
        async with Baton.started(rig, model) as agent:
            for times in SIZES:
                uri, text = await _opened_handoff(rig, agent.client, times)
                waits = []
                for version in range(2, 2 + _KEYSTROKES):
                    waits.append(await milliseconds(_type(agent.client, uri, text, version)))
                    await asyncio.sleep(0.03)
                measure = f"diagnostics after a keystroke, {len(text):,} characters"
                rig.report.alone(measure, "ms", statistics.median(waits), most=30 if times == 1 else None)


class _Timed:
    def __init__(self, client, samples):
        self.client, self._samples = client, samples

    async def __call__(self, method, remark="", /, **params):
        began = time.monotonic()
        result = await (self.client.command if method in COMMANDS else self.client.request)(method, **params)
        self.took(f"`{method}`{remark}", (time.monotonic() - began) * 1000)
        return result

    def took(self, name, figure):
        self._samples[name] = figure


async def _one_of_each(rig, times, timed):
    client = timed.client
    await timed("baton/session/new")
    await timed("baton/session/list")
    view = await timed("baton/session/load", ", importing a log", session=str(rig.log(times)))

    def ask(name, remark="", **params):
        method = name if name in COMMANDS else f"baton/session/{name}"
        return timed(method, remark, session=view["session"], **params)

    await ask("close")
    await ask("load")
    await ask("history", before=view["before"])
    await ask("models")
    await ask("setModel", model="scripted")
    pin = await ask("pin", text="Keep the public names")
    await ask("pins")
    await ask("unpin", entry=pin["entry"])
    (hit, *_) = (await ask("recall", query="session manager"))["hits"]
    await timed("baton/session/openHit", id=hit["id"])
    await ask("open", entry=10)
    await ask("export")
    for remark in (", until the reply has ended", ", the next"):
        timed.took(
            f"`baton/session/prompt`{remark}", await milliseconds(client.turn(view["session"], "Go on"))
        )
    await ask("complete", text="See @")
    for name in ("cancel", "agents", "modes", "grants", "prompts", "rewind"):
        await ask(name)
    await ask("baton.compact")
    await ask("compactions")
    await ask("diff")
    await ask("undo")
    draft = await ask("baton.compact", ", a preview by `extract`", preview=True, method="extract")
    await timed("baton.discard", uri=draft["uri"])
    await timed("baton.accept", uri=(await ask("baton.handoff", ", as a preview", preview=True))["uri"])
    await ask("delete")
    await timed("baton/doctor")
    await timed("baton/plugins/list")
    await timed("baton/settings/open")
    await _language_features(rig, times, timed)


async def _language_features(rig, times, timed):
    uri, text = await _opened_handoff(rig, timed.client, times)
    document, place = {"uri": uri}, _in_an_item(text)
    for name in ("documentSymbol", "documentLink", "codeLens"):
        await timed(f"textDocument/{name}", textDocument=document)
    for name in ("hover", "definition"):
        await timed(f"textDocument/{name}", textDocument=document, position=place)
    at = {"start": place, "end": place}
    await timed("textDocument/codeAction", textDocument=document, range=at, context={"diagnostics": []})
    await timed("baton/launch", uri=uri)
    await timed("baton.continue", uri=uri)


async def _opened_handoff(rig, client, times):
    """The real session's document, with its items so many times over."""
    uri = (await client.command("baton.handoff", session=str(rig.log(1)), noModel=True))["uri"]
    lines = path_of(uri).read_text(encoding="utf-8").splitlines()
    text = "".join(
        f"{line}{f' ({copy})' if copy else ''}\n"
        for line in lines
        for copy in range(times if line.startswith("- ") else 1)
    )
    since = len(client.received)
    document = {"uri": uri, "languageId": "markdown", "version": 1, "text": text}
    client.notify("textDocument/didOpen", textDocument=document)
    await client.until(lambda: client.sent(_PUBLISH, since))
    return uri, text


async def _type(client, uri, text, version):
    since, place = len(client.received), _in_an_item(text)
    change = {"range": {"start": place, "end": place}, "text": "a"}
    client.notify(
        "textDocument/didChange", textDocument={"uri": uri, "version": version}, contentChanges=[change]
    )
    await client.until(lambda: any(each["version"] == version for each in client.sent(_PUBLISH, since)))


def _in_an_item(text):
    items = [number for number, line in enumerate(text.split("\n")) if line.startswith("- ")]
    return {"line": items[len(items) // 2], "character": 8}
