"""What Baton knows about particular programs, for deciding how far an approval may reach.

Each function takes the words of one simple command. An unknown program gets the cautious treatment.
"""

import re
from itertools import takewhile
from pathlib import PurePath
from typing import Literal

Reach = Literal["all", "unignored", "changed", "tracked"]


def _commands(text: str) -> frozenset[str]:
    """Returns the listed commands. In the list, a colon joins a program and its subcommand."""
    return frozenset(name.replace(":", " ") for name in text.split())


# These only read or check the paths that they are given, however many there are.
_PATH_TAKERS = _commands(
    "ls cat head tail wc nl cut diff stat file du grep egrep rg"
    " git:add git:blame git:diff git:log git:show git:status"
    " pytest unittest jest vitest:run mocha rspec phpunit go:test go:vet bun:test deno:test playwright:test"
    " mypy pyright pylint flake8 ruff:check eslint shellcheck"
)
# These destroy, move or send what they are given, or change the shell for the commands after them.
_DRASTIC = _commands(
    "rm rmdir unlink mv cp ln dd tee shred truncate install patch uniq xxd chmod chown tar zip unzip gzip"
    " rimraf trash trash-put del"
    " find fd sed awk gawk kill pkill killall ssh scp rsync nc curl wget sudo doas su chroot xargs parallel"
    " eval exec source . trap alias hash set shopt enable read printf builtin command"
)
_DRASTIC_IN_GIT = _commands("checkout restore reset clean rm mv stash apply worktree config push")
# As in `aws s3 rm`.
_DRASTIC_VERBS = _commands("delete remove rm destroy purge mv cp upload publish deploy apply gist")
# The words after these are another command.
_LAUNCHERS = _commands(
    "sudo doas su env xargs parallel eval exec command builtin time timeout nohup nice setsid stdbuf watch"
    " strace chroot busybox ssh npx bunx uvx uv:run uv:tool poetry:run pipenv:run pdm:run hatch:run"
    " conda:run bundle:exec npm:exec npm:x pnpm:exec pnpm:dlx yarn:exec yarn:dlx docker:run docker:exec"
    " podman:run podman:exec kubectl:exec"
)
_INTERPRETERS = _commands("sh bash zsh dash ksh fish pwsh python pypy py node tsx ruby perl php lua Rscript")

# Options whose value is a program, or code or settings that can name one.
_RUNS = _commands(
    "exec execdir ok okdir toolexec vettool pre eval require import loader plugin config config-env pager"
    " editor shell command cmd program extcmd ext-diff textconv upload-pack receive-pack open-files-in-pager"
    " compress-program use-compress-program to-command checkpoint-action hostname-bin rsh exec-path"
    " exec-batch script-shell node-options python python-executable pdbcls override-ini tx"
)
_RUNS_BY_NAME = re.compile(r"(?:^|-)(?:exec|cmd|command|program|shell|runner|wrapper|executable)(?:$|-)")
# Short options, subcommands and little languages that do the same in one program only.
_RUNS_IN = re.compile(
    r"""git\ (?:-\S+\ (?:[^-]\S*\ )?)* (?: -c | config\b | bisect\ run | submodule\b.*\ foreach
            | (?:rebase|difftool|mergetool)\b.*\ -\w*[xt] | grep\b.*\ -\w*O
            | (?:clone|ls-remote)\b.*\ -\w*[uc] )
      | (?:\S+\ )*? pytest\b.*\ -\w*(?: o | p(?!\ ?no:) )
      | (?:make|just)\b.*\ (?: [\w.]+[:+?!]?= | -\w*[Ef] )
      | (?:fd|tar|rsync|ssh|scp|zip|man)\b.*\ -\w*[xXIeoPST]
      # These accept the start of a long option's name.
      | (?:git|sort|tar)\b.*\ --(?: upl | rece | exe | extc | ope | co(?:mpr|mp?[=\ ]) | to-c | use | checkp)
      | g?awk\b.*(?: system | getline | [|>] | \ -f )
      | sed\b (?!(?:\ -[nEr]+)*\ [\d,$;p]+(?:\ [^-]\S*)*$) .*
    """,
    re.VERBOSE | re.DOTALL,
)
_FIXED_PATH = re.compile(r"-[oOcCfp]|--?[\w-]*(?:out|output|config|temp|dir|file|log|report|xml|path|prefix)")
# Git, unless it is told to print names alone.
_GIT = r"git (?:-\S+ )*(?:(?=.* (?:-[pu]|--patch))|(?!.* --(?:stat|numstat|name-|no-patch)))"
# Which of a folder's files a command shows the text of. The first that matches counts.
_REACHES: dict[Reach, str] = {
    "all": r"diff |e?grep\b.* (?:-\w*[rR]|--(?:recursive|dereference|dir)|-d)"
    r"|rg\b.* (?:-\w*[uL.]|--(?:hidden|no-ignore|unrestricted|follow))"
    # A glob brings back the ignored files that it matches, which is harmless for one such as *.py.
    r"|rg\b.* (?:-\w*g|--i?glob)(?![ =]?(?:!|\*\.\w+(?: |$)))"
    r"|git (?:grep|diff)\b.* --(?:no-index|untracked)",
    "unignored": r"(?:rg|ag|ack) (?!--files\b)",
    "changed": _GIT + r"diff(?: -\S+| HEAD)*$",
    "tracked": _GIT + r"(?:grep|diff|show(?! \S+:\S+$)|(?:log|stash show)\b.* (?:-[pu]|--patch))",
}


