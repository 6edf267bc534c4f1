"""The conversation as items: each turn's words and what came of them, with entry ids."""

import functools
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace

from baton_ls.brief.excerpt import (
    bounded,
    clean,
    code,
    flatten,
    inline,
    listed,
    quote,
    shorten,
    size_of,
    without_bulk,
)
from baton_ls.brief.facts import Facts
from baton_ls.brief.facts.conversation import Call, LoggedTurn, Passage
from baton_ls.brief.wording.quotations import AGENT, USER
from baton_ls.brief.wording.room import Offer, offer
from baton_ls.session.entries import ActionKind, Outcome

_TYPED = 6000  # bytes; a longer message has been pasted, at least in part
_BLOCK = 500  # bytes of a code block that count as typed
_ASIDE = 200  # bytes; a shorter remark only announces the next call, unless it explains a failure
_ACCOUNT = 800  # a longer one is as much an account of the work as a reply is
SHORT_ANSWER = 80  # bytes; such a message means little without the words that it answers
BARE_ANSWER = 40
_LEAST_REMARK = 40
_OWN_LINES = 700  # bytes from which an excerpt keeps its lines
_PLAN_IN_FORCE = 0.5  # its freshness falls no lower
_OPEN_REMARKS, _OLD_REMARKS = 7, 2  # from a turn that has not ended and from any other; more if it is long
_VERBS: dict[ActionKind, str] = {
    "read": "read",
    "change": "changed",
    "shell": "ran",
    "search": "searched for",
    "fetch": "fetched",
    "agent": "delegated",
}
_OUTCOMES: dict[Outcome, str] = {
    "failed": "failed",
    "stopped": "interrupted",
    "refused": "refused by the user",
    "not_run": "not run",
    "running": "left running",
}


def conversation(facts: Facts) -> Iterator[Offer]:
    """Offers the conversation's quotations, oldest first."""
    turns = facts.conversation.turns
    # A request that nothing has followed yet does not make the turn before it old.
    newest = next((at for at in reversed(range(len(turns))) if turns[at].passages), 0)
    for at, turn in enumerate(turns):
        freshness = 1 / (1 + max(newest - at, 0)) ** 0.8
        following = turns[at + 1].request if at + 1 < len(turns) else None
        if (request := turn.request) and (request.text or turn.attached or turn.images):
            label = f"{USER} ({facts.cite(request.entry)}{_notes(turn, turns[at - 1])})"
            # The first request sets the task, and the others rank by their order.
            yield _words(facts, request, label, 1 if at == 1 else 1 / (1 + len(turns) - 1 - at) ** 0.8)
        yield from _passages(facts, turn, freshness, following, age=max(newest - at, 0))
    if not turns[-1].reply:
        yield from _last_steps(facts)


def _words(facts: Facts, said: Passage, label: str, freshness: float) -> Offer:
    """Offers a message of the user's. It keeps its lines, and only pasted bulk loses its middle."""
    text, whole = said.text, functools.cache(lambda: clean(said.text))

    def worded(size: int) -> str:
        typed = whole() if size >= size_of(text) and size > _TYPED else without_bulk(whole(), _BLOCK)
        return f"{label}:{quote(shorten(typed, size, tail=0.5))}" if text else label

    key = f"words:{said.entry}:{zlib.crc32(text.encode(errors='replace')):x}"
    size = size_of(text) + _TYPED * ("```" in text)
    made = offer("words", "conversation", said.entry, worded, size=size, freshness=freshness, keys=(key,))
    is_pasted = size > _TYPED and size_of(without_bulk(text, _BLOCK)) > _TYPED
    return replace(made, item=replace(made.item, stamp=said.stamp), is_pasted=is_pasted, about=text)


def subject(facts: Facts, call: Call, size: int = 140) -> str:
    """Returns what a call was aimed at: its files, its command, or else its tool."""
    action, files = call.action, facts.files
    if action.paths:
        return listed([files.shown(files.resolve(path)) for path in action.paths], 3)
    return command(facts, action.text, size) if action.text else code(call.tool, 60)


def command(facts: Facts, text: str, size: int = 140) -> str:
    """Returns a command without the `cd` to the workspace and the redirect that nearly every one has."""
    text = clean(text)
    for folder in (facts.workspace, f'"{facts.workspace}"'):
        for joiner in (" &&", ";", "\n"):
            text = text.removeprefix(f"cd {folder}{joiner}")
    text = facts.files.relative(text).replace(" 2>&1", "")
    # What a script of several lines does is often at its end, as a commit is after its message.
    return code(text, size, tail=0.4 if "\n" in text.strip() else 0)


