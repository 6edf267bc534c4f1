"""What is typed, as items: files, commits, checks, the to-do list, running work and rule files."""

import os
import posixpath
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from baton_ls.brief.excerpt import clean, code, fenced, inline, listed, shorten, size_of
from baton_ls.brief.facts import Facts
from baton_ls.brief.facts.files import File, is_outside
from baton_ls.brief.facts.runs import Run
from baton_ls.brief.model import ItemKind, Section
from baton_ls.brief.repo import RepoState
from baton_ls.brief.wording.conversation import command, subject
from baton_ls.brief.wording.room import Offer, offer

_GROUP = 25  # files to a line
_OVERTAKEN = 3  # requests after which a failure is history, and no longer in the way
_RULE_FILES = {
    "claude": ("CLAUDE.md", "CLAUDE.local.md"),
    "gemini": ("GEMINI.md",),
    "baton": ("AGENTS.md", "CLAUDE.md"),
    **dict.fromkeys(["codex", "opencode", "pi", "omp", "cursor", "copilot"], ("AGENTS.md",)),
}
_BOXES = {"done": "done", "in_progress": "in progress", "blocked": "blocked"}


def state(
    facts: Facts, repo: RepoState | None, dismissed: frozenset[str], sure_files: int
) -> Iterator[Offer]:
    """Offers files, checks and git's state.

    `sure_files` is how many files get room before the user's words.
    """
    yield from _changed_files(facts, dismissed, sure_files)
    yield from _commits(facts, repo, dismissed)
    yield from _repository(facts, repo)
    yield from _failures(facts)
    yield from _background(facts)
    yield from _checks(facts)
    yield from _todo(facts)
    yield from _skills(facts)
    yield from _read_files(facts)


def rule_files(facts: Facts, named: list[str], reader: str) -> Iterator[Offer]:
    """Offers the rule files that earlier agents had, and that the reader does not load by itself."""

    def found_by(agent: str) -> list[str]:
        return [os.path.join(facts.workspace, name) for name in _RULE_FILES.get(agent, ("AGENTS.md",))]  # noqa: PTH118

    agents = {facts.header.agent, *facts.conversation.agents, *facts.conversation.hosted} - {reader}
    had = [*named, *(path for agent in sorted(agents & _RULE_FILES.keys()) for path in found_by(agent))]
    loaded = found_by(reader) if reader else []
    own_names, own_files = set(map(os.path.basename, loaded)), set(map(os.path.realpath, loaded))
    lacking = {os.path.realpath(path): path for path in had if agents and os.path.isfile(path)}  # noqa: PTH113
    paths = [
        facts.files.shown(facts.files.resolve(path))
        for real, path in lacking.items()
        if real not in own_files and os.path.basename(path) not in own_names  # noqa: PTH119
    ]
    if paths and facts.workspace:
        text = f"The earlier agent followed {listed(paths, 6)}. Read any of these that you have not loaded."
        yield offer("rule files", "constraints", 0, text)


def _changed_files(facts: Facts, dismissed: frozenset[str], sure_files: int) -> Iterator[Offer]:
    files = facts.files
    changed = [file for file in files.known.values() if file.changed and _key(file) not in dismissed]
    changed = [file for file in changed if not (file.deleted and file.written)]  # made, and removed again
    changed = [file for file in changed if not files.is_scratch(file.path)]
    changed.sort(key=lambda file: -file.changed)
    is_here = os.path.isdir(facts.workspace)  # noqa: PTH112 - Path raises on a long name
    paths = [files.shown(file.path) for file in changed]
    folders = _shared_folders(paths[:sure_files]) | _shared_folders(paths[sure_files:])
    groups: dict[tuple[ItemKind, str, str], list[File]] = defaultdict(list)
    for age, (file, path) in enumerate(zip(changed, paths, strict=True)):
        # Another branch, a stash or a removed worktree also takes a file away, so its absence proves nothing.
        is_absent = is_here and not os.path.lexists(os.path.join(facts.workspace, path))  # noqa: PTH118
        verb = "Deleted" if file.deleted else "Changed, but not on disk now" if is_absent else "Changed"
        groups[
            "files" if age < sure_files else "older files", verb, folders[path] * (verb == "Changed")
        ].append(file)
    for (kind, verb, folder), members in sorted(groups.items(), key=lambda group: group[0][1:]):
        for start in range(0, len(members), _GROUP):
            yield _file_line(facts, kind, verb, folder, members[start : start + _GROUP])


