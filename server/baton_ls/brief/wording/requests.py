"""The user's words: the goal, the standing rules and the history of requests."""

import itertools
import re
from collections.abc import Iterator

from baton_ls.brief.facts.dialogue import Request, question_in
from baton_ls.brief.facts.excerpt import code, inline, quote
from baton_ls.brief.facts.replies import outcome
from baton_ls.brief.model import Section
from baton_ls.brief.wording.offer import HELPFUL, KEPT, NEEDED, SPARE, USEFUL, Form, Offer, Scene, offer
from baton_ls.brief.wording.remarks import last_answered

_LIVE = 3  # requests shown as the goal, beside the one that they follow from
_HISTORY = 60
_RECENT = 3  # earlier requests shown whatever they were, with their replies
_OLDER = 6  # and before those, requests that set a task
_STATEMENTS = 16  # and short ones that tell the agent something
_REACTION = re.compile(
    r"\W*(?:no|nope|yes|yeah|wait|it|that|this|why|what|how|i (?:think|see|mean|said))\b", re.I
)
_QUESTION = re.compile(
    r"\W*(?:\w+\W+){0,2}?(?:why|what|how|where|are|is|isn't|do|does|did|any)\b[^.\n]*\?", re.I
)
_PROSE = re.compile(r"|(?!.*(?:  |\t|[{}|=]))(?:[-*] |\d+\. )?[^\W\d].{5,}[\w.!?。？！)`]")
_PASTE = re.compile(r"\n(?:---|```|<\w+>)")
_ONE_LINE = 500  # characters up to which a quotation loses its line breaks
_LONG_SESSION = 3  # from this many requests on, the first tells what the session is about even when finished


def live_requests(scene: Scene) -> list[Request]:
    """The newest request that matters, after those that it steers or goes on from. Oldest first."""
    requests = scene.facts.dialogue.requests
    requests = requests[-_HISTORY : len(requests) - len(_afterwords(requests))]
    live = requests[-1:]
    for earlier in reversed(requests[:-1]):
        if (earlier.reply or live[-1].finished) and any(request.stands_alone for request in live):
            break
        if not (earlier.is_small_talk or _is_ended(scene, earlier)):
            live.insert(0, earlier)
    return live if len(live) <= _LIVE + 1 else [live[0], *live[-_LIVE:]]


def goal(scene: Scene) -> Iterator[Offer]:
    requests, live, opening = scene.facts.dialogue.requests, live_requests(scene), _opening(scene)
    for at, request in enumerate([opening, *live] if opening else live):
        label, sizes = "The user then said" if at else "The user asked", [(KEPT, 300), (NEEDED, 1200)]
        if request is live[-1] and request.finished:
            label = "The user last asked, and was answered"
            sizes += [(USEFUL + 5, 2400), (SPARE, 6000)]
        elif request is live[-1]:
            label = "The user now asks" if request.number > 1 else "The user asks"
            sizes = [(KEPT, 700), (1, 2400), (USEFUL - 5, 6000), (HELPFUL, 16_000)]
        elif request is opening:
            label = "The work began with this"
            sizes = [(KEPT, 300), (NEEDED + 5, 900), (HELPFUL, 2000), (SPARE + 10, 6000)]
        elif not scene.facts.dialogue.closing:
            sizes.append((USEFUL + 5, 4000))
        label += f" (request {request.number})" if len(requests) > 1 else ""
        yield offer(f"u{request.id}", "goal", request.id, *_forms(request, label, *sizes))
    if afterwords := _afterwords(requests):
        said = ", ".join(inline(each.text, 100) for each in afterwords[-3:])
        text = f"Said in passing since, and answered: {said}"
        yield offer(f"u{afterwords[-1].id}", "context", afterwords[-1].id, (NEEDED, text))


def rules(scene: Scene) -> Iterator[Offer]:
    dialogue, superseded = scene.facts.dialogue, scene.brief.superseded
    for rule in dialogue.rules.values():
        request, name = rule.request, f"r{rule.request.id}n{rule.index}"
        if f"u{request.id}" not in superseded:
            number = f" (request {request.number})" if len(dialogue.requests) > 1 else ""
            text = inline(rule.text, 400) + number
            yield offer(name, "constraints", request.id, (KEPT, text), said=(rule.text.rstrip(".!"),))
    for age, call in enumerate(reversed(scene.facts.answers)):
        text = f"Asked {inline(call.subject, 200)}, the user answered: {inline(call.detail, 400)}"
        yield offer(f"a{call.id}n{age}", "context", call.id, (NEEDED + 5 * age, text))


