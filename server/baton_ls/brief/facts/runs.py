"""Commands with their outcome, and the failures that no later run has cleared."""

import re
from dataclasses import dataclass, field

from baton_ls.brief.facts.diagnostics import diagnostic_lines
from baton_ls.brief.facts.excerpt import bounded, clean
from baton_ls.brief.facts.jobs import INLINE, Job, job_of, jobs_named
from baton_ls.brief.facts.steps import Step
from baton_ls.session.actions import NOT_LOGGED
from baton_ls.session.entries import ToolResult

_KEPT = 12
_LINES = 12  # of one failure
_SHORT_LIFE = 12  # commands after which a failed experiment, unlike a failed check, no longer matters
_MERGES = ("git merge", "git rebase", "git pull", "git cherry-pick")
_SETTLES = ("git commit", "git push")  # git allows these only once a conflict is resolved
_STOPPED = re.compile(
    r"(?:Command|Operation) (?:was )?(?:aborted|cancell?ed)|\[Request interrupted"
    r"|User aborted|aborted by user"
)
_FRAMING = re.compile(
    r"\W*(?:Exit code|(?:Command|Process) (?:exited|finished)|Chunk ID|Wall time|Original token|Output:"
    r"|Signal:"
    r"|Process Group|The command completed|Current working dir|Python interpreter|no output|</?\w+>|$)",
    re.IGNORECASE,
)
_TALLY = re.compile(r"^.{0,40}\b\d+ (?:passed|pass|passing|tests?, 0 failures|examples, 0)\b.{0,80}$", re.M)
_ECHO = re.compile(r"\n([>$] .*)")
_TROUBLE = re.compile(r"(?i)error|fail|fatal|invalid|cannot|can't|could not|unable to|denied|not found")
_PASSED = re.compile(r"(?i)\b(?:pass(?:ed|ing)?|ok|0 failures|success\w*)\b")
_TEST_FAULT = re.compile(r"FAIL|Assert|assert|\d+ (?:failed|failures?)")


@dataclass(slots=True)
class Run:
    id: int  # of its result
    number: int  # among the session's commands
    command: str
    jobs: list[Job]
    failed: bool
    exit_code: int | None
    lines: list[str] = field(default_factory=list)  # the errors, or the tally of a run that passed


class Runs:
    def __init__(self, root: str) -> None:
        self._root = root
        self._failures: list[Run] = []
        self.passed: dict[str, Run] = {}  # the newest of each job, oldest first
        self.newest: Run | None = None
        self.script: Run | None = None  # the newest that gave an interpreter its code

    def record(self, command: str, steps: list[Step], result: ToolResult) -> Run | None:
        """None when the command was stopped, which says nothing of its outcome."""
        if _STOPPED.search(result.text[-200:]):
            return None
        jobs = [job for step in _witnessed(steps, command) if (job := job_of(step, self._root))]
        failed = result.is_error or bool(result.exit_code)
        # In `pytest | tail` the status is tail's, and some agents record none.
        trusted = result.exit_code == 0 and all(step.command.joiner == "&&" for step in steps[1:])
        in_doubt = jobs and not trusted and not (len(jobs) == 1 and _ends_well(result.text))
        lines = diagnostic_lines(result.text, _LINES) if failed or in_doubt else []
        if failed and not lines:
            lines = _last_lines(result.text)
            failed = bool(lines or jobs)  # grep finds nothing, silently
        if not failed and result.text.endswith(NOT_LOGGED):
            jobs = []
        if jobs and _is_filtered(steps) and not (failed or lines or _PASSED.search(result.text[-2000:])):
            jobs = [job for job in jobs if "test" not in job.name]
        number = self.newest.number + 1 if self.newest else 1
        run = Run(
            result.id, number, bounded(command, 2000), jobs, failed or bool(lines), result.exit_code, lines
        )
        self._settle(run, result.text)
        self.newest = run
        self.script = run if any(job.name == INLINE for job in jobs) else self.script
        return run

    def open_failures(self) -> list[Run]:
        """Oldest first. The newest command counts whatever it was."""
        if not (newest := self.newest):
            return []
        return [
            run
            for run in self._failures
            if run is not newest
            and (any(job.is_check for job in run.jobs) or newest.number - run.number < _SHORT_LIFE)
        ] + [newest] * newest.failed

    def _settle(self, run: Run, output: str) -> None:
        if not run.jobs:
            return
        if run.failed and _TEST_FAULT.search("\n".join(run.lines)):
            run.jobs = [job for job in run.jobs if "test" in job.name] or run.jobs
        # A package script prints the commands that it stands for.
        echoes = self._failures and not run.failed
        echoed = jobs_named(" ".join(_ECHO.findall("\n" + output[:2000])) if echoes else "")
        self._failures = [each for each in self._failures[-_KEPT:] if not _repeats(run, each, echoed)]
        for job in run.jobs:
            self.passed.pop(job.name, None)
        if run.failed:
            self._failures.append(run)
            return
        if "pass" in (ending := output[-600:]) or ", 0" in ending:
            run.lines = [tally.strip("= \t") for tally in _TALLY.findall(ending)[-1:]]
        self.passed |= {job.name: run for job in run.jobs}
        if len(self.passed) > _KEPT * 4:
            del self.passed[next(iter(self.passed))]


def _repeats(run: Run, failure: Run, echoed: set[str]) -> bool:
    if failure.jobs[-1].name in _MERGES and not run.failed and any(job.name in _SETTLES for job in run.jobs):
        return True
    errors = "\n".join(failure.lines)
    return any(
        failed.name in echoed or any(job.covers(failed, errors) for job in run.jobs)
        for failed in failure.jobs
    )


def _witnessed(steps: list[Step], command: str) -> list[Step]:
    """Without those of which neither the status nor the output came back."""
    seen = []
    is_detached, sets_status, is_shown = command.rstrip().endswith(" &"), True, False
    for step in reversed(steps):
        is_logged = step.command.redirects and any(each.writes for each in step.command.redirects)
        if not is_detached and (sets_status or is_shown or not is_logged):
            seen.append(step)
        is_detached = step.command.joiner == "&"
        sets_status = sets_status and step.command.joiner == "&&"
        is_shown = is_shown or step.program in ("cat", "tail", "grep")
    return seen[::-1]


def _is_filtered(steps: list[Step]) -> bool:
    """Then a test run's silence proves nothing: the failure may be in what was cut off."""
    return any(step.command.joiner == "|" and step.program in ("head", "grep", "rg", "wc") for step in steps)


def _ends_well(output: str) -> bool:
    """Tests that pass may log errors on purpose."""
    ending = output[-400:]
    return bool(_TALLY.search(ending)) and not _TROUBLE.search(re.sub(r"\b0 \w+", "", ending))


def _last_lines(output: str) -> list[str]:
    """Of output in no known shape."""
    lines = [line.strip() for line in clean(bounded(output, 8000)).split("\n") if not _FRAMING.match(line)]
    if len(lines) <= 5:
        return lines
    troubled = list(dict.fromkeys(filter(_TROUBLE.search, lines[:-3])))
    return [*(troubled[:3] or lines[:1]), "…", *lines[-3:]]