def _notes(turn: LoggedTurn, before: LoggedTurn) -> str:
    notes = ["sent mid-turn"] if before.takes_steering else []
    notes += [f"attached {listed(turn.attached, 3)}"] if turn.attached else []
    notes += [f"with {turn.images} image{'s' * (turn.images > 1)}"] if turn.images else []
    if not turn.reply and (turn.stopped or turn.error):
        notes.append("then interrupted" if turn.stopped else "then an error ended the turn")
    return "".join(f", {note}" for note in notes)


def _passages(
    facts: Facts, turn: LoggedTurn, freshness: float, following: Passage | None, *, age: int
) -> Iterator[Offer]:
    is_newest = not age
    said = [each for each in turn.passages if each.kind in ("reply", "remark")]
    last = said[-1] if said else None
    remarks = _weighty_remarks(said[:-1], is_open=is_newest and not turn.reply)
    for passage in turn.passages:
        if passage.kind == "words":
            yield _answer(facts, passage, freshness)
            continue
        if passage.kind == "arrival":
            cause = f", after the error {code(passage.about, 100)}" if passage.about else ""
            yield offer(
                "arrival",
                "conversation",
                passage.entry,
                f"Here {code(passage.text)} took the work over{cause}.",
            )
            continue
        kind, answer = passage.kind, size_of(following.text) if following else 0
        if passage is last:
            worth = min(freshness * 2, 1) if 0 < answer < SHORT_ANSWER else freshness
            kind = "answered" if 0 < answer < BARE_ANSWER else kind
        elif passage.kind == "remark" and passage.entry not in remarks:
            # One that ends in a colon only announces the next call.
            is_lead_in = size_of(passage.text) < _LEAST_REMARK or passage.text.rstrip().endswith((":", "："))
            kind, worth = "aside", 0 if is_lead_in else freshness * min(size_of(passage.text) / _ASIDE, 1)
        else:
            worth = freshness * (remarks.get(passage.entry) or _worth(facts, passage, turn, is_newest))
        waits = passage.call is not None and passage.call is facts.conversation.asked
        if worth:
            worth = max(worth, _PLAN_IN_FORCE) if passage is facts.conversation.plan else worth
            made = _quoted(facts, passage, _label(facts, passage, waits), worth, is_recent=age < 2)
            yield replace(
                made, item=replace(made.item, kind=kind), is_newest=waits or (is_newest and passage is last)
            )


def _weighty_remarks(said: list[Passage], *, is_open: bool) -> dict[int, float]:
    """Returns the worth of a turn's few best remarks, by entry. Most remarks only announce the next call."""
    worths = {}
    for passage in said:
        size = size_of(passage.text)
        if passage.kind == "remark" and size >= (
            _ASIDE // 3 if is_open or passage.follows_failure else _ASIDE
        ):
            worth = 2 if size > _ACCOUNT or passage.follows_failure else min(size / _ASIDE, 1) / (2 - is_open)
            worths[passage.entry] = worth / (1 + (said[-1].entry - passage.entry) / 50)
    most = (_OPEN_REMARKS if is_open else _OLD_REMARKS) + len(said) // 12
    return {entry: worths[entry] for entry in sorted(worths, key=worths.__getitem__)[-most:]}


def _worth(facts: Facts, passage: Passage, turn: LoggedTurn, is_newest: bool) -> float:
    """Returns the passage's worth within its turn. What the log has since overtaken is worth little."""
    talk, behind = facts.conversation, turn.passages[-1].entry - passage.entry
    is_settled = turn.was_answered and not is_newest
    match passage.kind:
        case "question":
            return passage.call is talk.asked  # otherwise it stands with its answer
        case "plan":
            return 1 if passage is talk.plan else 0.1
        case "summary":
            return 1 / (1 + (facts.last_id - passage.entry) / 80) if passage is talk.summary else 0
        case "ticket" if any(
            each.entry > passage.entry and each.text == passage.text for each in turn.passages
        ):
            return 0
        case "dead end":
            return 1
        case "reply":
            return 1 / (1 + behind / 50)
        case _:
            return (0.3 if is_settled else 1) / (1 + behind / (50 if passage.kind == "report" else 100))


