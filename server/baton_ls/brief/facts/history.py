"""The session's commits, pushes and pull requests, as git and gh reported them."""

import re
from collections import deque
from dataclasses import dataclass

from baton_ls.brief.facts.steps import Step
from baton_ls.session.actions import DELEGATED

_COMMITTED = re.compile(r"^\[(.{1,200}?) (?:\(root-commit\) )?([0-9a-f]{7,40})\] (.{1,400})", re.MULTILINE)
_BRANCH = re.compile(
    r"^(?:On branch |Switched to (?:a new )?branch '|## |\* )([\w./-]+?)(?:'|\.\.\.|$)", re.MULTILINE
)
_BACK = re.compile(r"HEAD(?:\^|~(\d{0,3}))")
_UNSTASH = (["pop"], ["apply"], ["drop"], ["clear"])
_PULL_REQUEST = re.compile(r"https://\S{1,200}/(?:pull|merge_requests)/\d+")


@dataclass(frozen=True, slots=True)
class Commit:
    id: int
    hash: str  # empty when git was quiet
    subject: str


class History:
    def __init__(self, branch: str) -> None:
        self.branch = branch
        self.commits: deque[Commit] = deque(maxlen=20)
        self.pushed = 0  # the entry of the newest push
        self.stashed = False
        self.pull_requests: dict[str, int] = {}

    @property
    def committed(self) -> int:
        return self.commits[-1].id if self.commits else 0

    def record(self, entry_id: int, steps: list[Step], output: str, *, failed: bool) -> None:
        for step in steps:
            match step.program, step.operands:
                case "git", ["commit", *_]:
                    self._commit(entry_id, step, output, failed)
                case "git", ["push", *_] if not failed:
                    self.pushed = entry_id
                case "git", ["status" | "checkout" | "switch" | "branch", *_] if _is_here(step, output):
                    self.branch = found[1] if (found := _BRANCH.search(output[:2000])) else self.branch
                case "git", ["reset", target] if not failed and (back := _BACK.fullmatch(target)):
                    for _ in range(min(int(back[1] or 1), len(self.commits))):
                        self.commits.pop()
                case "git", ["stash", *more] if not failed and more[:1] not in (["list"], ["show"]):
                    self.stashed = "Saved working directory" in output and more[:1] not in _UNSTASH
                case "gh" | "glab", ["pr" | "mr", "create", *_] if not failed:
                    self.pull_requests |= dict.fromkeys(_PULL_REQUEST.findall(output)[-1:], entry_id)

    def _commit(self, entry_id: int, step: Step, output: str, failed: bool) -> None:
        if "--amend" in step.arguments and self.commits and not failed:
            self.commits.pop()
        made = _COMMITTED.findall(output)
        for branch, short_hash, subject in made:
            self.branch = branch if _is_here(step, output) and "HEAD" not in branch else self.branch
            if (commit := Commit(entry_id, short_hash, subject)) not in self.commits:
                self.commits.append(commit)
        message = next(iter(step.operands[1:]), "$")
        if not made and not failed and "nothing to commit" not in output:
            self.commits.append(Commit(entry_id, "", "" if "$" in message else message.partition("\n")[0]))


def _is_here(step: Step, output: str) -> bool:
    """Whether its branch is the session's. Another folder, or a sub-agent, may have a worktree of its own."""
    return step.folder == "." and not output.startswith(DELEGATED)
