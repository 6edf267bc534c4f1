"""The commands that failed and that nothing later has cleared, and the newest run of each known check.

Any command can fail. The failure of a known check lasts until that check runs again. Any other failure also
goes once the work has got past it.
"""

import re
from dataclasses import dataclass, field
from typing import Literal

from baton_ls.brief.excerpt import bounded, clean
from baton_ls.brief.facts.checks import Check, check_of, checks_named
from baton_ls.brief.facts.diagnostics import diagnostic_lines, shows_failed_test
from baton_ls.brief.facts.steps import INCIDENTAL, Step
from baton_ls.session.entries import Action, ToolResult
from baton_ls.text import strip_escapes

_KEPT = 12  # failures, and other runs
_LINES = 12  # of one failure
_PATIENCE = 3  # commands that work, after which the failure of an unknown one is behind the agent
_LOOK = 0.25  # what a command that only looks around counts towards that
_NOT_FOUND = 127  # the shell's exit code for a program that it does not have
_MERGES = ("git merge", "git rebase", "git pull", "git cherry-pick")
_SETTLES = ("git commit", "git push")  # git allows these only once a conflict is resolved
_FILTERS = ("head", "grep", "rg", "wc")
# The line with which a test runner, a linter or a compiler sums up.
_TALLY = re.compile(
    r"^(?:.{0,40}\b(?:\d+ (?:passed|pass|passing|tests?, 0 failures|examples, 0)"
    r"|(?:0|[Nn]o) (?:errors|issues)|Found \d+ warnings?|checks passed)"
    r"\b.{0,80}|OK|ok\s+\S.{0,80}|[#ℹ] pass \d+)$",
    re.MULTILINE,
)
_FIRST_WORDS = re.compile(
    r"(?:(?:cd|Set-Location) [^;\n]{1,300}[;\n]\s*)?(?:\$\w+ = )?([\w./\\-]+(?: [a-z]+\b){0,2})"
)
_ECHO = re.compile(r"^[>$] .*", re.MULTILINE)  # a package script prints the commands that it stands for


@dataclass(slots=True)
class Run:
    entry: int  # of the result that ended it
    started: int  # the entry of its first result, which is an earlier one if it ran in the background
    command: str
    checks: list[Check]  # of a failure, those that may be its cause and have not been run again
    # The exit status shows the first two. Behind a pipe or a semicolon, only the output is known.
    verdict: Literal["passed", "failed", "printed errors", "printed nothing", "ran"]
    exit_code: int | None
    lines: list[str]  # its errors, or else its tally
    output_file: str = ""
    partly_cleared: bool = False
    retried: set[str] = field(default_factory=set)  # checks that ran again, if only in part or unseen
    successes: float = 0  # of other commands since

    @property
    def has_errors(self) -> bool:
        return self.verdict in ("failed", "printed errors")

    @property
    def is_known(self) -> bool:
        return any(check.is_known for check in self.checks)

    @property
    def lasts(self) -> bool:
        """A broken test stays broken. There are many ways around git, or any other command that failed."""
        return any(check.is_known and not check.is_git for check in self.checks)


