"""The `baton` command. Results go to standard output, progress and failures to standard error."""

import gc
import io
import os
import sys
from pathlib import Path

from baton_ls.cli.arguments import Commands, parser
from baton_ls.errors import BatonError
from baton_ls.keys import learn_keys


def main() -> None:
    # Most of what is allocated, by imports and by reading a log, lives on: looking for cycles in it is waste.
    gc.set_threshold(300_000, 20, 100)
    _set_up_streams()
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & {*sys.argv}:
        from baton_ls.plugins.hook import main as hook

        hook(sys.argv[2:])  # it always exits with 0, since argparse's 2 would tell an agent to block
    try:
        status = _run(sys.argv[1:])
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        status = 0
    except (BatonError, OSError) as error:
        _complain(error)
        status = 1
    except KeyboardInterrupt:
        status = 130
    os._exit(status or 0)  # all is written and closed, and freeing each object would add a tenth of a second


def _run(words: list[str]) -> int | None:
    try:
        arguments = parser().parse_args([*words[1:], "--help"] if words[:1] in ([], ["help"]) else words)
        learn_keys()  # also for the commands that need no settings
        return _commands(arguments.group)[arguments.command](arguments)
    finally:
        if not sys.stdout.closed:  # the language server closes it
            sys.stdout.flush()


def _commands(group: str) -> Commands:
    """Each group loads a different part of Baton, so only the one that is needed is imported."""
    match group:
        case "documents":
            from baton_ls.cli.documents import COMMANDS
        case "run":
            from baton_ls.cli.run import COMMANDS
        case "sessions":
            from baton_ls.cli.sessions import COMMANDS
        case "control":
            from baton_ls.cli.control import COMMANDS
        case "plugins":
            from baton_ls.cli.plugins import COMMANDS
        case _:
            from baton_ls.cli.services import COMMANDS
    return COMMANDS


def _complain(error: BatonError | OSError) -> None:
    from baton_ls.cli.output import tell, with_advice  # the hook and --help do without masking's patterns

    tell(f"baton: {_explain(error) if isinstance(error, OSError) else with_advice(str(error), error.remedy)}")


def _set_up_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if not getattr(sys, name):  # closed by the caller; `print` would send errors to standard output
            setattr(sys, name, open(os.open(os.devnull, os.O_RDWR), mode, closefd=False))  # noqa: SIM115
    # With PYTHONUNBUFFERED, a write that a signal cuts short would lose its end. A buffer finishes it.
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(io.FileIO(sys.stdout.fileno(), "w", closefd=False)))
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def _explain(error: OSError) -> str:
    if error.filename:
        return f"Cannot use {error.filename}: {error.strerror}"
    try:
        Path.cwd()
    except FileNotFoundError:
        return "The current folder has been deleted: change to the project's folder"
    return error.strerror or str(error)
