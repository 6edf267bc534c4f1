"""Who runs a session's turns: choosing an agent, changing it, and falling back when its quota has run out."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from baton_ls.agent.hosted.catalog import OWN, AgentProgram, agent_programs, title_of
from baton_ls.agent.hosted.standing import agent_of, remember_choice, resumable
from baton_ls.agent.runner import AgentOption, AgentStatus, Ending, Runner, Turn
from baton_ls.brief.facts import Facts
from baton_ls.compaction.draft import Draft
from baton_ls.compaction.job import Job
from baton_ls.errors import BatonError
from baton_ls.home import artifacts_folder, write_private
from baton_ls.host.events import Changed, Notice
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.sessions import control
from baton_ls.host.turn import briefings
from baton_ls.host.updates import Action, ActionableError
from baton_ls.programs import find_program
from baton_ls.session.entries import AgentChange, AgentSession, Briefing, TurnEnd
from baton_ls.settings import NoModelError, Settings

if TYPE_CHECKING:
    from baton_ls.agent.hosted.agent import HostedAgent

_RUN_OUT = {"quota": "ran out of quota", "login": "is not logged in"}


@dataclass(frozen=True, slots=True)
class AgentChoice:
    name: str
    title: str
    ready: bool
    found: bool  # the vendor's own program is installed, so the user is likely to want it
    detail: str
    install: str = ""  # the command that would make it ready


def choices(settings: Settings) -> list[AgentChoice]:
    """Baton's own loop, then every agent that it knows of. It blocks."""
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


def current(live: LiveSession) -> str:
    return agent_of(live.session, live.host.settings)


def require_runner(live: LiveSession) -> None:
    """Nobody is contacted until the user has named them, so an installed agent is only offered."""
    if (name := current(live)) != OWN:
        _program(live, name).locate()
    elif not live.model:
        found = [each for each in choices(live.host.settings) if each.found]
        if not found:
            raise NoModelError
        offers: list[Action] = [{"label": f"Use {e.title}", "prompt": f"/agent {e.name}"} for e in found]
        names = ", ".join(each.name for each in found)
        message = f"No model is set, and no agent is chosen. These are installed, and need no key: {names}"
        raise ActionableError(message, "change_agent", offers)


async def run(live: LiveSession, turn: Turn, own: Runner) -> Ending:
    """One turn, by as many agents as it takes."""
    agents, tried = live.part(Agents), set()
    while True:
        async with agents.changing:
            tried.add(name := current(live))
            runner = own if name == OWN else await _engaged(live)
            running = agents.running = asyncio.create_task(runner.run(turn))
        try:
            ending = await running
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            continue  # `change` has stopped it, and the next agent takes the request over
        if ending.reason not in (*_RUN_OUT, "unavailable"):
            return ending
        listed = await asyncio.to_thread(choices, turn.settings)
        others = [each.name for each in listed if each.ready and each.name not in tried]
        successor = next((each for each in turn.settings.agent.fallback if each in others), "")
        if not successor or ending.reason not in _RUN_OUT:  # after a passing failure only the user may choose
            return replace(ending, agents=others)
        turn.listener.notice("warning", ending.message)
        async with agents.changing:
            if current(live) == name:  # unless the user has just chosen
                await _take_over(live, successor, f"{title_of(name)} {_RUN_OUT[ending.reason]}")


async def change(live: LiveSession, name: str, *, remember: bool = True) -> str:
    """In mid-turn the agent is stopped, and the new one finishes the request."""
    live.session.require_writable()
    if name != OWN:
        await asyncio.to_thread(_program(live, name).locate)
    elif not live.model:
        raise NoModelError
    agents = live.part(Agents)
    async with agents.changing:
        if name != current(live):
            if agents.running:
                agents.running.cancel()
                await asyncio.wait([agents.running])
            await _take_over(live, name)
    if name != OWN and not live.worker:
        agents.start_early()
    if remember:
        await asyncio.to_thread(remember_choice, name)
    return f"{title_of(name)} runs this session"


async def detach(live: LiveSession) -> None:
    """A hosted agent may speak between turns. Call this before storing anything that must come after that."""
    if agent := live.part(Agents).by_name.get(current(live)):
        await agent.detach()


async def started(live: LiveSession, *, commands: bool = False) -> AgentStatus | None:
    """The hosted agent's status with its options, which it tells only once it runs."""
    if (name := current(live)) == OWN:
        return None
    live.session.require_writable()
    agent = await live.part(Agents).hosted(name)
    await (agent.await_commands if commands else agent.open)(live.host.settings)
    return live.agent_status


async def models(host: Host, live: LiveSession | None) -> list[control.ModelChoice]:
    if live and current(live) != OWN:
        return await values(live, "model")
    return control.models(host, live)


async def set_model(live: LiveSession, name: str) -> str:
    """With no name, the session returns to Baton's own loop and the default model."""
    if name and current(live) != OWN:
        return await set_option(live, "model", name)
    message = await control.set_model(live, name)
    await change(live, OWN, remember=False)
    return message


async def values(live: LiveSession, key: str) -> list[control.ModelChoice]:
    """What one of a hosted agent's options can be."""
    if not (option := await _option(live, key)):
        return []
    return [
        control.ModelChoice(value, option.descriptions.get(value, ""), value == option.current, name)
        for value, name in option.values
    ]


