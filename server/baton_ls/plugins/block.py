"""The block that follows an agent's own summary: what that agent kept, how much it takes, and the frame."""

from collections.abc import Callable, Container
from dataclasses import dataclass

from baton_ls.brief.excerpt import size_of
from baton_ls.brief.reminder import reminder
from baton_ls.errors import BatonError
from baton_ls.session.entries import AssistantMessage, Compaction
from baton_ls.session.log import Log, Transcript
from baton_ls.templates import read_prompt
from baton_ls.text import escape_tags
from baton_ls.transcripts.builder import AgentLog


@dataclass(frozen=True, slots=True)
class Cap:
    limit: int
    size: Callable[[str], int]


def _utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


_BODY = "{{ body }}"  # filled in without Jinja, which would take a tenth of the hook's time to load
# Past its cap, Claude Code shows the model only a preview, and Codex only the two ends.
_CAPS = {"claude": Cap(10_000, _utf16_units), "codex": Cap(10_000, size_of)}
_OWN_CAP = Cap(12_000, size_of)  # about 3,000 tokens, for the agents that set none
# Their block stands beside the summary, and is made again on resume. So it ends where the summary does.
_BESIDE_SUMMARY = ("opencode", "pi", "omp")


def block_for(agent: str, log: AgentLog, in_context: str = "") -> str:
    """For an agent that has just compacted. `in_context` is text that it kept and the log does not show."""
    entries, cap = log.records, _CAPS.get(agent, _OWN_CAP)
    last_reply = max((each.id for each in entries if isinstance(each, AssistantMessage)), default=1)
    if agent == "claude":
        # It writes the summary to its log only after the hook. It keeps its last reply and what follows.
        return framed(log, range(last_reply, len(entries) + 1), "", cap)
    compaction = next((each for each in reversed(entries) if isinstance(each, Compaction)), None)
    if agent == "codex":
        # An encrypted summary leaves no entry, so one from before the last reply is out of date.
        compaction = compaction if compaction and compaction.id > last_reply else None
    elif not compaction:
        raise BatonError("The session's log holds no summary")
    kept = {each.id for each in entries} - log.forgotten
    end = compaction.id if compaction and agent in _BESIDE_SUMMARY else len(entries)
    summary = f"{compaction.document if compaction else ''}\n{in_context}"
    return framed(Transcript(log.header, entries[:end]), kept, summary, cap)


def framed(
    log: Log, kept: Container[int], summary: str, cap: Cap = _OWN_CAP, dismissed: frozenset[str] = frozenset()
) -> str:
    """Empty when the agent has lost nothing that Baton could add. It blocks."""
    opening, place, closing = read_prompt("reminder").partition(_BODY)
    if not place:
        raise BatonError(f"The prompt reminder.md needs {_BODY} where the block's text goes")
    room = cap.limit - cap.size(opening + closing)
    body = reminder(
        log,
        kept=kept,
        summary=summary,
        limit=room,
        size=lambda text: cap.size(escape_tags(text)),
        dismissed=dismissed,
    )
    return opening + escape_tags(body) + closing if body else ""
