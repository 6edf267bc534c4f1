"""Runs of checks (tests, builds, linters, git), and the failures that no later run has cleared."""

import re
from dataclasses import dataclass
from typing import Literal

from baton_ls.brief.excerpt import bounded, clean
from baton_ls.brief.facts.checks import Check, check_of, checks_named
from baton_ls.brief.facts.diagnostics import diagnostic_lines, shows_failed_test
from baton_ls.brief.facts.steps import Step
from baton_ls.session.entries import Action, ToolResult
from baton_ls.text import strip_escapes

_KEPT = 12  # failures, and other runs
_LINES = 12  # of one failure
_MERGES = ("git merge", "git rebase", "git pull", "git cherry-pick")
_SETTLES = ("git commit", "git push")  # git allows these only once a conflict is resolved
_FILTERS = ("head", "grep", "rg", "wc")
# The line with which a test runner sums up.
_TALLY = re.compile(
    r"^(?:.{0,40}\b\d+ (?:passed|pass|passing|tests?, 0 failures|examples, 0)\b.{0,80}|OK|ok\s+\S.{0,80})$",
    re.MULTILINE,
)
_ECHO = re.compile(r"\n([>$] .*)")


@dataclass(slots=True)
class Run:
    entry: int  # of its result
    command: str
    checks: list[Check]  # of a failure, those that may be its cause and have not been run again
    # The exit status shows the first two. Behind a pipe or a semicolon, only the output is known.
    verdict: Literal["passed", "failed", "printed errors", "printed no errors"]
    exit_code: int | None
    lines: list[str]  # its errors, or else its tally or last line
    output_file: str = ""
    partly_cleared: bool = False

    @property
    def is_git(self) -> bool:
        return all(check.is_git for check in self.checks)


class Runs:
    def __init__(self, root: str) -> None:
        self._root = root
        self.failures: list[Run] = []  # oldest first
        self.clean: dict[str, Run] = {}  # the newest run of each check, unless that one failed

    def has(self, entry_id: int) -> bool:
        return any(run.entry == entry_id for run in [*self.failures, *self.clean.values()])

    def record(self, action: Action, steps: list[Step], result: ToolResult) -> None:
        ran = [(step, check) for step in _witnessed(steps) if (check := check_of(step, self._root))]
        if action.text.rstrip().endswith(" &") or not ran or not (run := _run(action, ran, result)):
            return
        has_errors = run.verdict in ("failed", "printed errors")
        if has_errors:
            self._clear(run, set())
            self.failures = [*self.failures[-_KEPT:], run]
        else:
            if run.verdict != "passed" and not run.lines and _may_hide_failures(steps, result):
                run.checks = [check for check in run.checks if not check.is_test]
            run.lines = run.lines or (_last_lines(result.text)[-1:] if run.verdict != "passed" else [])
            # A package script prints the commands that it stands for.
            echoed = _ECHO.findall("\n" + result.text[:2000]) if self.failures else []
            self._clear(run, checks_named(" ".join(echoed)))
        for check in run.checks:
            self.clean.pop(check.name, None)
            if not has_errors and not check.is_git:
                self.clean[check.name] = run
        if len(self.clean) > _KEPT:
            del self.clean[next(iter(self.clean))]

    def _clear(self, run: Run, echoed: set[str]) -> None:
        """A failure stays until every check that may have caused it has been run again."""
        settles = run.verdict != "failed" and any(check.name in _SETTLES for check in run.checks)
        for failure in self.failures:
            errors = "\n".join(failure.lines)
            left = [
                failed
                for failed in failure.checks
                if not (failed.name in echoed or (settles and failed.name in _MERGES))
                and not any(check.covers(failed, errors) for check in run.checks)
            ]
            failure.partly_cleared |= len(left) < len(failure.checks)
            failure.checks = left
        self.failures = [failure for failure in self.failures if failure.checks]


def _run(action: Action, ran: list[tuple[Step, Check]], result: ToolResult) -> Run | None:
    checks = [check for _, check in ran]
    decisive = [check for step, check in ran if step.sets_status]
    tally = _tally(result.text)
    command = bounded(action.text, 2000)
    run = Run(result.id, command, checks, "passed", result.exit_code, tally, result.output_file)
    if result.outcome == "ok" and decisive == checks:
        return run
    if result.outcome == "unknown" and not result.text.strip():
        return None
    errors = diagnostic_lines(result.text, _LINES)
    if result.outcome == "failed" and decisive:
        run.verdict, run.lines = "failed", errors or _last_lines(result.text)
    elif errors and not (tally and len(checks) == 1 and not diagnostic_lines(result.text[-400:])):
        run.verdict, run.lines = "printed errors", errors  # but tests that pass may log errors on purpose
    else:
        run.verdict, run.checks = "printed no errors", [check for step, check in ran if step.ran]
        return run
    tests = [check for check in checks if check.is_test]
    others = [check for check in checks if not check.is_git]
    run.checks = tests if tests and shows_failed_test(errors) else others if errors and others else checks
    return run


def _tally(output: str) -> list[str]:
    """A runner may sum up each suite, and end with one that is empty."""
    lines = [line.strip("= \t") for line in _TALLY.findall(strip_escapes(output[-600:]))]
    return ([line for line in lines if " 0 passed" not in line] or lines)[-1:]


def _witnessed(steps: list[Step]) -> list[Step]:
    """Without those of which neither the status nor the output came back."""
    seen = []
    is_detached = is_shown = False
    for step in reversed(steps):
        is_logged = any(each.writes for each in step.command.redirects)
        if not is_detached and (step.sets_status or is_shown or not is_logged):
            seen.append(step)
        is_detached = step.command.joiner == "&"
        is_shown = is_shown or step.program in ("cat", "tail", "grep")
    return seen[::-1]


def _may_hide_failures(steps: list[Step], result: ToolResult) -> bool:
    """Then a test run's silence proves nothing: the failure may be in what was cut off."""
    is_filtered = any(step.command.joiner == "|" and step.program in _FILTERS for step in steps)
    return is_filtered or result.outcome != "ok"


def _last_lines(output: str) -> list[str]:
    """Both ends of output in no known shape."""
    lines = [line.strip() for line in clean(bounded(output, 8000)).split("\n") if line.strip()]
    return lines if len(lines) <= 7 else [*lines[:2], "…", *lines[-4:]]
