"""Which names to show beside a file: those that its edits added or fell in, and those that it defines."""

import itertools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from baton_ls.brief.facts import Facts
from baton_ls.brief.facts.excerpt import without_line_numbers
from baton_ls.brief.facts.files import File, Sample
from baton_ls.brief.facts.names import definitions, enclosing, identifiers

_SAMPLES = 30  # of one file
_MODULE = re.compile(r"\.[A-Z]")  # a module's name says no more than its path


@dataclass(slots=True)
class Symbols:
    added: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # defined in the code that was read


def symbols_by_file(facts: Facts) -> dict[File, Symbols]:
    """Newest file first. Each list has the names that came up most lately first."""
    samples: dict[File, list[Sample]] = defaultdict(list)
    for sample in reversed(facts.files.samples):
        samples[sample.file].append(sample)
    found = {file: _symbols(each[:_SAMPLES]) if file.is_code else Symbols() for file, each in samples.items()}
    heat = _heat(facts)
    for symbols in found.values():
        for names in (symbols.added, symbols.others):
            names.sort(key=lambda name: -heat[name.rpartition(".")[2]])
    return found


def _symbols(newest_first: list[Sample]) -> Symbols:
    symbols = Symbols()
    removed: dict[str, bool] = {}  # with whether it was there before the session and is gone now
    for age, sample in enumerate(newest_first):
        if sample.how == "read" and age > 5:
            continue
        is_new = sample.how == "edit" or (sample.how == "write" and sample.file.written)
        before, after = definitions(sample.old), definitions(sample.text)
        for name in (name for name in after if name not in removed):
            (symbols.added if is_new and name not in before else symbols.others).append(name)
        removed |= {name: False for name in after if name in removed and is_new and name not in before}
        kept = {*symbols.added, *symbols.others}
        removed |= {name: name not in kept for name in before if name not in sample.text}
        if sample.how == "edit" and len(symbols.edited) < 3:
            symbols.edited += (
                {_place(sample, newest_first[age + 1 :])} - removed.keys() - {"", *symbols.edited}
            )
        if sample.how == "write":
            break
    symbols.removed = [name for name, is_gone in removed.items() if is_gone]
    symbols.added = list(dict.fromkeys(symbols.added))
    symbols.edited = [
        name for name in symbols.edited if name not in symbols.added and not _MODULE.search(name)
    ]
    listed = {*symbols.added, *symbols.edited}
    symbols.others = [name for name in dict.fromkeys(symbols.others) if name not in listed]
    symbols.others = [name for name in symbols.others if not _MODULE.search(name)]
    return symbols


def _place(edit: Sample, earlier: list[Sample]) -> str:
    """The definition that an edit fell in, if the log shows the code above it."""
    pairs = list(
        itertools.zip_longest(*(filter(str.strip, text.split("\n")) for text in (edit.old, edit.text)))
    )
    same = next((at for at, (old, new) in enumerate(pairs) if old != new), 0)
    changed = "\n".join(new or old or "" for old, new in pairs[: same + 1])
    opening = edit.old.strip("\n")[:200]
    for text in (without_line_numbers(each.text) for each in earlier[:3] if opening):
        if text.count(opening) == 1:
            return enclosing(text.partition(opening)[0] + changed)
    return enclosing(changed)


def _heat(facts: Facts) -> Counter[str]:
    """How much each name has come up lately. To be spoken of counts for more than to be in the code."""
    texts = [(each.id, 4, each.text) for each in list(facts.dialogue.remarks)[-25:]]
    texts += [(each.id, 4, each.text) for each in facts.dialogue.requests[-3:]]
    texts += [(each.id, 4, each.subject) for each in facts.calls]
    texts += [(each.id, 2, each.text) for each in facts.sources.tasks.values()]
    texts += [
        (each.id, 1 if each.how == "read" else 2, each.text) for each in list(facts.files.samples)[-30:]
    ]
    heat: Counter[str] = Counter()
    for entry_id, weight, text in texts:
        heat.update(dict.fromkeys(identifiers(text), 1 + 10_000 * weight // (10 + facts.last_id - entry_id)))
    return heat
