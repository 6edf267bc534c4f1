"""A shell command as the programs that it ran, each with its folder and without its wrappers."""

import posixpath
import re
from dataclasses import dataclass, field, replace

from baton_ls.brief.facts.files import Files
from baton_ls.brief.shell import Command, parse_shell
from baton_ls.session.entries import ToolResult

# Programs that only look around. When one fails, as grep does when it finds nothing, nothing is broken.
_LOOKING = set(
    """cd pushd popd ls cat head tail grep egrep rg ag find fd wc echo printf pwd which type sort uniq
    cut tr awk sed jq nl tree stat file diff cmp du df ps pgrep sleep true false test [ [[ export set
    source . tee xargs kill pkill lsof date open less basename dirname read wait exit command""".split()  # noqa: SIM905
)
_GIT_LOOKING = {"status", "diff", "log", "show", "grep", "blame", "ls-files", "rev-parse", "check-ignore"}
_MAY_ACT = {"tee", "xargs", "kill", "pkill", "source", ".", "open"}
_ACTING = {"sed": ("-i", "--in-place"), "find": ("-delete", "-exec"), "fd": ("-x", "-X", "--exec")}
_SHUFFLING = {"mkdir", "rmdir", "rm", "mv", "cp", "touch", "chmod", "ln"}
INCIDENTAL = _LOOKING | _SHUFFLING  # seldom the point of a command
_WRAPPERS = {
    *("sudo", "time", "env", "timeout", "nice", "nohup", "command", "exec"),
    *("npx", "bunx", "uvx", "corepack"),
}
_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "hatch", "bundle", "pnpm", "yarn", "npm"}  # before run or exec
_LOOP = re.compile(r"\bfor (\w+) in ([^;\n$`]{1,4000})[;\n]")
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$(\w+)")
_BRACES = re.compile(r"\{([^{},]{0,200}(?:,[^{},]{0,200}){1,50})\}")
_MAX_WORDS = 500
_MAX_DEPTH = 2  # shells within shells


@dataclass(slots=True)
class Step:
    program: str
    arguments: list[str]
    folder: str
    command: Command
    ran: bool = True  # false when the log leaves open whether the shell got this far
    sets_status: bool = False  # had it failed, the whole command would have
    operands: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.operands = [word for word in self.arguments if word and not word.startswith("-")]

    @property
    def only_looks(self) -> bool:
        if self.program == "git":
            return not _GIT_LOOKING.isdisjoint(self.operands[:1])
        return not self.program or self.program in _LOOKING

    @property
    def changes_nothing(self) -> bool:
        """Whether the step surely has no effect.

        Some that `only_looks` accepts can also write or start others.
        """
        acts = self.program in _MAY_ACT or any(
            word.startswith(_ACTING.get(self.program, ())) for word in self.arguments
        )
        writes = any(each.writes for each in self.command.redirects)
        return self.only_looks and not (acts or writes)


def steps_of(text: str, folder: str, files: Files, result: ToolResult) -> list[Step]:
    """Returns a command line's steps. A `cd` is a step too, in the folder that it leads to."""
    steps = _steps(text, folder, files, 0)
    if not text.rstrip().endswith(" &"):
        _mark_last_chain(steps)
    may_have_failed = result.outcome == "failed" and "cd:" in result.text[:400]
    for step in steps:
        joiner = step.command.joiner
        step.ran = joiner != "||" and not (may_have_failed and joiner in ("&&", "|"))
        if result.outcome == "failed" and step.sets_status and step.program not in INCIDENTAL:
            may_have_failed = True
    return steps


def _mark_last_chain(steps: list[Step]) -> None:
    """Marks the steps that set the exit status: the last `&&` chain, and a pipeline's last program."""
    is_piped = False
    for step in reversed(steps):
        joiner = step.command.joiner
        step.sets_status = not is_piped and joiner != "||"
        is_piped = joiner in ("|", "|&")
        if not (is_piped or joiner == "&&"):
            return


def _steps(text: str, folder: str, files: Files, depth: int) -> list[Step]:
    values = {name: [word.strip("\"'") for word in words.split()] for name, words in _LOOP.findall(text)}
    steps: list[Step] = []
    for command in parse_shell(text).commands:
        if not command.words:
            values |= {name: [value] for name, _, value in (a.partition("=") for a in command.assignments)}
        words = (
            [each for word in command.words for each in _expanded(word, values)] if values else command.words
        )
        if command.globs:
            words = [each for word in words[:_MAX_WORDS] for each in _unbraced(word)]
        words = _unwrapped(words[:_MAX_WORDS])
        program, arguments = posixpath.basename(words[0]) if words else "", words[1:]
        if program in ("bash", "sh", "zsh") and arguments[:1] in (["-c"], ["-lc"]) and depth < _MAX_DEPTH:
            inner = _steps(" ".join(arguments[1:2]), folder, files, depth + 1)
            for step in inner[:1]:  # parsed commands are shared, so this is a copy
                redirects = [*step.command.redirects, *command.redirects]
                step.command = replace(step.command, joiner=command.joiner, redirects=redirects)
            steps += inner
            continue
        if program in ("cd", "pushd") and arguments:
            folder = files.resolve(arguments[-1], folder)
        if program == "git" and arguments[:1] == ["-C"] and len(arguments) > 2:
            steps.append(Step(program, arguments[2:], files.resolve(arguments[1], folder), command))
        else:
            steps.append(Step(program, arguments, folder, command))
    return steps


def _expanded(word: str, values: dict[str, list[str]]) -> list[str]:
    found = _VARIABLE.search(word) if "$" in word else None
    if not found or (name := found[1] or found[2]) not in values:
        return [word]
    return [word.replace(found[0], value) for value in values[name][:_MAX_WORDS]]


def _unbraced(word: str) -> list[str]:
    found = _BRACES.search(word)
    return [word.replace(found[0], part) for part in found[1].split(",")] if found else [word]


def _unwrapped(words: list[str]) -> list[str]:
    while len(words) > 1:
        program = posixpath.basename(words[0])
        if program in _WRAPPERS and words[:2] != ["command", "-v"]:
            words = words[1:]
        elif (program.startswith("python") and words[1] == "-m") or (
            program in _RUNNERS
            and words[1] == ("exec" if program in ("npm", "pnpm", "yarn", "bundle") else "run")
        ):
            words = words[2:]
        else:
            break
        while words and re.match(r"-|\d|\w+=", words[0]):
            words = words[1:]
    return words
