"""Telling a session, at its next prompt, what it has missed while its work went on elsewhere."""

import os
import time
from contextlib import suppress
from pathlib import Path

from baton_ls.brief.history import History
from baton_ls.errors import BatonError
from baton_ls.home import home, write_private
from baton_ls.plugins.block import framed
from baton_ls.programs import title_of
from baton_ls.session.entries import AssistantMessage, Header, UserMessage
from baton_ls.templates import read_prompt
from baton_ls.text import one_line
from baton_ls.thread.given import Given, with_handoffs
from baton_ls.thread.links import Links, last_told, note_told
from baton_ls.thread.members import handoff_of, stamp_of
from baton_ls.thread.news import News, holder, news
from baton_ls.thread.thread import Thread
from baton_ls.thread.watch import stamped, watch_file
from baton_ls.transcripts import read_transcript


def at_prompt(agent: str, key: str, ref: str, prompt: str, *, is_automatic: bool) -> tuple[str, str]:
    """Returns a block for the model, and a line for the person.

    A line alone is the reason to refuse the prompt.
    """
    told = max([last_told(key), *_take_handoffs(prompt, Header(id=f"{agent}-{key}", workspace=""), ref)])
    try:
        thread = Thread(read_transcript(Path(ref)), ref)
    except BatonError:  # before its first prompt a session has no log, and has missed nothing
        return "", ""
    history = thread.history()
    elsewhere = holder(thread).member
    if is_automatic and elsewhere.ref != thread.ref and _is_wanted():
        where = f"{title_of(elsewhere.header.agent)}, session {one_line(elsewhere.key, 40)}"
        return (
            "",
            f"Baton stopped this automatic turn, because the work has moved to {where}. "
            "Type a prompt to take it back.",
        )
    missed = news(thread, told)
    block = news_block(history, missed, agent) if missed and _is_wanted() else ""
    note_told(key, missed.until if missed else told)
    _watch(thread, key)
    return (block, news_line(missed)) if missed and block else ("", "")


def news_block(history: History, missed: News, agent: str) -> str:
    warning = read_prompt("news-working") if missed.working else ""
    return framed(history, read_prompt("news").replace("{{ working }}", warning), agent, missed.holds)


def news_line(missed: News) -> str:
    line = f"Baton added what happened meanwhile in {' and '.join(map(title_of, missed.agents))}."
    return (
        line
        + f" {title_of(missed.working)} is still working on it: stop it there, or both will edit."
        * bool(missed.working)
    )


def _is_wanted() -> bool:
    from baton_ls.settings import load_settings  # only a prompt with news waits for this

    return load_settings().plugins.catch_up


def _take_handoffs(prompt: str, header: Header, ref: str) -> list[float]:
    """Link the session now, before its log shows the prompt. Returns when each document was written."""
    given = (
        each
        for each in with_handoffs([UserMessage(text=prompt, time=time.time())])
        if isinstance(each, Given)
    )
    found = [link for each in given if (link := handoff_of(each, header, ref).link)]
    for link in found:
        if link.source != link.session:
            Links().add(link)
    return [link.time for link in found]


def _watch(thread: Thread, key: str) -> None:
    """Let later prompts go by until another member's log changes.

    A successor without the plugin announces nothing. So while a document waits for one, every prompt looks.
    """
    links = Links()
    taken = {link.document for link in links.all}
    entries = (each for seated in thread.seated for each in seated.member.entries)
    worked = max(
        (each.time for each in entries if isinstance(each, AssistantMessage) and each.parts), default=0
    )
    waits = any(
        each.time > worked and each.mark.name not in taken and not each.task for each in thread.records
    )
    others = [line for each in thread.seated[1:] for line in each.member.stamp]
    # One that the hook has linked may have no log yet.
    read = {each.member.key for each in thread.seated}
    others += (
        line for link in links.of(key) if link.ref and link.session not in read for line in stamp_of(link.ref)
    )
    lines = [] if waits else [stamped(os.devnull), *others]
    with suppress(BatonError):
        write_private(Path(watch_file(str(home()), key)), "".join(f"{line}\n" for line in lines))
