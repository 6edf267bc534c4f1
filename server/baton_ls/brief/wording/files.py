"""The files that were changed and read, with their symbols beside them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from baton_ls.brief.facts.excerpt import code
from baton_ls.brief.facts.files import File, is_outside
from baton_ls.brief.facts.names import definitions
from baton_ls.brief.facts.sources import READING
from baton_ls.brief.model import Section
from baton_ls.brief.wording.offer import (
    HELPFUL,
    NEEDED,
    SPARE,
    USEFUL,
    Form,
    Offer,
    Scene,
    endings,
    hashed,
    offer,
)
from baton_ls.brief.wording.symbols import Symbols, symbols_by_file

_TOKENS_A_LINE = 160  # of the budget, for each changed file that has a line of its own
_GROUP = 25
_READ = 30
_RECENT = 80  # entries
_HIT = re.compile(r"^ ?(?:\./)?(?!\.\.)([\w./@()\[\]-]{1,200}\.[A-Za-z]\w{0,7})(?::| +\||$)", re.MULTILINE)


def files(scene: Scene, budget: int) -> Iterator[Offer]:
    symbols = symbols_by_file(scene.facts)
    ages = {file: age for age, file in enumerate(symbols)}
    known = [f for f in scene.facts.files.known.values() if hashed("f", f.path) not in scene.brief.dismissed]
    changed = sorted((file for file in known if file.changed), key=lambda file: -file.changed)
    present = [file for file in changed if not scene.is_gone(file)]
    # With many files, those that say most keep their own line and the others share their folder's.
    lines = budget // _TOKENS_A_LINE
    alone = present if len(present) <= lines else [file for file in present if file in ages][: lines // 2]
    groups: dict[tuple[str, str], list[File]] = defaultdict(list)
    for file in sorted(set(changed) - set(alone), key=lambda file: file.path):
        groups[_verb(scene, file), posixpath.dirname(file.path.rstrip("/"))].append(file)
    shown: set[str] = set()
    read = sorted((file for file in known if not file.changed), key=lambda file: -file.read)
    read = [
        file
        for file in read[:_READ]
        if file.read and not (scene.is_gone(file) or file.path.startswith("/tmp/"))
    ]
    offers = {
        file: _file(scene, file, symbols.get(file, Symbols()), ages.get(file, _READ), shown)
        for file in sorted([*alone, *read], key=lambda file: ages.get(file, _READ))
    }
    yield from (offers[file] for file in sorted(alone, key=lambda file: file.path))
    for (verb, folder), members in sorted(groups.items(), key=lambda group: group[0][0] == "Deleted"):
        for start in range(0, len(members), _GROUP):
            yield _group(scene, verb, folder, members[start : start + _GROUP])
    yield from (offers[file] for file in read)


def searches(scene: Scene) -> Iterator[Offer]:
    """What searches turned up beyond the files that have lines of their own."""
    files = scene.facts.files
    opened = endings(files.known)
    for age, search in enumerate(reversed(scene.facts.sources.searches)):
        hits = dict.fromkeys(_HIT.findall(files.relative(search.text)))
        found = [path for path in hits if path not in opened and not scene.is_stale(path)]
        found = definitions(search.text) if search.label.startswith(READING) else found
        if found and search.label not in ("", "ls", "ls -la") and scene.facts.last_id - search.id < _RECENT:
            label = f"Seen with {code(files.relative(search.label), 120)}"
            sizes = [(USEFUL + 5 + 5 * age, 5), (HELPFUL + 8 * age, 14), (SPARE + 20 * age, 30)]
            forms = [(rank, f"{label}: {_first(found, count)}") for rank, count in sizes]
            yield offer(hashed("s", search.label), "context", search.id, *forms)


def _file(scene: Scene, file: File, symbols: Symbols, age: int, shown: set[str]) -> Offer:
    if file.changed:
        line = f"{_verb(scene, file)} {code(file.path)}"
        line += f" (renamed from {code(file.moved_from)})" if file.moved_from else ""
        rank = _rank(scene, file)
    else:
        line, rank = f"Read {code(file.path)}", (NEEDED + 6 + age if age < 8 else USEFUL + age)
    used = [name for name in symbols.used if name not in shown]
    shown.update(symbols.changed[:10], symbols.defined[:10], used[:10])
    forms: list[Form] = [(rank, line)]
    for extra, count in ((USEFUL - 8 + 1.5 * age, 4), (USEFUL + 4 + 4 * age, 10), (HELPFUL + 6 * age, 18)):
        own = ", ".join(map(code, symbols.changed[:count]))
        defined = symbols.defined[: count - len(symbols.changed[:count]) // 2]
        parts = [own, f"{'also ' * bool(own)}defines " + ", ".join(map(code, defined)) if defined else ""]
        parts.append("uses " + ", ".join(map(code, used[:count])) if used and count > 4 else "")
        if detail := "; ".join(filter(None, parts)):
            forms.append((max(rank, extra), f"{line}: {detail}"))
    section: Section = "done" if file.changed else "context"
    return offer(hashed("f", file.path), section, file.changed or file.read, *forms, said=(file.path,))


def _group(scene: Scene, verb: str, folder: str, members: list[File]) -> Offer:
    newest = max(members, key=lambda file: file.changed)
    rank, paths = _rank(scene, newest), [file.path for file in members]
    forms: list[Form] = [(rank, f"{verb} {_first(paths, _GROUP)}")]
    if verb == "Deleted" and all(file.written for file in members):
        forms = [(rank, f"Deleted {_first(paths, 2)}, which the session had written")]
    elif len(members) > 1 and folder and verb != "Deleted":
        names = _first([path.removeprefix(f"{folder}/") for path in paths], _GROUP)
        lead = "Moved, now in" if verb == "Moved" else f"{verb} in"
        forms = [(rank, f"{lead} {code(folder + '/')}: {names}"), (SPARE + 30, forms[0][1])]
    name = hashed("f", newest.path) if len(members) == 1 else hashed("g", verb + paths[0])
    return offer(name, "done", newest.changed, *forms, said=tuple(paths))


def _verb(scene: Scene, file: File) -> str:
    if scene.is_gone(file):
        return "Deleted"
    return "Wrote" if file.written else "Changed" if file.edited else "Moved"


def _rank(scene: Scene, file: File) -> float:
    scratch = is_outside(file.path) and scene.facts.files.root
    passing = file.deleted and file.written  # the session made it and removed it again
    return (USEFUL if scratch or passing else NEEDED - 5) - file.changed / (scene.facts.last_id + 1)


def _first(paths: list[str], count: int) -> str:
    more = f" and {len(paths) - count} more" if len(paths) > count else ""
    return ", ".join(map(code, paths[:count])) + more
