"""Where the work stands now: the task, the state of the newest turn, and what comes next."""

from collections.abc import Iterator
from itertools import pairwise

from baton_ls.brief.excerpt import clean, code, flatten, inline, listed, quote, shorten, size_of
from baton_ls.brief.facts import Facts
from baton_ls.brief.facts.checks import is_check
from baton_ls.brief.facts.conversation import Call, LoggedTurn, Passage
from baton_ls.brief.wording.conversation import BARE_ANSWER, SHORT_ANSWER, command, ending, step, subject
from baton_ls.brief.wording.room import Offer, offer

_EXCERPT = 500  # bytes; the conversation has the rest
_ONE_SCREEN = 8000  # bytes; in a shorter document the conversation itself is in view, so less is repeated
_PAUSE = 4 * 3600  # seconds after which a request begins another piece of work
_LEAST_EFFECT, _EFFECT = 70, 200  # bytes of one command


def present(facts: Facts, budget: int) -> Iterator[Offer]:
    """Yields the items of Goal, In Progress and Next Steps, for a document of so many bytes."""
    is_short = budget < _ONE_SCREEN
    width = budget // 60 if is_short else min(budget // 50, _EXCERPT)
    yield from _next_steps(facts, width)
    yield from _goal(facts, width, is_short=is_short)
    yield from _in_progress(facts, 0 if is_short else width)


def _goal(facts: Facts, width: int, *, is_short: bool) -> Iterator[Offer]:
    """Yields the standing goal, the requests that set the work, and the newest with what it answers."""
    if standing := facts.goal:
        text = f"Standing goal ({facts.cite(standing.id)}):{quote(shorten(clean(standing.text), 1600))}"
        yield offer("guide", "goal", standing.id, text, keys=(f"goal:{standing.id}",))
    talk = facts.conversation
    start = max((at for at, turn in enumerate(talk.turns) if turn.starts_afresh), default=0)
    asked = [turn.request for turn in talk.turns[start:] if turn.request and turn.request.text]
    if not asked:
        return
    telling = [request for request in asked if size_of(request.text) >= BARE_ANSWER] or asked[:1]
    began = _start_of_piece(facts)
    opening = next((each for each in asked if each.entry >= began), asked[-1])
    # A short message says little, so the nearest one that says more goes with it.
    nearest = next((each for each in telling if each.entry >= began), telling[-1])
    labels = {nearest.entry: "Then"}
    if not is_short:
        unanswered = talk.open_requests()
        labels |= {each.entry: "Then" for each in [telling[-1], *unanswered[:1], *unanswered[-2:]]}
        labels[asked[0].entry] = "First request"
    labels |= {entry: "Earlier" for entry in labels if labels[entry] == "Then" and entry < opening.entry}
    labels[opening.entry] = "This piece of work began with"
    labels[asked[-1].entry] = "Newest request" if asked[1:] else "The request"
    for request in (each for each in asked if each.entry in labels):
        later = talk.requests_since(request.entry)
        note = f"; {later} later messages outrank it" * (later > 1 and not is_short)
        size = width // 2 if labels[request.entry] == "First request" else width
        text = (
            f"{labels[request.entry]} ({facts.cite(request.entry)}{note}): {_excerpt(facts, request, size)}"
        )
        before = talk.turns[-later - 2] if request is asked[-1] and not is_short else LoggedTurn()
        text += _follows(facts, before, width) if size_of(request.text) < SHORT_ANSWER else ""
        yield offer("request", "goal", request.entry, text)


def _follows(facts: Facts, before: LoggedTurn, width: int) -> str:
    """Returns a line with what a short request answers: the start of a plan, or the end of a reply."""
    plan, word = facts.conversation.plan, _last_word(before)
    if plan and any(each is plan for each in before.passages) and plan.entry >= (word or plan).entry:
        return f"\nIt follows the agent's plan ({facts.cite(plan.entry)}): {_opening(plan, width)}"
    if word:
        return f"\nIt follows the agent's words ({facts.cite(word.entry)}): {_ending(facts, word, width)}"
    return ""


