"""The files that were changed and read, with their symbols beside them."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator

from baton_ls.brief.facts.excerpt import code, listed
from baton_ls.brief.facts.files import File, is_outside
from baton_ls.brief.wording.edits import last_edit
from baton_ls.brief.wording.offer import (
    HELPFUL,
    KEPT,
    NEEDED,
    SPARE,
    USEFUL,
    Form,
    Offer,
    Scene,
    hashed,
    offer,
)
from baton_ls.brief.wording.symbols import Symbols, symbols_by_file

_TOKENS_A_LINE = 160  # of the budget, for each changed file that has a line of its own
_TOKENS_A_NAME = 25  # and for each that never folds
_GROUP = 25
_LATELY = 150  # entries
_AT_HAND = 12  # the newest files, whose outline an unfinished turn needs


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
    # A model's open items never fold, so beside those the newest files must not either.
    kept = set(present[: budget // _TOKENS_A_NAME] if scene.brief.items else [])
    for file in sorted(alone, key=lambda file: file.path):
        rank = _rank(scene, file, kept)
        yield _changed(scene, file, symbols.get(file, Symbols()), ages.get(file, len(ages)), rank)
    for (verb, folder), members in sorted(groups.items(), key=lambda group: group[0][0] == "Deleted"):
        for start in range(0, len(members), _GROUP):
            yield _group(scene, verb, folder, members[start : start + _GROUP], kept)
    read = [file for file in known if file.read and not file.changed]
    read.sort(key=lambda file: (not scene.is_in_focus(file.path), -file.read))
    yield from _read(scene, [file for file in read[:30] if not scene.is_gone(file)], symbols)


def _changed(scene: Scene, file: File, symbols: Symbols, age: int, rank: float) -> Offer:
    line = f"{_verb(scene, file)} {code(file.path)}"
    line += f" (renamed from {code(file.moved_from)})" if file.moved_from else ""
    edit = "" if file.written or symbols.added or symbols.removed else last_edit(scene.facts, file)
    sizes = [(USEFUL - 8 + 1.5 * age, 4, 0, "" if symbols.edited else edit)]
    if not scene.facts.dialogue.closing and age < _AT_HAND:
        sizes += [(USEFUL + 3 * age, 8, 5, edit), (HELPFUL + 6 * age, 14, 10, edit)]
    else:
        sizes += [(HELPFUL + 2 * age, 8, 0, edit)]
    forms: list[Form] = [(rank, line)]
    for extra, own, others, told in sizes:
        if file.written:
            names = [*symbols.edited, *symbols.added, *symbols.others][: own + (others if age < 2 else 0)]
            parts = [_named("defines", names)]
        else:
            parts = [_named("added", symbols.added[:own]), _named("edited", symbols.edited)]
            parts += [_named("removed", symbols.removed[:own]), told]
            parts += [_named("it also has" if any(parts[:3]) else "the file has", symbols.others[:others])]
        if detail := "; ".join(filter(None, parts)):
            forms.append((max(rank, extra), f"{line}: {detail}"))
    return offer(hashed("f", file.path), "done", file.changed, *forms, said=(file.path,))


def _named(verb: str, names: list[str]) -> str:
    return f"{verb} {listed(names, len(names))}" if names else ""


def _read(scene: Scene, files: list[File], symbols: dict[File, Symbols]) -> Iterator[Offer]:
    """Newest first. Only an unfinished turn needs to know what they define."""
    is_open = not scene.facts.dialogue.closing
    files = [file for file in files if not (is_outside(file.path) and scene.facts.files.root)]
    lately = [file for file in files if is_open and scene.facts.last_id - file.read < _LATELY]
    outlined = [file for file in lately if file in symbols and symbols[file].others][:8]
    for age, file in enumerate(outlined):
        sizes = [(NEEDED + 12 + 2 * age, 4), (USEFUL + 4 + 4 * age, 10)]
        line, names = f"Read {code(file.path)}, which defines", symbols[file].others
        forms = [(rank, f"{line} {listed(names[:count], count)}") for rank, count in sizes]
        yield offer(hashed("f", file.path), "context", file.read, *forms, said=(file.path,))
    if paths := [file.path for file in files if file not in outlined]:
        sizes = [(NEEDED + 8, 3), (USEFUL, 8), (HELPFUL, 20)][: 2 + is_open]
        forms = [
            (rank, f"{'Also read' if outlined else 'Read'} {listed(paths, count)}") for rank, count in sizes
        ]
        yield offer("f0", "context", files[0].read, *forms, said=tuple(paths))


def _group(scene: Scene, verb: str, folder: str, members: list[File], kept: set[File]) -> Offer:
    newest = max(members, key=lambda file: file.changed)
    rank, paths = _rank(scene, newest, kept), [file.path for file in members]
    forms: list[Form] = [(rank, f"{verb} {listed(paths, _GROUP)}")]
    if verb == "Deleted" and all(file.written for file in members):
        forms = [(rank, f"Deleted {listed(paths, 2)}, which the session had written")]
    elif len(members) > 1 and folder and verb != "Deleted":
        names = listed([path.removeprefix(f"{folder}/") for path in paths], _GROUP)
        lead = "Moved, now in" if verb == "Moved" else f"{verb} in"
        forms = [(rank, f"{lead} {code(folder + '/')}: {names}"), (SPARE + 30, forms[0][1])]
    name = hashed("f", newest.path) if len(members) == 1 else hashed("g", verb + paths[0])
    return offer(name, "done", newest.changed, *forms, said=tuple(paths))


def _verb(scene: Scene, file: File) -> str:
    if scene.is_gone(file):
        return "Deleted"
    return "Wrote" if file.written else "Changed" if file.edited else "Moved"


def _rank(scene: Scene, file: File, kept: set[File]) -> float:
    scratch = is_outside(file.path) and scene.facts.files.root
    passing = file.deleted and file.written  # the session made it and removed it again
    if file in kept and not scratch:
        return KEPT
    return (USEFUL if scratch or passing else NEEDED - 5) - file.changed / (scene.facts.last_id + 1)
