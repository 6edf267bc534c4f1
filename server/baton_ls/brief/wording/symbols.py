"""Which names to show beside a file: those that it defines and that the recent work turns on."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from baton_ls.brief.facts import Facts
from baton_ls.brief.facts.files import File, Sample
from baton_ls.brief.facts.names import definitions, identifiers
from baton_ls.brief.masking import mask

_DOCUMENTS = (".md", ".txt", ".rst", ".json", ".lock", ".yaml", ".yml", ".toml")
_RECENT_FILES = 10  # older files show only what they define


@dataclass(slots=True)
class Symbols:
    changed: list[str] = field(default_factory=list)  # defined in the code that was written
    defined: list[str] = field(default_factory=list)  # defined in the code that was read
    used: list[str] = field(default_factory=list)


def symbols_by_file(facts: Facts) -> dict[File, Symbols]:
    """Each list has the names that matter most first."""
    samples: dict[File, list[Sample]] = defaultdict(list)
    for sample in reversed(facts.files.samples):
        samples[sample.file].append(sample)
    heat, spread = _heat(facts)
    found: dict[File, Symbols] = {}
    for age, (file, newest_first) in enumerate(samples.items()):
        symbols = _symbols(newest_first, uses=age < _RECENT_FILES)
        if file.path.endswith(_DOCUMENTS):
            symbols = Symbols()
        symbols.used = [name for name in symbols.used if spread[name] > 1]
        for names in (symbols.changed, symbols.defined, symbols.used):
            names.sort(key=lambda name: -heat[name.rpartition(".")[2]])
        found[file] = symbols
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


def _heat(facts: Facts) -> tuple[Counter[str], Counter[str]]:
    """How much each name has come up lately, and in how many places."""
    texts = [(each.id, 2.0, each.text) for each in list(facts.dialogue.remarks)[-25:]]
    texts += [(each.id, 2.0, each.text) for each in facts.dialogue.requests[-3:]]
    texts += [(each.id, 2.0, each.subject) for each in facts.calls]
    texts += [(each.id, 1.0, each.text) for each in [*facts.sources.searches, *facts.sources.tasks.values()]]
    texts += [
        (each.id, 0.5 if each.how == "read" else 1.0, each.text) for each in list(facts.files.samples)[-30:]
    ]
    heat: Counter[str] = Counter()
    spread: Counter[str] = Counter()
    for entry_id, weight, text in texts:
        worth = round(10_000 * weight / (10 + facts.last_id - entry_id))
        names = identifiers(text)
        heat.update(dict.fromkeys(names, worth))
        spread.update(names)
    return heat, spread
