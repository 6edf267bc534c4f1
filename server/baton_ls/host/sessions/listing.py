"""The sessions that Baton stores, of every project."""

from collections.abc import Iterator
from contextlib import closing, suppress

from baton_ls.errors import BatonError
from baton_ls.home import sessions_folder
from baton_ls.session.entries import Header
from baton_ls.session.store import Store


def stored_headers() -> Iterator[Header]:
    """Yields the header of each session that is not damaged."""
    for path in sessions_folder().glob("*.db"):
        with suppress(BatonError), closing(Store(path, to="peek")) as store:
            yield store.header
