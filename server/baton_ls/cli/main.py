"""The `baton` command. Results go to standard output, progress and failures to standard error."""

import gc
import sys


def main() -> None:
    # Nearly all that imports and reading a log allocate lives on, so looking for cycles in it is wasted time.
    gc.set_threshold(300_000, 20, 100)
    words = sys.argv[1:]
    # An agent waits for the hook, and would take argparse's exit status 2 as an order to block.
    if words[:1] == ["hook"] and not {"-h", "--help"} & {*words}:
        from baton_ls.plugins.hook import main as hook

        hook(words[1:])
    from baton_ls.cli.dispatch import dispatch

    status = dispatch(words)
    gc.freeze()  # Python's last collection would otherwise visit every object
    sys.exit(status)