def _shared_folders(paths: list[str]) -> dict[str, str]:
    """Maps each path to the nearest folder that it shares with another, which is then written once."""
    folders = {path: posixpath.dirname(path.rstrip("/")) for path in paths}
    for depth in range(max((folder.count("/") for folder in folders.values()), default=0), -1, -1):
        counts = Counter(folders.values())
        for path, folder in folders.items():
            if folder.count("/") == depth and counts[folder] == 1:
                folders[path] = folder.rpartition("/")[0]
    return folders


def _file_line(facts: Facts, kind: ItemKind, verb: str, folder: str, members: list[File]) -> Offer:
    prefix = f"{folder}/" if folder and len(members) > 1 else ""
    names = []
    for file in sorted(members, key=lambda file: facts.files.shown(file.path)):
        path = facts.files.shown(file.path)
        names.append(code(path.removeprefix(prefix)))
        if file.moved_from and not file.written:
            origin = facts.files.shown(file.moved_from)
            is_renamed = posixpath.basename(origin) != posixpath.basename(path)
            names[-1] += (
                f" (renamed from {code(origin.removeprefix(prefix))})" if is_renamed else " (moved here)"
            )
    lead = f"{verb} in {code(prefix)}:" if prefix else f"{verb}:" if "," in verb else verb
    newest = max(file.changed for file in members)
    text, keys = f"{lead} {', '.join(names)}", tuple(map(_key, members))
    return offer(kind, "done", newest, text, freshness=newest / facts.last_id / 2, keys=keys)


def _key(file: File) -> str:
    """Returns a key with the change's entry, so that a line which the user deleted hides no later change."""
    return f"file:{file.changed}:{file.path}"


def _read_files(facts: Facts) -> Iterator[Offer]:
    """Offers the names of the files that an unfinished turn has read. Their text is on disk."""
    requests = facts.conversation.open_requests()
    start = requests[0].entry if requests else facts.last_id
    read = [file for file in facts.files.known.values() if file.read > start and not file.changed]
    read.sort(key=lambda file: -file.read)
    paths = [
        path for file in read if not file.deleted and not is_outside(path := facts.files.shown(file.path))
    ]
    if paths:
        yield offer(
            "read",
            "context",
            read[0].read,
            lambda size: f"Read for the open request, newest first: {listed(paths, size // 35)}",
            size=35 * len(paths),
            keys=(f"read:{start}",),
        )


