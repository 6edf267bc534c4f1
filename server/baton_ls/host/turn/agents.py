"""Who runs a session's turns: choosing an agent and changing it, its options, and its process."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from baton_ls.agent.hosted.catalog import OWN, AgentProgram, agent_named, agent_programs, title_of
from baton_ls.agent.hosted.quirks import freedom, freest
from baton_ls.agent.hosted.standing import remember_choice, resumable
from baton_ls.agent.runner import AgentOption, AgentStatus, Ending
from baton_ls.brief.masking import mask
from baton_ls.compaction.draft import Draft
from baton_ls.compaction.job import Job
from baton_ls.errors import BatonError, StoppedError
from baton_ls.home import artifacts_folder, write_private
from baton_ls.host.events import Changed, Notice, with_reset
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.sessions import control
from baton_ls.host.turn import briefings
from baton_ls.host.updates import ActionableError, Button
from baton_ls.programs import find_program
from baton_ls.session.entries import AgentChange, AgentSession, Briefing, TurnEnd
from baton_ls.settings import NoModelError, Settings
from baton_ls.waiting import finish

if TYPE_CHECKING:
    from baton_ls.agent.hosted.agent import HostedAgent


class _TooFreeError(BatonError):
    """An agent cannot be held to the mode of the one before it."""


@dataclass(frozen=True, slots=True)
class AgentChoice:
    name: str
    title: str
    ready: bool
    found: bool  # the vendor's own program is installed, so the user is likely to want it
    detail: str
    install: str = ""  # the command that would make it ready


def choices(settings: Settings) -> list[AgentChoice]:
    """Returns baton's own loop, then every agent that it knows of. It blocks."""
    is_set = settings.model.is_set
    detail = "Baton's own loop" if is_set else "Baton's own loop; needs a model"
    listed = [AgentChoice(OWN, title_of(OWN), is_set, is_set, detail)]
    for name, program in agent_programs(settings).items():
        command = program.command[0]
        if find_program(command):
            listed.append(AgentChoice(name, program.title, True, True, f"Runs your {Path(command).name}"))
        else:
            found = bool(program.package and find_program(name))
            detail = f"Needs its adapter, {command}" if found else "Not installed"
            listed.append(AgentChoice(name, program.title, False, found, detail, program.install))
    return listed


def require_runner(live: LiveSession) -> None:
    """Raises unless someone can run a turn. An installed agent is offered, never chosen. It blocks."""
    if (name := live.agent) != OWN:
        _program(live, name).locate()
    elif not live.model:
        found = [each for each in choices(live.host.settings) if each.found]
        if not found:
            raise NoModelError
        offers: list[Button] = [{"label": f"Use {e.title}", "prompt": f"/agent {e.name}"} for e in found]
        names = ", ".join(each.name for each in found)
        message = f"No model is set, and no agent is chosen. These are installed, and need no key: {names}"
        raise ActionableError(message, "change_agent", offers)


async def change(live: LiveSession, name: str) -> str:
    """Changes the agent, and returns a line to show. In mid-turn the new one finishes the request."""
    live.session.require_writable()
    name = agent_named(live.host.settings, name)
    if name != live.agent:
        is_open = live.turns.is_running or live.turns.unfinished is not None
        await _prepare(live, name, restricts=is_open)
        await finish(live.turns.change_agent(partial(take_over, live, name)))
    if name != OWN and not live.turns.is_running:
        live.host.start(_start_early(live), on=live.id)
    return f"{title_of(name)} runs this session"


async def pick(live: LiveSession, name: str) -> str:
    """Changes the agent from a chat. With nothing set, a first choice holds for new sessions too."""
    is_first = not live.session.context.turn_end
    message, settings = await change(live, name), live.host.settings
    if is_first and not (settings.agent.default or settings.model.is_set):
        await asyncio.to_thread(remember_choice, live.agent)
        live.host.refresh_settings()
        live.emit(Notice("info", f"New sessions will start with {title_of(live.agent)} too"))
    return message


async def choose(live: LiveSession, name: str) -> None:
    """Changes the agent for a request that is about to be retried."""
    if (name := agent_named(live.host.settings, name)) != live.agent:
        await _prepare(live, name, restricts=True)
        await take_over(live, name)


