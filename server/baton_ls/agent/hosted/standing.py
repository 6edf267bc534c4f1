"""What a session's log says of its agents: who runs the turns, and which of their own sessions can go on."""

from dataclasses import replace

from baton_ls.agent.hosted.catalog import OWN, title_of
from baton_ls.agent.runner import AgentStatus
from baton_ls.home import home, write_private
from baton_ls.session.context import Context
from baton_ls.session.entries import AgentSession
from baton_ls.session.stored import Session
from baton_ls.settings import Settings

_LAST_CHOICE = "last-agent"


def agent_of(session: Session, settings: Settings) -> str:
    """A session keeps whoever has worked in it, so that a new default does not send it to another vendor."""
    context = session.context
    if context.agent:
        return context.agent
    if context.instructions and session.header.agent == OWN:
        return OWN
    return settings.agent.default or (OWN if settings.model.is_set or context.model else _last_choice())


def remember_choice(name: str) -> None:
    """For new sessions, as long as the settings name neither an agent nor a model. It blocks."""
    write_private(home() / _LAST_CHOICE, name)


def _last_choice() -> str:
    try:
        return (home() / _LAST_CHOICE).read_text(encoding="utf-8").strip() or OWN
    except (OSError, ValueError):
        return OWN


def resumable(context: Context, agent: str) -> AgentSession | None:
    """A compaction that the user asks for ends the agent's session, and undoing it brings that one back."""
    compaction = context.compaction
    in_force = compaction.id if compaction else 0
    for each in reversed(context.agent_sessions):
        outlasts = compaction and compaction.automatic and each.base < in_force
        if each.agent == agent and (each.base == in_force or outlasts):
            return each
    return None


def status_of(session: Session, settings: Settings, reported: AgentStatus | None) -> AgentStatus | None:
    """None for Baton's own loop. Until the agent has `reported`, the log stands in for it."""
    if (name := agent_of(session, settings)) == OWN:
        return None
    known = resumable(session.context, name)
    if reported and reported.name == name:
        return reported if known else replace(reported, used=0)
    used, window = (known.used, known.window) if known else (0, 0)
    return AgentStatus(name=name, title=title_of(name), used=used, window=window)