def _commits(facts: Facts, repo: RepoState | None, dismissed: frozenset[str]) -> Iterator[Offer]:
    git, branch = facts.git, repo.branch if repo else facts.git.branch
    keyed = {f"commit:{commit.entry}:{commit.hash}": commit for commit in git.commits if commit.subject}
    keyed = {key: commit for key, commit in keyed.items() if key not in dismissed}
    commits = list(keyed.values())

    def text(size: int) -> str:
        shown = commits[-max(size // 100, 1) :]
        named = (
            f"{code(each.hash)} " * bool(each.hash)
            + inline(each.subject, 120)
            + f" on {code(each.branch)}" * _differ(each.branch, branch)
            for each in shown
        )
        return f"Committed {', then '.join(named)}" + ", after earlier commits" * (len(shown) < len(commits))

    if commits:
        yield offer("commit", "done", commits[-1].entry, text, size=100 * len(commits), keys=tuple(keyed))
    for address, pull in list(git.pull_requests.items())[-3:]:
        lead = f"{command(facts, pull.source)} printed pull request" if pull.source else "Opened pull request"
        yield offer("commit", "done", pull.entry, f"{lead} {code(address)}", keys=(f"pull:{pull.entry}",))


def _differ(branch: str, other: str) -> bool:
    return bool(branch and other) and branch != other


def _repository(facts: Facts, repo: RepoState | None) -> Iterator[Offer]:
    git = facts.git
    parts = [f"Workspace {code(facts.workspace)}"] if facts.workspace else []
    paths: list[str] = []
    if repo:
        parts.append(f"branch {code(repo.branch)}" if repo.branch else "detached HEAD")
        parts[-1] += f" at {code(repo.head[:8])}" if repo.head else ""
        paths = list(repo.uncommitted)
        parts += [] if paths else ["no uncommitted changes"]
        parts += [f"{repo.unpushed} commit{'s' * (repo.unpushed > 1)} on no remote"] * bool(repo.unpushed)
    else:
        parts += [f"branch {code(git.branch)} as last seen"] if git.branch else []
        since = (file for file in facts.files.known.values() if file.changed > git.committed > 0)
        paths = [
            path
            for file in since
            if not file.deleted and not is_outside(path := facts.files.shown(file.path))
        ]
    # Changes that are still uncommitted have come along to the present branch.
    has_come_along = repo and not set(paths).isdisjoint(map(facts.files.shown, facts.changed_files()))
    if _differ(git.worked_on, (repo.branch or "HEAD") if repo else git.branch) and not has_come_along:
        parts.append(f"the log shows the session's last changes on branch {code(git.worked_on)}")
    last = git.commits[-1] if git.commits else None
    if last and last.folder and not (repo and repo.unpushed) and not _differ(last.branch, git.branch):
        if git.pushed.get(last.folder, 0) >= last.entry:
            parts.append("the log shows a push after its last commit")
        elif git.unclear_push < last.entry and facts.is_all_known_after(last.entry):
            parts.append("the log shows no push after its last commit")
    if git.stashed:
        parts.append(f"the session put changes into `git stash` ({facts.cite(git.stashed)})")
        parts[-1] += ", and the log does not show them taken out" * facts.is_all_known_after(git.stashed)

    def text(size: int) -> str:
        label = "uncommitted changes" if repo else "changed after that commit"
        line = "; ".join([*parts, f"{label}: {listed(paths, size // 25)}"] if paths else parts)
        return (
            line[:1].upper()
            + line[1:]
            + ". Another clone lacks these." * bool(repo and (paths or repo.unpushed))
        )

    if parts:
        key = f"repository:{repo.branch + repo.head if repo else git.branch}:{facts.files.last_change}"
        yield offer("repository", "context", 0, text, size=25 * len(paths), keys=(key,))


def _failures(facts: Facts) -> Iterator[Offer]:
    ages = ((run, facts.conversation.requests_since(run.entry)) for run in reversed(facts.runs.failures))
    recent = [(run, requests) for run, requests in ages if run.is_known or requests < _OVERTAKEN]
    # A run of failed attempts at something else must not push out a broken test.
    shown = [each for at, each in enumerate(recent) if each[0].is_known or at < 2][:4]
    for age, (run, requests) in enumerate(shown):
        text = f"{command(facts, run.command)} {run.verdict} ({_age(facts, run.entry)}"
        text += f", exit {run.exit_code}" if run.verdict == "failed" and run.exit_code else ""
        names, is_edited = [check.name for check in run.checks], _is_edited_since(facts, run)
        if not run.retried.isdisjoint(names) or not facts.is_all_known_after(run.entry):
            text += ", before later edits)" if is_edited else ")"
        elif run.partly_cleared:
            text += f"), and {listed(names, 3)} has not been run again"
        else:
            text += "), and has not been run again since later edits" if is_edited else ")"
        if run.output_file and not run.lines:
            text += f". Its output is in {code(run.output_file)}"
        section: Section = "blocked" if requests < (_OVERTAKEN if run.lasts else 1) else "context"
        made = offer("failure", section, run.entry, "", freshness=1 / (1 + age + requests))
        yield _with_errors(made, text, facts, run)


def _is_edited_since(facts: Facts, run: Run) -> bool:
    """Returns whether a file was edited after the process started, other than by the command itself."""
    return run.started < facts.files.last_change != run.entry


def _with_errors(made: Offer, lead: str, facts: Facts, run: Run) -> Offer:
    lines = [shorten(facts.files.relative(clean(line)), 250, tail=0) for line in run.lines]
    ends = list(accumulate(map(size_of, lines)))

    def text(size: int) -> str:
        shown = lines[: bisect_right(ends, size)]
        return f"{lead}:{fenced(chr(10).join(shown))}" if shown else lead

    return replace(made, text=text, size=max(ends, default=0))


def _checks(facts: Facts) -> Iterator[Offer]:
    runs = {run.entry: run for run in facts.runs.clean.values()}
    for age, run in enumerate(sorted(runs.values(), key=lambda run: -run.entry)[:3]):
        requests = facts.conversation.requests_since(run.entry)
        if age and requests:
            break
        line = code(run.lines[0], 100) if run.lines else ""
        if run.verdict == "passed":
            result = f"passed: {line}" if line else "passed"
        else:
            silence = "ran, with no exit status on record" if run.verdict == "ran" else run.verdict
            result = f"printed {line}" if line else silence
        when = _age(facts, run.entry) + ", before later edits" * _is_edited_since(facts, run)
        text = f"{command(facts, run.command)} {result} ({when})"
        yield replace(offer("check", "context", run.entry, text, freshness=1 / (1 + age)), is_newest=not age)


def _background(facts: Facts) -> Iterator[Offer]:
    for job, started in list(facts.background.items())[-5:]:
        receipt, call = started.receipt, started.call
        what = (
            f"a sub-agent on {inline(call.action.text, 100)}"
            if call.action.kind == "agent"
            else subject(facts, call)
        )
        text = f"Started in the background ({_age(facts, receipt.id)}), with no end on record: "
        text += f"{what}, id {code(job)}"
        output = f", output in {code(receipt.output_file)}" if receipt.output_file else ""
        made = offer("job", "in_progress", receipt.id, "", freshness=receipt.id / facts.last_id)
        yield _with_detail(made, text, output)


def _with_detail(made: Offer, text: str, detail: str) -> Offer:
    """Returns the offer with a detail that follows its text only where there is room for both."""
    whole = size_of(text + detail)
    return replace(made, text=lambda size: text + detail * (size >= whole), size=whole)


def _todo(facts: Facts) -> Iterator[Offer]:
    """Offers the to-do list. It is what the agent last wrote down, so after a new request it is history."""
    tasks, set_at = facts.todo()
    requests = facts.conversation.requests_since(set_at)
    if not tasks or (requests and all(task.status == "done" for task in tasks)):
        return
    doubt = "; it may be out of date" if requests else ""
    lead = f"The agent's to-do list as last set ({_age(facts, set_at)}{doubt})"

    def text(size: int) -> str:
        # Open tasks come before finished ones when not all fit.
        shown = sorted(tasks, key=lambda task: task.status == "done")[: max(size // 70, 1)]
        lines = [
            f"\n- {_BOXES.get(task.status or '', 'pending')}: {inline(task.text, 200)}"
            for task in tasks
            if task in shown
        ]
        more = f"\n- and {len(tasks) - len(shown)} more" if len(shown) < len(tasks) else ""
        return f"{lead}:{''.join(lines)}{more}"

    size = max(70 * len(tasks), size_of(lead))
    section: Section = "conversation" if requests else "context"
    yield offer("todo", section, set_at, text, size=size, freshness=1 / (1 + requests))


def _skills(facts: Facts) -> Iterator[Offer]:
    skills = list(facts.skills.values())[-3:]
    if named := [f"{code(skill.name)} ({_age(facts, skill.id)})" for skill in skills]:
        yield offer("skill", "context", skills[-1].id, f"Skills that the agent loaded: {', '.join(named)}")


def _age(facts: Facts, entry_id: int) -> str:
    requests = facts.conversation.requests_since(entry_id)
    return facts.cite(entry_id) + f", {requests} request{'s' * (requests > 1)} ago" * bool(requests)
