"""A handoff or compaction that the user asks for, of whichever kind of session they name."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from baton_ls.errors import BatonError
from baton_ls.host.host import Host
from baton_ls.host.outcome import Outcome
from baton_ls.host.work import preload
from baton_ls.session.stored import is_stored

if TYPE_CHECKING:
    from baton_ls.settings import Method

MIN_BUDGET = 200
MAX_BUDGET = 10_000_000  # beyond any window


@dataclass(frozen=True, slots=True, kw_only=True)
class Wish:
    focus: str = ""
    budget: int | None = None
    no_model: bool = False
    method: "Method | None" = None
    preview: bool = False
    new_session: bool = False
    target: Path | None = None  # one more place to save the document
    printed: bool = False  # the caller hands the text on, and so can do without a saved copy

    def __post_init__(self) -> None:
        if self.budget is not None and not MIN_BUDGET <= self.budget <= MAX_BUDGET:
            raise BatonError(f"The budget must be at least {MIN_BUDGET} tokens, and at most {MAX_BUDGET:,}")


async def hand_off(host: Host, session: str, wish: Wish) -> Outcome:
    """Only a Baton session that is named by its id is changed. With no name, the project's newest is read."""
    if is_stored(session):
        await preload("host.handoffs")
        from baton_ls.host import handoffs
        from baton_ls.host.opening import open_session

        return await handoffs.hand_off(await open_session(host, session, write=not wish.preview), wish)
    await preload("host.documenting")
    from baton_ls.host.documenting import write_handoff

    return await write_handoff(host, session, wish)


async def compact(host: Host, session: str, wish: Wish) -> Outcome:
    await preload("host.handoffs")
    from baton_ls.host import handoffs
    from baton_ls.host.opening import open_session

    return await handoffs.compact(await open_session(host, session, write=not wish.preview), wish)