def end_of_path_taker(words: list[str]) -> int:
    """Returns where the arguments of a program that takes paths begin, as in `uv run pytest`, or else 0."""
    start = launcher = end_of_launcher(words)
    while start < len(words):
        if length := _length_in(_PATH_TAKERS, words[start:]):
            return start + length
        if is_interpreter(words[start]):
            options = list(takewhile(lambda word: word.startswith("-"), words[start + 1 :]))
            if options[-1:] != ["-m"]:
                break
            start += len(options)
        elif not (launcher and re.match(r"[-\d]|\w+=", words[start])):  # the launcher's own arguments
            break
        start += 1
    return 0


def end_of_launcher(words: list[str]) -> int:
    """Returns how many words name a program that starts another command. 0 for any other program."""
    return _length_in(_LAUNCHERS, words)


def is_interpreter(word: str) -> bool:
    return _program(word) in _INTERPRETERS


def is_drastic(words: list[str]) -> bool:
    programs = {_program(word) for word in (words if end_of_launcher(words) else words[:1])}
    verbs = _DRASTIC_IN_GIT if "git" in programs else () if end_of_path_taker(words) else _DRASTIC_VERBS
    return bool(programs & _DRASTIC) or any(word in verbs for word in words[1:])


def names_a_program(words: list[str], start: int) -> bool:
    """Returns whether the words from `start` on choose a program or code to run."""
    if any(map(_is_program_option, words[start:])):
        return True
    match = _RUNS_IN.match(_line(words))
    return bool(match and match.end() > len(_line(words[:start])))


def takes_fixed_path(option: str) -> bool:
    """Returns whether a path after this word is written to or run, and so cannot be left open."""
    return bool(_FIXED_PATH.fullmatch(option)) or ("=" not in option and _is_program_option(option))


def reach(words: list[str]) -> tuple[Reach | None, list[str]]:
    """Returns which files a command reads in folders, and the words that may name those folders."""
    if end_of_launcher(words) and (end := end_of_path_taker(words)):
        words = words[end - 2 :] if words[end - 2] == "git" else words[end - 1 :]
    line = _line(words)
    found = next((each for each, pattern in _REACHES.items() if re.match(pattern, line, re.DOTALL)), None)
    operands = [word for word in words[2 if line.startswith("git ") else 1 :] if not word.startswith("-")]
    is_search = not re.match(r"diff |git (?!grep)", line)
    return found, operands[is_search:]  # what is searched for may be a folder's name by chance


def _is_program_option(word: str) -> bool:
    if not word.startswith("-"):
        return False
    name, _, value = word.lstrip("-").partition("=")
    given = _program(value.split()[0]) if value.strip() else ""
    return name in _RUNS or bool(_RUNS_BY_NAME.search(name)) or given in _INTERPRETERS - {"py"}


def _length_in(commands: frozenset[str], words: list[str]) -> int:
    return next((count for count in (2, 1) if words[count - 1 :] and _line(words[:count]) in commands), 0)


def _line(words: list[str]) -> str:
    return " ".join([_program(words[0]), *words[1:]])


def _program(word: str) -> str:
    """Returns a program's plain name, such as `python` for .venv/bin/python3.12 and python.exe."""
    return re.sub(r"(?<=[a-z])[\d.]*(\.exe)?$", "", PurePath(word).name or word)
