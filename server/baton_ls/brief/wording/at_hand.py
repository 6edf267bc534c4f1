"""What an unfinished turn had before it: the code just written or read, and where its searches led."""

import itertools
import re
import textwrap
from collections.abc import Iterator

from baton_ls.brief.facts.excerpt import (
    clean,
    code,
    fenced,
    first_lines,
    listed,
    shorten,
    without_line_numbers,
)
from baton_ls.brief.facts.files import Sample, is_outside
from baton_ls.brief.facts.names import after_imports, imports
from baton_ls.brief.masking import mask
from baton_ls.brief.wording.offer import HELPFUL, SPARE, USEFUL, Offer, Scene, endings, hashed, offer
from baton_ls.brief.wording.work import command

_RECENT = 60  # entries
_PIECES = 7
_LOOK = 8000  # characters. A short read is a place that was looked for; a whole file is better read again
_UNFINISHED = re.compile(r"(?:^|[(\[{:,=\\]|\bdo)$|^(?:/[/*]|[*#@])")
_PATH = r"(?:\./)?(?!\.\.)([\w./@()\[\]-]{1,200}\.[A-Za-z]\w{0,7})"
_HIT = re.compile(rf"^ ?{_PATH}(?:(:\d+)?:| +\||$)", re.MULTILINE)
_BARS = re.compile(r"(?<=\S) {1,200}\| +\d+ ?[+-]*$", re.MULTILINE)  # of `git diff --stat`
_NAMED = re.compile(rf"[`@]{_PATH}(?=[`\s:,])")


def at_hand(scene: Scene) -> Iterator[Offer]:
    facts = scene.facts
    if facts.dialogue.closing:
        # Of finished work, only a change so small that one piece shows most of it.
        since = min([facts.history.committed, *(each.id for each in facts.dialogue.requests[-1:])])
        edits = [each for each in _recent(scene) if each.how == "edit" and each.id > since]
        yield from _code(edits[-1:] if len(facts.changed_files()) == 1 else [], lengths=2)
    else:
        yield from _code(_recent(scene), lengths=3)
        yield from _imports(scene)
        yield from _script(scene)
        yield from _outputs(scene)
        yield from _searches(scene)


def _code(recent: list[Sample], lengths: int) -> Iterator[Offer]:
    pieces = (
        each
        for at, each in reversed(list(enumerate(recent)))
        if (each.how != "read" or (len(each.text) < _LOOK and at >= len(recent) - 4))
        and (each.file.is_code or (each is recent[-1] and each.how == "edit"))
        and not each.file.is_private
        and not any(_outdates(later, each) for later in recent[at + 1 :])
    )
    for age, each in enumerate(itertools.islice(pieces, _PIECES)):
        label = f"Just {'read' if each.how == 'read' else 'written'} in {code(each.file.path)}:"
        sizes = [(HELPFUL - 10 + 8 * age, 700), (HELPFUL + 12 * age, 1600), (SPARE + 12 * age, 3000)]
        texts = [(rank, _lines(each.text, size)) for rank, size in sizes[: 2 if age else lengths]]
        if forms := [(rank, label + fenced(text)) for rank, text in texts if len(text) > 40]:
            yield offer(hashed("l", f"{each.id}{each.file.path}"), "context", each.id, *forms)


def _imports(scene: Scene) -> Iterator[Offer]:
    """Of the newest files: what new code there can use, and where that lives."""
    files = dict.fromkeys(each.file for each in reversed(_recent(scene)) if each.file.is_code)
    for age, file in enumerate(list(files)[:3]):
        lines: dict[str, str] = {}
        for each in (each for each in scene.facts.files.samples if each.file is file):
            gone = lines if each.how == "write" else imports(each.old)
            lines = {module: line for module, line in lines.items() if module not in gone}
            lines |= imports(without_line_numbers(first_lines(each.text, _LOOK)))
        own = [line for line in lines.values() if not re.fullmatch(r"(?:import|use) \w+|#include <.*", line)]
        if len(own) > 1:
            text = f"Imports of {code(file.path)}:" + fenced(shorten("\n".join(own), 1200, pointer="…"))
            source = file.changed or file.read
            yield offer(hashed("l", file.path), "context", source, (USEFUL + 12 + 12 * age, text))


def _script(scene: Scene) -> Iterator[Offer]:
    """A script given to an interpreter is in no file, and the agent tends to run it again."""
    runs = scene.facts.runs
    run = runs.script
    if run and runs.newest and runs.newest.number - run.number < 6 and run.id > scene.facts.history.committed:
        text = scene.facts.files.relative(run.command)
        if "\n" in text.strip() and not scene.is_stale(text):
            label = f"The last script that was run{', which failed' * run.failed}:"
            yield offer(f"l{run.id}s", "context", run.id, (HELPFUL, label + fenced(clean(text))))


