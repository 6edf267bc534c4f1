"""From the words of a command line to its command, and from a failure to one line and an exit status."""

import io
import os
import sys
from contextlib import suppress
from pathlib import Path

from baton_ls.cli.arguments import Commands, parser
from baton_ls.errors import BatonError
from baton_ls.keys import learn_keys


def dispatch(words: list[str]) -> int:
    _set_up_streams()
    try:
        if words[:1] == ["recall"]:  # one may look for `--force`
            arguments, unknown = parser().parse_known_args(words)
            arguments.words += unknown
        else:
            arguments = parser().parse_args(
                [*words[1:], "--help"] if words[:1] == ["help"] else words or ["go"]
            )
        learn_keys()  # also for the commands that need no settings
        if getattr(arguments, "session", ""):
            arguments.session = _resolved(arguments.session)
        status = _commands(arguments.group)[arguments.command](arguments)
        if not sys.stdout.closed:  # the language server closes it
            sys.stdout.flush()
        return status or 0
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        return 0
    except (BatonError, OSError) as error:
        _complain(error)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        _release_streams()


def _resolved(typed: str) -> str:
    from baton_ls.session.stored import is_stored

    if is_stored(typed):
        return typed
    from baton_ls.recall.listing import resolve

    return resolve(Path.cwd(), typed)


def _commands(group: str) -> Commands:
    """Imports one group of commands, since each loads a different part of Baton."""
    match group:
        case "work":
            from baton_ls.cli.work import COMMANDS
        case "documents":
            from baton_ls.cli.documents import COMMANDS
        case "drafts":
            from baton_ls.cli.drafts import COMMANDS
        case "check":
            from baton_ls.cli.check import COMMANDS
        case "run":
            from baton_ls.cli.run import COMMANDS
        case "listing":
            from baton_ls.cli.listing import COMMANDS
        case "recall":
            from baton_ls.cli.recall import COMMANDS
        case "sessions":
            from baton_ls.cli.sessions import COMMANDS
        case "inspecting":
            from baton_ls.cli.inspecting import COMMANDS
        case "control":
            from baton_ls.cli.control import COMMANDS
        case "plugins":
            from baton_ls.cli.plugins import COMMANDS
        case "mcp":
            from baton_ls.cli.mcp import COMMANDS
        case _:
            from baton_ls.cli.services import COMMANDS
    return COMMANDS


def _complain(error: BatonError | OSError) -> None:
    from baton_ls.cli.output import tell, with_advice

    tell(f"baton: {_explain(error) if isinstance(error, OSError) else with_advice(str(error), error.remedy)}")


def _explain(error: OSError) -> str:
    if error.filename:
        return f"Cannot use {error.filename}: {error.strerror}"
    try:
        Path.cwd()
    except FileNotFoundError:
        return "The current folder has been deleted: change to the project's folder"
    return error.strerror or str(error)


def _set_up_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if not getattr(sys, name):  # closed by the caller; `print` would send errors to standard output
            setattr(sys, name, open(os.open(os.devnull, os.O_RDWR), mode, closefd=False))  # noqa: SIM115
    # With PYTHONUNBUFFERED, a write that a signal cuts short would lose its end, so it gets a buffer.
    # A Windows console takes no UTF-8 bytes. `open` knows that, and `io.FileIO` does not.
    sys.stdout = open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def _release_streams() -> None:
    """Detaches the streams, since Python flushes them as it ends and would report a reader that has left."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(ValueError):  # it is closed
            try:
                stream.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
