"""The state of a workspace's repository, from git itself."""

from dataclasses import dataclass

from baton_ls.git import ask_git


@dataclass(frozen=True, slots=True)
class RepoState:
    branch: str  # empty when HEAD is detached
    head: str  # the full hash; empty before the first commit
    uncommitted: tuple[str, ...]  # within the workspace and relative to it; untracked folders end in /
    unpushed: int = 0  # commits that no remote is known to have; 0 in a repository without remotes


def repo_state(workspace: str) -> RepoState | None:
    """Returns git's state, or None without a folder, a repository or git. It writes nothing, and blocks."""
    if not workspace:
        return None
    names = ask_git(workspace, "config", "--null", "--name-only", "--list").split("\0")
    # A changed file is passed through its clean filter before it is compared.
    no_filters = {name: "" for name in names if name.startswith("filter.")}
    options = ["--porcelain=v2", "--branch", "-z", "--no-renames", "--no-ahead-behind", "--ignore-submodules"]
    # A repository has settings, so with none read its filters are unknown.
    if not (
        any(names) and (status := ask_git(workspace, "status", *options, "--", ".", settings=no_filters))
    ):
        return None
    prefix = ask_git(workspace, "rev-parse", "--show-prefix").removesuffix("\n")
    records = status.split("\0")
    headers = dict(record.split(" ", 2)[1:] for record in records if record.startswith("# "))
    fields_before_path = {"1": 8, "u": 10, "?": 1}
    paths = (r.split(" ", fields_before_path[r[0]])[-1] for r in records if r[:1] in fields_before_path)
    has_remote = any(name.startswith("remote.") for name in names)
    unpushed = ask_git(workspace, "rev-list", "--count", "HEAD", "--not", "--remotes") if has_remote else ""
    return RepoState(
        unpushed=int(unpushed or 0),
        branch=headers.get("branch.head", "").replace("(detached)", ""),
        head=headers.get("branch.oid", "").replace("(initial)", ""),
        uncommitted=tuple(path.removeprefix(prefix) or "./" for path in paths),
    )


def branch_and_head(workspace: str) -> tuple[str, str]:
    """Returns the branch and commit without looking at any file. Both are empty until there is a commit."""
    answer = ask_git(workspace, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
    head, _, name = answer.strip().partition("\n")
    return "" if name == "HEAD" else name.removeprefix("refs/heads/"), head