def _in_progress(facts: Facts, width: int) -> Iterator[Offer]:
    """Offers how the newest turn stands, the agent's latest word, its newest ticket and last edit."""
    talk = facts.conversation
    turn, requests = talk.turns[-1], talk.open_requests()
    start = requests[0].entry if requests else turn.request.entry if turn.request else 0
    if status := _status(facts, turn):
        yield offer("guide", "in_progress", facts.last_id, status, keys=(f"status:{start}",))
    word = next(filter(None, map(_last_word, reversed(talk.turns))), None)
    if word and word.entry > start and width:
        label = "The agent's latest word" if status else "No request is open. The agent's last reply"
        text = f"{label} ({facts.cite(word.entry)}): {_excerpt(facts, word, width)}"
        yield offer("latest", "in_progress", word.entry, text)
    since = (each for turn in talk.turns[-len(requests) :] for each in turn.passages) if requests else ()
    for ticket in [each for each in since if each.kind == "ticket"][-1:]:
        if ticket.call and width:
            text = f"Last looked up ({facts.cite(ticket.entry)}), with {subject(facts, ticket.call, 80)}"
            yield offer("latest", "in_progress", ticket.entry, f"{text}: {_opening(ticket, width // 2)}")
    changed = max(facts.files.known.values(), key=lambda file: file.changed, default=None)
    is_last_step = bool(talk.steps) and talk.steps[-1].action.kind == "change" and not ending(talk.steps[-1])
    if changed and changed.changed > start and not turn.reply and not is_last_step:
        text = f"Last edit ({facts.cite(changed.changed)}): {code(facts.files.shown(changed.path))}"
        yield offer("latest", "in_progress", changed.changed, text, keys=(f"edit:{changed.changed}",))


