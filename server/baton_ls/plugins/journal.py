"""The hook's log. The hook tells the agent of no failure, so `baton doctor` finds them here."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from baton_ls.errors import BatonError
from baton_ls.home import home, write_private
from baton_ls.keys import learn_keys
from baton_ls.text import one_line, well_formed

_LINES = 200


@dataclass(frozen=True, slots=True)
class HookRun:
    when: str
    ok: bool
    detail: str


def path() -> Path:
    return home() / "hooks" / "log.tsv"


def note_success(agent: str, characters: int) -> None:
    _note(agent, "ok", f"added {characters:,} characters" if characters else "had nothing to add")


def note_failure(agent: str, error: BaseException | str) -> None:
    from baton_ls.brief.masking import mask  # its patterns take longer to load than most runs of the hook

    learn_keys()
    cause = str(error) if isinstance(error, BatonError | str) else f"{type(error).__name__}: {error}"
    _note(agent, "failed", mask(cause))


def last_run(agent: str) -> HookRun | None:
    for line in reversed(_lines()):
        match line.split("\t"):
            case [when, name, outcome, detail] if name == agent:
                return HookRun(when, outcome == "ok", detail)
    return None


def _note(*fields: str) -> None:
    line = "\t".join(one_line(well_formed(each), 300) for each in (time.strftime("%Y-%m-%d %H:%M"), *fields))
    write_private(path(), (f"{each}\n" for each in [*_lines(), line][-_LINES:]))


def _lines() -> list[str]:
    with suppress(OSError):
        return path().read_text(encoding="utf-8", errors="replace").splitlines()
    return []
