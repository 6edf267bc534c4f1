"""What a session's log says of its agents: who runs the turns, and which of their own sessions can go on."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from baton_ls.agent.hosted.catalog import OWN, agent_named, title_of
from baton_ls.agent.runner import AgentOption, AgentStatus
from baton_ls.errors import BatonError
from baton_ls.home import home, write_private
from baton_ls.session.context import Context
from baton_ls.session.entries import AgentSession, AssistantMessage
from baton_ls.session.stored import Session
from baton_ls.settings import Settings


def agent_of(session: Session, default: str) -> str:
    """Returns who runs the session: whoever has worked in it, and only otherwise the default."""
    context = session.context
    if context.agent:
        return context.agent
    # An older log does not name Baton's own loop. An import gets instructions from a compaction too.
    asked = (each.epoch >= 0 for each in context.entries if isinstance(each, AssistantMessage))
    has_looped = context.instructions and (session.header.agent == OWN or context.turn_end or any(asked))
    return OWN if has_looped or context.model else default


def default_agent(settings: Settings) -> str:
    """Returns who runs a new session. It blocks."""
    if settings.agent.default or settings.model.is_set:
        return settings.agent.default or OWN
    with suppress(OSError, ValueError, BatonError):
        return agent_named(settings, choice_path().read_text(encoding="utf-8").strip())
    return OWN


def choice_path() -> Path:
    return home() / "last-agent"


def remember_choice(name: str) -> None:
    """Makes this the agent of new sessions, while the settings name no agent and no model. It blocks."""
    write_private(choice_path(), name)


def resumable(context: Context, agent: str) -> AgentSession | None:
    """Returns the agent's own session that can go on. A compaction by hand ends it, until undone."""
    compaction = context.compaction
    in_force = compaction.id if compaction else 0
    for each in reversed(context.agent_sessions):
        outlasts = compaction and compaction.automatic and each.base < in_force
        if each.agent == agent and (each.base == in_force or outlasts):
            return each
    return None


def status_of(session: Session, name: str, reported: AgentStatus | None) -> AgentStatus | None:
    """Returns what the agent has reported, or until then what the log says. Baton's loop has None."""
    if name == OWN:
        return None
    known = resumable(session.context, name)
    if reported and reported.name == name:
        return reported if known else replace(reported, used=0)
    status = AgentStatus(name=name, title=title_of(name))
    if not (last := next((e for e in reversed(session.context.agent_sessions) if e.agent == name), None)):
        return status
    options = []
    for key, value in last.options.items():
        category, label = last.labels.get(key, (key, value))
        options.append(AgentOption(key, key.title(), category, value, [(value, label)]))
    used = known.used if known else 0
    return replace(status, options=options, used=used, window=last.window, allowance=last.allowance)
