"""What code knows of a session, to add to a summary that another agent has written for itself."""

from collections.abc import Callable, Container
from dataclasses import replace

from baton_ls.brief.compose import beside
from baton_ls.brief.facts import Facts
from baton_ls.brief.model import Item, Kind
from baton_ls.brief.wording import state
from baton_ls.brief.wording.carried import carried
from baton_ls.brief.wording.conversation import conversation
from baton_ls.brief.wording.room import Offer, fit
from baton_ls.session.log import Log

_STATE: tuple[Kind, ...] = ("files", "older files", "failure", "job", "skill", "todo")
_SURE_FILES = 40
_WORDS = "### The user's words, oldest first (later words win)"
_FOLDED = "- {} older messages did not fit: recall them before you rely on the first."
_SHORTEST_QUOTATION = 20  # characters; a summary holds shorter ones by chance


def reminder(
    log: Log,
    *,
    kept: Container[int],
    summary: str,
    limit: int,
    size: Callable[[str], int],
    dismissed: frozenset[str] = frozenset(),
) -> str:
    """The user's words, the state, then the agent's side, within `limit` as `size` measures it.

    It leaves out the `kept` entries, what `summary` quotes and what the user has deleted from a document.
    It gives no next step. It blocks.
    """
    facts = Facts(log.header)
    facts.update(log)
    stated = [each for each in state.state(facts, None, dismissed, _SURE_FILES) if each.item.kind in _STATE]
    goals = list(state.goal(facts, facts.last_id))
    started_from = [
        each for each in carried(facts, 0) if each.item.kind == "words" or each.item.section == "constraints"
    ]
    repeated = _repeated(facts, summary)
    quoted = [
        each
        for each in conversation(facts)
        if each.item.kind != "summary" and each.item.sources[0] not in repeated
    ]
    offers = [shown for each in [*goals, *started_from, *stated, *quoted] if (shown := beside(kept, each))]
    offers = [each for each in offers if dismissed.isdisjoint(each.item.keys)]
    # Even what a document never folds has to stay within another agent's cap.
    offers = [_as_words(each) if each.item.kind in ("guide", "standing") else each for each in offers]
    spare = size(_WORDS) * 3
    while spare < limit:
        taken = fit(offers, limit - spare, limit - spare, size)
        folded = sum(each.item.kind == "words" and at not in taken for at, each in enumerate(offers))
        text = _rendered(list(taken.values()), folded)
        text = facts.masker_for(text).mask(text)
        if (excess := size(text) - limit) <= 0:
            return text
        spare += excess
    return ""


def _repeated(facts: Facts, summary: str) -> set[int]:
    """The first requests, as far as the summary has them word for word.

    Past one that it lacks, none is left out, or an older order would seem to be the last word.
    """
    text, repeated = " ".join(summary.split()), set()
    for request in (turn.request for turn in facts.conversation.turns if turn.request):
        said = " ".join(request.text.split())
        if said in text:
            repeated |= {request.entry} if len(said) >= _SHORTEST_QUOTATION else set()
        else:
            break
    return repeated


def _as_words(offered: Offer) -> Offer:
    return replace(offered, item=replace(offered.item, kind="words"))


def _rendered(items: list[Item], folded: int) -> str:
    words, stated, others = [_FOLDED.format(folded)] * bool(folded), list[str](), list[str]()
    for item in items:
        lines = words if item.kind == "words" else stated if item.kind in _STATE else others
        lines.append("- " + item.text.replace("\n", "\n  "))
    parts = {_WORDS: words, "### State, from the log": stated, "### The agent's side, oldest first": others}
    return "\n\n".join("\n".join([heading, *lines]) for heading, lines in parts.items() if lines)