def history(scene: Scene) -> Iterator[Offer]:
    """One list in order. It stands under Done only when all of it was carried out."""
    requests = scene.facts.dialogue.requests
    shown = {request.id for request in [*live_requests(scene), _opening(scene)] if request}
    shown |= {request.id for request in _afterwords(requests)}
    said = [each for each in requests[-_HISTORY:-3] if not each.is_chatter] + requests[-3:]
    newest = {request.text: request for request in said}  # of those that were sent again
    earlier = [request for request in said if request.id not in shown and newest[request.text] is request]
    # What is short and asks nothing costs little, and may be a rule in words that were not recognised.
    older = [*list(filter(_sets_a_task, earlier[:-_RECENT]))[-_OLDER:], *earlier[-_RECENT:]]
    told = [each for each in earlier if each not in older and _is_statement(each)][-_STATEMENTS:]
    earlier = sorted(older + told, key=lambda request: request.id)
    quoted = last_answered(scene)
    section: Section = "done" if all(each.finished and each.led_to_changes for each in earlier) else "context"
    for age, request in zip(range(len(earlier) - 1, -1, -1), earlier, strict=True):
        state = "superseded" if _is_ended(scene, request) else "answered" if request.finished else ""
        label = f"Request {request.number}" + (f", {state}" if state else "")
        rank = NEEDED + age if age < _RECENT else USEFUL + (20 + age if request in told else 3.0 * age)
        forms = _forms(request, label, (rank, 500 if age < 2 else 240))
        if request.reply and request is not quoted and scene.is_new(request.id) and age < _RECENT:
            reply = outcome(scene.facts.files.relative(request.reply.text))
            forms += [(rank + 18, f"{forms[0][1]} The agent: {inline(reply, 300)}")] if reply else []
        yield offer(f"u{request.id}", section, request.id, *forms)


def _afterwords(requests: list[Request]) -> list[Request]:
    """Chatter at the end that was answered. It must not hide the last real request."""
    chatter = list(itertools.takewhile(lambda each: each.is_chatter, reversed(requests[1:][-10:])))[::-1]
    return chatter if chatter and chatter[-1].finished and not any(each.answers for each in chatter) else []


def _sets_a_task(request: Request) -> bool:
    says_enough = request.stands_alone and (request.led_to_changes or request.size > 80)
    return says_enough and not _QUESTION.match(request.text)


def _is_statement(request: Request) -> bool:
    is_reaction = request.answers or _REACTION.match(request.text)
    return request.stands_alone and request.size < 240 and "?" not in request.text and not is_reaction


def _opening(scene: Scene) -> Request | None:
    """The request that set the session's task, past a greeting or a look around before the long one."""
    real = [each for each in scene.facts.dialogue.requests if each.stands_alone and not each.is_chatter]
    if (
        len(real) > 1
        and not real[0].led_to_changes
        and real[0].reply
        and real[1].size > 8 * real[0].size + 400
    ):
        del real[0]
    if not real or real[0] in live_requests(scene) or scene.has_written("goal") or _is_ended(scene, real[0]):
        return None
    first = real[0]
    if first.size < 40 and first.text.endswith("?") and not first.led_to_changes:
        return None  # the session drifted into its work
    left_open = not first.finished or (first.reply and question_in(first.reply.text))
    return first if left_open or not first.led_to_changes or len(real) >= _LONG_SESSION else None


def _is_ended(scene: Scene, request: Request) -> bool:
    return request.taken_back or f"u{request.id}" in scene.brief.superseded


def _forms(request: Request, label: str, *sizes: tuple[float, int]) -> list[Form]:
    after = f"in answer to {inline(request.answers, 300)}" if request.answers else ""
    if request.attached:
        after += " with " + ", ".join(code(label, 100) for label in request.attached[:5]) + " attached"
    text = request.text
    for rule in [] if request.taken_back else request.withdrawn:
        text = text.replace(rule, f"{rule} [since taken back]")
    pointer = f"[… the rest is in entry e{request.id}]"
    forms: list[Form] = []
    for rank, size in sizes:
        if size <= _ONE_LINE:
            tail, pasted = _typed_ending(text, size // 2), _PASTE.search(text, 100, size)
            words = " " + inline(text, min(size, pasted.start() + tail) if pasted else size, tail=tail)
        else:
            words = quote(text, size, tail=_typed_ending(text, size // 3), pointer=pointer)
        gap = "\n\n" if "\n" in words else " "
        forms.append((rank, f"{label}:{words}{gap}{after.strip()}".strip()))
    return forms


def _typed_ending(text: str, limit: int) -> int:
    """The length of the last lines that read as prose. The point often follows what was pasted."""
    lines = itertools.takewhile(_PROSE.fullmatch, reversed(text[-limit:].split("\n")[1:]))
    return sum(len(line) + 1 for line in lines)
