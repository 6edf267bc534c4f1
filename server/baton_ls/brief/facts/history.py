"""The session's commits, pushes and pull requests, as git and gh reported them."""

import re
from collections import deque
from dataclasses import dataclass

from baton_ls.brief.facts.steps import Step
from baton_ls.session.entries import Action, ToolResult

_COMMITTED = re.compile(r"^\[(.{1,200}?) (?:\(root-commit\) )?([0-9a-f]{7,40})\] (.{1,400})", re.MULTILINE)
_BRANCH = re.compile(
    r"^(?:On branch |Switched to (?:a new )?branch '|## |\* )([\w./-]+?)(?:'|\.\.\.|$)", re.MULTILINE
)
_PUSHED = re.compile(r"^ [ +*] (?:\w+\.\.\.?\w+|\[new branch\]) +\S+ -> ", re.MULTILINE)
_BACK = re.compile(r"HEAD(?:\^|~(\d{0,3}))")
_PULL_REQUEST = re.compile(r"https://\S{1,200}/(?:pull|merge_requests)/\d+")
# A line that starts with a commit, and its message's first line, in quotes or in a here-string.
_SPELLED_COMMIT = re.compile(
    r"""^git commit(?: -\w+)* -\w*m (?:@['"]\r?\n(.{1,400})|'([^\n']{1,400})|"([^\n"$]{1,400}))""",
    re.MULTILINE,
)
_UNSTASH = (["pop"], ["apply"], ["drop"], ["clear"])


@dataclass(frozen=True, slots=True)
class Commit:
    entry: int
    hash: str  # empty when git did not print it
    subject: str
    folder: str  # where it was made; empty in a shell that is not parsed
    branch: str  # empty when git did not print it


class History:
    def __init__(self, branch: str) -> None:
        self.branch = branch
        self.commits: deque[Commit] = deque(maxlen=20)
        self.pushed: dict[str, int] = {}  # by folder: the entry of the newest push
        self.stashed = False
        self.pull_requests: dict[str, int] = {}

    @property
    def committed(self) -> int:
        return self.commits[-1].entry if self.commits else 0

    def is_elsewhere(self, commit: Commit) -> bool:
        """Whether it was made on another branch than the one that the session is on."""
        return bool(commit.branch and self.branch) and commit.branch != self.branch

    def record(self, action: Action, steps: list[Step], result: ToolResult, folder: str) -> None:
        output = result.text
        for step in steps:
            if step.program not in ("git", "gh", "glab") or "--dry-run" in step.arguments:
                continue
            worked = step.sets_status and result.outcome == "ok"
            # Another folder, or a sub-agent, may have a worktree and a branch of its own.
            is_here = step.folder == folder and action.by != "subagent"
            match step.operands:
                case ["commit", *_] if (made := _COMMITTED.findall(output)) or worked:
                    if "--amend" in step.arguments:
                        self._take_back(step.folder, 1)
                    self._add(result.id, made or [("", "", _subject(step))], step.folder, is_here)
                case ["push", *_] if not {"-n", "--delete", "-d", "--tags"} & set(step.arguments):
                    if worked or _PUSHED.search(output):
                        self.pushed[step.folder] = result.id
                case ["status" | "checkout" | "switch" | "branch", *_] if is_here:
                    self.branch = found[1] if (found := _BRANCH.search(output[:2000])) else self.branch
                case ["reset", target] if worked and (back := _BACK.fullmatch(target)):
                    self._take_back(step.folder, int(back[1] or 1))
                case ["stash", *more] if step.ran and more[:1] not in (["list"], ["show"]):
                    self.stashed = "Saved working directory" in output and more[:1] not in _UNSTASH
                case ["pr" | "mr", "create", *_] if result.outcome != "failed":
                    self.pull_requests |= dict.fromkeys(_PULL_REQUEST.findall(output)[-1:], result.id)

    def record_unparsed(self, action: Action, result: ToolResult) -> None:
        """In a shell that is not parsed, only a commit that is spelled out plainly can be told."""
        if "git commit" not in action.text or "--dry-run" in action.text:
            return
        spelled = _SPELLED_COMMIT.findall(action.text) if result.outcome == "ok" else []
        made = _COMMITTED.findall(result.text) or [("", "", subject) for subject in map("".join, spelled)]
        if made and "--amend" in action.text:
            self._take_back("", 1)
        self._add(result.id, made, "", is_here=False)

    def _take_back(self, folder: str, count: int) -> None:
        for commit in [each for each in reversed(self.commits) if each.folder == folder][:count]:
            self.commits.remove(commit)

    def _add(self, entry_id: int, made: list[tuple[str, str, str]], folder: str, is_here: bool) -> None:
        for branch, short_hash, subject in made:
            if branch and is_here and "HEAD" not in branch:
                self.branch = branch
            if (commit := Commit(entry_id, short_hash, subject.strip(), folder, branch)) not in self.commits:
                self.commits.append(commit)


def _subject(step: Step) -> str:
    """The first line of the message, if the command spells it out."""
    pairs = zip(step.arguments, step.arguments[1:], strict=False)
    message = next((value for flag, value in pairs if re.fullmatch(r"-\w*m|--message", flag)), "")
    if message.startswith("$(cat <<"):
        message = message.partition("\n")[2]
    subject = (message or "".join(step.command.heredocs)).strip().partition("\n")[0]
    return "" if "$" in subject else subject
