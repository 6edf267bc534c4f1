"""The settings in force, whether each model answers, and what to fix."""

import asyncio
import contextlib
import shlex
import time
from dataclasses import dataclass

from baton_ls import __version__
from baton_ls.agent.hosted.catalog import OWN
from baton_ls.brief.masking import mask
from baton_ls.codec import to_camel
from baton_ls.errors import BatonError
from baton_ls.home import config_path, home
from baton_ls.host.setup.plugins import examine_plugins
from baton_ls.host.turn.agents import choices
from baton_ls.providers.base import Limits, Model, Request, ToolSpec
from baton_ls.providers.catalog import served_model, served_models
from baton_ls.providers.connect import connect
from baton_ls.providers.endpoint import Address, endpoint_of, parse_url
from baton_ls.providers.errors import SetupError
from baton_ls.providers.failures import USEFUL_OUTPUT
from baton_ls.providers.quirks import ANTHROPIC
from baton_ls.providers.remote import SETTING
from baton_ls.session.entries import UserMessage
from baton_ls.settings import ModelSettings, Settings
from baton_ls.templates import render_prompt
from baton_ls.text import one_line, strip_escapes

ANSWER_SECONDS = 120
SMALL_WINDOW = 16_000
MOST_NAMES = 12
_WINDOW_SOURCES = {
    "settings": "from the settings",
    "server": "from the server",
    "table": "from a table of models",
    "guess": "a cautious guess",
}
# Some servers answer plain text but refuse tools, which the agent cannot do without.
_PROBE_TOOL = ToolSpec("noop", "", {"type": "object", "properties": {"text": {"type": "string"}}})
_NO_MODEL = f"""\
## Model

No model is set, and Baton contacts none. These work without one: `baton handoff`, `sessions`, `import`,
`export`, `compact`, `recall` and `check`.

So does a chat with a hosted agent. Baton's own loop needs one. Add it to the config file:

    [model]
    name = "{ANTHROPIC.example}"    # its key is read from ANTHROPIC_API_KEY, or OPENAI_API_KEY for gpt-*

For a local server, also give its address:

    baseUrl = "http://localhost:11434"

BATON_MODEL, BATON_BASE_URL and BATON_API_KEY do the same from the environment."""


@dataclass(frozen=True, slots=True)
class Diagnosis:
    text: str
    ok: bool


async def examine(settings: Settings) -> Diagnosis:
    """Returns the whole report, for which each model is sent one short request."""
    models = {"Model": settings.model, "Summary model": settings.summariser()}
    models |= {f"Model {name}": model for name, model in settings.models.items()}
    given = {title: model for title, model in models.items() if model and model != ModelSettings()}
    checks = [_examine_model(title, model, chats=title != "Summary model") for title, model in given.items()]
    sections = [
        _overview(settings),
        *(await asyncio.gather(*checks) or [Diagnosis(_NO_MODEL, ok=True)]),
        await asyncio.to_thread(_hosted_agents, settings),
        _section("## Baton inside other agents", *await asyncio.to_thread(examine_plugins)),
    ]
    ok = all(section.ok for section in sections)
    verdict = "Nothing needs fixing." if ok else 'See the lines that begin with "Fix".'
    return Diagnosis(strip_escapes("\n\n".join([*(section.text for section in sections), verdict])), ok)


def _hosted_agents(settings: Settings) -> Diagnosis:
    known = {each.name: each for each in choices(settings)}
    lines = [
        f"{each.title} (`{name}`): {each.detail}"
        + (f". `{each.install}` installs it" if each.install else "")
        for name, each in known.items()
        if each.found and name != OWN
    ]
    fixes = [
        f"The settings name the agent {name}, which " + ("is not ready" if name in known else "is unknown")
        for name in dict.fromkeys(filter(None, [settings.agent.default, *settings.agent.fallback]))
        if name not in known or not known[name].ready
    ]
    return _section("## Agents that can run a turn", lines or ["No other agent was found on PATH"], fixes)


def _overview(settings: Settings) -> Diagnosis:
    path, fixes = config_path(), []
    lines = [
        f"Config file: `{path}`{'' if path.exists() else ' (not there yet)'}",
        f"Stored state: `{home()}`",
    ]
    for name in ("compaction", "approvals", "agent", "plugins"):
        values = vars(getattr(settings, name)) | {"remote_endpoint": ""}  # its address may hold a key
        shown = [
            f"{to_camel(key)} = {_shown(value)}"
            for key, value in values.items()
            if value not in (None, "", [])
        ]
        lines.append(f"[{name}] {'; '.join(shown)}")
    if endpoint := settings.compaction.remote_endpoint.strip():
        try:
            lines.append(
                f"Compaction endpoint: {Address(parse_url(endpoint, SETTING)).shown} (not contacted)"
            )
        except BatonError as error:
            fixes.append(str(error))
    return _section(f"# Baton {__version__}", lines, fixes)