async def set_option(live: LiveSession, key: str, typed: str) -> str:
    """`typed` is a value or its name. Returns what to tell the user."""
    if not (chosen := await _option(live, key)):
        raise BatonError(f"{title_of(current(live))} has no {key} to choose")
    names = dict(chosen.values)
    loosely = (
        value for value, name in chosen.values if typed.casefold() in (value.casefold(), name.casefold())
    )
    if (value := typed if typed in names else next(loosely, None)) is None:
        raise BatonError(f"{chosen.name} cannot be {typed}: choose from {', '.join(names)}")
    await (await _engaged(live)).set_option(live.host.settings, chosen.id, value)
    return f"{chosen.name}: {names[value]}"


async def briefing_file(live: LiveSession, agent: str = "", entry_id: int = 0) -> Path:
    """What was sent at that divider, or else what the agent would be sent with the next prompt."""
    sent = None
    if entry_id:
        agent, sent = await asyncio.to_thread(_sent_at, live, entry_id)
    name = agent or current(live)
    if sent is None and name != OWN:
        context = live.session.context
        state = resumable(context, _program(live, name).name) or AgentSession(
            agent=name, remote_id="", seen=0
        )
        preview = await briefings.briefing(live, live.part(Agents).facts, state, context.last_id + 1)
        sent = preview.text if preview else ""
    path = artifacts_folder(live.id) / (f"briefing-e{entry_id}.md" if entry_id else "briefing-preview.md")
    nothing = "Baton's own loop reads the session itself." if name == OWN else "Nothing but the prompt."
    await asyncio.to_thread(write_private, path, f"{sent or nothing}\n")
    return path


async def draft(live: LiveSession, job: Job, write: Callable[[Job], Awaitable[Draft]]) -> Draft:
    """Run `write`. A hosted agent stands in for the model, and if it cannot answer, no model writes."""
    if (name := current(live)) == OWN:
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
    """A `Part` of the session. An agent that has been replaced keeps running, so that going back is quick."""

    def __init__(self, live: LiveSession) -> None:
        self.changing = asyncio.Lock()
        self.running: asyncio.Task[Ending] | None = None
        self.facts = Facts(live.session.header)
        self.servers: list[dict[str, Any]] = []  # an ACP editor's MCP servers, which each agent is given
        self.by_name: dict[str, HostedAgent] = {}
        self._live = live
        self._starting: set[asyncio.Task[None]] = set()

    async def hosted(self, name: str) -> "HostedAgent":
        live, kind = self._live, await asyncio.to_thread(load_client)
        program = _program(live, name)
        known = self.by_name.get(name)
        if known and (known.program == program or (self.running and not self.running.done())):
            return known
        brief = partial(briefings.briefing, live, self.facts)
        self.by_name[name] = kind(program, live.session, live.workspace, brief, self._show, self.servers)
        if known:  # its settings have changed
            await known.aclose()
        return self.by_name[name]

    def start_early(self) -> None:
        """So that the user sees its modes and commands, or a missing login, before the first prompt."""
        self._starting.add(task := asyncio.create_task(self._start()))
        task.add_done_callback(self._starting.discard)

    async def _start(self) -> None:
        try:
            await started(self._live)
        except BatonError as error:
            if not self._live.worker:  # a turn reports it by itself
                self._live.emit(Notice("error", str(error)))

    async def aclose(self) -> None:
        for task in self._starting:
            task.cancel()
        detaching = (agent.detach() for agent in self.by_name.values())
        await asyncio.gather(*self._starting, *detaching, return_exceptions=True)
        await asyncio.gather(*(agent.aclose() for agent in self.by_name.values()))

    def _show(self, status: AgentStatus) -> None:
        if status.name == current(self._live):
            self._live.reported = status
            self._live.emit(Changed())


def load_client() -> "type[HostedAgent]":
    """The ACP library takes most of a second to import, and many users never need it."""
    from baton_ls.agent.hosted.agent import HostedAgent

    return HostedAgent


async def _engaged(live: LiveSession) -> "HostedAgent":
    """The session's hosted agent. If the default chose it, the log is made to say so from now on."""
    name = current(live)
    if not live.session.context.agent:
        await live.append(AgentChange(agent=name, by_default=True))
    return await live.part(Agents).hosted(name)


async def _option(live: LiveSession, key: str) -> AgentOption | None:
    """By its id, or by its category, such as "mode" or "model"."""
    status = await started(live)
    options = status.options if status else ()
    found = [each for each in options if each.id == key] or [each for each in options if each.category == key]
    return found[0] if found else None


async def _take_over(live: LiveSession, name: str, reason: str = "") -> None:
    await detach(live)
    note = await asyncio.to_thread(briefings.restoring_note, live.session) if name == OWN else None
    context = live.session.context
    begins = not (context.entries or context.compaction)
    await live.append(AgentChange(agent=name, reason=reason, by_default=begins), *filter(None, [note]))


def _program(live: LiveSession, name: str) -> AgentProgram:
    programs = agent_programs(live.host.settings)
    if name not in programs:
        known = ", ".join([OWN, *programs])
        raise BatonError(f"There is no agent {name}: the agents are {known}", remedy="change_agent")
    return programs[name]


def _sent_at(live: LiveSession, entry_id: int) -> tuple[str, str | None]:
    """The agent, and what it was sent. That is None while no prompt has followed the change. It blocks."""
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
