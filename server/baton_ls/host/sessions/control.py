"""The user's hold on a session: its model, compactions, pins and grants."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from baton_ls.agent.approvals import grant_label
from baton_ls.brief.masking import mask
from baton_ls.errors import BatonError
from baton_ls.host.events import Undone
from baton_ls.host.host import Host, LiveSession
from baton_ls.host.sessions.compactions import compactions
from baton_ls.keys import hide_keys
from baton_ls.session.entries import Compaction, ModelChange, Pin, Revoke, Undo, Unpin
from baton_ls.session.stored import Session
from baton_ls.settings import NoModelError
from baton_ls.text import well_formed
from baton_ls.waiting import finish

MAX_PIN_CHARACTERS = 8000  # pins never leave the context, so one must not crowd out the work


@dataclass(slots=True)
class ModelChoice:
    name: str
    detail: str
    current: bool
    title: str = ""  # for showing, where the name is only an id

    def __post_init__(self) -> None:
        self.title = self.title or self.name


def models(host: Host, live: LiveSession | None) -> list[ModelChoice]:
    settings = host.settings
    current = (live and live.session.context.model) or settings.model.name
    choices = []
    for name in filter(None, dict.fromkeys([settings.model.name, *settings.models, current])):
        model = settings.chat_model(name)
        detail = f"{'' if model.name == name else model.name} {model.base_url}".strip()
        choices.append(ModelChoice(name, mask(detail), name == current))
    return choices


async def set_model(live: LiveSession, name: str) -> str:
    """Sets the session's model. With no name, the session follows the default model again."""
    if not (model := live.host.chat_model(name)):
        raise NoModelError
    if name != live.session.context.model:
        await live.append(ModelChange(model=name))
    return f"The next turn uses {name or model.settings.name}"


async def undo(live: LiveSession, entry_id: int | None = None) -> str:
    live.require_idle("undo a compaction")
    async with live.hold("compacting"):
        undone = await asyncio.to_thread(_to_undo, live.session, entry_id)
        await finish(live.append(Undo(compaction_id=undone[0].id)))
        for compaction in undone:
            live.emit(Undone(compaction))
    later = f" and the {len(undone) - 1} after it" if len(undone) > 1 else ""
    return f"Undid compaction e{undone[0].id}{later}: the context is {live.session.context.tokens:,} tokens"


def _to_undo(session: Session, entry_id: int | None) -> list[Compaction]:
    in_force = session.store.in_force()
    if not in_force:
        raise BatonError("There is no compaction to undo")
    first = entry_id or in_force[-1]
    if first not in in_force:
        raise BatonError(f"e{first} is no compaction, or is undone already")
    return [listed.compaction for listed in compactions(session, first) if not listed.undone]


async def pin(live: LiveSession, text: str) -> Pin:
    text = hide_keys(well_formed(text)).strip()  # as it is stored, to know it when it comes again
    if not text:
        raise BatonError("There is nothing to pin: the text is empty")
    if len(text) > MAX_PIN_CHARACTERS:
        raise BatonError(f"A pin can have at most {MAX_PIN_CHARACTERS:,} characters: put the rest in a file")
    pinned = next((each for each in live.session.context.pins if each.text == text), Pin(text=text))
    if not pinned.id:
        await live.append(pinned)
    return pinned


async def unpin(live: LiveSession, entry_id: int) -> None:
    if all(each.id != entry_id for each in live.session.context.pins):
        raise BatonError(f"e{entry_id} is no pin of this session")
    await live.append(Unpin(pin_id=entry_id))


def grants(session: Session) -> list[tuple[int, str]]:
    """Returns the "always" answers in force, each with its entry and what it allows."""
    root = Path(session.header.workspace).resolve()
    return [(each.id, grant_label(each, root)) for each in session.context.grants]


async def revoke(live: LiveSession, entry_id: int) -> str:
    if not (label := dict(grants(live.session)).get(entry_id)):
        raise BatonError(f"e{entry_id} is no grant of this session")
    await live.append(Revoke(grant_id=entry_id))
    return f"No longer allowed without asking: {label}"