def _outputs(scene: Scene) -> Iterator[Offer]:
    """What the last calls showed, since nothing has been done with it yet."""
    facts = scene.facts
    since = max([facts.history.committed, *(each.id for each in facts.dialogue.requests[-1:])])
    # Those have an excerpt already, and the lines around a long edit add nothing to it.
    read = {each.id for each in facts.files.samples if len(each.text) > (0 if each.how == "read" else 400)}
    for age, call in enumerate(reversed(list(facts.calls)[-3:])):
        text = without_line_numbers(first_lines(call.output, _LOOK))
        text = _BARS.sub("", facts.files.relative(text))
        is_spent = call.id < since or call.ended in read or facts.files.last_change > call.ended
        if is_spent or len(text) < 80 or scene.is_stale(text):
            continue
        labels = {"change": "Around the last edit of {}:", "search": "The search for {} gave:"}
        label = labels.get(call.kind, "{} printed:").format(command(scene, call.subject))
        sizes = [(USEFUL + 15 * age, 700), (USEFUL + 8 + 25 * age, 2400)]
        forms = [
            (rank, label + fenced(shorten(textwrap.dedent(text), size, pointer="…"))) for rank, size in sizes
        ]
        yield offer(hashed("l", f"{call.id}{call.subject}"), "context", call.id, *forms)


def _recent(scene: Scene) -> list[Sample]:
    """Work that was committed before the newest request counts only if its file has come up again."""
    facts = scene.facts
    samples = [each for each in facts.files.samples if facts.last_id - each.id < _RECENT]
    for request in facts.dialogue.requests[-1:]:
        live = {each.file for each in samples if each.id > min(request.id, facts.history.committed)}
        samples = [each for each in samples if each.file in live or each.file.path in request.text]
    return [each for each in samples if not scene.is_gone(each.file)]


def _outdates(later: Sample, sample: Sample) -> bool:
    """Whether it replaced some of the sample's lines, or shows them again among more."""
    if later.file is not sample.file or later.how == "write":
        return later.file is sample.file
    covered = later.old or (later.text[:_LOOK] if len(later.text) >= len(sample.text) else "")
    lines = map(str.strip, without_line_numbers(covered).split("\n"))
    return any(len(line) > 12 and line in sample.text for line in lines)


def _lines(text: str, limit: int) -> str:
    """From the start of a statement to the end of one, as far as shape tells."""
    whole = textwrap.dedent(after_imports(without_line_numbers(mask(first_lines(text, limit + 4000))))).strip(
        "\n"
    )
    lines = (whole if len(whole) <= limit else whole[:limit].rpartition("\n")[0]).split("\n")
    while lines and re.fullmatch(r"[\s)\]};,]*|\s*(?:end|\*.*)", lines[0]):
        del lines[0]
    depths = itertools.accumulate(line.count("(") - line.count(")") for line in lines)
    ends = [
        at + 1 for at, depth in enumerate(depths) if depth <= 0 and not _UNFINISHED.search(lines[at].strip())
    ]
    lines = lines[: ends[-1]] if ends else lines
    return textwrap.dedent("\n".join(lines)) + "\n…" * (len(whole) > limit and bool(lines))


def _searches(scene: Scene) -> Iterator[Offer]:
    facts = scene.facts
    opened, seen = endings(facts.files.known), []
    searches = [each for each in reversed(facts.sources.searches) if facts.last_id - each.id < _RECENT]
    for age, search in enumerate(searches):
        edited = {file.path for file in facts.files.known.values() if file.changed > search.id}
        hits = [hit for hit in _HIT.findall(facts.files.relative(search.text)) if hit[0] not in edited]
        lines = {path: line for path, line in hits[::-1] if not (is_outside(path) or scene.is_stale(path))}
        if lines and re.fullmatch(r"[\w .-]*(?:[a-z][A-Z]|_)[\w .-]*\\?\(?", search.label):
            places = listed([path + line for path, line in reversed(lines.items())], 5)
            text = code(search.label.rstrip("\\(")) + f" is in {places}"
            yield offer(hashed("s", search.label), "context", search.id, (USEFUL + 5 + 5 * age, text))
        elif len(lines) <= 40:  # a longer listing points nowhere
            seen += reversed(lines)
    told = [each.text for each in facts.dialogue.requests[-2:]]
    told += [each.text for each in list(facts.dialogue.remarks)[-10:]]
    named = _NAMED.findall(facts.files.relative(" ".join(reversed(told))) + " ")
    named = [path for path in named if "/" in path and not scene.is_stale(path)]
    if paths := [path for path in dict.fromkeys(named + seen) if path not in opened]:
        sizes = [(USEFUL + 10, 6), (HELPFUL + 5, 14), (SPARE, 30)]
        forms = [
            (rank, f"Named or listed, but not yet opened: {listed(paths, size)}") for rank, size in sizes
        ]
        yield offer("s0", "context", 0, *forms)