def _answer(facts: Facts, passage: Passage, freshness: float) -> Offer:
    label = f"{USER} ({facts.cite(passage.entry)})"
    if passage.call:
        label += (
            f" refused {'the plan' if passage.call.action.kind == 'plan' else subject(facts, passage.call)}"
        )
    elif passage.about:
        label += f", asked {inline(passage.about, 400)}"
    return _words(facts, passage, label, freshness)


def _label(facts: Facts, passage: Passage, waits: bool) -> str:
    at, about = facts.cite(passage.entry), passage.about
    match passage.kind:
        case "plan":
            if passage is not facts.conversation.plan:
                return f"An earlier plan ({at})"
            outcome = passage.call.result.outcome if passage.call and passage.call.result else None
            state = "approved" if outcome == "ok" else "waiting for approval" if waits else "not approved"
            # Some agents take the answer as an ordinary message, and then only its words tell.
            return f"Plan ({at})" if outcome == "unknown" else f"Plan ({at}, {state})"
        case "question":
            return f"{AGENT} ({at}) asks, and waits for the answer"
        case "report":
            return f"Sub-agent ({at}){f' on {inline(about, 80)}' if about else ''}"
        case "command":
            return f"Text of {code(about, 80) if about else 'the command'} ({at})"
        case "ticket" if passage.call:
            return f"Output of {subject(facts, passage.call, 80)} ({at})"
        case "dead end" if passage.call:
            return (
                f"{command(facts, about)} succeeded ({at}), after {subject(facts, passage.call)} failed with"
            )
        case "reply" if passage.call:
            return f"{AGENT} ({at}), as it ended the task with {code(passage.call.tool, 60)}"
        case "attachment":
            return f"Attached {code(about, 80)} ({at})"
        case "summary":
            return f"The agent's own summary at that point ({at})"
        case _:
            return f"{AGENT} ({at}{'' if passage.kind == 'reply' else ', while working'})"


def _quoted(
    facts: Facts, passage: Passage, label: str, freshness: float, *, is_recent: bool = False
) -> Offer:
    size = size_of(passage.text)
    text = excerpts(
        lambda: facts.files.relative(passage.text), label, min(size, _OWN_LINES) if is_recent else _OWN_LINES
    )
    made = offer(passage.kind, "conversation", passage.entry, text, size=size, freshness=freshness)
    return replace(made, item=replace(made.item, stamp=passage.stamp), about=passage.text)


def excerpts(text: Callable[[], str], label: str, own_lines: int = _OWN_LINES) -> Callable[[int], str]:
    """Returns the text by size: a short excerpt on one line, and a long one with its lists, tables and code.

    Most texts are never given room, so they are cleaned only when they are.
    """
    whole = functools.cache(lambda: clean(text()))
    flat = functools.cache(lambda: flatten(whole()))
    return lambda size: f"{label}:{quote(shorten(whole() if size >= own_lines else flat(), size))}"


def _last_steps(facts: Facts) -> Iterator[Offer]:
    """Offers the newest calls of a turn that has not ended."""
    calls = list(facts.conversation.steps)
    if not calls:
        return
    steps = list(dict.fromkeys(step(facts, call) for call in reversed(calls)))

    def newest(size: int) -> str:
        count = max(size // 100, 1)
        return f"Last steps (to {facts.cite(calls[-1].entry)}): " + "; ".join(reversed(steps[:count]))

    yield replace(
        offer("step", "conversation", calls[-1].entry, newest, size=100 * len(steps)), is_newest=True
    )
    for age, call in enumerate(reversed(calls)):
        result = call.result
        if not result or facts.runs.has(result.id) or not result.text.strip():
            continue
        went_wrong = result.outcome in ("failed", "not_run")
        is_news = result.outcome in ("ok", "unknown") and call.action.kind not in ("read", "change", "agent")
        if (went_wrong and age < 6) or (is_news and age < 3):
            output = Passage("step", result.id, bounded(result.text, 8000))
            label = f"Output of {subject(facts, call, 60)} ({facts.cite(result.id)})"
            yield _quoted(facts, output, label, (4 if went_wrong else 1.5) / (1 + age))


def ending(call: Call) -> str:
    """Returns how a call ended, in brackets. It is empty for one that simply ran."""
    outcome = _OUTCOMES.get(call.job_outcome or call.result.outcome, "") if call.result else "no result yet"
    return f" ({outcome})" if outcome else ""


def step(facts: Facts, call: Call) -> str:
    outcome = ending(call)
    verb = (
        "tried to change"
        if call.action.kind == "change" and outcome
        else _VERBS.get(call.action.kind, "called")
    )
    return f"{verb} {subject(facts, call, 90)}{outcome}"
