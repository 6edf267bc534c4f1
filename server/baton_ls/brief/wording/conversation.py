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
from baton_ls.brief.facts.conversation import Call, Passage, Turn
from baton_ls.brief.wording.room import Offer, offer
from baton_ls.session.entries import ActionKind, Outcome

USER = "User"  # opens every item that quotes the user
_TYPED = 6000  # bytes; a longer message has been pasted, at least in part
_BLOCK = 500  # bytes of a code block that count as typed
_ASIDE = 200  # bytes; a shorter remark only announces the next call, unless it explains a failure
_ACCOUNT = 800  # a longer one is as much an account of the work as a reply is
_SHORT_ANSWER = 80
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
    """Oldest first."""
    turns = facts.conversation.turns
    # A request that nothing has followed yet does not make the turn before it old.
    newest = next((at for at in reversed(range(len(turns))) if turns[at].passages), 0)
    for at, turn in enumerate(turns):
        freshness = 1 / (1 + max(newest - at, 0)) ** 0.8
        following = turns[at + 1].request if at + 1 < len(turns) else None
        if turn.request:
            label = f"{USER} (e{turn.request.entry}{_notes(turn, turns[at - 1])})"
            # The first request sets the task, and the others rank by their order.
            rank = 1 if at == 1 else 1 / (1 + len(turns) - 1 - at) ** 0.8
            yield words(turn.request.entry, label, turn.request.text, rank)
        yield from _passages(facts, turn, freshness, following, is_newest=at == newest)
    yield from _last_steps(facts)
    if error := turns[-1].error:
        yield replace(
            offer(
                "step",
                "conversation",
                facts.last_id,
                f"The reply broke off with an error: {code(error, 200)}",
            ),
            is_newest=True,
        )


def words(entry_id: int, label: str, text: str, freshness: float) -> Offer:
    """The user's words keep their lines, and only pasted bulk loses its middle."""
    whole = functools.cache(lambda: clean(text))

    def worded(size: int) -> str:
        typed = whole() if size >= size_of(text) and size > _TYPED else without_bulk(whole(), _BLOCK)
        return f"{label}:{quote(shorten(typed, size, tail=0.5))}"

    key = f"words:{entry_id}:{zlib.crc32(text.encode(errors='replace')):x}"
    size = size_of(text) + _TYPED * ("```" in text)
    made = offer("words", "conversation", entry_id, worded, size=size, freshness=freshness, keys=(key,))
    return replace(made, is_pasted=size > _TYPED and size_of(without_bulk(text, _BLOCK)) > _TYPED)


def subject(facts: Facts, call: Call, size: int = 140) -> str:
    """What a call was aimed at: its files, its command, or else its tool."""
    action, files = call.action, facts.files
    if action.paths:
        return listed([files.shown(files.resolve(path)) for path in action.paths], 3)
    return command(facts, action.text, size) if action.text else code(call.tool, 60)


def command(facts: Facts, text: str, size: int = 140) -> str:
    """Without the `cd` to the workspace and the redirect that nearly every command has."""
    text = clean(text)
    for folder in (facts.workspace, f'"{facts.workspace}"'):
        for joiner in (" &&", ";", "\n"):
            text = text.removeprefix(f"cd {folder}{joiner}")
    return code(facts.files.relative(text).replace(" 2>&1", ""), size)


def _notes(turn: Turn, before: Turn) -> str:
    notes = ["sent mid-turn"] if before.is_running and not (before.stopped or before.error) else []
    notes += [f"attached {listed(turn.attached, 3)}"] if turn.attached else []
    if not turn.reply and (turn.stopped or turn.error):
        notes.append("then interrupted" if turn.stopped else "then an error ended the turn")
    return "".join(f", {note}" for note in notes)


