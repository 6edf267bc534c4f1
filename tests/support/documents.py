"""Handoff documents for tests: a faultless one, and generated nonsense."""

from hypothesis import strategies as st

from baton_ls.compaction.draft import Draft
from baton_ls.host.documents.saved import save_document
from baton_ls.session.entries import Compaction
from baton_ls.thread.thread import Thread

CLEAN = """\
## Goal
- Make uploads survive a dropped connection.

## Constraints & Preferences
- The user said: “I don't want a new dependency.”

## Progress

### Done
- [x] Added retries to `src/upload.py`

### In Progress
- [ ] Cap the delay in `src/upload.py:12`

### Pending
- [ ] Write `tests/test_backoff.py`

## Key Decisions
- **Retry in the client**: the proxy cannot replay a stream

## Critical Context
- `pytest` fails with `TimeoutError`

## Next Steps
1. Run the whole suite
"""

_PIECES = [
    *["\n", "\n", "\n\n", "\r\n", "\r", " ", "  ", "    ", "\t", "\f", "\u2028", "\0", "\\"],
    *["- ", "-", "* ", "1. ", "> ", "# ", "[x] ", "[ ] ", "[m3] ", "```", "~~~", "`", "---", "===", "**"],
    *["## Goal", "### Done", "## Next Steps", "## Key Decisions", "## Other", "**Pending**", "Notes"],
    *["<!--", "-->", "<div>", '"', "“", "”", "'", "(", ")", ":", "word", "é", "😀", "I fixed ", "Deleted "],
    *["src/a.py", "b.py:3", " is missing", "Write the handoff", "ghp_" + "a1" * 18],
]
markdown_soup = st.lists(st.sampled_from(_PIECES), max_size=30).map("".join)


def saved(log, text=CLEAN, *, ref="", items=(), **options):
    """The path of a document of this log, saved as a handoff is."""
    draft = Draft(
        compaction=Compaction(document=text, first_kept_id=0, layout="handoff"), items=list(items), text=text
    )
    return save_document(Thread(log, ref), draft, **options).document


def make_files(folder, *paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text("pass\n")
