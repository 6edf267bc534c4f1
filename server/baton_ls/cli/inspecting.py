"""Commands that only read one session. They start no host, and each imports only what it needs."""

import time
from argparse import Namespace

from baton_ls.cli import output
from baton_ls.cli.arguments import Commands
from baton_ls.session.entries import Entry, UserMessage
from baton_ls.session.stored import Session
from baton_ls.text import one_line


def list_compactions(arguments: Namespace) -> None:
    from baton_ls.brief.masking import mask
    from baton_ls.host.sessions.compactions import compactions

    with Session(arguments.session, write=False) as session:
        for listed in compactions(session):
            done = listed.compaction
            summary = one_line(mask(done.short_summary), 400)
            output.show(f"{_heading(done)}{listed.label}\n    {summary}".rstrip())


def diff(arguments: Namespace) -> None:
    from baton_ls.brief.masking import mask
    from baton_ls.host.sessions.compactions import difference

    with Session(arguments.session, write=False) as session:
        output.show(mask(difference(session, arguments.entry, arguments.against)), end="")


def pins(arguments: Namespace) -> None:
    with Session(arguments.session, write=False) as session:
        for each in session.context.pins:
            output.show(f"e{each.id}  {each.text}")


def prompts(arguments: Namespace) -> None:
    from baton_ls.brief.masking.entries import masker_for

    with Session(arguments.session, write=False) as session:
        found = session.store.of_type(UserMessage)
        masker = masker_for("\n".join(each.text[:1000] for each in found), session)
    for each in found:
        output.show(_heading(each) + one_line(masker.safe_text(each.text[:1000]), 100))


def _heading(entry: Entry) -> str:
    when = time.strftime("%Y-%m-%d %H:%M  ", time.localtime(entry.time)) if entry.time else ""
    return f"e{entry.id}  {when}"


COMMANDS: Commands = {"compactions": list_compactions, "diff": diff, "pins": pins, "prompts": prompts}