async def _examine_model(title: str, settings: ModelSettings, chats: bool) -> Diagnosis:
    heading = f"## {title}: {settings.name or ''.join(settings.command[:1]) or 'no name'}"
    lines: list[str] = []
    if not settings.is_set:
        return _section(heading, await _offered(settings), ["Give it a `name` (BATON_MODEL)"])
    try:
        lines += _route(settings) + await _retirement(settings)
        async with contextlib.aclosing(connect(settings)) as model:
            lines.append(await _answer(model, chats))
            lines += _limits(await model.limits(), settings)  # a server that was starting can tell now
    except BatonError as error:
        offered = await _offered(settings) if isinstance(error, SetupError) else []
        return _section(heading, [*lines, "Answers: no", *offered], [str(error)])
    return _section(heading, lines, [])


def _route(settings: ModelSettings) -> list[str]:
    if settings.command:
        return [f"Command: `{mask(shlex.join(settings.command))}`"]
    endpoint = endpoint_of(settings)
    source = f"from {endpoint.key_variable}" if endpoint.key_variable else "set"
    switches = {name: getattr(settings, name) for name in ("reasoning", "snapcompact", "native_compaction")}
    return [
        f"API: {endpoint.api} at {endpoint.address.shown}",
        f"Key: {source if endpoint.address.key else 'none'}",
        *(f"{to_camel(name)} = {_shown(value)}" for name, value in switches.items() if value),
    ]


async def _retirement(settings: ModelSettings) -> list[str]:
    served = None if settings.command else await served_model(settings)
    if served and served.retired:
        return ["Note: this model is retired. Choose another."]
    return [f"Note: this model retires on {served.retires}."] if served and served.retires else []


async def _offered(settings: ModelSettings) -> list[str]:
    """Returns the names to choose from, if the server lists them."""
    names: list[str] = []
    with contextlib.suppress(BatonError):
        names = [] if settings.command else [f"`{model.name}`" for model in await served_models(settings)]
    more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
    return [f"The server offers {', '.join(names[:MOST_NAMES])}{more}"] if names else []


async def _answer(model: Model, chats: bool) -> str:
    limits = await model.limits()  # may load a local model, which is no part of the time to answer
    # A paid server must have credit for a real reply. A local one may be slow, so it is asked for little.
    output = 64 if limits.slots else USEFUL_OUTPUT
    question = UserMessage(text=render_prompt("provider-probe"))
    request = Request(system="", messages=[question], max_output=output, tools=[_PROBE_TOOL] if chats else [])
    started = time.monotonic()
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            await model.complete(request)
    except TimeoutError:
        raise BatonError(f"No answer came in {ANSWER_SECONDS} s. Check the server's log") from None
    return f"Answers: yes, in {time.monotonic() - started:.1f} s"


def _limits(limits: Limits, settings: ModelSettings) -> list[str]:
    lines = [
        f"Window: {limits.window:,} tokens ({_WINDOW_SOURCES[limits.source]})",
        f"Longest reply: {limits.max_output:,} tokens",
    ]
    if limits.slots:
        lines.append(f"Requests at once: {limits.slots}")
    if limits.source == "guess":
        lines.append("Note: set contextWindow (BATON_CONTEXT_WINDOW) to this model's real window.")
    elif limits.window < (settings.context_window or 0):
        lines.append(
            f"Note: contextWindow is {settings.context_window:,}, which is more than the server gives."
        )
    if limits.window < SMALL_WINDOW and limits.source == "server":
        lines.append(
            "Note: so small a window fills in a few steps. Start the server with 32,768 or more "
            "(Ollama: OLLAMA_CONTEXT_LENGTH; llama-server: -c; vLLM: --max-model-len)."
        )
    return lines


def _section(heading: str, lines: list[str], fixes: list[str]) -> Diagnosis:
    items = [*lines, *(f"Fix: {fix.removeprefix('Fix ')}" for fix in fixes)]
    return Diagnosis("\n".join([heading, "", *(f"- {item}" for item in items)]), ok=not fixes)


def _shown(value: object) -> str:
    if isinstance(value, list):
        return mask(", ".join(value))
    return str(value).lower() if isinstance(value, bool) else one_line(mask(str(value)), 60)
