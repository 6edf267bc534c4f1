"""Scores the facts of a document against the truth, with none of the product's parsing code."""

import posixpath
import re
from statistics import mean

from tests.eval.truth import truth_of

FAULTS = ("false open", "gone listed")  # lower is better
MEASURES = ("files", "requests", "error", *FAULTS)
QUOTED = 80  # characters of a request or an error that must be there word for word


def checks_at(cut, write):
    truth = truth_of(cut.read())
    return checks(write(cut), truth)


def checks(document, truth):
    """By measure: each thing that was looked for, and whether the document has it."""
    whole = _flat(document)
    still_open = _flat("\n".join(_lines_under(document, {"In Progress", "Blocked"})))
    done = list(_lines_under(document, {"Done"}))
    named = {posixpath.basename(path) for line in done for path in _paths(line, until="deleted")}
    present = {path for line in done for path in _paths(line, until="deleted|renamed|moved")}

    def quotes(part, *texts):
        return any(_flat(text)[:QUOTED] in part for text in texts)

    return {
        "files": {name: name in named for name in truth.files},
        "requests": {text: quotes(whole, text) for text in truth.requests},
        "error": {truth.error[0]: quotes(whole, *truth.error)} if truth.error else {},
        "false open": {lines[0]: quotes(still_open, *lines) for lines in truth.cleared},
        "gone listed": {gone: any(_same_file(gone, path) for path in present) for gone in truth.gone},
    }


def shares(checks_by_cut):
    """By measure, or None where it never applies. Each log is averaged first, so that all weigh the same."""
    result = {}
    for measure in MEASURES:
        by_log = {}
        for cut, found in checks_by_cut.items():
            if found[measure]:
                by_log.setdefault(cut.log, []).append(mean(found[measure].values()))
        result[measure] = mean(map(mean, by_log.values())) if by_log else None
    return result


def _lines_under(document, titles):
    """A heading inside a fence is quoted text, and starts no section."""
    title = fence = ""
    for line in document.split("\n"):
        if mark := re.match(r"\s*(`{3,})([^`]*)$", line):
            closes = fence and len(mark[1]) >= len(fence) and not mark[2].strip()
            fence = "" if closes else fence or mark[1]
        elif not fence and (heading := re.match(r"#{2,3} (.+)", line)):
            title = heading[1].strip()
        elif title in titles:
            yield line


def _paths(line, until):
    """The paths in backticks, up to a word of `until`. Those after "in `folder/`:" are in that folder."""
    folder = ""
    for words, span, colon in re.findall(r"([^`]*)`([^`]+)`(:?)", line.replace("\\", "/")):
        if re.search(rf"(?i)\b(?:{until})\b", words):
            return
        if span.endswith("/") and colon:
            folder = span
        else:
            yield posixpath.normpath(posixpath.join(folder, span))


def _same_file(one, other):
    """Either may be absolute. Two relative paths must be equal, since `a.py` is not `src/a.py`."""
    short, long = sorted((one, other), key=len)
    return one == other or (bool(re.match(r"[/~]|\w:", long)) and long.endswith(f"/{short}"))


def _flat(text):
    """Without the spacing, fences and quotation marks of Markdown, which change no word."""
    return re.sub(r"```\w*|[\s>\\]+", "", text)
