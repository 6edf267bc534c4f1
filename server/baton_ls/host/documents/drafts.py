"""Previews on disk, so that one can be accepted after a restart or by another process. All of it blocks."""

import json
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from baton_ls.brief.mark import mark_of
from baton_ls.brief.masking import mask
from baton_ls.codec import Codec
from baton_ls.compaction.draft import Draft
from baton_ls.errors import BatonError
from baton_ls.home import write_private
from baton_ls.host.documents.saved import save_document
from baton_ls.host.documents.targets import Target
from baton_ls.session.context import Context
from baton_ls.session.entries import UserMessage
from baton_ls.session.formats import upgraded_draft
from baton_ls.text import one_line
from baton_ls.thread.records import DocumentRecord, record_at
from baton_ls.thread.thread import Thread

_LISTED_PROMPTS = 8


@dataclass(frozen=True, slots=True)
class Pending:
    draft: Draft
    new_session: bool = False
    last_id: int = 0  # where the log ended when it was drafted; 0 for "now"
    read_only: bool = False  # accepting it saves a document, and leaves the session as it is
    gains: bool = True  # false when the context is too small for it to free anything


_CODEC = Codec(Pending)


def save(thread: Thread, pending: Pending, target: Target | None) -> DocumentRecord:
    if pending.read_only:
        preface = "<!-- Draft: edit it, then accept or discard it. The session is only read. -->"
    else:
        context = thread.log.context
        preface, pending = _preface(context, pending), replace(pending, last_id=context.last_id)
    record = save_document(thread, pending.draft, target, preface=preface)
    write_private(record.document.with_suffix(".pending"), _CODEC.to_json(pending))
    return record


def load(path: Path, text: str) -> tuple[DocumentRecord, Pending]:
    record = record_at(text, path)
    if not record and not mark_of(text):
        raise BatonError(f"{path.name} is no draft, or has lost its last line, `<!-- baton: … -->`")
    if not record or not record.is_draft:
        raise BatonError(f"{path.name} is no draft, or was accepted or discarded already")
    try:
        state = json.loads(record.document.with_suffix(".pending").read_bytes())
        return record, _CODEC.from_plain(state | {"draft": upgraded_draft(state["draft"])})
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise BatonError(f"The state behind {path.name} is missing or damaged: preview again") from error


def forget(record: DocumentRecord, accepted_as: Path | None = None) -> None:
    """Retires a draft.

    Its Markdown stays for an editor that has it open, and leads to the accepted document.
    """
    for suffix in (".pending", ".json"):
        record.document.with_suffix(suffix).unlink(missing_ok=True)
    if accepted_as:
        write_private(record.document.with_suffix(".json"), json.dumps({"accepted_as": accepted_as.name}))


def without_preface(text: str) -> str:
    """Returns the text without a draft's opening comment, which the user's copy keeps after Accept."""
    return re.sub(r"\A<!--\s+Draft: .*?-->\s*", "", text, flags=re.DOTALL)


def _preface(context: Context, pending: Pending) -> str:
    if not pending.gains:
        return "<!-- Draft: edit it, then accept or discard it. Accepting saves it, and compacts nothing. -->"
    compaction = pending.draft.compaction
    leaving = [each for each in context.entries if pending.new_session or each.id < compaction.first_kept_id]
    kinds = Counter(each.type for each in leaving)
    prompts = [each for each in leaving if isinstance(each, UserMessage)]
    before, after = context.shown_sizes(compaction)
    after = after and (compaction.tokens if pending.new_session else after)
    lines = [
        "Draft: edit it, then accept or discard it. Nothing has changed yet.",
        *([f"Tokens: {before:,} before, {after:,} after."] if after else []),
        f"Leaving the context, still found by recall: prompts {kinds['user']}, replies {kinds['assistant']},"
        f" tool results {kinds['result']}.",
        *(["  …"] if len(prompts) > _LISTED_PROMPTS else []),
        *(f"  e{each.id}  {one_line(mask(each.text[:2000]), 80)}" for each in prompts[-_LISTED_PROMPTS:]),
        f"Newest entries that stay: {len(context.entries) - len(leaving)}"
        + (f", {len(compaction.replacements)} of them shortened." if compaction.replacements else "."),
    ]
    return "<!--\n" + "\n".join(lines).replace("-->", "-- >").replace("--!>", "--! >") + "\n-->"
