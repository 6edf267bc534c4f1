"""Writing to a terminal. Nothing from a log, a model or a tool reaches it as an escape."""

import logging
import sys
from contextlib import suppress

from baton_ls.brief.masking import mask
from baton_ls.text import strip_escapes


def show(text: str, end: str = "\n") -> None:
    print(strip_escapes(text), end=end, flush=True)


def tell(*lines: str) -> None:
    for line in lines:
        print(mask(strip_escapes(line)), file=sys.stderr, flush=True)


class LogLines(logging.Handler):
    """Log records on standard error, masked like everything else there."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # nobody is left to read it
            tell(self.format(record))
