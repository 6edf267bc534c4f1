"""Recall, for a front that stays: it answers at once, and opens a hit among what was said around it."""

import asyncio
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from baton_ls.brief.excerpt import inert
from baton_ls.home import write_private
from baton_ls.host.documents.sources import entry_markdown
from baton_ls.host.host import Host
from baton_ls.recall.entries import open_entry
from baton_ls.recall.hits import Recalled, RecallHit, match_in, parse_id
from baton_ls.recall.listing import resolve
from baton_ls.recall.scope import patience
from baton_ls.recall.search import search
from baton_ls.recall.turns import changes_to, conversation
from baton_ls.text import code_block
from baton_ls.thread.records import folder_of
from baton_ls.waiting import wait_out

_INDEXING = "index"  # the name of that work, among the host's
_PATIENCE = 1.5  # seconds
_AROUND = 12  # messages on each side


async def recall(host: Host, query: str = "", path: str = "", thread: str = "", limit: int = 20) -> Recalled:
    """Returns the passages for a query, or the changes to a file. Older logs may be indexed later."""
    find: Callable[..., Recalled] = (
        partial(changes_to, host.workspace, Path(path), thread, limit=limit)
        if path
        else partial(search, host.workspace, query, thread, limit=limit)
    )
    is_behind = bool(host.work_on(_INDEXING))
    pace = None if thread else (lambda *_: True) if is_behind else patience(_PATIENCE)
    found = await asyncio.to_thread(find, pace=pace)
    if found.waiting and not host.work_on(_INDEXING):
        host.start(_finish(host, find), on=_INDEXING)
    return found


async def _finish(host: Host, find: Callable[..., Recalled]) -> None:
    loop, stop = asyncio.get_running_loop(), threading.Event()
    with host.front.progress("Indexing sessions…", stop.set) as report:

        def pace(done: int, total: int) -> bool:
            loop.call_soon_threadsafe(report, f"{done} of {total}", done * 100 // total)
            return stop.is_set()

        work = asyncio.create_task(asyncio.to_thread(find, pace=pace))
        try:
            await asyncio.wait([work])
        finally:
            stop.set()
            await wait_out(work)


def hit_file(workspace: Path, hit_id: str, text: str, query: str) -> tuple[Path, int]:
    """Returns a file with the entry and the talk around it, and the line to show. It blocks.

    That line is where the query matches in the passage `text`.
    """
    name, number = parse_id(hit_id)
    with open_entry(workspace, hit_id) as (log, (entry, *_)):
        whole, path = entry_markdown(log, entry), folder_of(log.header) / f"recall-e{number}.md"
    whole = f"#{whole}" if whole.startswith("# ") else whole
    said = conversation(workspace, resolve(workspace, name))
    earlier = [_message(each) for each in said if each.entry < number][-_AROUND:]
    later = [_message(each) for each in said if each.entry > number][:_AROUND]
    title = f"# {inert(said[0].title)}\n\n{said[0].agent} · {said[0].name}\n\n" if said else ""
    before = "".join([title, *earlier])
    write_private(path, "".join([before, whole, "\n", *later]))
    places = (whole.find(line.strip().removesuffix("…")[:60]) for line in text.splitlines() if line.strip())
    at = next((place for place in places if place >= 0), 0)
    return path, before.count("\n") + whole.count("\n", 0, at + match_in(whole[at : at + len(text)], query))


def _message(said: RecallHit) -> str:
    return f"## {said.speaker.capitalize()}, e{said.entry}\n\n{code_block(said.text, 'text')}\n\n"
