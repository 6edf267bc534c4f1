"""What the user types in a chat: a slash command, or else a prompt. Every front sends it here."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from baton_ls.agent.runner import AgentCommand
from baton_ls.errors import BatonError
from baton_ls.host.chat.attachments import Extras, gather
from baton_ls.host.handoff import handoffs
from baton_ls.host.handoff.handoffs import ActionResult, Options
from baton_ls.host.host import LiveSession
from baton_ls.host.sessions import control, recalling
from baton_ls.host.turn import agents, rewind, turns
from baton_ls.host.updates import Screen
from baton_ls.session.entries import Queued
from baton_ls.text import one_line

_COMMAND = re.compile(r"/([a-z][\w:-]*)(?:\s+(.*))?", re.DOTALL | re.IGNORECASE)
_REWIND = re.compile(r"(?:undo|e?(?P<entry>[0-9]{1,15})(?: +(?P<only>files|conversation))?)(?P<yes> +yes)?")


@dataclass(frozen=True, slots=True)
class Choice:
    """The user has to choose. An editor opens `screen` on `query`, and other fronts show `message`."""

    screen: Screen
    message: str
    query: str = ""


class Started:
    """The command has set the session to work, with no new prompt."""


Sent = Queued | Started | ActionResult | Choice


async def send(live: LiveSession, text: str, extras: Extras | None = None) -> Sent:
    if typed := _COMMAND.fullmatch(text.strip()):
        name = typed[1].lower()
        if name in _COMMANDS:
            return await _COMMANDS[name][1](live, typed[2] or "")
        await agents.started(live, commands=True)
        known = [each.name for each in commands(live)]
        # "/tmp is full" is a prompt.
        if typed[1] not in known and not await asyncio.to_thread(Path("/", typed[1]).exists):
            raise BatonError(f"There is no command /{typed[1]}: the commands are /{', /'.join(known)}")
    return await turns.prompt(live, text, partial(gather, live, text, extras or Extras()))


def commands(live: LiveSession) -> list[AgentCommand]:
    """Returns the slash commands: Baton's own, then the hosted agent's."""
    hosted = live.agent_status.commands if live.agent_status else ()
    return [*(about for about, _ in _COMMANDS.values()), *(c for c in hosted if c.name not in _COMMANDS)]


async def _handoff(live: LiveSession, focus: str) -> Sent:
    return await handoffs.hand_off(live.host, live.id, Options(focus=focus))


async def _compact(live: LiveSession, focus: str) -> Sent:
    return await handoffs.compact(live.host, live.id, Options(focus=focus))


async def _agent(live: LiveSession, name: str) -> Sent:
    if name:
        return ActionResult(message=await agents.pick(live, name), session=live.id)
    listed = await asyncio.to_thread(agents.choices, live.host.settings)
    names = [each.name + " (current)" * (each.name == live.agent) for each in listed if each.found]
    return Choice("chooseAgent", f"Name an agent after /agent: {', '.join(names) or 'none is installed'}")


async def _model(live: LiveSession, name: str) -> Sent:
    if name:
        return ActionResult(message=await agents.set_model(live, name), session=live.id)
    return Choice(
        "chooseModel", f"Name a model after /model: {_listed(await agents.models(live.host, live))}"
    )


async def _mode(live: LiveSession, name: str) -> Sent:
    if name:
        return ActionResult(message=await agents.set_option(live, "mode", name), session=live.id)
    return Choice("chooseMode", f"Name a mode after /mode: {_listed(await agents.values(live, 'mode'))}")


def _listed(choices: Sequence[control.ModelChoice]) -> str:
    return ", ".join(each.name + " (current)" * each.current for each in choices) or "none is set"


async def _rewind(live: LiveSession, words: str) -> Sent:
    if not words:
        listed = [f"e{p.id} {one_line(p.text, 60)}" for p in await asyncio.to_thread(rewind.prompts, live)]
        return Choice("rewind", "\n".join(["Name a prompt after /rewind, or say undo:", *listed[-10:]]))
    if not (asked := _REWIND.fullmatch(words)):
        raise BatonError("Say /rewind e12, /rewind e12 files, /rewind e12 conversation or /rewind undo")
    files, conversation = asked["only"] != "conversation", asked["only"] != "files"
    choice = rewind.RewindChoice(int(asked["entry"] or 0), files, conversation, undo=not asked["entry"])
    if asked["yes"]:
        return ActionResult(message=(await rewind.apply_as_shown(live, choice)).text, session=live.id)
    plan = await rewind.show(live, choice)
    return ActionResult(message=f"{plan.text}\nTo do it, send /rewind {words} yes", session=live.id)


async def _recall(live: LiveSession, words: str) -> Sent:
    if not words:
        return Choice("recall", "Give some words to look for after /recall")
    return Choice("recall", (await recalling.recall(live.host, words, limit=8)).reply, words)


async def _pin(live: LiveSession, text: str) -> Sent:
    await control.pin(live, text)
    return ActionResult(message="Pinned", session=live.id)


async def _grants(live: LiveSession, words: str) -> Sent:
    if revoked := re.fullmatch(r"revoke +e?([0-9]{1,15})", words):
        return ActionResult(message=await control.revoke(live, int(revoked[1])), session=live.id)
    listed = [f"e{entry} {label}" for entry, label in control.grants(live.session)]
    lines = ["Always allowed in this session:", *listed, "To take one back, send /grants revoke and its id"]
    if words:
        raise BatonError("Say /grants to list them, or /grants revoke e12")
    return ActionResult(
        message="\n".join(lines) if listed else "No always-answer is in force", session=live.id
    )


async def _retry(live: LiveSession, agent: str) -> Sent:
    await turns.retry(live, agent)
    return Started()


async def _drop(live: LiveSession, _: str) -> Sent:
    turns.drop(live)
    return Started()


_COMMANDS: dict[str, tuple[AgentCommand, Callable[[LiveSession, str], Awaitable[Sent]]]] = {
    about.name: (about, run)
    for about, run in [
        (AgentCommand("handoff", "Write a handoff, and go on from it", "focus"), _handoff),
        (AgentCommand("compact", "Summarise the older part of the context", "focus"), _compact),
        (AgentCommand("agent", "Go on with another agent", "name"), _agent),
        (AgentCommand("model", "Change the model", "name"), _model),
        (AgentCommand("mode", "Change a hosted agent's mode", "name"), _mode),
        (AgentCommand("rewind", "Go back to before an earlier prompt", "prompt"), _rewind),
        (AgentCommand("recall", "Search this project's sessions", "words"), _recall),
        (AgentCommand("pin", "Keep a text in the context word for word", "text"), _pin),
        (AgentCommand("grants", "List what is always allowed, or take one back", "revoke id"), _grants),
        (AgentCommand("retry", "Go on with a turn that broke off", "agent, or wait"), _retry),
        (AgentCommand("drop", "Give up the request of a turn that broke off"), _drop),
    ]
}
