"""Where the work stands: the plan, the last steps, failures, checks, commits and refusals."""

import re
from collections.abc import Iterator

from baton_ls.brief.facts.excerpt import (
    clean,
    code,
    fenced,
    impersonal,
    inline,
    quote,
    shorten,
)
from baton_ls.brief.facts.files import File
from baton_ls.brief.facts.fold import Call
from baton_ls.brief.facts.jobs import INLINE
from baton_ls.brief.facts.replies import plain
from baton_ls.brief.facts.runs import Run
from baton_ls.brief.model import Section
from baton_ls.brief.wording.offer import HELPFUL, KEPT, NEEDED, SPARE, USEFUL, Offer, Scene, hashed, offer

_VERBS = {"read": "read", "change": "changed", "shell": "ran", "search": "searched for", "agent": "delegated"}
_OUTCOMES = {
    "waiting": " (no result recorded)",
    "running": " (left running)",
    "started": " (in the background)",
    "stopped": " (interrupted)",
    "refused": " (refused)",
    "failed": " (failed)",
}
_REASON = re.compile(
    r"(?:the user said|reason|feedback)[^:\n]{0,30}:\s*(?!\s|User denied)(.+)", re.IGNORECASE | re.DOTALL
)


def plan(scene: Scene) -> Iterator[Offer]:
    for task in scene.facts.plan.tasks.values():
        rank = NEEDED - 6 if task.section == "done" else KEPT
        yield offer(hashed("t", task.text), task.section, task.id, (rank, impersonal(task.text, 400)))


def checklist(scene: Scene) -> Iterator[Offer]:
    """Its next sections while the plan is being carried out, and else only its boxes."""
    if (kept := scene.checklist) and (boxes := kept.open_boxes()):
        age = (scene.facts.last_id - kept.id) / 4
        parts = [(NEEDED + 8, "\n".join(f"- [ ] {box}" for box in boxes), 700)]
        if not scene.facts.dialogue.closing:
            parts += [(USEFUL - 4, kept.next_part(), 2400), (HELPFUL, kept.next_part(2), 3400)]
        label = f"The plan in {code(kept.path)}, from its next open box:"
        forms = [(rank + age, label + quote(plain(part), size)) for rank, part, size in parts]
        yield offer(hashed("i", kept.path), "context", kept.id, *forms)


def failures(scene: Scene) -> Iterator[Offer]:
    facts = scene.facts
    for age, run in enumerate(reversed(facts.runs.open_failures())):
        asked_since = any(request.id > run.id for request in facts.dialogue.requests[-1:])
        if asked_since and run is not facts.runs.newest and not any(job.is_check for job in run.jobs):
            continue
        status = f" (exit {run.exit_code})" if run.exit_code else ""
        text = f"{command(scene, run.command)} failed{status}"
        if facts.files.last_change > run.id:
            if run.jobs and run.jobs[0].name == INLINE and run is not facts.runs.newest:
                continue  # an experiment that the edits have overtaken
            text += ", and has not been run again since later edits"
        lines = [shorten(line, 300) for line in run.lines]
        short, whole = (text + (":" + fenced("\n".join(lines[:count])) if lines else "") for count in (3, 12))
        is_open = blocks(scene, run) or run is facts.runs.newest
        forms = [(KEPT if is_open and age < 4 else USEFUL + 5 * age, short), (NEEDED + 12 * age, whole)]
        section: Section = "blocked" if blocks(scene, run) else "context"
        yield offer(f"x{run.id}", section, run.id, *forms)
    last = facts.calls[-1] if facts.calls else None
    if last and last.outcome == "failed" and last.detail and not facts.dialogue.closing:
        text = f"The last {code(last.name)} call failed:{fenced(shorten(last.detail, 300))}"
        yield offer(f"x{last.id}c", "context", last.id, (NEEDED, text))
    if facts.broke_off:
        text = f"The last reply broke off with an error: {code(facts.broke_off, 200)}"
        yield offer("x0", "context", facts.last_id, (USEFUL, text))


def blocks(scene: Scene, run: Run) -> bool:
    """A failed check stands in the way until the user has moved on by several requests."""
    moved_on = sum(request.id > run.id for request in scene.facts.dialogue.requests[-3:]) == 3
    return any(job.is_check for job in run.jobs) and not moved_on


def last_steps(scene: Scene) -> Iterator[Offer]:
    facts = scene.facts
    replied = max((request.reply.id for request in facts.dialogue.requests if request.reply), default=0)
    calls = [call for call in facts.calls if call.id > replied and call.subject and call.kind in _VERBS]
    steps = list(reversed(dict.fromkeys(_step(scene, call) for call in reversed(calls))))
    if steps and not facts.dialogue.closing:
        forms = [
            (rank, "Last steps, in order: " + "; ".join(steps[-count:]))
            for rank, count in ((NEEDED, 3), (USEFUL + 8, 5))
        ]
        yield offer(f"l{calls[-1].id}", "in_progress", calls[-1].id, *forms)


