"""The `baton` command. Results go to standard output, progress and failures to standard error."""

import gc
import importlib
import io
import os
import sys
from pathlib import Path

from baton_ls.cli.arguments import parser
from baton_ls.errors import BatonError


def main() -> None:
    # Most of what is allocated, by imports and by reading a log, lives on: looking for cycles in it is waste.
    gc.set_threshold(300_000, 20, 100)
    _set_up_streams()
    try:
        status = _run(sys.argv[1:])
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        status = 0
    except (BatonError, OSError) as error:
        from baton_ls.cli.output import tell

        tell(f"baton: {_explain(error) if isinstance(error, OSError) else error}")
        status = 1
    except KeyboardInterrupt:
        status = 130
    os._exit(status or 0)  # all is written and closed, and freeing each object would add a tenth of a second


def _run(words: list[str]) -> int | None:
    try:
        arguments = parser().parse_args([*words[1:], "--help"] if words[:1] in ([], ["help"]) else words)
        from baton_ls.keys import learn_keys

        learn_keys()  # also for the commands that need no settings
        module, _, function = arguments.run.partition(":")
        status: int | None = getattr(importlib.import_module(f"baton_ls.cli.{module}"), function)(arguments)
        return status
    finally:
        if not sys.stdout.closed:  # the language server closes it
            sys.stdout.flush()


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
