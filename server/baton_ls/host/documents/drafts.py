"""Previews on disk, so that one can be accepted after a restart or by another process. All of it blocks."""

import json
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from baton_ls.brief.mark import mark_of
from baton_ls.brief.masking import mask
from baton_ls.compaction.draft import Draft
from baton_ls.errors import BatonError
from baton_ls.home import write_private
from baton_ls.host.documents.saved import Origin, origin_of, save_document
from baton_ls.host.documents.targets import Target
from baton_ls.session.context import Context
from baton_ls.session.entries import UserMessage
from baton_ls.session.format1 import upgraded
from baton_ls.session.log import Log
from baton_ls.text import one_line

_LISTED_PROMPTS = 8


@dataclass(frozen=True, slots=True)
class Pending:
    draft: Draft
    new_session: bool = False
    last_id: int = 0  # where the log ended when it was drafted; 0 for "now"
    read_only: bool = False  # accepting it saves a document, and leaves the session as it is
    gains: bool = True  # false when the context is too small for it to free anything


def save(log: Log, session: str, pending: Pending, target: Target | None) -> Path:
    draft = pending.draft
    if pending.read_only:
        preface = "<!-- Draft: edit it, then accept or discard it. The session is only read. -->"
    else:
        preface, pending = _preface(log.context, pending), replace(pending, last_id=log.context.last_id)
    path = save_document(log, session, f"{preface}\n\n{draft.text}", draft.items, draft=True, target=target)
    state = TypeAdapter(Pending).dump_json(pending)
    write_private(path.with_suffix(".pending"), state.decode())
    return path


def load(path: Path, text: str) -> tuple[Origin, Pending]:
    origin = origin_of(text, path)
    if not origin and not mark_of(text):
        raise BatonError(f"{path.name} is no draft, or has lost its last line, `<!-- baton: … -->`")
    if not origin or not origin.draft:
        raise BatonError(f"{path.name} is no draft, or was accepted or discarded already")
    try:
        state = json.loads(origin.document.with_suffix(".pending").read_bytes())
        state["draft"]["compaction"] = upgraded(state["draft"]["compaction"])  # it may be of format 1
        return origin, TypeAdapter(Pending).validate_python(state)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise BatonError(f"The state behind {path.name} is missing or damaged: preview again") from error


def forget(origin: Origin, accepted_as: Path | None = None) -> None:
    """The Markdown stays, since an editor may have it open. Its mark then leads to the accepted document."""
    for suffix in (".pending", ".json"):
        origin.document.with_suffix(suffix).unlink(missing_ok=True)
    if accepted_as:
        write_private(origin.document.with_suffix(".json"), json.dumps({"accepted_as": accepted_as.name}))


def without_preface(text: str) -> str:
    """The comment that opens a draft is for the user, and stays in their copy once it is accepted."""
    return re.sub(r"\A<!--\s+Draft: .*?-->\s*", "", text, flags=re.DOTALL)


def _preface(context: Context, pending: Pending) -> str:
    if not pending.gains:
        return "<!-- Draft: edit it, then accept or discard it. Accepting saves it, and compacts nothing. -->"
    compaction = pending.draft.compaction
    leaving = [each for each in context.entries if pending.new_session or each.id < compaction.first_kept_id]
    kinds = Counter(each.type for each in leaving)
    prompts = [each for each in leaving if isinstance(each, UserMessage)]
    after = compaction.tokens if pending.new_session else compaction.tokens_after
    lines = [
        "Draft: edit it, then accept or discard it. Nothing has changed yet.",
        f"Tokens: {context.tokens:,} before, {after:,} after.",
        f"Leaving the context, still found by recall: prompts {kinds['user']}, replies {kinds['assistant']},"
        f" tool results {kinds['result']}.",
        *(["  …"] if len(prompts) > _LISTED_PROMPTS else []),
        *(f"  e{each.id}  {one_line(mask(each.text[:2000]), 80)}" for each in prompts[-_LISTED_PROMPTS:]),
        f"Newest entries that stay: {len(context.entries) - len(leaving)}"
        + (f", {len(compaction.replacements)} of them shortened." if compaction.replacements else "."),
    ]
    return "<!--\n" + "\n".join(lines).replace("-->", "-- >").replace("--!>", "--! >") + "\n-->"
