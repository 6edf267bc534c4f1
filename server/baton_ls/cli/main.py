"""The `baton` command. Results go to standard output, progress and failures to standard error."""

import gc
import importlib
import io
import os
import sys

from baton_ls.cli.arguments import parser
from baton_ls.errors import BatonError


def main() -> None:
    # Most of what is allocated, by imports and by reading a log, lives on: looking for cycles in it is waste.
    gc.set_threshold(300_000, 20, 100)
    # With PYTHONUNBUFFERED, a write that a signal cuts short would lose its end. A buffer finishes it.
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(io.FileIO(sys.stdout.fileno(), "w", closefd=False)))
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    arguments = parser().parse_args()
    module, _, function = arguments.run.partition(":")
    try:
        from baton_ls.keys import learn_keys

        learn_keys()  # also for the commands that need no settings
        status = getattr(importlib.import_module(f"baton_ls.cli.{module}"), function)(arguments)
        if not sys.stdout.closed:  # the language server closes it
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except (BatonError, OSError) as error:
        from baton_ls.cli.output import tell

        tell(f"baton: {error}")
        status = 1
    except KeyboardInterrupt:
        status = 130
    if status:
        sys.exit(status)
    os._exit(0)  # all is written and closed, and freeing each object in turn would add a tenth of a second
