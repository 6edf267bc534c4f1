"""Writing to a terminal. Nothing from a log, a model or a tool reaches it as an escape."""

import logging
import sys
from contextlib import suppress

from baton_ls.brief.masking import mask
from baton_ls.errors import Remedy
from baton_ls.text import strip_escapes

_ADVICE: dict[Remedy | None, str] = {
    "set_up_model": "Set BATON_MODEL, or name a model in config.toml; `baton doctor` shows how",
    "change_agent": "`baton run --agent NAME` goes on with another agent",
    "extract": "To compact with no model, use --method extract",
    "choose_session": "`baton sessions` lists the sessions, and `baton import` copies another agent's log in",
}


def with_advice(message: str, remedy: Remedy | None) -> str:
    return f"{message.rstrip('.')}. {_ADVICE[remedy]}" if remedy in _ADVICE else message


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
