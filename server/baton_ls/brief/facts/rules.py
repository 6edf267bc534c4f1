"""Standing rules among the user's sentences, and the later words that take one back."""

import functools
import re

from baton_ls.brief.facts.excerpt import sentences

_TYPED = 1200  # characters; a longer message is mostly pasted, and only its plain orders count
_LONGEST = 400
_LEAD = r"(?:^|[,;:] |[-—] |\b(?:and|but|please|also|so|just|you) )"
_NOT = (
    r"(?:never(?! ?mind)|do not|don['’]?t|dont)(?! (?:worry|know|think|see|understand|have|get|care|seem)\b)"
)
_ORDER = re.compile(
    rf"^\W*(?:(?:please|also|and|but|important|note|rule|remember)\W+)*(?:you )?(?:{_NOT}|always|must"
    r"|avoid)\b"
    r"|\b(?:from now on|going forward|under no circumstances|at all times)\b"
    r"|^\W*(?:nunca|sempre|siempre|jamais|toujours|nie|niemals|immer|mai|никогда|всегда"
    r"|не \w+(?:й|йте|ите))\b"
    r"|不要|禁止|必须|务必|不得|始终|ないで|必ず|지 ?마|반드시|항상|절대",
    re.IGNORECASE,
)
_PREFERENCE = re.compile(
    rf"{_LEAD}(?:{_NOT}|always|avoid|prefer|make sure|remember (?:to|that)|stick (?:to|with)|only use"
    r"|keep(?! (?:going|working|on|it up|trying|getting))|preserve|stop \w+ing|no (?:new|more|extra"
    r"|external))\b"
    r"|\b(?:must(?! (?:be something|have been))|mustn['’]t|should (?:not|never|always|only)|shouldn['’]t"
    r"|(?:not|never) (?:acceptable|allowed)|off[- ]limits|(?:has|have|needs?) to (?:stay|remain)"
    r"|without (?:changing|touching|breaking|adding|modifying|asking))\b"
    r"|\b(?:i|we)(?:['’]d| would)? (?:only want|want no|prefer|rather|never|always"
    r"|(?:don['’]?t|do not) (?:want|use))\b"
    rf"|{_LEAD}use .{{1,60}}\b(?:instead|not|never|only|rather than|for (?:all|every))\b"
    rf"|{_LEAD}leave .{{1,60}}\b(?:alone|as is|untouched|unchanged)\b|^no \w+[\w ]{{0,30}}(?:, please)?[.!]?$"
    r"|\b(?:nunca|não (?:use|altere|mude|mexa)|no (?:uses|cambies|toques)|niemals|bitte (?:keine?|nicht)"
    r"|n(?:e |['’])\w+ (?:pas|jamais|aucune?)|non (?:usare|modificare|toccare)|нельзя)\b",
    re.IGNORECASE,
)
_OUTPUT = re.compile(
    r"^\W*(?:\w*error|warning|hint|fatal|note: `)|^\S+:\d+|^(?://|/\*|\$ |\+ )|[{};]$|\": ", re.I
)
_FORBIDS = re.compile(rf"\b(?:{_NOT}|not|no|avoid|stop|without|\w+n['’]t)\b", re.IGNORECASE)
_PERMITS = re.compile(r"\b(?:you (?:can|may)|go ahead|(?:fine|ok|okay|allowed) to|feel free|is fine)\b", re.I)
_RETRACTS = re.compile(
    r"\b(?:actually|instead|no longer|after all|forget|scratch|switch|changed my mind)\b", re.I
)
_FOR_NOW = re.compile(r"\b(?:code|change|implement|edit|start)\b.*\b(?:yet|for now)\b", re.IGNORECASE)
_GO = re.compile(r"(?:\w+,? ){0,3}(?:go ahead|implement|proceed|do it)\b", re.IGNORECASE)
_KEEPS = {"keep", "preserve", "leave", "retain"}
# Compared by their letters, since people type "remoev".
_REMOVES = {"".join(sorted(verb)) for verb in ("remove", "delete", "drop", "kill", "rid", "discard")}
_FILLER = set(
    """the and but for you are not any all this that these those with from into our your its please
    also just never always don dont must should can only make sure want would now them then when
    have has""".split()  # noqa: SIM905
)


def rules_in(message: str) -> list[str]:
    typed = len(message) <= _TYPED
    opening = [] if typed else sentences(message.partition("\n\n")[0][:_TYPED])[:4]
    return [
        _without_task(sentence)
        for sentence in sentences(message)
        if len(sentence) <= _LONGEST and not sentence.endswith(("?", "？"))
        if (_ORDER.search(sentence) or ((typed or sentence in opening) and _PREFERENCE.search(sentence)))
        if not _OUTPUT.search(sentence)
    ]


def is_for_now(rule: str) -> bool:
    """As in "no code yet", which holds for a turn or two."""
    return bool(_FOR_NOW.search(rule))


def takes_back(later: str, rule: str) -> bool:
    """Whether a later sentence plainly reverses a rule. In doubt the rule stands."""
    if _GO.match(later) and is_for_now(rule):
        return True
    topic, said = _words(rule), _words(later)
    shared = set(topic) & set(said)
    if not shared:
        return False
    forbade, forbids = bool(_FORBIDS.search(rule)), bool(_FORBIDS.search(later))
    if kept := next((topic[at + 1 : at + 3] for at, word in enumerate(topic) if word in _KEEPS), None):
        removed = (said[at + 1 : at + 3] for at, word in enumerate(said) if "".join(sorted(word)) in _REMOVES)
        if not forbids and any(kept[0] in words for words in removed):
            return True
    if later.endswith("?") or len(shared) * 2 < len(set(topic[:6])):
        return False
    if forbade and not forbids:
        return bool(_PERMITS.search(later) or (len(shared) > 1 and _RETRACTS.search(later)))
    return not forbade and bool(_RETRACTS.search(later) or (forbids and len(shared) == len(set(topic))))


def _without_task(sentence: str) -> str:
    """Of "Fix it, and keep the API", the half that lasts. A rule that points back needs both."""
    task, rule = [*re.split(r", (?:and|but) ", sentence, maxsplit=1), ""][:2]
    is_own = _PREFERENCE.match(rule) and not re.search(r"\b(?:it|them|that|those|there)\b", rule)
    is_task = not (_PREFERENCE.search(task) or _ORDER.search(task) or re.search(r"(?i)\b(?:if|when)\b", task))
    return rule if is_own and is_task else sentence


@functools.lru_cache(maxsize=256)  # each sentence is held against each rule
def _words(sentence: str) -> list[str]:
    found = re.findall(r"\w[\w./-]+\w", sentence.lower())
    return [word.removesuffix("s") for word in found if word not in _FILLER]