def _passages(
    facts: Facts, turn: Turn, freshness: float, following: Passage | None, *, is_newest: bool
) -> Iterator[Offer]:
    said = [each for each in turn.passages if each.kind in ("reply", "remark")]
    last = said[-1] if said else None
    remarks = _weighty_remarks(said[:-1], is_open=is_newest and not turn.reply)
    for passage in turn.passages:
        if passage.kind == "words":
            yield _answer(facts, passage, freshness)
            continue
        if passage is last:
            # A short answer means little without the words that it answers.
            is_answered_briefly = following and size_of(following.text) < _SHORT_ANSWER
            worth = min(freshness * 2, 1) if is_answered_briefly else freshness
        elif passage.kind == "remark":
            worth = freshness * remarks.get(passage.entry, 0)
        else:
            worth = freshness * _worth(facts, passage, turn, is_newest)
        waits = passage.call is not None and passage.call is facts.conversation.asked
        if worth:
            worth = max(worth, _PLAN_IN_FORCE) if passage is facts.conversation.plan else worth
            made = _quoted(facts, passage, _label(facts, passage, waits), worth)
            yield replace(made, is_newest=waits or (is_newest and passage is last))


def _weighty_remarks(said: list[Passage], *, is_open: bool) -> dict[int, float]:
    """The worth of a turn's few best remarks, by entry. Most remarks only announce the next call."""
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


def _worth(facts: Facts, passage: Passage, turn: Turn, is_newest: bool) -> float:
    """Beside others of its turn. What the log has since overtaken is worth little or nothing."""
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
    label = f"{USER} (e{passage.entry})"
    if passage.call:
        label += (
            f" refused {'the plan' if passage.call.action.kind == 'plan' else subject(facts, passage.call)}"
        )
    elif passage.about:
        label += f", asked {inline(passage.about, 400)}"
    if not passage.text:
        return offer("words", "conversation", passage.entry, label, freshness=freshness)
    return words(passage.entry, label, passage.text, freshness)


def _label(facts: Facts, passage: Passage, waits: bool) -> str:
    at, about = f"e{passage.entry}", passage.about
    match passage.kind:
        case "plan":
            if passage is not facts.conversation.plan:
                return f"An earlier plan ({at})"
            outcome = passage.call.result.outcome if passage.call and passage.call.result else None
            state = "approved" if outcome == "ok" else "waiting for approval" if waits else "not approved"
            # Some agents take the answer as an ordinary message, and then only its words tell.
            return f"Plan ({at})" if outcome == "unknown" else f"Plan ({at}, {state})"
        case "question":
            return f"Agent ({at}) asks, and waits for the answer"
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
            return f"Agent ({at}), as it ended the task with {code(passage.call.tool, 60)}"
        case "attachment":
            return f"Attached {code(about, 80)} ({at})"
        case "summary":
            return f"The agent's own summary at that point ({at})"
        case _:
            return f"Agent ({at}{'' if passage.kind == 'reply' else ', while working'})"


def _quoted(facts: Facts, passage: Passage, label: str, freshness: float) -> Offer:
    text = excerpts(lambda: facts.files.relative(passage.text), label)
    return offer(
        passage.kind, "conversation", passage.entry, text, size=size_of(passage.text), freshness=freshness
    )


def excerpts(text: Callable[[], str], label: str) -> Callable[[int], str]:
    """Others' words stand on one line. Most are never given room, so they are cleaned only when they are."""
    flat = functools.cache(lambda: flatten(clean(text())))
    return lambda size: f"{label}:{quote(shorten(flat(), size))}"


def _last_steps(facts: Facts) -> Iterator[Offer]:
    """Of a turn that has not ended."""
    calls = list(facts.conversation.steps)
    if not calls:
        return
    steps = list(dict.fromkeys(_step(facts, call) for call in reversed(calls)))

    def newest(size: int) -> str:
        count = max(size // 100, 1)
        return f"Last steps (to e{calls[-1].entry}): " + "; ".join(reversed(steps[:count]))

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
            label = f"Output of {subject(facts, call, 60)} (e{result.id})"
            yield _quoted(facts, output, label, (4 if went_wrong else 1.5) / (1 + age))


def _step(facts: Facts, call: Call) -> str:
    outcome = _OUTCOMES.get(call.result.outcome, "") if call.result else "no result yet"
    verb = (
        "tried to change"
        if call.action.kind == "change" and outcome
        else _VERBS.get(call.action.kind, "called")
    )
    return f"{verb} {subject(facts, call, 90)}{f' ({outcome})' if outcome else ''}"
