"""Reading a model's reply as changes to a brief. What code can mend is mended, and the rest is refused."""

import bisect
import itertools
import re
from dataclasses import dataclass, field, replace
from typing import Literal

from baton_ls.brief.excerpt import inert
from baton_ls.brief.masking import mask
from baton_ls.brief.parse import ParsedItem, heading_key, parse, section_named
from baton_ls.brief.quoting import fences, own_words
from baton_ls.brief.reshape import OWN_TITLES, reshaped
from baton_ls.errors import BatonError
from baton_ls.text import one_line, strip_escapes, well_formed

Flaw = Literal["empty", "cut off", "a refusal", "not in the format"]

_THINKING = re.compile(r"\A.*</think(?:ing)?>[ \t]*\n?", re.DOTALL)
_WRAPPER = re.compile(r"^[ \t]*</?(?:summary|handoff|previous-summary)>[ \t]*$", re.MULTILINE)
_RAW_CALL = re.compile(r"^<tool_call>.*?(?:</tool_call>|\Z)", re.MULTILINE | re.DOTALL)
_TITLE = re.compile(r"(#{1,4} ?|)\**([A-Za-z][A-Za-z &]{2,30})\**(?:(:)\** *(.*))?")
_NOTHING = re.compile(
    r"\W*(?:none|nothing|n/?a|ok|unchanged|tbd|empty|not applicable"
    r"|nenhuma?|ningun[oa]|aucune?|keine|nessuno|geen|нет|暂?无|なし|없음|no(?: \w+){0,2} "
    r"(?:changes?|items?|updates?|blockers?|constraints?|decisions?|notes?|tasks?))"
    r"(?: [—–-] .{0,60})?"
    r"(?: (?:yet|so far|new|noted|currently|specified|mentioned|stated|identified|made|at this time))*\W*",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\W*(?:(?:I['’]m|I am) (?:sorry|unable|not able)|sorry, |as an AI\b"
    r"|I (?:can['’]?t|cannot|won['’]t) (?:help|assist|comply|provide|summari[sz]e|do that))",
    re.IGNORECASE,
)
_SIGN_OFF = re.compile(r"let me know if\b")
# Dropping such a subject leaves an order or a plain record. A bare "I" is also a numeral.
_FIRST_PERSON = re.compile(
    r"(?<![\w/.-])(?<!Phase )(?<!Part )(?<!Type )"
    r"(?:(?:(?:I|We)(?:['’]ll| will| should| must|(?: still)? (?:need|have|plan) to)|Let['’]s) (?=[a-z]{2})"
    r"|(?:I|We)(?:['’]ve| have)? (?=(?:[a-z]{2,}ed|found|made|wrote|written|ran|chose|left|kept|built)\b))"
)
_CHOICE = re.compile(r"\*\*([^*\n]{3,200}?)(?::\*\*|\*\* [—–-]) |([^*:`\n]{3,80}): (?=\S)")
# Ids past the one that an item opens with: "[m3], [m4] …", "**[m3]** …", and "… [m3]".
_IDS = re.compile(r"^(?:[ ,*`]{0,4}\[m\d+(?:, ?m\d+)*\][*`]{0,2})+:? *| [(\[]m\d+[)\]](?=\.?$)")
_BARE_IDS = re.compile(r"[*`\[]{0,3}[a-z]\d\w*(?:, ?m\d+\b)*")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?= )|(?<=。)")
_LEAST_PROSE = 8  # words
_MOST_ITEMS = 300


class UnusableReplyError(BatonError):
    def __init__(self, flaw: Flaw) -> None:
        super().__init__(f"the model's reply was {flaw}")
        self.flaw = flaw


@dataclass(frozen=True, slots=True)
class Update:
    items: list[ParsedItem] = field(default_factory=list)  # each with its section
    closed: dict[str, str] = field(default_factory=dict)  # id: the reason given
    short_summary: str = ""


def read_update(reply: str, *, prompt: str = "", free_form: bool = False) -> Update:
    """Lines copied from `prompt` are dropped. With `free_form`, prose under no known heading is accepted.

    Headings with nothing under them are an update that changes nothing.
    """
    text = _document(strip_escapes(well_formed(reply)))
    if not text:
        raise UnusableReplyError("empty")
    parsed = parse(mask(text))
    written = list(reshaped(parsed))[:_MOST_ITEMS]
    starts = [each.line for each in parsed.headings if each.section] + [
        i.line for i, _ in written if i.section
    ]
    asked = " ".join(prompt.lower().split())
    items, closed, short = [], {}, []
    for item, label in written:
        title = heading_key(item.heading.title) if item.heading else ""
        said = " ".join(item.text.lower().split()).rstrip(".")
        if _REFUSAL.match(said) or _SIGN_OFF.match(said) or (said.count(" ") >= 2 and said in asked):
            continue
        if title == "closed":
            closed.update(_closing(item))
        elif title == "short summary":
            short.append(item.text)
        elif _NOTHING.fullmatch(said):
            items += [replace(item, text="")] if item.id and item.section else []
        elif item.line >= min(starts) if starts else free_form:  # anything earlier is a preamble
            (first, *others), text = _cited(item)
            items.append(_mended(replace(item, id=first, text=text), "" if first else label))
            closed.update(dict.fromkeys(others, ""))  # this one item now stands for them
    if not (items or closed) and any(_REFUSAL.match(item.text) for item in parsed.items):
        raise UnusableReplyError("a refusal")
    if not (starts or closed or short or sum(len(item.text.split()) for item in items) >= _LEAST_PROSE):
        raise UnusableReplyError("not in the format")
    return Update(items, closed, inert(_sentences(" ".join(short))))


def _document(reply: str) -> str:
    """Returns a reply without reasoning or a wrapper, and with headings in Markdown's own spelling."""
    if reply.lstrip().startswith("<think") or not re.search(
        r"^#", reply.partition("</think")[0], re.MULTILINE
    ):
        reply = _THINKING.sub("", reply)
    if reply.lstrip().startswith("<think"):
        return ""
    lines = _RAW_CALL.sub("", _WRAPPER.sub("", reply)).strip().split("\n")
    first = next((at for at, line in enumerate(lines) if _heading(line)), 0)
    if first in (code := _code_lines(lines)):  # the document stands inside a fence
        opening = max(at for at in range(first + 1) if at - 1 not in code)
        marks = [at for at, line in enumerate(lines) if at > opening and line.startswith(("```", "~~~"))]
        lines = lines[opening + 1 : marks[-1] if len(marks) % 2 else None]
        code = _code_lines(lines)
    return "\n".join(line if at in code else _heading(line) or line for at, line in enumerate(lines)).strip()


def _code_lines(lines: list[str]) -> set[int]:
    text = "\n".join(lines)
    starts = list(itertools.accumulate((len(line) + 1 for line in lines), initial=0))
    spans = (
        (bisect.bisect(starts, start) - 1, bisect.bisect_left(starts, end)) for start, end in fences(text)
    )
    return {at for first, end in spans for at in range(first, end)}


def _heading(line: str) -> str:
    """Returns `Goal:`, `**Goal**`, `##Goal` or `## Goal: text` as a proper heading."""
    found = _TITLE.fullmatch(line.rstrip())
    if not found:
        return ""
    hashes, title, colon, rest = found.groups()
    if not (hashes or colon or line.startswith("**")):
        return ""
    if title.lower() in OWN_TITLES or section_named(title):
        level = hashes.strip() if hashes and title.lower() not in OWN_TITLES else "##"
        return f"{level} {title}\n{rest or ''}".rstrip()
    return ""


def _cited(item: ParsedItem) -> tuple[list[str], str]:
    """Returns the ids that an item names, or one empty id, and its text without them."""
    ids = [item.id, *re.findall(r"\w+", " ".join(_IDS.findall(item.text)))]
    return list(filter(None, ids)) or [""], _IDS.sub("", item.text)


def _closing(item: ParsedItem) -> dict[str, str]:
    """Returns the ids that an item closes, each with the reason. They need no brackets here."""
    ids, reason = _cited(item)
    if not ids[0]:
        ids = re.findall(r"[a-z]\d\w*", bare[0]) if (bare := _BARE_IDS.match(reason)) else []
    return dict.fromkeys(ids, reason)


def _mended(item: ParsedItem, label: str) -> ParsedItem:
    text = item.text
    for subject in reversed(list(_FIRST_PERSON.finditer(own_words(text)))):
        before, rest = text[: subject.start()], text[subject.end() :]
        opens = not before.strip() or before.rstrip().endswith((".", "!", "?"))
        text = before + (rest[0].upper() + rest[1:] if opens else rest)
    if item.section == "decisions" and (choice := _CHOICE.match(text)):
        text = f"**{choice[1] or choice[2]}**: {text[choice.end() :]}"
    if label:  # an item under "Rejected" must not outlive that word
        gap = "\n" if text.startswith(("```", "~~~")) else " "
        text = f"**{label}**:{gap}{text}"
    return replace(item, text=inert(text), section=item.section or "notes", unverified="")


def _sentences(text: str) -> str:
    short = "".join(_SENTENCE_END.split(one_line(text, 2000))[:3])
    return "" if len(short) < 12 or _NOTHING.fullmatch(short) else one_line(short, 400)