class Runs:
    def __init__(self, root: str) -> None:
        self._root = root
        self.failures: list[Run] = []  # oldest first
        self.clean: dict[str, Run] = {}  # the newest run of each known check, unless that one failed

    def has(self, entry_id: int) -> bool:
        return any(run.entry == entry_id for run in [*self.failures, *self.clean.values()])

    def record(self, started: int, action: Action, steps: list[Step], result: ToolResult) -> bool:
        """Returns whether a known check ran. A command that was not parsed has no steps."""
        checks = {id(step): check for step in steps if (check := check_of(step, self._root))}
        self._note_retries(list(checks.values()), result)
        ran = [(step, checks[id(step)]) for step in _witnessed(steps) if id(step) in checks]
        ran = [each for each in ran if each[0].program not in INCIDENTAL] or ran
        run = Run(
            result.id,
            started,
            bounded(action.text, 2000),
            [],
            "ran",
            result.exit_code,
            [],
            result.output_file,
        )
        if not steps:
            _judge_whole(run, result)
        elif ran and not action.text.rstrip().endswith(" &"):
            self._judge(run, ran, result)
            if (
                run.verdict in ("ran", "printed nothing")
                and not run.lines
                and _may_hide_failures(steps, result)
            ):
                run.checks = [check for check in run.checks if not check.is_test]
        self._add(run, result)
        return any(check.is_known for _, check in ran)

    def _judge(self, run: Run, ran: list[tuple[Step, Check]], result: ToolResult) -> None:
        """Give the run its verdict, its lines, and the checks that these speak for."""
        if result.outcome == "unknown" and not result.text.strip():
            return
        checks = run.checks = [check for _, check in ran]
        known = [check for check in checks if check.is_known]
        decisive = [check for step, check in ran if step.sets_status]
        has_failed = result.outcome == "failed" and bool(decisive)
        if result.outcome == "ok" and all(check in decisive for check in known or checks):
            run.verdict, run.lines = "passed", _tally(result.text) if known else []
            return
        # An unknown program may print errors that are not its own, as one that shows a log does.
        is_suspect = known or has_failed or any(self._repeats(check) for check in checks)
        errors, tally = diagnostic_lines(result.text, _LINES) if is_suspect else [], _tally(result.text)
        if has_failed:
            run.verdict, run.lines = "failed", errors or _last_lines(result.text)
        elif errors and not (tally and len(known) == 1 and not diagnostic_lines(result.text[-400:])):
            run.verdict, run.lines = "printed errors", errors  # but tests that pass may log errors on purpose
        else:
            run.verdict = "ran" if _ECHO.sub("", result.text).strip() else "printed nothing"
            run.lines, run.checks = tally, [check for step, check in ran if step.ran]
            return
        checks = [check for check in checks if check.is_known or check in decisive] or checks
        tests = [check for check in checks if check.is_test]
        others = [check for check in checks if not check.is_git]
        blames_others = errors and any(check.is_known for check in others)
        run.checks = tests if tests and shows_failed_test(errors) else others if blames_others else checks

    def _add(self, run: Run, result: ToolResult) -> None:
        echoed = _ECHO.findall(result.text[:2000]) if run.checks and not run.has_errors else []
        self._clear(run, checks_named(" ".join(echoed)))
        if run.has_errors:
            self.failures = [*self.failures[-_KEPT:], run]
        for check in run.checks:
            self.clean.pop(check.name, None)
            if not run.has_errors and check.is_known and not check.is_git:
                self.clean[check.name] = run
        if len(self.clean) > _KEPT:
            del self.clean[next(iter(self.clean))]

    def _repeats(self, check: Check) -> bool:
        return any(check.name == failed.name for failure in self.failures for failed in failure.checks)

    def _note_retries(self, checks: list[Check], result: ToolResult) -> None:
        """Notes which failed checks were run again.

        An unknown script counts if it prints a tally of tests.
        """
        names = {check.name for check in checks}
        is_script = self.failures and any(not check.is_known for check in checks) and _tally(result.text)
        for failure in self.failures:
            failure.retried |= {check.name for check in failure.checks if is_script or check.name in names}

    def _clear(self, run: Run, echoed: set[str]) -> None:
        """Clears each failure once every check that may have caused it has been run again."""
        settles = run.verdict != "failed" and any(check.name in _SETTLES for check in run.checks)
        for failure in self.failures:
            errors = "\n".join(failure.lines)
            failure.successes += 0 if run.has_errors else 1 if run.checks else _LOOK
            is_passed = failure.successes >= (1 if failure.exit_code == _NOT_FOUND else _PATIENCE)
            # Tests that could not start, and have since passed under another program, are not broken.
            is_replaced = (
                is_passed and failure.exit_code == _NOT_FOUND and any(each.is_test for each in run.checks)
            )
            is_repeated = run.has_errors and run.lines == failure.lines
            left = [
                failed
                for failed in failure.checks
                if not (failed.name in echoed or (settles and failed.name in _MERGES))
                and not (is_replaced and failed.is_test and not run.has_errors)
                and (failed.is_known or not (is_passed or is_repeated))
                and not any(check.covers(failed, errors) for check in run.checks)
            ]
            failure.partly_cleared |= _known(left) < _known(failure.checks)
            failure.checks = left
        self.failures = [failure for failure in self.failures if failure.checks]


def _known(checks: list[Check]) -> int:
    return sum(check.is_known for check in checks)


def _judge_whole(run: Run, result: ToolResult) -> None:
    """Judges a command that was not parsed. It may have been a search, so a silent failure does not count."""
    name = found[1] if (found := _FIRST_WORDS.match(run.command)) else run.command
    run.checks = [Check(name, ".", is_known=False)] if result.outcome != "unknown" else []
    if result.outcome == "failed" and result.text.strip():
        run.verdict, run.lines = "failed", diagnostic_lines(result.text, _LINES) or _last_lines(result.text)


def _tally(output: str) -> list[str]:
    """Returns a test runner's last count of results, passing over that of an empty suite."""
    lines = [line.strip("= \t") for line in _TALLY.findall(strip_escapes(output[-600:]))]
    return ([line for line in lines if " 0 passed" not in line] or lines)[-1:]


def _witnessed(steps: list[Step]) -> list[Step]:
    """Returns the steps whose exit status or output reached the agent."""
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
    """Returns whether the output may be cut or filtered, so that a failure could be missing from it."""
    is_filtered = any(step.command.joiner == "|" and step.program in _FILTERS for step in steps)
    return is_filtered or result.outcome != "ok"


def _last_lines(output: str) -> list[str]:
    """Returns the first and last lines of output that has no known shape."""
    lines = [line.strip() for line in clean(bounded(output, 8000)).split("\n") if line.strip()]
    return lines if len(lines) <= 7 else [*lines[:2], "…", *lines[-4:]]
