"""What an item's wording must not do. Each test takes one item's text, and skips its code and quotations."""

import re

from baton_ls.brief.quoting import BLANK, Span, own_words

# A bare "I" is also a numeral and an Italian article, and "me", "my" and "we" are words in other languages.
_VERBS = (
    r"[a-z]{2,}(?:ed|ly)|am|was|were|are|have|had|has|will|would|can|cannot|could|should|must|may|might|do|did"
    r"|need|want|think|thought|believe|suspect|know|found|made|wrote|ran|chose|left|kept|put|set|got|saw|read"
    r"|built|broke|began|took|went|split|use|plan|also|just|then|still|now|never|already|recommend|suggest"
)
_FIRST_PERSON = re.compile(
    rf"(?<![\w/.-])(?<!Phase )(?<!Part )(?<!Type )"
    rf"(?:(?:I|[Ww]e)(?:['’](?:m|ve|ll|d|re)\b|(?= (?:{_VERBS})(?:n['’]t)?\b))"
    r"|(?:[Mm]y|[Oo]ur)(?= [a-z\ufffc])|[Ll]et['’]s\b|(?:myself|ourselves)\b"
    r"|(?:(?<=[Ll]et )|(?<=told )|(?<=asked )|(?<=wants )|(?<=\bfor ))(?:me|us)(?![\w-]))"
)
# Dropping the subject leaves an order or a plain record.
_SUBJECT = re.compile(
    r"(?:(?:I|We)(?:['’]ll| will| should| must|(?: still)? (?:need|have|plan) to)|Let['’]s) (?=[a-z]{2})"
    r"|(?:I|We)(?:['’]ve| have)? (?=(?:[a-z]{2,}ed|found|made|wrote|written|ran|chose|left|kept|built)\b)"
)
_HANDOFF = r"hand[ -]?(?:off|over)"
_DOCUMENT = rf"{_HANDOFF}(?: (?:document|doc|notes?|summary|file)|\.md)?"
_HANDOFF_WORK = re.compile(
    r"\b(?:(?:writ|wrot|creat|generat|prepar|draft|produc|sav|finish|finali[sz]|complet|compos|provid)[a-z]*"
    rf"(?: up)? (?:(?:the|this|an?|session|final|comprehensive|detailed) ){{0,3}}{_DOCUMENT}"
    rf"|{_DOCUMENT} (?:is |was |has been )?(?:written|created|generated|prepared|saved|complete|completed))"
    r"(?=\** *(?:$|[\r\n.,;:(—–])| (?:for|to|with|so|and|as|at|in|summari[sz]ing|covering)\b)",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\*\*.+?\*\*|__.+?__", re.DOTALL)
_REASON = re.compile(
    r"\b(?:because|since|so|as|to|for|due|given|which|avoid\w*|otherwise|per)\b"
    r"|[:;,.—–(→：，。]\s*[\w\ufffc]| - ",
    re.IGNORECASE,
)


def first_person(text: str) -> list[Span]:
    return [found.span() for found in _FIRST_PERSON.finditer(own_words(text))]


def without_subject(text: str, at: int) -> tuple[int, str] | None:
    """For "I will fix" or "We fixed" at `at`: where the part to replace ends, and what replaces it."""
    subject = _SUBJECT.match(text, at)
    return (subject.end() + 1, text[subject.end()].upper()) if subject else None


def is_about_handoffs(goal: str) -> bool:
    return bool(re.search(_HANDOFF, goal, re.IGNORECASE))


def handoff_as_work(text: str, *, about_handoffs: bool = False) -> Span | None:
    """Where the item lists the writing of this document. In a task about handoffs, only "this" one counts."""
    found = _HANDOFF_WORK.search(own_words(text))
    return found.span() if found and (not about_handoffs or "this" in found[0].lower().split()) else None


def lacks_reason(decision: str) -> bool:
    """The form is `**Decision**: reason`, but a sentence that gives its reason will do."""
    own = own_words(decision).strip()
    if label := _LABEL.match(own):
        return not re.search(rf"[\w{BLANK}]", own[label.end() :]) and " because " not in label[0]
    return bool(re.search(r"\w", own)) and not _REASON.search(re.sub(r"(?i)^decided to ", "", own))
