"""The agent's own words, always quoted: where it left off, what it found, and what it chose and why."""

import re
from collections.abc import Iterator

from baton_ls.brief.facts.dialogue import Remark
from baton_ls.brief.facts.excerpt import FIRST_PERSON, code, inline, quote, sentences
from baton_ls.brief.wording.offer import HELPFUL, NEEDED, SPARE, USEFUL, Offer, Scene, hashed, offer

_FINDINGS = 12
_DECISIONS = 8
_CHEER = re.compile(
    r"^\W*(?:perfect|great|excellent|good|ah|ok|okay|right|wait|hmm|actually|so|now)\b\W*", re.I
)
_NARRATION = re.compile(
    r"\W*(?:let me|let's|i'll|i will|i need|i'm going|i should|i want|next|first|if |want me)", re.I
)
_FINDING = re.compile(
    r"\b(?:(?:issue|problem|bug|cause|reason|culprit|error|failure|difference)s? (?:here )?(?:is|was|are|comes?)"
    r"(?! (?:now |already )?(?:fixed|resolved|gone|clear))"
    r"|root cause|caused by|turns out|found that|because|which means|that's why|this means|confirm(?:s|ed) that"
    r"|pre-?existing|unrelated to|(?:does|do|is|are)(?: not|n't) (?:exist|support|export|have|handle|accept|use)"
    r"|only (?:exists|works|supports|runs)|is (?:defined|missing|ignored)|requires|expects)",
    re.IGNORECASE,
)
_DECISION = re.compile(
    r"(?:(?:I|we)(?:'ll| will|'m going to|'ve| have)? |let me |let's )?(?:just )?"
    r"(?P<what>(?:decided|chose|opted|going with|go with|switch(?:ed|ing)?|us(?:e|ed|ing)|keep|kept|leav(?:e|ing)"
    r"|left|skip(?:ped)?|stor(?:e|ed)|mov(?:e|ed)|put)\b.{8,160}?)"
    r",? (?:(?:because|since) (?P<why>.{10,300})|(?P<aim>(?:so that|so it|so the|to avoid|to prevent) .{8,300}))",
    re.IGNORECASE,
)


def left_off(scene: Scene) -> Iterator[Offer]:
    dialogue, relative = scene.facts.dialogue, scene.facts.files.relative
    if closing := dialogue.closing:
        sizes = (
            [(NEEDED + 2, 400), (USEFUL - 8, 1200), (HELPFUL, 3000)]
            if scene.is_new(closing.id)
            else [(SPARE, 400)]
        )
        forms = [
            (rank, f"The agent's last reply:{quote(relative(closing.text), size, tail=size // 4)}")
            for rank, size in sizes
        ]
        yield offer(f"w{closing.id}r", "context", closing.id, *forms)
    elif latest := _latest(scene):
        text = relative(" … ".join(remark.text.strip() for remark in latest))
        last = relative(latest[-1].text)
        forms = [(NEEDED + 1, inline(last, 400)), (USEFUL, inline(text, 1500))]
        forms = [(rank, f"The agent's last words: {words}") for rank, words in forms]
        yield offer(f"w{latest[-1].id}r", "in_progress", latest[-1].id, *forms)
    # A short answer such as "go ahead" means nothing without the proposal before it.
    earlier = next((request for request in reversed(dialogue.requests[:-1]) if request.reply), None)
    if earlier and earlier.reply and not closing and scene.is_new(earlier.id):
        reply, rank = earlier.reply, USEFUL if dialogue.requests[-1].answers else HELPFUL
        label = f"The agent's reply to request {earlier.number}, before the current work:"
        sizes = [(rank - 10, 700), (rank + 10, 2000)]
        forms = [(each, label + quote(relative(reply.text), size, tail=size // 3)) for each, size in sizes]
        if len(reply.text) > 400:
            yield offer(f"w{reply.id}r", "context", reply.id, *forms)


def findings(scene: Scene) -> Iterator[Offer]:
    quoted = {remark.id for remark in [*_latest(scene), scene.facts.dialogue.closing] if remark}
    found: list[Offer] = []
    decided: list[Offer] = []
    seen: set[str] = set()
    for remark in reversed(scene.facts.dialogue.remarks):
        if not scene.is_new(remark.id) or (len(found) >= _FINDINGS and len(decided) >= _DECISIONS):
            break
        noted = []
        for sentence in _statements(scene, remark, seen):
            if (decision := _DECISION.fullmatch(sentence)) and len(decided) < _DECISIONS:
                rank = USEFUL - 6 + 4 * len(decided)
                decided.append(
                    offer(hashed("d", sentence), "decisions", remark.id, (rank, _decision(decision)))
                )
            elif _FINDING.search(sentence) and not _NARRATION.match(sentence) and not sentence.endswith(":"):
                noted.append(sentence)
        if noted and remark.id not in quoted and len(found) < _FINDINGS:
            behind = len(scene.facts.dialogue.requests) - remark.request
            when = f" during request {remark.request}" if behind and remark.request else ""
            text = f"Found{when}: {inline(' '.join(noted[:2]), 450)}"
            rank = USEFUL - 2 + 3 * len(found) + 3 * min(behind, 8)
            found.append(offer(f"o{remark.id}", "context", remark.id, (rank, text)))
    yield from reversed(found + decided)


def reports(scene: Scene) -> Iterator[Offer]:
    relative = scene.facts.files.relative
    for age, task in enumerate(reversed(scene.facts.sources.tasks.values())):
        label = f"Task text, quoted from {code(relative(task.label), 120)} as it read then:"
        sizes = [(NEEDED + 8 + 14 * age, 700), (USEFUL + 22 * age, 2200), (HELPFUL - 5 + 30 * age, 5000)]
        if not scene.is_stale(task.label):
            forms = [(rank, label + quote(relative(task.text), size)) for rank, size in sizes]
            yield offer(hashed("i", task.label), "context", task.id, *forms)
    for age, report in enumerate(reversed(scene.facts.sources.reports)):
        label = (
            f"A sub-agent's report on {inline(report.label, 80)}:" if report.label else "An earlier report:"
        )
        sizes = [(USEFUL + 8 + 6 * age, 400), (HELPFUL + 8 + 10 * age, 1200)]
        if scene.is_new(report.id):
            forms = [(rank, f"{label} {inline(relative(report.text), size)}") for rank, size in sizes]
            yield offer(f"o{report.id}", "context", report.id, *forms)


def _latest(scene: Scene) -> list[Remark]:
    """The last few remarks on the current request, while its turn goes on."""
    dialogue = scene.facts.dialogue
    last = list(dialogue.remarks)[-3:] if not dialogue.closing else []
    return [each for each in last if each.request == len(dialogue.requests) and scene.is_new(each.id)]


def _statements(scene: Scene, remark: Remark, seen: set[str]) -> Iterator[str]:
    for sentence in sentences(scene.facts.files.relative(remark.text).replace("**", "").replace("’", "'")):
        sentence = _CHEER.sub("", sentence)
        if 30 < len(sentence) < 450 and sentence not in seen and not sentence.endswith("?"):
            seen.add(sentence)
            if not scene.is_stale(sentence):
                yield sentence


def _decision(found: re.Match[str]) -> str:
    what, why = found["what"], (found["why"] or found["aim"]).rstrip(":")
    what = what[0].upper() + what[1:]
    plain = not FIRST_PERSON.search(what) and what.count("`") % 2 == 0 and "<" not in what
    return f"**{what if plain else inline(what, 200)}**: {inline(why, 300)}"
