"""Listing and comparing a session's compactions. It needs no host, and it blocks."""

import difflib

from baton_ls.errors import BatonError
from baton_ls.host.events import Listed
from baton_ls.session.stored import Session


def compactions(session: Session, first: int = 0) -> list[Listed]:
    """Returns those from the id `first` on, oldest first, the undone ones too."""
    in_force = set(session.store.in_force())
    return [Listed(entry, entry.id not in in_force) for entry in session.store.compactions(first)]


def difference(session: Session, entry_id: int | None = None, against: int | None = None) -> str:
    """Returns a unified diff of two documents, by default the newest and the one before it."""
    documents = {listed.compaction.id: listed.compaction.document for listed in compactions(session)}
    new = entry_id or max(documents, default=0)
    old = against or max((each for each in documents if each < new), default=0)
    for wanted in filter(None, (entry_id, against)):
        if wanted not in documents:
            raise BatonError(f"e{wanted} is no compaction of this session")
    if not old:
        raise BatonError("There is no earlier compaction to compare with")
    old, new = sorted((old, new))
    lines = difflib.unified_diff(
        documents[old].splitlines(), documents[new].splitlines(), f"e{old}", f"e{new}", lineterm=""
    )
    return ("\n".join(lines) or f"e{old} and e{new} have the same document") + "\n"
