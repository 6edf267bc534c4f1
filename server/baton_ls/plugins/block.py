"""A block for an agent that has a context of its own: what it kept, how much it takes, and the frame."""

from collections.abc import Callable
from pathlib import Path

from baton_ls.brief.compose import Reader, compose
from baton_ls.brief.excerpt import size_of
from baton_ls.brief.history import History
from baton_ls.errors import BatonError
from baton_ls.session.entries import AssistantMessage, Compaction
from baton_ls.templates import read_prompt
from baton_ls.text import escape_tags
from baton_ls.thread.links import note_told
from baton_ls.thread.thread import Thread
from baton_ls.transcripts import read_transcript


def _utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


_BODY = "{{ body }}"  # filled in without Jinja, which would take a tenth of the hook's time to load
# Past its cap, Claude Code shows the model only a preview, and Codex only the two ends.
_CAPS: dict[str, tuple[int, Callable[[str], int]]] = {
    "claude": (10_000, _utf16_units),
    "codex": (10_000, size_of),
}
_OWN_CAP = 12_000, size_of  # about 3,000 tokens, for the agents that set none
# Their block stands beside the summary, and is made again on resume. So it ends where the summary does.
_BESIDE_SUMMARY = ("opencode", "pi", "omp")


def after_compaction(agent: str, ref: str, in_context: str = "") -> str:
    """Returns the block for an agent that has just compacted.

    `in_context` is kept text that its log lacks.
    """
    log = read_transcript(Path(ref))
    entries, thread = log.records, Thread(log, ref)
    last_reply = max((each.id for each in entries if isinstance(each, AssistantMessage)), default=1)
    compaction = next((each for each in reversed(entries) if isinstance(each, Compaction)), None)
    kept = {each.id for each in entries} - log.forgotten
    if agent == "claude":
        # It writes the summary to its log only after the hook. It keeps its last reply and what follows.
        compaction, kept = None, set(range(last_reply, len(entries) + 1))
    elif agent == "codex":
        # An encrypted summary leaves no entry, so one from before the last reply is out of date.
        compaction = compaction if compaction and compaction.id > last_reply else None
    elif not compaction:
        raise BatonError("The session's log holds no summary")
    history = thread.history()
    until = history.reached(compaction.id) if compaction and agent in _BESIDE_SUMMARY else None
    if thread.placed and not until:
        note_told(thread.seated[0].member.key, max(each.when for each in thread.placed))
    summary = f"{compaction.document if compaction else ''}\n{in_context}"
    # A prompt that only names a handoff does not hold what that says.
    kept -= {each.given.id for each in thread.seated[0].member.handoffs}
    holds = set(map(history.own, kept)).__contains__
    return framed(history, read_prompt("reminder"), agent, holds, summary=summary, until=until)


def framed(
    history: History,
    frame: str,
    agent: str,
    holds: Callable[[int], bool],
    *,
    summary: str = "",
    until: int | None = None,
) -> str:
    """Returns the block in its frame, or nothing when the agent lacks nothing that Baton has. It blocks."""
    opening, place, closing = frame.partition(_BODY)
    if not place:
        raise BatonError(f"The prompts reminder.md and news.md need {_BODY} where the block's text goes")
    cap, size = _CAPS.get(agent, _OWN_CAP)
    reader = Reader(
        layout="block",
        budget=cap - size(opening + closing),
        measure=lambda text: size(escape_tags(text)),
        holds=holds,
        summary=summary,
        until=until,
        agent=agent,
    )
    body = compose(history, reader).text.strip()
    return opening + escape_tags(body) + closing if body else ""
