"""What a sentence says of a file that it names: that it is there, is to come, or is gone."""

import re
from typing import Literal

from baton_ls.brief.model import Section

# former: the name of a file that was renamed or replaced, which another file may have taken since.
# unstated: inside a command, a code block or a quotation, or perhaps no path at all.
Claim = Literal["present", "planned", "deleted", "missing", "former", "unstated"]

# The parts of a sentence: between a verb and its path, between a path and its verb, and where a clause ends.
_FILLER = r"(?:(?:the|a|an|old|unused|obsolete|empty|temporary|stale|test|files?|folders?|director\w+) ){0,4}"
_LEAD = rf"[*:]{{0,3}}\s{{1,12}}(?:- )?{_FILLER}(?:(?:files?|folders?)[*:]{{1,3}}\s{{1,12}}(?:- )?)?\**$"
_LINKING = (
    r"\**(?: files?| folder| directory)?[\s:(—–-]{1,4}(?:(?:is|are|was|were|has|have|been|now|still) ){0,3}"
)
_CLAUSE_END = r"(?: yet| any ?more)?\**(?: *(?:$|[\r\n,;:()—–]|\.(?!\w))| (?:and|so|but|because|since|as|-) )"
_ENDS = re.compile(rf"\**{_CLAUSE_END}")

_MISSING_BEFORE = re.compile(rf"(?:\bmissing|\bthere is no|\bno such file){_LEAD}", re.IGNORECASE)
_MISSING_AFTER = re.compile(
    rf"{_LINKING}(?:missing|absent|not found|not present|do(?:es)?(?: not|n['’]t) exist|no longer exists?)"
    rf"(?: (?:from|in) the (?:repo|repository|workspace|project))?{_CLAUSE_END}",
    re.IGNORECASE,
)
_DELETED_BEFORE = re.compile(rf"\b(?:deleted|removed){_LEAD}", re.IGNORECASE)
_DELETED_AFTER = re.compile(rf"{_LINKING}(?:deleted|removed|gone){_CLAUSE_END}", re.IGNORECASE)
_FORMER_BEFORE = re.compile(
    rf"\b(?:(?:renamed|moved)(?: from)?|replace[ds]|merged|dropped|was|formerly|instead of|no){_LEAD}"
    r"|\b(?:deleted|removed)\b(?:(?! from | in )[^.;])*$",  # "Deleted the scratch script a.py"
    re.IGNORECASE,
)
_FORMER_AFTER = re.compile(
    rf" ?(?:→|->)|{_LINKING}(?:(?:renamed|moved)(?! from)|replaced|merged|deleted|removed)\b", re.I
)

_PLANNED = re.compile(
    r"\b(?:create|generate|planned|to be (?:created|written|added)|not yet|will|would|new file)\b|\(new\)",
    re.I,
)
_MAKES = re.compile(r"\b(?:add|writ|creat|new|implement|mov|renam|extract|split|sav|cop)", re.IGNORECASE)
_PRESUMES = re.compile(
    r"\b(?:fix|edit|updat|chang|read|open|see|run|rerun|check|review|inspect|refactor)", re.I
)
_AHEAD: tuple[Section, ...] = (
    "goal",
    "constraints",
    "in_progress",
    "blocked",
    "pending",
    "next",
    "decisions",
)


def stated_claim(before: str, after: str) -> Claim | None:
    """Returns what the words on either side of a path claim about it, if anything."""
    if _MISSING_AFTER.match(after):
        return "missing"
    if _DELETED_AFTER.match(after):
        return "deleted"
    # "Removed `a.py` from the build" leaves open whether the file is there.
    if _MISSING_BEFORE.search(before):
        return "missing" if _ENDS.match(after) else "former"
    if _DELETED_BEFORE.search(before):
        return "deleted" if _ENDS.match(after) else "former"
    return "former" if _FORMER_BEFORE.search(before) or _FORMER_AFTER.match(after) else None


def default_claim(own: str, section: Section | None) -> Claim:
    """Returns the claim of a path with no words about it.

    Work ahead may make a file, unless its verb needs one.
    """
    if section in _AHEAD and (_MAKES.search(own) or not _PRESUMES.search(own)):
        return "planned"
    return "planned" if section != "done" and _PLANNED.search(own) else "present"