async def restrict(live: LiveSession, name: str) -> None:
    """Start that agent, in a mode that allows no more than the session's present one. Raises if it cannot."""
    allowed = freedom(live.agent_status.mode if live.agent_status else None)
    settings, last = live.host.settings, title_of(live.agent)
    agent = None if name == OWN else await live.part(Agents).hosted(name)
    mode = (await agent.open(settings)).status.mode if agent else None
    if freedom(mode) <= allowed:
        return
    if not (agent and mode and (value := freest(mode, allowed))):
        raise _TooFreeError(f"It has no mode that allows as little as {last} was allowed")
    await agent.set_option(settings, mode.id, value)
    label = dict(mode.values)[value]
    live.emit(Notice("info", f"{title_of(name)} is set to {label}, to do no more than {last} was allowed"))


async def engage(live: LiveSession) -> str:
    """Returns who runs the turn.

    A choice by default is stored, so that no later default moves the session.
    """
    if not live.session.context.agent:
        await live.append(AgentChange(agent=live.agent, by_default=True))
    return live.agent


async def detach(live: LiveSession) -> None:
    """Stores what the agent has said between turns. Call it before storing what must follow that."""
    if agent := live.part(Agents).by_name.get(live.agent):
        await agent.detach()


async def started(live: LiveSession, *, commands: bool = False) -> AgentStatus | None:
    """Returns the hosted agent's status with its options, which it tells only once it runs."""
    if (name := live.agent) == OWN:
        return None
    live.session.require_writable()
    agent = await live.part(Agents).hosted(name)
    await _stoppable(live, (agent.await_commands if commands else agent.open)(live.host.settings))
    return live.agent_status


async def models(host: Host, live: LiveSession | None) -> list[control.ModelChoice]:
    if live and live.agent != OWN:
        return await values(live, "model")
    return control.models(host, live)


async def set_model(live: LiveSession, name: str) -> str:
    """Sets the session's model. With no name, it returns to Baton's own loop and the default model."""
    if name and live.agent != OWN:
        return await set_option(live, "model", name)
    message = await control.set_model(live, name)
    await change(live, OWN)
    return message


async def values(live: LiveSession, key: str) -> list[control.ModelChoice]:
    """Returns what one of a hosted agent's options can be."""
    if not (option := await _option(live, key)):
        return []
    return [
        control.ModelChoice(value, option.descriptions.get(value, ""), value == option.current, name)
        for value, name in option.values
    ]


async def set_option(live: LiveSession, key: str, typed: str) -> str:
    """Sets a hosted agent's option to a value, typed as its id or name. Returns a line to show."""
    if not (chosen := await _option(live, key)):
        raise BatonError(f"{title_of(live.agent)} has no {key} to choose")
    names = dict(chosen.values)
    loosely = (
        value for value, name in chosen.values if typed.casefold() in (value.casefold(), name.casefold())
    )
    if (value := typed if typed in names else next(loosely, None)) is None:
        raise BatonError(f"{chosen.name} cannot be {typed}: choose from {', '.join(names)}")
    await (await _engaged(live)).set_option(live.host.settings, chosen.id, value)
    return f"{chosen.name}: {names[value]}"


async def briefing_file(live: LiveSession, agent: str = "", entry_id: int = 0) -> Path:
    """Returns what was sent at that divider, or else what the agent would be sent with the next prompt."""
    sent = None
    if entry_id:
        agent, sent = await asyncio.to_thread(_sent_at, live, entry_id)
    name = agent or live.agent
    if sent is None and name != OWN:
        context = live.session.context
        state = resumable(context, _program(live, name).name) or AgentSession(
            agent=name, remote_id="", seen=0
        )
        preview = await briefings.briefing(live, state, context.last_id + 1)
        sent = preview.text if preview else ""
    path = artifacts_folder(live.id) / (f"briefing-e{entry_id}.md" if entry_id else "briefing-preview.md")
    nothing = "Baton's own loop reads the session itself." if name == OWN else "Nothing but the prompt."
    await asyncio.to_thread(write_private, path, f"{sent or nothing}\n")
    return path


async def draft(live: LiveSession, job: Job, write: Callable[[Job], Awaitable[Draft]]) -> Draft:
    """Run `write`. A hosted agent stands in for the model, and if it cannot answer, no model writes."""
    if (name := live.agent) == OWN:
        return await write(job)
    job = replace(job, model=None, tools=())
    if job.summariser:
        return await write(job)
    try:
        agent = await _engaged(live)
        return await write(replace(job, summariser=agent.writer(live.host.settings)))
    except BatonError as error:
        try:
            plain = await write(job)
        except BatonError:  # the user asked for a method that needs a model
            raise error from None
        notice = f"{title_of(name)} could not write the document, so it was made from the log alone. {error}"
        return replace(plain, notices=[notice, *plain.notices], outcome="fell back")


