"""Which check a command runs, apart from how it was spelled: `npx jest -i` and `npm test` are one."""

import itertools
import posixpath
import re
from dataclasses import dataclass

from baton_ls.brief.facts.steps import Step

_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
_SUBCOMMANDS = _PACKAGE_MANAGERS | set(
    """git gh go cargo mix make just dotnet mvn gradle docker deno swift ruff biome pip uv rake next
    manage.py artisan rails flutter""".split()  # noqa: SIM905
)
_GOALS = {"make": "make", "mvn": "mvn", "mvnw": "mvn", "gradle": "gradle", "gradlew": "gradle"}
_INTERPRETERS = re.compile(r"python[\d.]*|node|tsx|ts-node|ruby|perl|php|bash|sh|zsh")
_SAME = {
    **dict.fromkeys(["jest", "vitest", "mocha", "npm t"], "npm test"),
    **dict.fromkeys(["py.test", "unittest", "tox"], "pytest"),
    **dict.fromkeys(["npm typecheck", "npm type-check", "tsgo"], "tsc"),
    "eslint": "npm lint",
    "next build": "npm build",
    "cargo nextest": "cargo test",
    "cargo check": "cargo build",
    "make all": "make",
    **dict.fromkeys(["mvn verify", "mvn package", "mvn install"], "mvn test"),
    **dict.fromkeys(["gradle check", "gradle build"], "gradle test"),
}
# Tests that pass were compiled first.
_BUILDS = {"cargo test": "cargo build", "go test": "go build", "dotnet test": "dotnet build"}
_CHECK = re.compile(r"(?<!la)test|\br?spec|check|lint|build|compile|credo|clippy|vet|tsc|mypy|pyright|^make")
_GIT_CHECK = re.compile(r"git (?:commit|push|pull|merge|rebase|cherry-pick)")
_PLAIN_WORD = re.compile(r"[a-z][a-z.:-]{0,30}")
_SETUP = re.compile(r" (?:install|i|ci|sync|add|deps\.get)\b")
_FILTERS = {
    *("-k", "-m", "-t", "-p", "-w", "-C", "-R", "-run", "-Dtest", "-pl", "--grep", "--filter", "--only"),
    *("--test", "--tests", "--testNamePattern", "--testPathPattern", "--testPathPatterns"),
}
_EXCLUDES = {"--deselect", "--ignore", "--skip", "-skip", "--exclude", "--testPathIgnorePatterns"}
_NO_RUN = {
    *("--help", "--version", "--dry-run", "--collect-only", "--co", "--no-run", "--list", "--listTests"),
    *("-DskipTests", "-Dmaven.test.skip=true"),
}


@dataclass(frozen=True, slots=True)
class Check:
    """Any program that can fail, named so that two tries at one thing have one name."""

    name: str
    folder: str
    targets: tuple[str, ...] = ()  # the files, folders or tests that it was limited to
    left_out: tuple[str, ...] = ()
    is_known: bool = True  # as a test, a build, a linter or a step of git's, whose failure lasts

    @property
    def is_test(self) -> bool:
        return self.is_known and ("test" in self.name or "spec" in self.name)

    @property
    def is_git(self) -> bool:
        return self.name.startswith("git")

    def covers(self, failed: "Check", errors: str) -> bool:
        """Returns whether this run repeats all that went wrong in an earlier one."""
        if not failed.is_known:
            # A check that gets to run shows that what prepared for it is no longer in the way.
            prepared = self.is_known and self.is_git == failed.is_git and _SETUP.search(failed.name)
            return failed.name == self.name or bool(prepared)
        runs_all_tests = self.name in ("make test", "just test") and "test" in failed.name
        if failed.name not in (self.name, _BUILDS.get(self.name)) and not runs_all_tests:
            return False
        if any(posixpath.basename(each.rstrip("/")) in errors for each in self.left_out):
            return False
        if not self.targets:
            return self.folder in (".", failed.folder) or failed.folder.startswith(f"{self.folder}/")
        blamed = re.findall(r"^(?:FAILED|FAIL|ERROR) +([^\s:]+\.\w+\S*)", errors, re.MULTILINE)
        if any(each and all(map(self._includes, each)) for each in (failed.targets, blamed)):
            return True
        named = any(posixpath.basename(target) in errors for target in self.targets)
        return not blamed and (named or any(map(self._includes, failed.targets)))

    def _includes(self, target: str) -> bool:
        # Spellings differ in how much of the path they give, so whole parts are compared.
        parts = "/" + target.replace("::", "/") + "/"
        own = (each.replace("::", "/") for each in self.targets)
        return any(f"/{each}/" in parts or f"/{each}/".endswith(parts) for each in own)


def is_check(command: str) -> bool:
    """Returns whether a command's words name a test, a build or a linter.

    It is a guess, made without parsing.
    """
    return bool(_CHECK.search(command))


def checks_named(text: str) -> set[str]:
    """Returns the names of checks in a command that was only printed, not parsed."""
    words = text.split()
    return {_SAME.get(name, name) for name in [*words, *map(" ".join, itertools.pairwise(words))]}


def tool_of(step: Step) -> str:
    """Returns the program, with its subcommand or script.

    Two steps with the same tool are two tries at one thing.
    """
    has_subject = step.program in _SUBCOMMANDS or _INTERPRETERS.fullmatch(step.program)
    return " ".join([step.program, *(step.operands[:1] if has_subject else [])])


def check_of(step: Step, root: str) -> Check | None:
    """Returns the check that a step runs, or None for a step that does no work."""
    program = step.program
    if (
        step.only_looks
        or not _NO_RUN.isdisjoint(step.arguments)
        or (program == "make" and "-n" in step.arguments)
    ):
        return None
    words = [each for word in step.arguments for each in (word.split("=", 1) if word[:1] == "-" else [word])]
    filters, left_out = (
        [value for flag, value in itertools.pairwise(words) if flag in flags]
        for flags in (_FILTERS, _EXCLUDES)
    )
    operands = [word for word in step.operands if word not in filters and word not in left_out]
    if _INTERPRETERS.fullmatch(program):
        if not operands or step.command.heredocs or {"-c", "-e", "-p", "--eval"} & set(step.arguments[:2]):
            return Check(program.rstrip("0123456789."), step.folder, is_known=False)
        program, operands = posixpath.basename(operands[0]), operands[1:]
    name, operands = _named(program, operands)
    if _GIT_CHECK.fullmatch(name):
        return Check(name, ".")
    if program == "git" or not _CHECK.search(name):
        verb = filter(_PLAIN_WORD.fullmatch, operands[:1])
        return Check(" ".join([name, *verb]), step.folder, is_known=False)
    takes_names = name in ("cargo test", "manage.py test")
    paths = [word for word in operands if takes_names or re.search(r"/|\w\.[A-Za-z]|::|^tests?$|^src$", word)]
    targets = (
        posixpath.normpath(word.removeprefix(f"{root}/").removesuffix("/...")) for word in filters + paths
    )
    return Check(
        name, step.folder, tuple(each for each in targets if each not in (".", root)), tuple(left_out)
    )


def _named(program: str, operands: list[str]) -> tuple[str, list[str]]:
    """Returns the check's name, and the operands that are no part of it."""
    if program in _PACKAGE_MANAGERS:
        program, operands = "npm", operands[operands[:1] == ["run"] :]
    elif program in _GOALS:
        program, operands = _GOALS[program], [word for word in operands if word != "clean"]
    if program in _SUBCOMMANDS:
        program, operands = " ".join([program, *operands[:1]]), operands[1:]
    return _SAME.get(program, program), operands
