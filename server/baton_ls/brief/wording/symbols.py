"""Which names to show beside a file: those that it defines and that the recent work turns on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from baton_ls.brief.facts import Facts
from baton_ls.brief.facts.files import File, Sample
from baton_ls.brief.facts.names import definitions, identifiers
from baton_ls.brief.masking import mask

_DOCUMENTS = (".md", ".txt", ".rst", ".json", ".lock", ".yaml", ".yml", ".toml")
_AT_HAND = 2
_RECENT_FILES = 10  # older files show only what they define


@dataclass(slots=True)
class Symbols:
    changed: list[str] = field(default_factory=list)  # defined in the code that was written
    defined: list[str] = field(default_factory=list)  # defined in the code that was read
    used: list[str] = field(default_factory=list)


def symbols_by_file(facts: Facts) -> dict[File, Symbols]:
    """Newest file first. Each list has the names that matter most first."""
    samples: dict[File, list[Sample]] = defaultdict(list)
    for sample in reversed(facts.files.samples):
        samples[sample.file].append(sample)
    found = {
        file: Symbols() if file.path.endswith(_DOCUMENTS) else _symbols(each, uses=age < _RECENT_FILES)
        for age, (file, each) in enumerate(samples.items())
    }
    discussed = _heat(facts, _talk(facts))
    heat = discussed + _heat(
        facts, ((s.id, 1 if s.how == "read" else 2, s.text) for s in list(facts.files.samples)[-30:])
    )
    defined = {name.rpartition(".")[2] for each in found.values() for name in (*each.changed, *each.defined)}
    for age, symbols in enumerate(found.values()):
        # A name from a library or a local variable tells a reader nothing, unless it is being worked on.
        at_hand = age < _AT_HAND and not facts.dialogue.closing
        symbols.used = [name for name in symbols.used if at_hand or name in defined or name in discussed]
        for names in (symbols.changed, symbols.defined, symbols.used):
            names.sort(key=lambda name: -heat[name.rpartition(".")[2]])
    return found


def _symbols(newest_first: list[Sample], *, uses: bool) -> Symbols:
    symbols = Symbols()
    settled: set[str] = set()  # listed already, or removed by a later edit
    for age, sample in enumerate(newest_first[:12]):
        if sample.how == "read" and age > 3:
            continue
        names = [name for name in definitions(sample.text) if name not in settled]
        (symbols.defined if sample.how == "read" else symbols.changed).extend(names)
        settled.update(
            names, definitions(sample.old), set(identifiers(sample.old)) - set(identifiers(sample.text))
        )
        if uses and age < 3:
            symbols.used += identifiers(mask(sample.text))
        if sample.how == "write":
            break
    symbols.used = [name for name in dict.fromkeys(symbols.used) if name not in settled]
    return symbols


def _talk(facts: Facts) -> Iterator[tuple[int, int, str]]:
    """Recent text other than the files' own, each with its entry and its weight."""
    yield from ((each.id, 4, each.text) for each in list(facts.dialogue.remarks)[-25:])
    yield from ((each.id, 4, each.text) for each in facts.dialogue.requests[-3:])
    yield from ((each.id, 4, each.subject) for each in facts.calls)
    yield from ((each.id, 2, each.text) for each in facts.sources.tasks.values())


def _heat(facts: Facts, texts: Iterable[tuple[int, int, str]]) -> Counter[str]:
    """How much each name has come up lately."""
    heat: Counter[str] = Counter()
    for entry_id, weight, text in texts:
        heat.update(dict.fromkeys(identifiers(text), 1 + 10_000 * weight // (10 + facts.last_id - entry_id)))
    return heat
