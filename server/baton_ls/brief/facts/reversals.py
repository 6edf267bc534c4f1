"""The later words with which the user takes a rule back. In doubt the rule stands."""

import functools
import re
from dataclasses import dataclass

_FORBIDS = re.compile(r"\b(?:never(?! ?mind)|dont|not|no|avoid|stop|without|\w+n['’]t)\b", re.IGNORECASE)
_PERMITS = re.compile(
    r"\b(?:(?:you|we) (?:can|may)|go ahead|(?:fine|ok|okay|allowed) to|feel free|can (?:now )?change"
    r"|(?:is|are) (?:allowed|(?:fine|ok|okay) (?:now|after all))|changed my mind)\b"
)
_CANCELS = re.compile(
    r"\b(?:forget|ignore|scratch|disregard|never ?mind)\b.{0,60}\b(?:rule|restriction|constraint|what i said)"
    r"|\b(?:rule|restriction|constraint)\b.{0,40}\b(?:lifted|no longer)"
)
_CORRECTS = re.compile(r"\b(?:actually|instead|scratch that|on second thought)\b")
_FOR_NOW = re.compile(r"\b(?:code|change|implement|edit|start)\b.*\b(?:yet|for now)\b", re.IGNORECASE)
_UNTIL_TOLD = re.compile(r"\b(?:yet|for now|until i (?:say|tell|ask))\b")
_GO = re.compile(r"(?:\w+,? ){0,3}(?:go ahead|implement|proceed|do it)\b", re.IGNORECASE)
_OPENING = r"(?:(?:ok|okay|alright|good|great|now|please|actually|go ahead and|let['’]?s)\W+){0,3}"
_REASON = re.compile(r"[,;(]| - | — | (?:because|since|until|unless|before|after) ")
_REJECTED = re.compile(r"\b(?:not|instead of|rather than|no longer(?: use)?|away from) (?:the )?([\w.+-]*\w)")
_PURPOSE = re.compile(r"\buse (\S+) for ([\w ]+)")
# Verbs that mean the same in a rule. People type "remoev", so they are compared by their letters.
_VERBS = {
    (verb[0], *sorted(verb)): group.split()[0]
    for group in (
        *("change touch edit modify alter update", "add introduce install create", "keep preserve retain"),
        *("remove delete drop kill rid discard", "use", "run", "write", "read", "commit", "push", "merge"),
    )
    for verb in group.split()
}
_OLD = {"old", "legacy", "previous", "original"}
_VAGUE = {"code", "file", "stuff", "version", "one"}
_FILLER = set(
    """the and but for you are not any all this that these those with from into our your its please
    also just never always don dont must should can only make sure want would now them then when
    have has avoid yet under anything""".split()  # noqa: SIM905
)


@dataclass(frozen=True, slots=True)
class _Said:
    text: str  # in lower case
    forbids: bool
    verbs: tuple[str, ...]
    nouns: tuple[str, ...]  # all other words that mean something
    objects: dict[str, list[str]]  # the two words after each verb


@functools.lru_cache(maxsize=256)  # asked of each rule at each request
def is_for_now(rule: str) -> bool:
    """As in "no code yet", which holds for a turn or two."""
    return bool(_FOR_NOW.search(rule))


def lifts_a_rule(message: str) -> bool:
    return bool(_PERMITS.search(message.lower()) or _CANCELS.search(message.lower()))


def takes_back(later: str, rule: str, *, at_once: bool = False) -> bool:
    """Whether a later sentence plainly reverses a rule. `at_once`: it is in the very next message."""
    if _GO.match(later) and is_for_now(rule):
        return True
    old, new = _read(rule), _read(later)
    if "keep" in old.objects and not new.forbids and _removes(old.objects["keep"], new.objects.get("remove")):
        return True
    if later.endswith("?") or {*old.verbs, *old.nouns}.isdisjoint([*new.verbs, *new.nouns]):
        return False
    clauses = [_read(clause) for clause in _REASON.split(rule)]
    clause = next((each for each in clauses if each.forbids), clauses[0])
    subject = [word for word in clause.nouns if word not in _VAGUE][:4]
    named = sum(word in new.nouns for word in subject)
    if _CANCELS.search(new.text):
        return named > 0
    same_verb = not (old.verbs and new.verbs) or old.verbs[0] in new.verbs
    if _PERMITS.search(new.text) and (old.forbids or "only" in old.text) and not new.forbids:
        return same_verb and (
            subject[0] in new.nouns and named * 2 >= len(subject) if subject else not new.nouns
        )
    if old.forbids and old.verbs and _UNTIL_TOLD.search(old.text):
        is_order = re.match(rf"{_OPENING}{old.verbs[0]}\b", new.text) and not new.forbids
        return bool(is_order) and named * 2 >= len(subject)
    is_ban = re.match(rf"{_OPENING}(?:never|do not|don['’]?t) ", new.text)
    if is_ban and not old.forbids and same_verb and new.verbs and named == len(subject) > 0:
        return True
    return _replaces(old, new, at_once)


def _removes(kept: list[str], removed: list[str] | None) -> bool:
    if not (kept and removed) or kept[0] != removed[0]:
        return False
    return set(kept) <= set(removed) or (kept[0] in _OLD and bool(_VAGUE & {*kept, *removed}))


def _replaces(old: _Said, new: _Said, at_once: bool) -> bool:
    """Another choice for the same thing."""
    if old.text != new.text and re.sub(r"\d+", "", old.text) == re.sub(r"\d+", "", new.text):
        return bool(re.search(r"\b(?:max|min|limit|most|least|under|than)", old.text))
    chosen, instead = (each.objects.get("use", [])[:1] for each in (old, new))
    if not (chosen and instead) or chosen == instead or not _is_chosen(old) or not _is_chosen(new):
        return False
    rejected = [[word.removesuffix("s") for word in _REJECTED.findall(each.text)] for each in (old, new)]
    purposes = [found[2] for each in (old, new) if (found := _PURPOSE.search(each.text))]
    return (
        instead[0] in rejected[0]
        or chosen[0] in rejected[1]
        or (len(purposes) == 2 and purposes[0] == purposes[1])
        or (at_once and bool(_CORRECTS.search(new.text)))
    )


def _is_chosen(said: _Said) -> bool:
    before, _, after = said.text.partition("use ")
    return not _FORBIDS.search(before) and not after.startswith(("the ", "that ", "this "))


@functools.lru_cache(maxsize=256)  # each sentence is held against each rule
def _read(sentence: str) -> _Said:
    text = sentence.lower()
    words = [word for word in re.findall(r"\w[\w./-]+\w", text) if word not in _FILLER]
    verbs = [_VERBS.get((word[0], *sorted(word)), "") for word in words]
    words = [word.removesuffix("s") for word in words]
    return _Said(
        text=text,
        forbids=bool(_FORBIDS.search(text)),
        verbs=tuple(filter(None, verbs)),
        nouns=tuple(word for word, verb in zip(words, verbs, strict=True) if not verb),
        objects={verb: words[at + 1 : at + 3] for at, verb in enumerate(verbs) if verb},
    )
