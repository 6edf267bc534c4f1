"""Items from a handoff that the session started from, and from another agent's own summary."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator

from baton_ls.brief.facts.excerpt import clean, impersonal, inline, quote, sentences
from baton_ls.brief.facts.sources import Source
from baton_ls.brief.model import Section
from baton_ls.brief.parse import parse, section_named
from baton_ls.brief.wording.next_steps import NOTHING_OPEN
from baton_ls.brief.wording.offer import HELPFUL, KEPT, NEEDED, USEFUL, Offer, Scene, hashed, offer
from baton_ls.session.entries import Note

_NOTHING = re.compile(r"No(?:ne\b.*| [^\n]*\b(?:w(?:as|ere)|ha(?:s|ve) been|encountered)\b.*)")
_FRESH = 40  # entries after which a summary's open work is too old to pass on
_CURRENT = 120  # and after which its account of the code is, if the log goes further back
_OPEN = ("in_progress", "blocked", "pending", "next")
# Agents mark a section with a number and a colon, or with a tag, as well as with a heading.
_OTHER_HEADING = re.compile(
    r"^(?:\d{1,2}\. \**([A-Z][\w &/-]{3,40})\**:\**|[ \t]*<(\w{4,30})>)[ \t]*$", re.MULTILINE
)
_TITLES: list[tuple[str, Section | None]] = [
    ("user messages|analysis|concepts|recent.actions", None),  # the facts say it better
    ("goal|primary request|intent|objective", "goal"),
    ("constraint|preference|rule", "constraints"),
    ("next", "next"),
    ("pending|remaining|to.?do", "pending"),
    ("current|in progress", "in_progress"),
    ("complete|done|accomplish", "done"),
    ("decision", "decisions"),
]
_STATUS = re.compile(r"\b(?:in progress|currently|remain\w*|so far|pending|not yet|was working)\b", re.I)


def carried(scene: Scene) -> Iterator[Offer]:
    facts = scene.facts
    if facts.handoff:
        yield from _handoff(scene, facts.handoff)
    if facts.summary and scene.is_new(facts.summary.id):
        yield from _summary(scene, facts.summary)


def _handoff(scene: Scene, source: Note) -> Iterator[Offer]:
    facts = scene.facts
    moved_on = any(call.id > source.id for call in facts.calls) or any(
        each.id > source.id for each in facts.dialogue.requests
    )
    known = set(map(_bare, [*source.facts, *(task.text for task in facts.plan.tasks.values())]))
    for index, (section, _, text) in enumerate(_items(source.text)):
        if _bare(text) in known or _is_taken_back(scene, section, text, source.id):
            continue
        is_overtaken = facts.header.workspace and text.startswith("Workspace `")
        if is_overtaken or (moved_on and text.startswith(NOTHING_OPEN)):
            continue
        if section != "constraints" and not scene.is_new(source.id):
            continue
        rank = KEPT if section in ("goal", "constraints", *_OPEN) else USEFUL - 10 + index / 4
        label = "As of the earlier handoff: " if moved_on and section in ("goal", *_OPEN) else ""
        label = "" if text.startswith(label) else label
        forms = [(each, label + impersonal(text, size)) for each, size in ((rank, 1200), (USEFUL + 5, 6000))]
        yield offer(f"h{source.id}n{index}", section, source.id, *forms, said=(text,))


def _summary(scene: Scene, source: Source) -> Iterator[Offer]:
    """Its rules stand one by one. The rest is quoted, one item for each of its headings."""
    facts = scene.facts
    age = facts.last_id - source.id
    replied = any(request.reply and request.reply.id > source.id for request in facts.dialogue.requests)
    overtaken = replied or age > _FRESH or facts.history.committed > source.id
    knows_past = any(request.id < source.id for request in facts.dialogue.requests[:1])
    parts: dict[tuple[Section, str], list[str]] = defaultdict(list)
    for section, title, text in _items(facts.files.relative(source.text)):
        if section == "constraints":
            if not _is_taken_back(scene, section, text, source.id):
                text = f"{impersonal(text, 400)} (from an earlier summary)"
                yield offer(hashed("h", text), section, source.id, (NEEDED + 4, text))
        elif section == "goal" and overtaken:
            parts[section, title].append(
                " ".join(each for each in sentences(text) if not _STATUS.search(each))
            )
        elif (
            section not in ("goal", "decisions") and knows_past and (age > _CURRENT or facts.dialogue.closing)
        ):
            continue
        elif not ((section in _OPEN and overtaken) or scene.is_stale(text) or _NOTHING.fullmatch(text)):
            parts[section, title].append(text)
    for index, ((section, title), texts) in enumerate(parts.items()):
        bullets = ("- " + text.replace("\n", "\n  ") for text in texts if not text.startswith("```"))
        body = texts[0] if len(texts) == 1 else "\n".join(bullets)
        label = "From an earlier summary" + (f", under {inline(title, 60)}:" if title else ":")
        rank = NEEDED + 4 if section in ("goal", *_OPEN) else HELPFUL - 12 + min(age / 8, 40) + index
        forms = [
            (rank + extra, label + quote(body, size)) for extra, size in ((0, 600), (15, 1800), (35, 5000))
        ]
        if body.strip("- \n"):
            yield offer(f"h{source.id}n{index}", section, source.id, *forms)


def _is_taken_back(scene: Scene, section: Section, text: str, said_in: int) -> bool:
    return section == "constraints" and scene.facts.dialogue.was_taken_back(text, said_in)


def _bare(text: str) -> str:
    return " ".join(re.findall(r"\w+", text))


def _items(document: str) -> Iterator[tuple[Section, str, str]]:
    """Each with the section that it belongs in, and its own heading."""
    parsed = parse(document := clean(document))
    if not any(item.section == "goal" for item in parsed.items):  # another agent's layout
        document = re.sub(r"(?m)^[ \t]*</\w+>[ \t]*$", "", document)
        pieces = _OTHER_HEADING.sub(lambda found: f"\0## {found[1] or found[2]}\0", document).split("\0")
        parsed = parse("\n".join(map(textwrap.dedent, pieces)))
    for item in parsed.items:
        title = item.heading.title if item.heading else ""
        section = item.section or section_named(title)
        if not section:
            section = next((each for words, each in _TITLES if re.search(words, title, re.I)), "context")
        is_preamble = not item.heading and parsed.headings
        if section and not is_preamble and not item.text.endswith(":"):
            yield ("pending" if section == "done" and item.checked is False else section), title, item.text
