"""What an edit did, in a few words, for a file whose symbols do not tell."""

import re

from baton_ls.brief.facts import Facts
from baton_ls.brief.facts.excerpt import clean, code
from baton_ls.brief.facts.files import File

_WIDTH = 120  # characters of a line
_TELLING = re.compile(r"(?!//|/?\*|# ).*\w{3}")  # no comment, and no lone bracket


def last_edit(facts: Facts, file: File) -> str:
    """Empty unless the log shows the newest change, and that is small enough for one line to stand for it."""
    edits = [each for each in facts.files.samples if each.file is file and each.how == "edit"]
    if not edits or edits[-1].id != file.changed or file.is_private:
        return ""
    old, new = (
        [line.strip() for line in clean(text).split("\n")] for text in (edits[-1].old, edits[-1].text)
    )
    gone, come = _only_in(old, new), _only_in(new, old)
    more = max(len(gone), len(come)) - 1
    is_small = more == 0 or (0 < more < 5 and not (gone and come))
    if not is_small or any(len(line) > _WIDTH for line in gone[:1] + come[:1]):
        return ""
    if gone and come:
        what = f"turned {code(gone[0])} into {code(come[0])}"
    else:
        what = f"added {code(come[0])}" if come else f"removed {code(gone[0])}"
    rest = f" and {more} more line{'s' * (more > 1)}" if more else ""
    return f"the {'edit' if file.first_changed == file.changed else 'last edit'} {what}{rest}"


def _only_in(lines: list[str], others: list[str]) -> list[str]:
    known = set(others)
    return [line for line in lines if line not in known and _TELLING.match(line)]
