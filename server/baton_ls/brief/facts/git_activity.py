"""The session's commits, pushes and pull requests, and the branch that its work went to."""

import re
from collections import deque
from dataclasses import dataclass
from itertools import islice

from baton_ls.brief.facts.files import Files
from baton_ls.brief.facts.steps import INCIDENTAL, Step
from baton_ls.session.entries import Action, ToolResult

_COMMITTED = re.compile(r"^\[(.{1,200}?) (?:\(root-commit\) )?([0-9a-f]{7,40})\] (.{1,400})", re.MULTILINE)
_BRANCH = re.compile(
    r"^(?:On branch |Switched to (?:a new )?branch '|## |\* )([\w./-]+?)(?:'|\.\.\.|$)", re.MULTILINE
)
_PUSHED = re.compile(
    r"^ [ +*] (?:\w+\.\.\.?\w+|\[new branch\]) +\S+ -> |^Everything up-to-date", re.MULTILINE
)
_BACK = re.compile(r"HEAD(?:\^|~(\d{0,3}))")
_REJECTED = re.compile(r"^ ! \[|^(?:fatal|error): ", re.MULTILINE)
_PULL_REQUEST = re.compile(
    r"https://(?!api\.)[^\s\"'<>]{1,200}/(?:pulls?|merge_requests|pull-requests|pullrequest)/(\d+)\b(?![/#])"
)
# How command lines, API calls and the names of MCP tools say that they open a pull request.
_OPENS = re.compile(
    r"\b(?:pr|mr|pulls?) (?:create|new)\b|create[_.-]?(?:pull|merge)[_-]?request|merge_request\.create"
    r"|hub pull-request|/(?:pulls|merge_requests)\b(?![/?]).{0,300}\bhead\b",
    re.IGNORECASE | re.DOTALL,
)
# A line that starts with a commit, and its message's first line, in quotes or in a here-string.
_SPELLED_COMMIT = re.compile(
    r"""^git commit(?: -\w+)* -\w*m (?:@['"]\r?\n(.{1,400})|'([^\n']{1,400})|"([^\n"$]{1,400}))""",
    re.MULTILINE,
)
_READ = 20_000  # characters at each end of an output
_UNSTASH = (["pop"], ["apply"], ["drop"], ["clear"])


@dataclass(frozen=True, slots=True)
class Commit:
    entry: int
    hash: str  # empty when git did not print it
    subject: str
    folder: str  # where it was made; empty in a shell that is not parsed
    branch: str  # empty when the log does not show it


@dataclass(frozen=True, slots=True)
class PullRequest:
    entry: int
    source: str  # the script that printed its address; empty when the call is known to have opened it


