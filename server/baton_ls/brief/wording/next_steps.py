"""What to do next, as far as the log shows it."""

from collections.abc import Iterator

from baton_ls.brief.facts.dialogue import Request, question_in
from baton_ls.brief.facts.excerpt import inline
from baton_ls.brief.wording.offer import KEPT, Offer, Scene, offer
from baton_ls.brief.wording.requests import live_requests
from baton_ls.brief.wording.work import blocks, command


def next_steps(scene: Scene) -> Iterator[Offer]:
    """These stand before a model's own steps, so beside those they cover only what is newer."""
    # A question comes first. Otherwise the newest does: a failure, or a request made after it.
    steps = sorted(_steps(scene), key=lambda step: (step[0] != "q", step[0] == "t", -step[1]))
    for kind, source, text in steps:
        if kind == "q" or not scene.has_written("next") or (kind != "t" and scene.is_new(source)):
            yield offer(f"n{source}{kind}", "next", source, (KEPT, text))
    closing = scene.facts.dialogue.closing
    if closing and not steps and (not scene.has_written("next") or scene.is_new(closing.id)):
        text = "Check with the user what comes next: the latest request has been answered."
        yield offer(f"n{closing.id}c", "next", closing.id, (KEPT, text))
    asked_at, question = open_question(scene)
    if question:
        text = f"Open question to the user: {inline(question, 600)}"
        yield offer(f"q{asked_at}", "context", asked_at, (KEPT, text), said=(question,))


def _steps(scene: Scene) -> Iterator[tuple[str, int, str]]:
    """Each with a letter for its kind, and the entry that calls for it."""
    facts, live = scene.facts, live_requests(scene)
    asked_at, question = open_question(scene)
    if question:
        yield "q", asked_at, "Wait for the user's answer to the open question."
    elif live and not live[-1].finished:
        yield "u", live[-1].id, _request_step(scene, live)
    for run in [run for run in facts.runs.open_failures() if blocks(scene, run)][-1:]:
        if facts.files.last_change > run.id:
            yield "x", run.id, f"Rerun {command(scene, run.command)} to see whether the later edits fixed it."
        else:
            yield "x", run.id, f"Get {command(scene, run.command)} to pass; its error is under Progress."
    if tasks := [task for task in facts.plan.tasks.values() if task.section in ("in_progress", "pending")]:
        task = min(tasks, key=lambda task: task.section != "in_progress")
        yield "t", task.id, f"Take up the plan at {inline(task.text, 200)}."


def open_question(scene: Scene) -> tuple[int, str]:
    facts = scene.facts
    if closing := facts.dialogue.closing:
        return closing.id, question_in(closing.text)
    last = facts.calls[-1] if facts.calls else None
    answered = last and any(request.id > last.id for request in facts.dialogue.requests[-1:])
    if last and last.kind == "ask" and last.outcome == "waiting" and not answered:
        return last.id, last.subject
    return 0, ""


def _request_step(scene: Scene, live: list[Request]) -> str:
    facts, newest = scene.facts, live[-1]
    started = any(entry.id > newest.id for entry in facts.calls) or bool(newest.reply)
    text = "Carry on with the current request" if started else "Start on the current request"
    text += (
        f", {inline(newest.text, 200)}" if len(newest.text) <= 140 and newest.stands_alone else " under Goal"
    )
    text += ", from the last steps under Progress." if started and not newest.reply else "."
    return text + (" Where requests disagree, the later one wins." if newest.number > 1 else "")
