"""The files that an item names, and what it says about each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from baton_ls.brief.claims import Claim, default_claim, stated_claim
from baton_ls.brief.model import Section
from baton_ls.brief.quoting import BLANK, blanked, code_spans, own_words

_LETTER = r"\w\u0300-\u036f\u0900-\u0eff\u3099\u309a"  # with combining marks
_WORD = re.compile(rf"(?:[{_LETTER}./\\~@+$%*?{{}}<>#:=\[\]-]|(?<=/)\([\w.-]{{1,40}}\)(?=/)){{2,}}+")
# Prose that touches a path: a link's label, and scripts that put no spaces between words.
_ADJOINING = re.compile(r"\[[^\[\]\n]{0,200}\]\(|[\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]+")
_PLACE = re.compile(r"(?:(?::|#L)(\d{1,7})(?::(\d{1,5})|-L?(\d{1,7}))?|::?[^\W\d].*|#.*)$")
# A path may not start with two slashes, because Windows would contact the host that it names.
_PATH = re.compile(rf"(?!//)(?:[A-Za-z]:/|~/)?[{_LETTER}./@+()\[\]-]{{1,300}}")
_SUFFIX = re.compile(r"[^./]\.[A-Za-z][A-Za-z0-9]{0,9}$")
# A name with no folder needs a known suffix, or `object.attribute` would be taken for a file.
_FILE_NAME = re.compile(
    r"[^./]\.(?:pyi?|ipynb|[cm]?[jt]sx?|vue|svelte|rs|go|rb|php|java|kts?|scala|swift|cs|cc|cpp|hpp|lua|exs?|dart"
    r"|zig|sh|ps1|s?css|html|mdx?|rst|txt|jsonl?|ya?ml|toml|ini|cfg|xml|csv|proto|tf)$"
    r"|^[\w-]{3,}\.[ch]$|^(?:Makefile|Dockerfile|Gemfile|Justfile)$"
)
_NOT_A_FILE = re.compile(
    r"(?:^|^[A-Z][\w.]*/)[A-Z][a-z]*\.js$"
    r"|^(?:node|next|vue|nuxt|three|chart|d3|llama)\.(?:js|cpp)$"  # products
    r"|^(?:self|this|res|resp|response|req|request|args|options)\.\w+$"  # attributes
    r"|^[\w-]+(?:\.[\w-]+)*\.[a-z]{1,4}/"  # a host, or two files with a slash between them
    r"|^@|\.\.\.|^path/to/|^\.[\w.]+$"  # aliases, placeholders and bare suffixes
)
_LIST_GAP = re.compile(r"[*_]{0,2}(?: \([^()\n]{0,200}\))?[\s,;]{0,40}(?:(?:and|or|-|\*) )?[*_]{0,2}")
_REACH = 100  # characters on either side that can bear on a path


@dataclass(frozen=True, slots=True)
class Mention:
    path: str  # with forward slashes, and without its line or symbol
    start: int  # offsets in the text, of the path with its line
    end: int
    line: int = 0  # from 1; 0 when none is given
    column: int = 0
    claim: Claim = "unstated"
    folder: str = ""  # for a bare name, the folder that the item named before it


def mentions(text: str, section: Section | None = None) -> list[Mention]:
    """Returns what looks like a path in one item, in order. It never touches the disk."""
    code = code_spans(text)
    prose = blanked(text, code)
    # Each mention is paired with the span that it takes up in the sentence, backticks included.
    found = [(each, (each.start, each.end)) for each in _words(_ADJOINING.sub(_spaces, prose), 0)]
    for start, end in code:
        found += ((each, (start, end)) for each in _in_code(text[start:end], start))
    found.sort(key=lambda pair: pair[0].start)
    if not found:
        return []

    # Paths are replaced by letters first. One that is then blanked stood in a quotation, and claims nothing.
    stated = [span for mention, span in found if mention.claim != "unstated"]
    own = own_words(blanked(text, stated).replace(BLANK, "x"))
    default = default_claim(own, section)
    result, lead, folder, previous_end = [], "", "", None
    for mention, (start, end) in found:
        folder = mention.path if mention.path.endswith("/") else folder
        if mention.claim == "unstated" or own[start] == BLANK:
            result.append(replace(mention, claim="unstated"))
            continue
        # "Deleted a, b and c" speaks of all three.
        if previous_end is None or not _LIST_GAP.fullmatch(own, previous_end, start):
            lead = own[max(start - _REACH, 0) : start]
        previous_end = end
        claim = stated_claim(lead, own[end : end + _REACH]) or ("present" if mention.line else default)
        result.append(replace(mention, claim=claim, folder="" if "/" in mention.path else folder))
    return result


def _spaces(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _in_code(span: str, offset: int) -> Iterator[Mention]:
    content = span.strip("` ")
    offset += span.index(content)
    first, space, _ = content.partition(" ")
    # `docs/release notes.md` is a name with a space in it, and `./run.sh notes.md` is a command.
    leads_a_name = space and "/" in first and not _SUFFIX.search(first)
    if leads_a_name and _FILE_NAME.search(content) and _PATH.fullmatch(content.replace(" ", "_")):
        yield Mention(content, offset, offset + len(content))
        return
    for mention in _words(content, offset):
        yield mention if _WORD.fullmatch(content) and "\n" not in span else replace(mention, claim="unstated")


def _words(text: str, offset: int) -> Iterator[Mention]:
    for word in _WORD.finditer(text):
        if len(word[0]) > 400 or "://" in word[0] or not re.search(r"[./\\]|file", word[0]):
            continue
        name = word[0].removeprefix("**").rstrip(".:?").removesuffix("**").rstrip(".:")
        start = offset + word.start() + word[0].index(name)
        place = _PLACE.search(name, 2)
        path = (name[: place.start()] if place else name).replace("\\", "/")
        if not _PATH.fullmatch(path) or not re.search(r"[^\W\d]", path):
            continue
        is_file = _SUFFIX.search(path) or path.endswith("/") if "/" in path else _FILE_NAME.search(path)
        if is_file or "/" in path or "." in path:
            line, column = (int(place[1] or 0), int(place[2] or 0)) if place else (0, 0)
            claim: Claim = "present" if is_file and not _NOT_A_FILE.search(path) else "unstated"
            yield Mention(path, start, start + len(name if line else path), line, column, claim)