def effects(facts: Facts, calls: list[Call], room: int) -> Iterator[Offer]:
    """Yields the steps of an unfinished turn that may have had an effect.

    `room` is the most bytes to take.
    """
    ran = [call for call in calls if not (call.result and call.result.outcome in ("refused", "not_run"))]
    last_of = {(call.tool, call.action.text, *call.arguments): call for call in ran}
    steps = list(last_of.values())

    def text(size: int) -> str:
        size = min(size, room)
        # A check is the least likely to do harm when it is run twice, and a script cannot be shown whole.
        by_risk = sorted(
            steps, key=lambda call: (is_check(call.action.text), len(call.action.text) > _EFFECT, -call.entry)
        )
        shown = sorted(by_risk[: max(size // _LEAST_EFFECT, 1)], key=lambda call: call.entry)
        width = min(max(size // len(shown), _LEAST_EFFECT), _EFFECT)
        lines = [f"- {_effect(facts, call, width)}{ending(call)}" for call in shown]
        if more := len(steps) - len(shown):
            span = f"{facts.cite(steps[0].entry)} to {facts.cite(steps[-1].entry)}"
            lines.append(
                f"- and {more} more that did not fit: recall {span} before you run one that is not listed"
            )
        return "\n".join(
            ["Already run since the last finished turn. Check before you run one of these again:", *lines]
        )

    if steps and not facts.conversation.turns[-1].reply:
        yield offer("effects", "context", steps[0].entry, text, size=min(_EFFECT * len(steps), room))


def _next_steps(facts: Facts, width: int) -> Iterator[Offer]:
    """Yields what the log's structure shows to be open."""
    talk = facts.conversation
    turn, requests = talk.turns[-1], talk.open_requests()
    steps: list[tuple[int, str]] = []
    if asked := talk.asked:
        what = "approve the plan" if asked.action.kind == "plan" else "answer the question"
        steps.append((asked.entry, f"Wait for the user to {what} of {facts.cite(asked.entry)}."))
    elif requests:
        entries = " and ".join(facts.cite(each.entry) for each in requests[:1] + requests[1:][-1:])
        if turn.stopped:
            text = f"The user interrupted the work on {entries}: ask whether to finish it."
        elif talk.steps:
            text = f"Finish the request ({entries}) from its last step ({facts.cite(talk.steps[-1].entry)})."
        elif _has_begun(facts):
            text = f"Finish the request ({entries})."
        else:
            text = f"Carry out the request ({entries}). No step of it has run."
        steps.append((requests[-1].entry, text))
    failed = (call.result.id for call in talk.steps if call.result and call.result.outcome == "failed")
    failed_last = 0 if turn.reply else max(failed, default=0)
    for run in facts.runs.failures[-1:]:
        # After a later failure, this one may only be a symptom.
        if not talk.requests_since(run.entry) and not asked and run.entry >= failed_last:
            verb = "Rerun" if facts.files.last_change > run.entry else "Settle the errors of"
            steps.append((run.entry, f"{verb} {command(facts, run.command, _LEAST_EFFECT)}."))
    started = [each.receipt for each in facts.background.values() if not talk.requests_since(each.receipt.id)]
    if started and not requests and not asked:
        jobs = listed([each.job for each in started], 3)
        steps.append(
            (started[-1].id, f"Find out how the background work ended ({jobs}), and go on from there.")
        )
    if requests and not asked and (task := _next_task(facts)):
        steps.append((facts.todo()[1], task))
    if (reply := turn.reply) and not steps:
        text = f"Nothing that the user asked for is open since the last reply ({facts.cite(reply.entry)})"
        # In Progress has a shorter reply whole.
        text += (
            f", which ended: {_ending(facts, reply, width // 2)}"
            if size_of(reply.text) > width > 200
            else "."
        )
        yield offer("request", "next", reply.entry, text, keys=(f"step:{reply.entry}",))
    for source, text in steps:
        yield offer("guide", "next", source, text, keys=(f"step:{source}",))


def _start_of_piece(facts: Facts) -> int:
    """Returns the entry from which this piece of work runs. It begins after a long pause or a commit."""
    turns = [turn for turn in facts.conversation.turns if turn.request]
    pairs = pairwise(turns)
    paused = [b.request.entry for a, b in pairs if b.request and a.time and b.time - a.time > _PAUSE]
    newest = turns[-1].request.entry if turns[-1].request else 0
    after = max([0, *paused, *(commit.entry for commit in facts.git.commits if commit.entry < newest)])
    start = 0
    for before, turn in pairwise(facts.conversation.turns):
        if turn.request and not before.takes_steering:  # a message in mid-turn belongs to the work under way
            start = turn.request.entry
        if turn.request and turn.request.entry >= after:
            break
    return start


def _status(facts: Facts, turn: LoggedTurn) -> str:
    talk = facts.conversation
    if asked := talk.asked:
        what = "approval of its plan" if asked.action.kind == "plan" else "an answer to its question"
        return f"The agent waits for {what} ({facts.cite(asked.entry)}): {inline(asked.action.text, 200)}"
    if turn.reply or not (turn.request or talk.steps or turn.error):
        return ""
    if turn.error:
        text = f"The turn was cut off by the error {code(turn.error, 160)}, and is unfinished."
    elif turn.stopped:
        text = "The user interrupted the turn, and it is unfinished."
    else:
        text = "The turn is unfinished." if _has_begun(facts) else "The agent has not begun on the request."
    text += f" Its last step {step(facts, talk.steps[-1])}." if talk.steps else ""
    return text + (f" {task}" if (task := _next_task(facts)) else "")


def _has_begun(facts: Facts) -> bool:
    """Returns whether work on the newest request may have begun.

    A handoff since then may have left steps out.
    """
    talk, turn = facts.conversation, facts.conversation.turns[-1]
    asked = turn.request.entry if turn.request else 0
    return bool(talk.steps or turn.passages) or any(note.id > asked for note in talk.handoffs)


def _next_task(facts: Facts) -> str:
    """Returns a sentence with the first open task. It is dated, since agents let their lists fall behind."""
    tasks, set_at = facts.todo()
    tasks = [task for task in tasks if task.status in ("in_progress", "pending")]
    if not tasks or facts.conversation.requests_since(set_at):
        return ""
    task = min(tasks, key=lambda task: task.status != "in_progress")
    return f"The to-do list, as set at {facts.cite(set_at)}, had next: {inline(task.text, 200)}"


def _last_word(turn: LoggedTurn) -> Passage | None:
    return next((each for each in reversed(turn.passages) if each.kind in ("reply", "remark")), None)


def _excerpt(facts: Facts, said: Passage, size: int) -> str:
    return inline(facts.files.relative(said.text), max(size, SHORT_ANSWER))


def _opening(said: Passage, size: int) -> str:
    """Returns the start of a ticket or a plan, where it states its subject."""
    return inline(shorten(flatten(clean(said.text)), size, tail=0), _EXCERPT)


def _ending(facts: Facts, said: Passage, size: int) -> str:
    """Returns the end of a reply, where it asks its question or makes its offer."""
    text = flatten(clean(facts.files.relative(said.text)))
    return inline(shorten(text, size, tail=1), _EXCERPT)


def _effect(facts: Facts, call: Call, size: int) -> str:
    if call.action.kind == "agent":
        return f"a sub-agent on {inline(call.action.text, size)}"
    return (
        subject(facts, call, size) if call.action.text else code(" ".join([call.tool, *call.arguments]), size)
    )