class Agents:
    """The hosted agents of a session. One that was replaced keeps running, so that going back is quick."""

    def __init__(self, live: LiveSession) -> None:
        self.servers: list[dict[str, Any]] = []  # an ACP editor's MCP servers, which each agent is given
        self.by_name: dict[str, HostedAgent] = {}
        self._live = live

    async def hosted(self, name: str) -> "HostedAgent":
        live, kind = self._live, await asyncio.to_thread(load_client)
        program = _program(live, name)
        known = self.by_name.get(name)
        if known and (known.program == program or known.is_in_turn):
            return known
        brief = partial(briefings.briefing, live)
        self.by_name[name] = kind(program, live.session, live.workspace, brief, self._show, self.servers)
        if known:  # its settings have changed
            await known.aclose()
        return self.by_name[name]

    async def aclose(self) -> None:
        await asyncio.gather(*(agent.detach() for agent in self.by_name.values()), return_exceptions=True)
        await asyncio.gather(*(agent.aclose() for agent in self.by_name.values()))

    def _show(self, status: AgentStatus) -> None:
        if status.name == self._live.agent:
            self._live.reported = status
            self._live.emit(Changed())


def load_client() -> "type[HostedAgent]":
    """Imports the ACP client, which takes most of a second and which many users never need."""
    from baton_ls.agent.hosted.agent import HostedAgent

    return HostedAgent


async def _engaged(live: LiveSession) -> "HostedAgent":
    return await live.part(Agents).hosted(await engage(live))


async def _prepare(live: LiveSession, name: str, *, restricts: bool) -> None:
    """Raises if that agent cannot take over. The user has chosen it, so a freer mode is only pointed out."""
    if name != OWN:
        await asyncio.to_thread(_program(live, name).locate)
    elif not live.model:
        raise NoModelError
    try:
        if restricts:
            await _stoppable(live, restrict(live, name))
    except _TooFreeError as error:
        live.emit(Notice("warning", f"{title_of(name)} may do more. {error}"))


async def _start_early(live: LiveSession) -> None:
    """Starts the agent, so that its modes and commands, or a missing login, show before any prompt."""
    try:
        await started(live)
    except BatonError as error:
        if not (live.turns.is_running or isinstance(error, StoppedError)):  # a turn reports it by itself
            live.emit(Notice("error", str(error)))


async def _stoppable(live: LiveSession, starting: Coroutine[Any, Any, object]) -> None:
    """Waits for an agent to start in a way that Stop can end, since it may hang."""
    await asyncio.wait([task := live.host.start(starting, on=live.id)])
    if task.cancelled():
        raise StoppedError("Stopped before the agent had started")
    task.result()


async def _option(live: LiveSession, key: str) -> AgentOption | None:
    """Returns the hosted agent's option that has this id, or this category, such as `mode`."""
    status = await started(live)
    options = status.options if status else ()
    found = [each for each in options if each.id == key] or [each for each in options if each.category == key]
    return found[0] if found else None


async def take_over(live: LiveSession, name: str, reason: str = "", failure: Ending | None = None) -> None:
    await detach(live)
    context = live.session.context
    begins = not (context.entries or context.compaction)
    message = mask(with_reset(failure.message, failure.resets_at)) if failure else ""
    change = AgentChange(agent=name, reason=reason, message=message, by_default=begins)
    await live.append(change)


def _program(live: LiveSession, name: str) -> AgentProgram:
    return agent_programs(live.host.settings)[agent_named(live.host.settings, name)]


def _sent_at(live: LiveSession, entry_id: int) -> tuple[str, str | None]:
    """Returns the agent and what it was sent, or None for that if no prompt followed the change.

    It blocks.
    """
    entry, store = live.session.entry(entry_id), live.session.store
    if isinstance(entry, Briefing):
        return entry.agent, entry.text
    if not isinstance(entry, AgentChange):
        raise BatonError(f"Entry e{entry_id} is no change of agent")
    first = store.next_of_type(Briefing, entry_id)
    after = store.next_of_type(AgentChange, entry_id), store.next_of_type(TurnEnd, entry_id)
    ends = [each.id for each in after if each]
    if first and all(first.id < end for end in ends):
        return entry.agent, first.text
    return entry.agent, "" if ends else None
