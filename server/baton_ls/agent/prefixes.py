"""Which shell commands a set of allowed prefixes covers, and which prefix is fit to offer for one."""

import re
import shlex
from collections.abc import Iterable
from pathlib import PurePath

from baton_ls.brief.shell import Command, parse_shell


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Any prefix of these would allow nearly anything: they run their arguments, or destroy or send them.
_NEVER = _names(
    "sudo doas su env xargs eval exec command builtin source . trap alias time timeout nohup nice setsid"
    " stdbuf watch parallel strace chroot busybox ssh scp rsync nc curl wget find fd awk gawk sed tar"
    " rm rmdir mv cp ln dd tee shred truncate chmod chown kill pkill killall printf read"
)
_NEVER_PAIRS = _names(
    "git:config docker:run docker:exec podman:run podman:exec kubectl:exec gh:api deno:eval"
)
_INTERPRETERS = _names("sh bash zsh dash ksh fish pwsh python pypy py node ruby perl php lua Rscript")
_LAUNCHERS = _names(
    "npx bunx uvx uv:run poetry:run pipenv:run pdm:run bundle:exec npm:exec pnpm:exec pnpm:dlx"
)
_WITH_SUBCOMMANDS = _names(
    "git gh npm pnpm yarn bun deno cargo go dotnet pip uv poetry docker podman kubectl terraform apt brew"
)
_WITH_TWO_SUBCOMMANDS = _names("npm:run pnpm:run yarn:run bun:run deno:run uv:pip docker:compose git:stash")
# For these the program's name is narrow enough.
_ALONE = _names(
    "ls pwd echo cat head tail wc grep diff which true pytest unittest mypy tsc eslint jest vitest"
)

# The grammar and the shell disagree on where a command ends around an unquoted \, #, !, == or =~: it reads
# `echo \ #; rm x` as one command. So only the spellings on which they agree are ever allowed by prefix.
_ORDINARY = re.compile(
    r"""(?: [^'"\\\#!=]
          | (?<=\w) == | = (?![=~])
          | '[^']*'
          | "(?:[^"\\]|\\.)*"
          | (?<![^ \t\n]) \#[^\n\\]*+          # a comment
          | (?<=[\w"'&|][ ]) \\\n (?=[ \t]*[\w-])  # a continued line
        )*+""",
    re.VERBOSE,
)


def missing_prefixes(command: str, allowed: Iterable[str]) -> list[str] | None:
    """What has yet to be allowed for every part to be covered. None when the user must be asked each time."""
    script = parse_shell(command)
    ordinary = _ORDINARY.fullmatch(command) and command.replace("\n", "").replace("\t", "").isprintable()
    if script.dynamic or not ordinary or not script.commands or not all(map(_is_plain, script.commands)):
        return None
    prefixes = [words for prefix in allowed if (words := _words(prefix))]
    missing = []
    for part in script.commands:
        if not any(part.words[: len(prefix)] == prefix for prefix in prefixes):
            if not (length := _prefix_length(part.words)):
                return None
            prefixes.append(part.words[:length])
            missing.append(shlex.join(part.words[:length]))
    return missing


def _is_plain(part: Command) -> bool:
    """It does only what its words say. 2>&1 and /dev/null touch no file."""
    files = [
        redirect
        for redirect in part.redirects
        if redirect.target != "/dev/null"
        and not (redirect.operator == ">&" and redirect.target in ("1", "2"))
    ]
    return bool(part.words) and not (part.assignments or part.heredocs or files)


def _words(prefix: str) -> list[str]:
    try:
        return shlex.split(prefix)
    except ValueError:
        return []


def _prefix_length(words: list[str]) -> int:
    """How many words to offer; 0 for none. A program that is not known here gets a narrow prefix."""
    if not words or words[0].startswith("-"):
        return 0
    program = re.sub(r"(?<=[a-z])[\d.]*(\.exe)?$", "", PurePath(words[0]).name or words[0])
    second = words[1] if len(words) > 1 else ""
    pair = f"{program}:{second}"
    if program in _NEVER or pair in _NEVER_PAIRS:
        return 0
    if program in _LAUNCHERS or pair in _LAUNCHERS or (program in _INTERPRETERS and second == "-m"):
        skipped = 1 if program in _LAUNCHERS else 2
        inner = _prefix_length(words[skipped : skipped + 6])
        return inner and skipped + inner
    if program in _ALONE:
        return 1
    if program in _INTERPRETERS or program in _WITH_SUBCOMMANDS:
        length = 3 if pair in _WITH_TWO_SUBCOMMANDS or program == "gh" else 2
        named = len(words) >= length and not any(
            word.startswith(("-", "+", "/dev/")) for word in words[1:length]
        )
        return length if named else 0
    return 2 if re.fullmatch(r"[a-z][a-z:_-]*", second) else len(words)
