"""`baton recall` and `baton show`."""

import re
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from baton_ls.cli import output
from baton_ls.cli.arguments import Commands
from baton_ls.errors import BatonError
from baton_ls.recall.hits import Recalled, parse_id
from baton_ls.recall.listing import session_among_words
from baton_ls.recall.scope import Pace, patience
from baton_ls.recall.search import search
from baton_ls.recall.turns import changes_to

_PATIENCE = 2  # seconds before the first hits are shown
_EARLY_HITS = 3


def recall(arguments: Namespace) -> None:
    here, words, file = Path.cwd(), arguments.words, arguments.file
    session = session_among_words(here, words[0]) if len(words) > (0 if file else 1) else ""
    query = " ".join(words[bool(session) :])
    if file and query:
        raise BatonError(f"{query} is no session of this project, and --file goes with no words to look for")
    if arguments.limit < 1:
        raise BatonError("--limit must be 1 or more")
    if re.fullmatch(r"(.+:)?e[0-9]+" if session else r".+:e[0-9]+", query):
        with suppress(BatonError):  # then it is a word like any other
            return show(Namespace(session=session, entry=query))
    find: Callable[..., Recalled] = partial(changes_to, here, file) if file else partial(search, here, query)
    found = find(session, limit=arguments.limit, pace=patience(_PATIENCE))
    if found.waiting:
        if found.hits:
            early = replace(found, hits=found.hits[:_EARLY_HITS])
            output.tell("From the newest sessions so far:", early.text, "")
        found = find(session, limit=arguments.limit, pace=_progress())
        output.tell("\nFrom all of them:")
    output.tell(*found.remarks)
    if found.hits:
        output.show(found.text)
        output.tell(f"\n`baton show {found.hits[0].id}` prints the first in full")
    else:
        output.tell(f"No session has changed {file}" if file else "Nothing matches")
    return None


def _progress() -> Pace:
    """Returns a pace that counts the logs on one line of a terminal, or on a new line now and then."""
    start, end, pause = ("\r", "", 0.1) if output.takes_escapes() else ("", "\n", 10)
    shown = -pause

    def pace(done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() - shown >= pause or done + 1 == total:
            shown = time.monotonic()
            line = f"{start}Indexing older sessions: {done + 1} of {total}"
            print(line, end=end, file=sys.stderr, flush=True)

    return pace


def show(arguments: Namespace) -> None:
    from baton_ls.cli.choosing import session_of  # a search needs none of these
    from baton_ls.host.documents.sources import entry_markdown
    from baton_ls.recall.entries import open_entry

    within = "" if parse_id(arguments.entry)[0] else session_of(arguments)
    with open_entry(Path.cwd(), arguments.entry, within) as (log, entries):
        output.show("\n".join(entry_markdown(log, each) for each in entries), end="")


COMMANDS: Commands = {"recall": recall, "show": show}
