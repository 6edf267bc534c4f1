"""The user's words: the goal, the standing rules and the history of requests."""

import itertools
import re
from collections.abc import Iterator

from baton_ls.brief.facts.dialogue import Request
from baton_ls.brief.facts.excerpt import code, gist, inline, quote
from baton_ls.brief.model import Section
from baton_ls.brief.wording.offer import HELPFUL, KEPT, NEEDED, USEFUL, Form, Offer, Scene, offer
from baton_ls.brief.wording.remarks import proposal, quoted_reply

_LIVE = 3  # requests shown as the goal, beside the one that they follow from
_HISTORY = 60
_RECENT = 4  # earlier requests shown whatever they were, with their replies
_OLDER = 9  # and before those, requests that set a task
_QUESTION = re.compile(
    r"\W*(?:\w+\W+){0,2}?(?:why|what|how|where|are|is|isn't|do|does|did|any)\b[^.\n]*\?", re.I
)
_ONE_LINE = 500  # characters up to which a quotation loses its line breaks
_LONG_SESSION = 4  # from this many requests on, the first tells what the session is about even when finished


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
    requests, live = scene.facts.dialogue.requests, live_requests(scene)
    afterwords = _afterwords(requests)
    if opening := _opening(scene):
        label = "Background, from the session's first request"
        forms = _forms(opening, label, (KEPT, 300), (NEEDED + 5, 900), (HELPFUL, 2500))
        yield offer(f"u{opening.id}", "goal", opening.id, *forms)
    for request in live:
        sizes = [(KEPT, 300), (NEEDED, 1200), (USEFUL + 5, 4000)]
        label = "Request leading up to it" if request.reply else "Request earlier in the same turn"
        if request is live[-1] and request.finished:
            label = "Latest request, already answered"
        elif request is live[-1]:
            label, sizes = "Current request", [(KEPT, 700), (1, 2400), (USEFUL - 5, 6000), (HELPFUL, 16_000)]
        label += f" (no. {request.number})" if len(requests) > 1 else ""
        yield offer(f"u{request.id}", "goal", request.id, *_forms(request, label, *sizes))
    if afterwords:
        text = "Said in passing since, and answered: " + ", ".join(
            inline(each.text, 100) for each in afterwords[-3:]
        )
        yield offer(f"u{afterwords[-1].id}", "context", afterwords[-1].id, (NEEDED, text))
        if (reply := live[-1].reply) and scene.is_new(reply.id):
            yield quoted_reply(
                scene, reply, f"The agent's last reply to request {live[-1].number}:", NEEDED + 2
            )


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
    """One list in order. It stands under Done only when all of it is finished."""
    requests = scene.facts.dialogue.requests
    shown = {request.id for request in [*live_requests(scene), _opening(scene)] if request}
    shown |= {request.id for request in _afterwords(requests)}
    said = [each for each in requests[-_HISTORY:-3] if not each.is_chatter] + requests[-3:]
    earlier = [request for request in said if request.id not in shown]
    earlier = [*list(filter(_sets_a_task, earlier[:-_RECENT]))[-_OLDER:], *earlier[-_RECENT:]]
    proposed = proposal(scene)
    section: Section = "done" if all(request.finished for request in earlier) else "context"
    for age, request in zip(range(len(earlier) - 1, -1, -1), earlier, strict=True):
        state = "superseded" if _is_ended(scene, request) else "answered" if request.finished else ""
        label = f"Earlier request {request.number}" + (f", {state}" if state else "")
        rank = NEEDED + age if age < 3 else USEFUL + 3.0 * age
        forms = _forms(request, label, (rank, 500 if age < 3 else 240))
        if request.reply and request.reply is not proposed and scene.is_new(request.id) and age < _RECENT:
            reply = inline(gist(scene.facts.files.relative(request.reply.text)), 300 if age < 2 else 160)
            forms.append((rank + 18, f"{forms[0][1]} Reply: {reply}"))
        yield offer(f"u{request.id}", section, request.id, *forms)


def _afterwords(requests: list[Request]) -> list[Request]:
    """Chatter at the end that was answered. It must not hide the last real request."""
    chatter = list(itertools.takewhile(lambda each: each.is_chatter, reversed(requests[1:][-10:])))[::-1]
    return chatter if chatter and chatter[-1].finished and not any(each.answers for each in chatter) else []


def _sets_a_task(request: Request) -> bool:
    says_enough = len(request.text) > 30 or (request.led_to_changes and request.stands_alone)
    return says_enough and not _QUESTION.match(request.text)


def _opening(scene: Scene) -> Request | None:
    real = [request for request in scene.facts.dialogue.requests if request.stands_alone]
    if not real or real[0] in live_requests(scene) or scene.has_written("goal") or _is_ended(scene, real[0]):
        return None
    first = real[0]
    left_open = not first.finished or (first.reply and first.reply.text.rstrip().endswith("?"))
    return first if left_open or len(real) >= _LONG_SESSION else None


def _is_ended(scene: Scene, request: Request) -> bool:
    return request.taken_back or f"u{request.id}" in scene.brief.superseded


def _forms(request: Request, label: str, *sizes: tuple[float, int]) -> list[Form]:
    after = f"in answer to {inline(request.answers, 300)}" if request.answers else ""
    if request.attached:
        after += " with " + ", ".join(code(label, 100) for label in request.attached[:5]) + " attached"
    if request.withdrawn and not request.taken_back:
        after += f" (since taken back: {inline(' '.join(request.withdrawn), 200)})"
    pointer = f"[… the rest is in entry e{request.id}]"
    forms: list[Form] = []
    for rank, size in sizes:
        if size <= _ONE_LINE:
            words = " " + inline(request.text, size)
        else:
            words = quote(request.text, size, tail=size // 4, pointer=pointer)
        gap = "\n\n" if "\n" in words else " "
        forms.append((rank, f"{label}:{words}{gap}{after.strip()}".strip()))
    return forms