def checks(scene: Scene) -> Iterator[Offer]:
    edited = scene.facts.files.last_change
    for age, run in enumerate(passed_checks(scene)[:4]):
        text = f"{command(scene, run.command)} passed"
        text += "".join(f" ({code(line, 100)})" for line in run.lines)
        text += ", before the latest edits" if edited > run.id else ""
        yield offer(f"k{run.id}", "context", run.id, (NEEDED + 8 + 8 * age, text))


def passed_checks(scene: Scene) -> list[Run]:
    """Newest first."""
    runs = {run.id: run for run in scene.facts.runs.passed.values() if _is_check(run)}
    return sorted(runs.values(), key=lambda run: -run.id)


def commits(scene: Scene) -> Iterator[Offer]:
    history = scene.facts.history
    named = [commit for commit in history.commits if commit.subject][-8:]
    for age, commit in zip(range(len(named) - 1, -1, -1), named, strict=True):
        text = " ".join(
            filter(None, ["Committed", commit.hash and code(commit.hash), inline(commit.subject, 120)])
        )
        rank = USEFUL - 10 + 7 * age
        yield offer(hashed("c", text), "done", commit.id, (rank, text), said=(commit.hash or commit.subject,))
    for address, entry_id in list(history.pull_requests.items())[-3:]:
        text = f"Opened pull request {code(address)}"
        yield offer(hashed("c", address), "done", entry_id, (NEEDED + 5, text), said=(address,))


def repository(scene: Scene) -> Iterator[Offer]:
    facts, history, repo = scene.facts, scene.facts.history, scene.repo
    parts = [f"Workspace {code(facts.header.workspace)}"] if facts.header.workspace else []
    paths: list[str] = []
    if repo:
        parts.append(f"branch {code(repo.branch)}" if repo.branch else "detached HEAD")
        parts[-1] += f" at {code(repo.head[:8])}" if repo.head else ""
        paths = list(repo.uncommitted)
        parts += [] if paths else ["no uncommitted changes"]
    else:
        parts += [f"branch {code(history.branch)} as last seen"] if history.branch else []
        changed = (file for file in facts.files.known.values() if not file.deleted)
        paths = [file.path for file in changed if history.commits and file.changed > history.committed]
    if history.commits and (not repo or repo.head.startswith(history.commits[-1].hash)):
        parts.append(
            "the last commit was pushed"
            if history.pushed >= history.committed
            else "no push since the last commit"
        )
    parts += ["the session put changes into `git stash` and left them there"] * history.stashed
    label = "uncommitted changes" if repo else "changed since that commit"
    forms = []
    for rank, count in ((NEEDED - 7, 3), (USEFUL, 10), (SPARE, 25)):
        more = f" and {len(paths) - count} more" if len(paths) > count else ""
        listed = (
            [f"{label}: {', '.join(_present(scene, path) for path in paths[:count])}{more}"] if paths else []
        )
        text = "; ".join(parts + listed)
        forms.append((rank, text[:1].upper() + text[1:]))
    if parts:
        yield offer("w1", "context", 0, *forms)


def refusals(scene: Scene) -> Iterator[Offer]:
    for age, call in enumerate(reversed(scene.facts.refusals)):
        what = (
            command(scene, call.subject)
            if call.kind == "shell"
            else f"{code(call.name)} {_target(call)}".strip()
        )
        reason = _REASON.search(call.detail)
        text = f"The user refused {what}" + (f", saying {inline(reason[1], 300)}" if reason else "")
        requests = scene.facts.dialogue.requests
        since = sum(request.id > call.id for request in requests)
        text += f" (during request {len(requests) - since})" if since else ""
        rank = KEPT if age < 3 else USEFUL + 10 * age
        yield offer(hashed("v", call.name + call.subject), "context", call.id, (rank, text))


def command(scene: Scene, text: str) -> str:
    """Without the `cd` to the workspace and the redirect that nearly every command has."""
    files = scene.facts.files
    text = re.sub(rf"^cd [\"']?{re.escape(files.root)}/?[\"']? *(?:&&|;|\n)", "", clean(text))
    first, _, more = files.relative(text).replace(" 2>&1", "").strip().partition("\n")
    return code(first + " …" * bool(more), 160)


def _step(scene: Scene, call: Call) -> str:
    subject = command(scene, call.subject) if call.kind == "shell" else code(call.subject, 160)
    verb = "tried to change" if call.kind == "change" and call.outcome != "ok" else _VERBS[call.kind]
    if call.kind == "change" and call.outcome != "ok":
        subject = inline(call.subject, 160)  # the file may never have existed
    gone = call.kind in ("read", "change") and scene.is_stale(call.subject)
    return f"{verb} {subject}{' (deleted)' if gone else _OUTCOMES.get(call.outcome, '')}"


def _target(call: Call) -> str:
    return f"on {inline(call.subject, 160)}" if call.subject else ""


def _is_check(run: Run) -> bool:
    return any(job.is_check for job in run.jobs) and not any(job.name.startswith("git") for job in run.jobs)


def _present(scene: Scene, path: str) -> str:
    return code(path) + (" (deleted)" if scene.is_gone(File(path)) else "")
