"""Standing rules among the user's sentences."""

import re

from baton_ls.brief.facts.excerpt import blocks, sentences
from baton_ls.brief.facts.rule_forms import FORM, LASTING, NOT, ORDER

_TYPED = 1200  # characters; a longer message is mostly pasted, and in its middle only plain orders count
_LONGEST = 400
_LISTED = 12  # rules under one heading
_HEADING = re.compile(
    rf"^\W{{0,8}}(?:(?P<order>{NOT}|always|avoid)|(?:\w+ ){{0,3}}(?:rules|constraints|conventions))"
    r"[^\w\n]*\n+(?P<items>(?: {0,3}(?:[-*]|\d+[.)]) .+\n*)+)",
    re.IGNORECASE | re.MULTILINE,
)
_OUTPUT = re.compile(
    r"^\W*(?:\w*error|warning|hint|fatal|note: `)|^\S+:\d+|^(?://|/\*|\$ |\+ )|[{};]$|\": |^\w+ says\b", re.I
)
_POLITE = re.compile(r"\b(?:can|could|would) you (?:please )?(?:stop|quit|always|never|avoid|not)\b", re.I)
_PROMISE = re.compile(
    rf"{LASTING}|\bI won['’]t\b"
    r"|\bI(?:['’]ll| will) (?:keep|remember|stick|avoid|always|never|only|make sure)",
    re.IGNORECASE,
)


def rules_in(message: str) -> list[str]:
    listed, rest = _under_headings(message) if "\n" in message else ([], message)
    typed = said = sentences(rest)
    if len(rest) > _TYPED:
        ending = rest.strip().rpartition("\n\n")[2]
        typed = sentences(rest.partition("\n\n")[0][:_TYPED])[:4]
        typed += sentences(ending) if len(ending) < _LONGEST else []
    return listed + [
        _without_task(sentence)
        for sentence in said
        if _is_rule(sentence, typed=sentence in typed) and _could_bind(sentence)
    ]


def is_promised(message: str, reply: str) -> bool:
    """A statement that the agent only promised to heed is a rule, whatever its wording."""
    is_plain = "\n" not in message and len(message) > 12 and _could_bind(message)
    return is_plain and len(reply) < _LONGEST and bool(_PROMISE.search(reply))


def _is_rule(sentence: str, *, typed: bool) -> bool:
    text = sentence[:_LONGEST].lower()
    return bool(ORDER.search(text) or (typed and FORM.search(text)))


def _could_bind(sentence: str) -> bool:
    asks = sentence.endswith(("?", "？")) and not _POLITE.search(sentence)
    return len(sentence) <= _LONGEST and not asks and not _OUTPUT.search(sentence)


def _under_headings(message: str) -> tuple[list[str], str]:
    """The items of lists such as "Rules:" and "Do not:", and the message without those lists."""
    rules = []
    for prose in (piece for piece, is_code in blocks(message) if not is_code):
        for found in _HEADING.finditer(prose):
            items = [line.strip().partition(" ")[2] for line in found["items"].split("\n") if line.strip()]
            if len(items) <= _LISTED and all(map(_could_bind, items)):
                rules += [f"{found['order']}: {item}" if found["order"] else item for item in items]
                message = message.replace(found[0], "\n")
    return rules, message


def _without_task(sentence: str) -> str:
    """Of "Fix it, and keep the API", the half that lasts. A rule that points back needs both."""
    task, rule = [*re.split(r", (?:and|but) ", sentence, maxsplit=1), ""][:2]
    points_back = re.search(r"\b(?:it|them|that|those|there)\b", rule)
    is_own = FORM.match(rule.lower()) and not points_back
    is_task = not (_is_rule(task, typed=True) or re.search(r"(?i)\b(?:if|when)\b", task))
    return rule if is_own and is_task else sentence