class GitActivity:
    def __init__(self, branch: str) -> None:
        self.branch = branch
        self.worked_on = ""  # the branch at the newest change or commit, if the log shows it
        self.commits: deque[Commit] = deque(maxlen=20)
        self.pushed: dict[str, int] = {}  # by folder: the entry of the newest push
        self.stashed = 0  # the entry that put changes away
        self.pull_requests: dict[str, PullRequest] = {}
        self.unclear_push = 0  # the newest entry that may have pushed, and does not show whether it did

    @property
    def committed(self) -> int:
        return self.commits[-1].entry if self.commits else 0

    def record(self, action: Action, steps: list[Step], result: ToolResult, files: Files) -> None:
        """Records what a command did in git.

        A process may come twice: with its first output, and with all of it.
        """
        output = result.text
        for step in steps:
            if (step.only_looks and step.program != "git") or "--dry-run" in step.arguments:
                continue
            worked = step.sets_status and result.outcome == "ok"
            # Another folder, or a sub-agent, may have a worktree and a branch of its own.
            is_here = step.folder == files.current and action.by != "subagent"
            match step.operands if step.program == "git" else None:
                case None if step.program not in INCIDENTAL and _PUSHED.search(output[-4000:]):
                    self.unclear_push = result.id  # a script printed that, or a log that it showed
                case ["commit", *_] if (made := _COMMITTED.findall(output)) or worked:
                    made = made or [(self.branch if is_here else "", "", _subject(step))]
                    self._add(
                        result.id, made, step.folder, is_here=is_here, amends="--amend" in step.arguments
                    )
                    files.workplaces.add(step.folder)
                case ["push", *_] if not {"-n", "--delete", "-d", "--tags"} & set(step.arguments):
                    if worked or _PUSHED.search(output):
                        self.pushed[step.folder] = result.id
                    elif not _REJECTED.search(output):
                        self.unclear_push = result.id
                case ["status" | "checkout" | "switch" | "branch" as verb, *_] if is_here:
                    self.branch = found[1] if (found := _BRANCH.search(output[:2000])) else self.branch
                    if verb in ("checkout", "switch") and found and files.last_change > self.committed:
                        self.worked_on = self.branch  # uncommitted changes go along
                case ["merge" | "cherry-pick", *_] if worked and is_here:
                    self.worked_on = self.branch
                case ["reset", target] if worked and (back := _BACK.fullmatch(target)):
                    self._take_back(step.folder, int(back[1] or 1))
                case ["stash", *more] if step.ran and more[:1] not in (["list"], ["show"]):
                    is_saved = "Saved working directory" in output and more[:1] not in _UNSTASH
                    self.stashed = result.id if is_saved else 0

    def record_unparsed(self, action: Action, result: ToolResult) -> None:
        """Records a commit from a shell that is not parsed, if the command spells it out plainly."""
        if "git commit" not in action.text or "--dry-run" in action.text:
            return
        spelled = _SPELLED_COMMIT.findall(action.text) if result.outcome == "ok" else []
        made = _COMMITTED.findall(result.text) or [("", "", subject) for subject in map("".join, spelled)]
        self._add(result.id, made, "", is_here=False, amends="--amend" in action.text)

    def record_pull_request(self, request: str, result: ToolResult, *, is_script: bool = False) -> None:
        """Records a pull request that was opened. `request` is a command, or a tool's name and arguments."""
        if "/pull" not in result.text and "/merge_requests/" not in result.text:
            return
        addresses = islice(
            _PULL_REQUEST.finditer(result.text[:_READ] + "\n" + result.text[_READ:][-_READ:]), 100
        )
        found = [each for each in addresses if each[0] not in request]
        if found and _OPENS.search(request) and "already exists" not in result.text:
            # JSON gives its own address before its description, and a command prints it last.
            address = found[0 if "{" in result.text[: found[0].start()] else -1][0]
            self.pull_requests[address] = PullRequest(result.id, "")
        elif is_script and len({each[0] for each in found}) == 1 and found[0][1] not in request:
            self.pull_requests.setdefault(found[0][0], PullRequest(result.id, request))

    def _take_back(self, folder: str, count: int) -> None:
        for commit in [each for each in reversed(self.commits) if each.folder == folder][:count]:
            self.commits.remove(commit)

    def _add(
        self, entry_id: int, made: list[tuple[str, str, str]], folder: str, *, is_here: bool, amends: bool
    ) -> None:
        for branch, short_hash, subject in made:
            commit = Commit(entry_id, short_hash, subject.strip(), folder, branch)
            if commit in self.commits or any(short_hash == each.hash != "" for each in self.commits):
                continue
            if amends:
                self._take_back(folder, 1)
            if branch and is_here and "HEAD" not in branch:
                self.branch = self.worked_on = branch
            self.commits.append(commit)
            amends = False


def _subject(step: Step) -> str:
    """Returns the first line of the message, if the command spells it out."""
    pairs = zip(step.arguments, step.arguments[1:], strict=False)
    message = next((value for flag, value in pairs if re.fullmatch(r"-\w*m|--message", flag)), "")
    if message.startswith("$(cat <<"):
        message = message.partition("\n")[2]
    subject = (message or "".join(step.command.heredocs)).strip().partition("\n")[0]
    return "" if "$" in subject else subject
