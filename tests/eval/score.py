"""Scoring a document against the truth. A measure that does not apply at a cut is None."""

import re
from statistics import mean

from tests.eval.truth import names_in

# The last two are faults, so lower is better.
MEASURES = ("files", "requests", "names", "error", "false open", "gone listed")
QUOTED = 80  # characters of a request or an error that must be there word for word


def scored(cuts, write, budget):
    """Each session is averaged first, so that all weigh the same."""
    by_session = {}
    for cut in cuts:
        by_session.setdefault(cut.session, []).append(score(write(cut, budget), cut.truth))
    return _average([_average(scores) for scores in by_session.values()])


def score(document, truth):
    flat, names = _flat(document), names_in(document)
    lines = document.split("\n")

    def quotes(text):
        return _flat(text)[:QUOTED] in flat

    def lists_as_present(path):
        """It is named, and no line that names it says that it went."""
        naming = [line for line in lines if re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w/])", line)]
        return bool(naming) and not re.search(r"(?i)delete|remove|rename|move|\brm |\bmv ", "\n".join(naming))

    return {
        "files": _share([name in document for name in truth.files]),
        "requests": _share(list(map(quotes, truth.requests))),
        "names": _share([name in names for name in truth.names]),
        "error": _share([any(map(quotes, truth.error))] if truth.error else []),
        "false open": _share([any(map(quotes, error)) for error in truth.cleared]),
        "gone listed": _share(list(map(lists_as_present, truth.gone))),
    }


def _average(scores):
    return {name: _share([each[name] for each in scores if each[name] is not None]) for name in MEASURES}


def _share(values):
    return mean(map(float, values)) if values else None


def _flat(text):
    """Without the spacing, fences and quotation marks of Markdown, which change no word."""
    return re.sub(r"```\w*|[\s>\\]+", "", text)
