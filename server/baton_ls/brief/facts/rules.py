"""Standing rules among the user's sentences."""

import re

from baton_ls.brief.facts.excerpt import blocks, sentences
from baton_ls.brief.facts.rule_forms import FORMS, LASTING, NOT, ORDER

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
    listed, rest = _under_headings(message)
    typed = said = sentences(rest)
    if len(rest) > _TYPED:
        ending = rest.strip().rpartition("\n\n")[2]
        typed = sentences(rest.partition("\n\n")[0][:_TYPED])[:4]
        typed += sentences(ending) if len(ending) < _LONGEST else []
    return listed + [
        _without_task(sentence)
        for sentence in said
        if _could_bind(sentence) and (ORDER.search(sentence) or (sentence in typed and _has_form(sentence)))
    ]


def is_promised(message: str, reply: str) -> bool:
    """A statement that the agent only promised to heed is a rule, whatever its wording."""
    is_plain = "\n" not in message and len(message) > 12 and _could_bind(message)
    return is_plain and len(reply) < _LONGEST and bool(_PROMISE.search(reply))


def _has_form(sentence: str) -> bool:
    return any(form.search(sentence) for form in FORMS)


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
    is_own = any(form.match(rule) for form in FORMS) and not points_back
    is_task = not (_has_form(task) or ORDER.search(task) or re.search(r"(?i)\b(?:if|when)\b", task))
    return rule if is_own and is_task else sentence
