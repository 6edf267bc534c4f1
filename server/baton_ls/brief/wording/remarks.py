"""The agent's own words, always quoted: where it left off, what it found, and what it chose and why."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

from baton_ls.brief.facts.dialogue import Remark, question_in
from baton_ls.brief.facts.excerpt import FIRST_PERSON, code, gist, inline, quote, statements
from baton_ls.brief.wording.offer import HELPFUL, NEEDED, USEFUL, Offer, Scene, hashed, offer

_FINDINGS = 12
_DECISIONS = 8
_ASKED = 60  # requests
_TYPED = 1200  # characters; a longer message is mostly pasted
_REASONS = (" because ", " since ", " so ", " to avoid ", " to prevent ")
_NARRATION = re.compile(
    r"\W*(?:(?:now|so),? )?(?:let me|let's|i'll|i will|i need|i'm \w+ing|i should|i want|i apolog"
    r"|i have a|next"
    r"|first|if )",
    re.I,
)
_FINDING = re.compile(
    r"\b(?:(?:issue|problem|bug|cause|reason|culprit|error|failure|difference)s? (?:here )?(?:is|was|are"
    r"|comes?)"
    r"(?! (?:now |already )?(?:fixed|resolved|gone|clear))"
    r"|root cause|caused by|turns out|found that|because|which means|that's why|this means|confirm(?:s"
    r"|ed) that"
    r"|pre-?existing|unrelated to|(?:does|do|is|are)(?: not|n't) (?:exist|support|export|have|handle"
    r"|accept|use)"
    r"|only (?:exists|works|supports|runs)|is (?:defined|missing|ignored)|requires|expects)",
    re.IGNORECASE,
)
_CONCRETE = re.compile(r"[`/_\d]|\w\.\w|[a-z][A-Z]|\b[A-Z]{2}|(?:\S+ ){14}")  # names something, or explains
# With no subject, only a verb that reports: "Use X because" may be one option among several.
_DECISION = re.compile(
    r"(?:(?:I|we)(?:'ll| will|'m going to|'m|'ve| have)? |let me |let's |(?=\w+(?:ed|ing) |chose"
    r"|kept))(?:just )?"
    r"(?P<what>(?:decided|chose|opted|go(?:ing)? with|switch(?:ed|ing)?|us(?:e|ed|ing)|keep(?:ing)?|kept"
    r"|leav(?:e|ing)|left|skip(?:ped|ping)?|stor(?:e|ed|ing)|mov(?:e|ed)|put|pick(?:ed)?)\b.{5,160}?)"
    r",? (?:(?:because|since) (?P<why>.{10,300})|(?P<aim>(?:so that|so it|so the|to avoid"
    r"|to prevent) .{8,300}))",
    re.IGNORECASE,
)


def left_off(scene: Scene) -> Iterator[Offer]:
    dialogue, relative = scene.facts.dialogue, scene.facts.files.relative
    if closing := dialogue.closing:
        if scene.is_new(closing.id) and len(closing.text) > 12:
            yield quoted_reply(scene, closing, "The agent's last reply:", NEEDED + 2)
        return
    if latest := _latest(scene):
        *before, last = (relative(each.text) for each in latest)
        learned = [each for text in before for each in statements(text) if _is_report(each)]
        sizes = [(NEEDED + 1, gist(last), 500), (USEFUL, " … ".join([*learned[-3:], gist(last)]), 1500)]
        forms = [(rank, f"The agent's last words: {inline(text, size)}") for rank, text, size in sizes]
        yield offer(f"w{latest[-1].id}r", "in_progress", latest[-1].id, *forms)
    if reply := proposal(scene):
        label = f"The agent's proposal, which request {reply.request + 1} answers:"
        yield quoted_reply(scene, reply, label, USEFUL - 12 + min((scene.facts.last_id - reply.id) / 4, 40))


def proposal(scene: Scene) -> Remark | None:
    """The reply that the open turn answers. "Go ahead" and "no, the other way" mean little without it."""
    dialogue = scene.facts.dialogue
    reply = next((each.reply for each in reversed(dialogue.requests) if each.reply), None)
    is_answered = reply and reply.request < len(dialogue.requests) and scene.is_new(reply.id)
    return reply if reply and is_answered and len(reply.text) > 400 and question_in(reply.text) else None


def quoted_reply(scene: Scene, remark: Remark, label: str, rank: float) -> Offer:
    text = scene.facts.files.relative(remark.text)
    sizes = [(rank, 500), (rank + 12, 1400), (rank + 35, 3500)]
    forms = [(each, label + quote(text, size, tail=size // 4)) for each, size in sizes]
    return offer(f"w{remark.id}r", "context", remark.id, *forms)


def findings(scene: Scene) -> Iterator[Offer]:
    """Early guesses are often wrong, so of each earlier request only the last findings are kept."""
    dialogue = scene.facts.dialogue
    quoted = {remark.id for remark in [*_latest(scene), dialogue.closing] if remark}
    found: list[Offer] = []
    counts: Counter[int] = Counter()
    for remark, said in _said(scene):
        behind = len(dialogue.requests) - remark.request
        noted = [
            each for each in said if _FINDING.search(each) and _is_report(each) and _CONCRETE.search(each)
        ]
        noted = [each for each in noted if not _DECISION.fullmatch(each)]
        if not noted or remark.id in quoted or counts[remark.request] >= (2 if behind else 6):
            continue
        counts[remark.request] += 1
        when = f" during request {remark.request}" if behind and remark.request else ""
        text = f"Found{when}: {inline(' '.join(noted[:2]), 450)}"
        rank = USEFUL - 2 + 3 * len(found) + 3 * min(behind, 8)
        found.append(offer(f"o{remark.id}", "context", remark.id, (rank, text)))
        if len(found) == _FINDINGS:
            break
    yield from reversed(found)


def decisions(scene: Scene) -> Iterator[Offer]:
    """The agent's and the user's, when a reason was given."""
    said = [(remark.id, each) for remark, sentences in _said(scene, _REASONS) for each in sentences]
    for request in scene.facts.dialogue.requests[-_ASKED:]:
        if len(request.text) < _TYPED and scene.is_new(request.id) and not request.withdrawn:
            # From the user, an order is a decision.
            orders = (each for each in statements(request.text) if not each.endswith("?"))
            said += [(request.id, each if _DECISION.match(each) else f"let's {each}") for each in orders]
    matches = ((source, _DECISION.fullmatch(each)) for source, each in sorted(said, reverse=True))
    decided = list(itertools.islice(((source, found) for source, found in matches if found), _DECISIONS))
    for age, (source, found) in reversed(list(enumerate(decided))):
        yield offer(hashed("d", found[0]), "decisions", source, (USEFUL - 6 + 4 * age, _decision(found)))


def reports(scene: Scene) -> Iterator[Offer]:
    relative = scene.facts.files.relative
    for age, task in enumerate(reversed(scene.facts.sources.tasks.values())):
        label = f"Task text, quoted from {code(relative(task.label), 120)} as it read then:"
        sizes = [(NEEDED + 8 + 14 * age, 700), (USEFUL - 4 + 40 * age, 2200), (HELPFUL - 8, 5000)]
        if not scene.is_stale(task.label):
            behind = min(sum(each.id > task.id for each in scene.facts.dialogue.requests), 6)
            forms = [
                (rank + 5 * behind, label + quote(relative(task.text), size))
                for rank, size in sizes[: 2 if age else 3]
            ]
            yield offer(hashed("i", task.label), "context", task.id, *forms)
    for age, report in enumerate(reversed(scene.facts.sources.reports)):
        label = (
            f"A sub-agent's report on {inline(report.label, 80)}:" if report.label else "An earlier report:"
        )
        sizes = [(USEFUL + 8 + 6 * age, 400), (HELPFUL + 8 + 10 * age, 1200)]
        if scene.is_new(report.id):
            forms = [
                (rank, f"{label} {inline(_reported(relative(report.text)), size)}")
                for rank, size in sizes[: 1 if age else 2]
            ]
            yield offer(f"o{report.id}", "context", report.id, *forms)


def _latest(scene: Scene) -> list[Remark]:
    """The last few remarks on the current request, while its turn goes on."""
    dialogue = scene.facts.dialogue
    last = list(dialogue.remarks)[-3:] if not dialogue.closing else []
    return [each for each in last if each.request == len(dialogue.requests) and scene.is_new(each.id)]


def _said(scene: Scene, any_of: tuple[str, ...] = ("",)) -> Iterator[tuple[Remark, list[str]]]:
    """Newest first: each remark that has one of these words, with its statements that are still true."""
    seen: set[str] = set()
    for remark in reversed(scene.facts.dialogue.remarks):
        if scene.is_new(remark.id) and any(word in remark.text for word in any_of):
            said = statements(scene.facts.files.relative(remark.text))
            said = [each for each in said if 40 < len(each) < 450 and each not in seen and each[-1] != "?"]
            seen.update(said)
            yield remark, [each for each in said if not scene.is_stale(each)]


def _decision(found: re.Match[str]) -> str:
    what, why = found["what"], (found["why"] or found["aim"]).rstrip(":")
    what = what[0].upper() + what[1:]
    plain = not FIRST_PERSON.search(what) and what.count("`") % 2 == 0 and "<" not in what
    return f"**{what if plain else inline(what, 200)}**: {inline(why, 300)}"


def _reported(text: str) -> str:
    return gist("\n".join(filter(_is_report, statements(text)))) or text


def _is_report(sentence: str) -> bool:
    return not _NARRATION.match(sentence) and not sentence.endswith(":")
