"""Finding an item that lists the writing of the handoff as work. Code and quotations do not count."""

import re

from baton_ls.brief.quoting import Span, own_words

_HANDOFF = r"hand[ -]?(?:off|over)"
_DOCUMENT = rf"{_HANDOFF}(?: (?:document|doc|notes?|summary|file)|\.md)?"
_HANDOFF_WORK = re.compile(
    r"\b(?:(?:writ|wrot|creat|generat|prepar|draft|produc|sav|finish|finali[sz]|complet|compos|provid)[a-z]*"
    rf"(?: up)? (?:(?:the|this|an?|session|final|comprehensive|detailed) ){{0,3}}{_DOCUMENT}"
    rf"|{_DOCUMENT} (?:is |was |has been )?(?:written|created|generated|prepared|saved|complete|completed))"
    r"(?=\** *(?:$|[\r\n.,;:(—–])| (?:for|to|with|so|and|as|at|in|summari[sz]ing|covering)\b)",
    re.IGNORECASE,
)


def is_about_handoffs(goal: str) -> bool:
    return bool(re.search(_HANDOFF, goal, re.IGNORECASE))


def handoff_as_work(text: str, *, about_handoffs: bool = False) -> Span | None:
    """Finds where the item lists the writing of this document.

    In a task about handoffs, only "this" one counts.
    """
    found = _HANDOFF_WORK.search(own_words(text))
    return found.span() if found and (not about_handoffs or "this" in found[0].lower().split()) else None
