"""The agent's own words, always quoted: where it left off, what it found, and what it chose and why."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

from baton_ls.brief.facts.dialogue import Remark, Request, question_in
from baton_ls.brief.facts.excerpt import FIRST_PERSON, code, inline, quote, without_line_numbers
from baton_ls.brief.facts.replies import is_lead_in, is_report, plain, statements, steps_in, substance
from baton_ls.brief.wording.offer import HELPFUL, NEEDED, USEFUL, Form, Offer, Scene, hashed, offer
from baton_ls.brief.wording.work import passed_checks

_FINDINGS = 8
_NOTES = 8
_DECISIONS = 8
_LAST_WORDS = ((NEEDED + 1, 500), (USEFUL, 1400))  # ranks and sizes
_ASKED = 60  # requests
_TYPED = 1200  # characters; a longer message is mostly pasted
_REASONS = (" because ", " since ", " so ", " as ", " to avoid ", " to prevent ")
_LISTED = re.compile(r"^(?:[-*]|\d+\.) ", re.MULTILINE)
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
# It leans on the sentence before it, tells of the agent's own doings, or only points somewhere.
_EMPTY = re.compile(r"(?:This|That|It|But|So|I)\b|The (?:issue|problem) is (?:in|with|related)\b")
_SYMPTOM = re.compile(r"(?i)^(?!.*root cause).*\b(?:fail|error|issue|problem|missing|n[o']t exist|still|yet)")
# With no subject, only a verb that reports: "Use X because" may be one option among several.
_DECISION = re.compile(
    r"(?:(?:I|we)(?:'ll| will|'m going to|'m|'ve| have| should)? |let me |let's "
    r"|the (?:best|simplest|cleanest|right) \w+ is to |(?=\w+(?:ed|ing) |chose|kept|rather than|instead of))"
    r"(?:just )?(?P<what>(?:rather than|instead of|(?=.{5,100} (?:rather than|instead of) )\w+"
    r"|decided|chose|opted|go(?:ing)? with|switch(?:ed|ing)?|us(?:e|ed|ing)|keep(?:ing)?|kept"
    r"|leav(?:e|ing)|left|skip(?:ped|ping)?|stor(?:e|ed|ing)|mov(?:e|ed)|put|pick(?:ed)?)\b.{5,160}?)"
    r",? (?:(?:because|since|as(?= (?:it|the|they) )) (?P<why>.{10,300})"
    r"|(?P<aim>(?:so that|so it|so the|so we|to avoid"
    r"|to prevent) .{8,300}))",
    re.IGNORECASE,
)


def left_off(scene: Scene) -> Iterator[Offer]:
    for age, remark in enumerate(reversed(_latest(scene))):
        label = "The agent said before that:" if age else "The agent's last words:"
        text = plain(scene.facts.files.relative(remark.text))
        forms = [(rank + 15.0 * age, label + quote(text, size, tail=size // 4)) for rank, size in _LAST_WORDS]
        yield offer(f"w{remark.id}r", "in_progress", remark.id, *forms)


def last_reply(scene: Scene) -> Iterator[Offer]:
    if (request := last_answered(scene)) and (reply := request.reply):
        behind = scene.facts.last_id - reply.id if reply.request < len(scene.facts.dialogue.requests) else 0
        behind = min(behind, 15) if _is_taken_up(scene, request) else behind
        rank = NEEDED + 2 + min(behind / 3, 30)
        label = "The agent's last reply:"
        if reply is not scene.facts.dialogue.closing:
            label = f"The agent's reply to request {request.number}:"
        # The answer to a review or a question is the work itself. After edits, it only tells of them.
        sizes = [(rank, 450), (rank + 12, 900), (rank + 18, 2000), (rank + 30, 4500)]
        is_the_work = request.stands_alone and not request.led_to_changes and behind < 20
        steps, rest = steps_in(scene.facts.files.relative(reply.text))
        text = rest if steps and not behind else plain(scene.facts.files.relative(reply.text))
        forms = [(each, label + quote(text, size)) for each, size in sizes[: 4 if is_the_work else 2]]
        yield offer(f"w{reply.id}r", "context", reply.id, *forms)


def last_answered(scene: Scene) -> Request | None:
    """The request whose reply is worth quoting: it ended the work, or the open turn builds on it."""
    dialogue = scene.facts.dialogue
    answered = [each for each in reversed(dialogue.requests[-10:]) if each.reply]
    request = next((each for each in answered if not each.is_chatter), answered[0] if answered else None)
    if not (request and request.reply and scene.is_new(request.reply.id)):
        return None
    reply = request.reply.text
    is_built_on = len(reply) > 400 and (question_in(reply) or not request.led_to_changes)
    is_recent = scene.facts.last_id - request.reply.id < 60 or _is_taken_up(scene, request)
    return (
        request
        if (dialogue.closing and len(reply) > 12 and not is_lead_in(reply)) or (is_built_on and is_recent)
        else None
    )


def _is_taken_up(scene: Scene, request: Request) -> bool:
    """A few words after an answer that changed nothing, such as a plan, lean on it for the whole turn."""
    later = scene.facts.dialogue.requests[request.number :]
    return len(later) == 1 and later[0].size < 200 and not (request.led_to_changes or later[0].reply)


def findings(scene: Scene) -> Iterator[Offer]:
    """Early guesses are often wrong, and what was wrong stops mattering once the checks pass."""
    facts, answered = scene.facts, last_answered(scene)
    quoted = {remark.id for remark in [*_latest(scene), answered and answered.reply] if remark}
    mended = max([facts.history.committed, *(run.id for run in passed_checks(scene))])
    found: list[Offer] = []
    counts: Counter[int] = Counter()
    notes = 0
    for remark, said in _said(scene):
        behind = len(facts.dialogue.requests) - remark.request
        if behind > 3 or counts.total() == _FINDINGS:
            break
        if remark.id in quoted:
            continue
        true = [each for each in said if not (remark.id < mended and _SYMPTOM.match(each))]
        forms: list[Form] = []
        if (finding := next(filter(_is_finding, true), "")) and counts[remark.request] < (2 if behind else 5):
            text = f"Found{' earlier' * bool(behind)}: {inline(finding, 450)}"
            forms.append((USEFUL + 3 * (counts.total() + behind), text))
            counts[remark.request] += 1
        # No closing reply has summed up an open turn, so what it learned is only in these remarks.
        is_open = not (behind or facts.dialogue.closing) and remark.id > facts.history.committed
        if is_open and true == said and notes < _NOTES and (note := _note(scene, remark, finding)):
            forms.append((USEFUL + 8 + 5 * notes, "Noted on the way:" + quote(note, 900)))
            notes += 1
        if forms:
            found.append(offer(f"o{remark.id}", "context", remark.id, *forms))
    yield from reversed(found)


def _note(scene: Scene, remark: Remark, finding: str) -> str:
    note = substance(scene.facts.files.relative(remark.text))
    says_more = len(note) > max(120, len(finding) + 60) and _CONCRETE.search(note)
    return note if says_more and not scene.is_stale(note) else ""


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
    """Tickets and the reports of sub-agents, until the work on them is committed."""
    facts, relative = scene.facts, scene.facts.files.relative
    tasks = [
        task for task in reversed(facts.sources.tasks.values()) if not scene.is_stale(relative(task.label))
    ]
    # A commit ends a ticket, unless the turn goes on with it or with one of its parts.
    going_on = tasks[0].label if tasks and not facts.dialogue.closing else ""
    tasks = [task for task in tasks if task.id > facts.history.committed or going_on.startswith(task.label)]
    for age, task in enumerate(tasks):
        label = f"Task text, quoted from {code(relative(task.label), 120)} as it read then:"
        sizes = [(NEEDED + 8 + 14 * age, 700), (USEFUL - 4 + 40 * age, 2200), (HELPFUL - 8, 5000)]
        behind = min(sum(each.id > task.id for each in facts.dialogue.requests), 6)
        text = relative(without_line_numbers(task.text))
        count = 1 if facts.dialogue.closing or behind > 2 else 2 if age else 3
        forms = [(rank + 5 * behind, label + quote(text, size)) for rank, size in sizes[:count]]
        yield offer(hashed("i", task.label), "context", task.id, *forms)
    since = min(facts.history.committed, facts.last_id - 30)  # the commit may be the sub-agent's own
    fresh = [each for each in facts.sources.reports if each.id > since and scene.is_new(each.id)]
    for age, report in enumerate(reversed([] if facts.dialogue.closing else fresh[-3:])):
        label = (
            f"A sub-agent's report on {inline(report.label, 80)}:" if report.label else "An earlier report:"
        )
        text = plain(re.sub(r"(?s)<(task_metadata|usage)>.*", "", relative(report.text)))
        sizes = [(USEFUL + 8 + 6 * age, 500), (HELPFUL + 8 + 10 * age, 1400)]
        forms = [(rank, label + quote(text, size)) for rank, size in sizes]
        yield offer(f"o{report.id}", "context", report.id, *forms)


def _latest(scene: Scene) -> list[Remark]:
    """While a turn goes on: its last remark, after the last one that laid out steps or findings."""
    facts, dialogue = scene.facts, scene.facts.dialogue
    last = list(dialogue.remarks)[-8:] if not dialogue.closing else []
    last = [each for each in last if each.request == len(dialogue.requests) and scene.is_new(each.id)]
    lists = [
        each for each in last if each.id > facts.history.committed and len(_LISTED.findall(each.text)) > 2
    ]
    return [each for each in last if each in (*lists[-1:], last[-1])]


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
    is_plain = not FIRST_PERSON.search(what) and what.count("`") % 2 == 0 and "<" not in what
    return f"**{what if is_plain else inline(what, 200)}**: {inline(why, 300)}"


def _is_finding(sentence: str) -> bool:
    says_something = _FINDING.search(sentence) and _CONCRETE.search(sentence) and not _EMPTY.match(sentence)
    return bool(says_something) and is_report(sentence) and not _DECISION.fullmatch(sentence)
