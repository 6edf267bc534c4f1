"""The user's words: the goal, the standing rules and the history of requests."""

from collections.abc import Iterator

from baton_ls.brief.facts.dialogue import Request
from baton_ls.brief.facts.excerpt import code, inline, quote
from baton_ls.brief.model import Section
from baton_ls.brief.wording.offer import HELPFUL, KEPT, NEEDED, USEFUL, Form, Offer, Scene, offer

_LIVE = 3  # requests shown as the goal, beside the one that they follow from
_HISTORY = 60
_LONG_SESSION = 4  # from this many requests on, the first tells what the session is about even when finished


def live_requests(scene: Scene) -> list[Request]:
    """The newest request, after those that it steers or goes on from. Oldest first."""
    requests = scene.facts.dialogue.requests
    live = requests[-1:]
    for earlier in reversed(requests[-_HISTORY:-1]):
        if earlier.reply and any(request.stands_alone for request in live):
            break
        if not (earlier.is_small_talk or earlier.taken_back or f"u{earlier.id}" in scene.brief.superseded):
            live.insert(0, earlier)
    return live if len(live) <= _LIVE + 1 else [live[0], *live[-_LIVE:]]


def goal(scene: Scene) -> Iterator[Offer]:
    requests, live = scene.facts.dialogue.requests, live_requests(scene)
    if opening := _opening(scene):
        label = "Background, from the session's first request"
        forms = _forms(opening, label, (KEPT, 300), (NEEDED + 5, 900), (HELPFUL, 2500))
        yield offer(f"u{opening.id}", "goal", opening.id, *forms)
    for request in live:
        if request is requests[-1]:
            label = "Latest request, already answered" if request.finished else "Current request"
            sizes = [(KEPT, 700), (1, 2400), (USEFUL - 5, 6000), (HELPFUL, 16_000)]
        else:
            label = "Leading up to it" if request.reply else "Asked earlier in the same turn"
            sizes = [(KEPT, 300), (NEEDED, 1200), (USEFUL + 5, 4000)]
        number = f" (request {request.number})" if len(requests) > 1 else ""
        if request is requests[-1] and number:
            number = f" (number {request.number})"
        yield offer(f"u{request.id}", "goal", request.id, *_forms(request, label + number, *sizes))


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
    requests = scene.facts.dialogue.requests
    shown = {request.id for request in [*live_requests(scene), _opening(scene)] if request}
    earlier = [
        r for r in requests[-_HISTORY:] if r.id not in shown and (not r.is_small_talk or r in requests[-3:])
    ]
    for age, request in zip(range(len(earlier) - 1, -1, -1), earlier, strict=True):
        ended = request.taken_back or f"u{request.id}" in scene.brief.superseded
        state = "since superseded" if ended else "" if request.finished else _unfinished(request)
        label = f"Request {request.number}" + (f", {state}" if state else "")
        rank = NEEDED + age if age < 3 else USEFUL + 2.0 * age
        forms = _forms(request, label, (rank, 500 if age < 3 else 240))
        if request.reply and scene.is_new(request.id):
            reply = inline(scene.facts.files.relative(request.reply.text), 400 if age < 2 else 180)
            forms.append(
                (
                    rank + 22,
                    f"{forms[0][1]}\n\nReply: {reply}"
                    if "\n" in forms[0][1]
                    else f"{forms[0][1]} Reply: {reply}",
                )
            )
        section: Section = "context" if state else "done"
        yield offer(
            f"u{request.id}", section, request.id, *forms, said=(request.text,) * (len(request.text) > 20)
        )


def _opening(scene: Scene) -> Request | None:
    real = [request for request in scene.facts.dialogue.requests if request.stands_alone]
    if not real or real[0] in live_requests(scene) or scene.has_written("goal"):
        return None
    first = real[0]
    if first.taken_back and len(real) < _LONG_SESSION or f"u{first.id}" in scene.brief.superseded:
        return None
    left_open = not first.finished or (first.reply and first.reply.text.rstrip().endswith("?"))
    return first if left_open or len(real) >= _LONG_SESSION else None


def _unfinished(request: Request) -> str:
    return "left unfinished" if request.reply else "followed at once by the next"


def _forms(request: Request, label: str, *sizes: tuple[float, int]) -> list[Form]:
    after = f"in answer to {inline(request.answers, 300)}" if request.answers else ""
    if request.attached:
        after += " with " + ", ".join(code(label, 100) for label in request.attached[:5]) + " attached"
    forms: list[Form] = []
    for rank, size in sizes:
        pointer = f"[… the rest is in entry e{request.id}]" if size > 500 else "[…]"
        words = quote(request.text, size, tail=size // 4 * (size > 500), pointer=pointer)
        if size <= 500:
            words = " " + inline(request.text, size)
        text = f"{label}:{words}" + ("\n\n" if "\n" in words else " ") + after.strip()
        forms.append((rank, text.strip()))
        if len(request.text) <= size and (size > 500 or "\n" not in request.text):
            break
    return forms
