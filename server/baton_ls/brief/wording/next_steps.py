"""What to do next, as far as the log shows it. Each step names what it is about."""

import re
from collections.abc import Iterator

from baton_ls.brief.facts.dialogue import Request, question_in
from baton_ls.brief.facts.excerpt import code, inline, listed
from baton_ls.brief.facts.files import is_outside
from baton_ls.brief.facts.replies import outcome, plain, steps_in
from baton_ls.brief.facts.runs import Run
from baton_ls.brief.model import Item
from baton_ls.brief.wording.offer import KEPT, Offer, Scene, offer
from baton_ls.brief.wording.remarks import last_answered
from baton_ls.brief.wording.requests import live_requests
from baton_ls.brief.wording.work import blocks, command, passed_checks

NOTHING_OPEN = "Nothing is left open"
_FAILED_TEST = re.compile(r"(?:FAILED|(?:--- )?FAIL:?|ERROR) +([^\s(]\S+)")
_HALT = re.compile(r"\W*(?:no,? )?(?:stop|wait|cancel|abort|hold on|never ?mind)\W*", re.IGNORECASE)
_STEERS = re.compile(r"(?:also|and|but|wait|no|oh|btw)\b", re.IGNORECASE)


def next_steps(scene: Scene) -> Iterator[Offer]:
    """These stand before a model's own steps, so beside those they cover only what is newer."""
    steps = list(_open_work(scene))
    # Until the user has asked for something here, the steps are those of the handoff that it began with.
    is_carried = scene.facts.handoff and not scene.facts.dialogue.requests
    if (closing := scene.facts.dialogue.closing) and not (steps or is_carried or scene.has_written("next")):
        steps = [("c", closing.id, _wrap_up(scene))]
    for kind, source, text in steps:
        if kind == "q" or not scene.has_written("next") or (kind != "t" and scene.is_new(source)):
            yield offer(f"n{source}{kind}", "next", source, (KEPT, text))


def is_stand_in(item: Item) -> bool:
    """The step that says what to do when nothing is open. A model that saw it would make steps like it."""
    return item.author == "fact" and item.section == "next" and item.id.endswith("c")


def open_question(scene: Scene) -> tuple[int, str]:
    facts = scene.facts
    if closing := facts.dialogue.closing:
        return closing.id, question_in(closing.text)
    last = facts.calls[-1] if facts.calls else None
    answered = last and any(request.id > last.id for request in facts.dialogue.requests[-1:])
    if last and last.kind == "ask" and last.outcome == "waiting" and not answered:
        return last.id, last.subject
    return 0, ""


def _open_work(scene: Scene) -> Iterator[tuple[str, int, str]]:
    """Each with a letter for its kind, and the entry that calls for it."""
    facts, live = scene.facts, live_requests(scene)
    asked_at, question = open_question(scene)
    steps = [("x", run.id, _fix(scene, run)) for run in facts.runs.open_failures() if blocks(scene, run)][-1:]
    if question:
        yield "q", asked_at, f"Wait for the user's answer to: {inline(plain(question), 600)}"
    elif live and not live[-1].finished:
        steps.append(("u", live[-1].id, _request(scene, live)))
    yield from sorted(steps, key=lambda step: -step[1])  # a failure, or a request made after it
    if live and (reply := live[-1].reply) and (proposed := steps_in(facts.files.relative(reply.text))[0]):
        for number, step in enumerate(proposed[:6]):
            yield f"p{number}", reply.id, f"The agent proposed: {inline(step, 250)}"
    elif tasks := [task for task in facts.plan.tasks.values() if task.section in ("in_progress", "pending")]:
        first, *rest = sorted(tasks, key=lambda task: task.section != "in_progress")
        text = f"{'Finish' if first.section == 'in_progress' else 'Start'} the task {inline(first.text, 200)}"
        yield "t", first.id, text + "".join(f", then {inline(task.text, 200)}" for task in rest[:1]) + "."
    elif (plan := scene.checklist) and (boxes := plan.open_boxes()):
        yield "t", plan.id, f"The next open box in {code(plan.path)} is {inline(plain(boxes[0]), 200)}."


def _fix(scene: Scene, run: Run) -> str:
    tests = list(dict.fromkeys(found[1] for found in map(_FAILED_TEST.match, run.lines) if found))
    fault = listed(tests, 1) if tests else code(run.lines[0], 160) if run.lines else "the failure"
    again = command(scene, run.command)
    if scene.facts.files.last_change > run.id:
        return f"Rerun {again} to see whether the later edits fixed {fault}."
    return f"Fix {fault}, then rerun {again}."


def _request(scene: Scene, live: list[Request]) -> str:
    facts, newest = scene.facts, live[-1]
    if _HALT.fullmatch(newest.text):
        return "The user stopped the work: ask what they want instead."
    if newest.answers and not newest.stands_alone:
        text = f"Act on the user's answer {inline(newest.text, 100)} to {inline(newest.answers, 200)}"
    else:
        task = next((each for each in reversed(live) if _is_task(each)), newest)
        started = any(call.id > task.id for call in facts.calls) or task.reply
        words = inline(task.text.partition("\n")[0] if len(task.text) > 200 else task.text, 200)
        text = f"{'Carry on with' if started else 'Start on'} {words}"
        if any(each.id > task.id and _STEERS.match(each.text) for each in live):
            text += ", and with what the user added to it"
    edited = [each.file for each in facts.files.samples if each.how != "read" and each.id > newest.id]
    if edited and not scene.is_gone(edited[-1]):
        return f"{text}; the newest edit was to {code(edited[-1].path)}."
    return f"{text}."


def _is_task(request: Request) -> bool:
    if _STEERS.match(request.text) or (request.reply and request.is_passing and request.size < 40):
        return False
    return request.stands_alone or request.size > 20


def _wrap_up(scene: Scene) -> str:
    """When nothing is open, what is still worth a look."""
    facts = scene.facts
    changed = (file for file in facts.files.known.values() if file.changed > facts.history.committed)
    files = [file for file in changed if not (scene.is_gone(file) or is_outside(file.path))]
    if not files or (scene.repo and not scene.repo.uncommitted):
        request = last_answered(scene)
        if request and request.reply and not request.led_to_changes and len(request.reply.text) > 1500:
            reply = facts.files.relative(request.reply.text)
            points = inline(outcome(reply) or plain(reply), 160)
            return f"Ask the user which points of the agent's answer to act on. It opens: {points}"
        return f"{NOTHING_OPEN}: ask the user what comes next."
    paths = listed([file.path for file in sorted(files, key=lambda file: -file.changed)], 3)
    checks = passed_checks(scene)
    if checks and any(file.is_code and file.changed > checks[0].id for file in files):
        return f"Rerun {command(scene, checks[0].command)}, which has not run since the last edit."
    return f"Go over the changes to {paths} with the user; the log shows no commit of them."
