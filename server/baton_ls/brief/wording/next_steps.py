"""What to do next, as far as the log shows it."""

from collections.abc import Iterator

from baton_ls.brief.facts.dialogue import question_in
from baton_ls.brief.facts.excerpt import inline
from baton_ls.brief.wording.offer import KEPT, Offer, Scene, offer
from baton_ls.brief.wording.requests import live_requests
from baton_ls.brief.wording.work import command


def next_steps(scene: Scene) -> Iterator[Offer]:
    """These stand before a model's own steps, so there are none unless something is newer than those."""
    facts = scene.facts
    asked_at, question = open_question(scene)
    if question:
        yield offer(
            f"q{asked_at}",
            "context",
            asked_at,
            (KEPT, f"Open question to the user: {inline(question, 600)}"),
            said=(question,),
        )
        yield offer("n1", "next", asked_at, (KEPT, "Wait for the user's answer to the open question."))
    live = live_requests(scene)
    written = scene.has_written("next")
    if live and not question and not live[-1].finished and (not written or scene.is_new(live[-1].id)):
        yield offer("n2", "next", live[-1].id, (KEPT, _request_step(scene)))
    failures = [run for run in facts.runs.open_failures() if any(job.is_check for job in run.jobs)]
    if failures and (not written or scene.is_new(failures[-1].id)):
        run = failures[-1]
        edited = any(file.changed > run.id for file in facts.files.known.values())
        text = (
            "Rerun {} to see whether the later edits fixed it."
            if edited
            else "Get {} to pass; its error is above."
        )
        yield offer("n3", "next", run.id, (KEPT, text.format(command(scene, run.command))))
    tasks = [task for task in facts.plan.tasks.values() if task.section in ("in_progress", "pending")]
    if tasks and not written:
        task = min(tasks, key=lambda task: task.section != "in_progress")
        yield offer("n4", "next", task.id, (KEPT, f"Take up the plan at {inline(task.text, 200)}."))


def open_question(scene: Scene) -> tuple[int, str]:
    facts = scene.facts
    if closing := facts.dialogue.closing:
        return closing.id, question_in(closing.text)
    last = facts.calls[-1] if facts.calls else None
    answered = last and any(request.id > last.id for request in facts.dialogue.requests[-1:])
    if last and last.kind == "ask" and last.outcome == "waiting" and not answered:
        return last.id, last.subject
    return 0, ""


def _request_step(scene: Scene) -> str:
    facts, live = scene.facts, live_requests(scene)
    request = next((each for each in reversed(live) if each.stands_alone), live[-1])
    started = any(each.id > live[-1].id for each in [*facts.calls, *facts.dialogue.remarks])
    words = inline(request.text, 160) if len(request.text) < 400 else "see Goal"
    text = f"{'Carry on with' if started else 'Start on'} the current request ({words})"
    if started and not facts.dialogue.closing:
        text += ", from the last steps above"
    text += "."
    return text + (" Where requests disagree, the later one wins." if request.number > 1 else "")
