"""`baton hook AGENT`: an agent's event comes as JSON on standard input, and the answer goes out as JSON.

It must never hurt the agent. Whatever goes wrong, it prints nothing, exits with 0 and notes the cause.
"""

import hashlib
import html
import json
import os
import re
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from baton_ls.errors import BatonError
from baton_ls.home import home, make_private_folder
from baton_ls.plugins import journal

Event = dict[str, Any]

SECONDS = 15  # the plugins wait longer, so that the cause is noted before the agent gives up
_GEMINI_SUMMARY = re.compile(rb'"text":"<(?:state_snapshot|scratchpad)>')
_GEMINI_BLOCK = re.compile(rb'&lt;baton-reminder&gt;(?:[^"\\]|\\.)*?&lt;/baton-reminder&gt;')


def main(words: Sequence[str]) -> NoReturn:
    agent = " ".join(words)
    timer = threading.Timer(SECONDS, _fail, [agent, BatonError(f"It took over {SECONDS} s")])
    try:
        timer.start()
        if agent not in _HANDLERS:
            raise BatonError(f"There is no such agent: name one of {', '.join(_HANDLERS)}")
        event = json.loads(sys.stdin.buffer.read())
        answer = _HANDLERS[agent](event)
        timer.cancel()
        if answer:
            output = {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], **answer}}
            print(json.dumps(output), flush=True)
    except BaseException as error:
        _fail(agent, error)
    os._exit(0)


def _fail(agent: str, error: BaseException) -> NoReturn:
    with suppress(BaseException):
        journal.note_failure(agent, error)
    os._exit(0)


def _claude(event: Event) -> Event | None:
    if event["hook_event_name"] != "PreToolUse":
        return _after_compaction("claude", event)
    answer: Event = {"updatedInput": _with_caller(event)}
    # Searching its own session shows the agent nothing new. Any other call is for the user to allow.
    if event["tool_name"] == "mcp__plugin_baton_baton__recall" and not event["tool_input"].get("session"):
        answer["permissionDecision"] = "allow"
    return answer


def _after_compaction(agent: str, event: Event) -> Event | None:
    # A sub-agent's event names its parent's log. A hosted agent gets the block from its host.
    if event.get("source") != "compact" or event.get("agent_id") or os.environ.get("BATON_HOSTED"):
        return None
    log = event["transcript_path"]  # null when the user chose to keep no log
    return _add_block(agent, Path(log)) if log else None


def _gemini(event: Event) -> Event | None:
    """Gemini CLI has no event after a compaction, so each prompt and tool result looks for a new summary."""
    if event["hook_event_name"] == "BeforeTool":
        return {"tool_input": _with_caller(event)}
    log = Path(event["transcript_path"])
    data = log.read_bytes() if log.is_file() else b""
    if not (starts := [found.start() for found in _GEMINI_SUMMARY.finditer(data)]):
        return None
    summary, _, since = data[data.rfind(b"\n", 0, starts[-1]) + 1 :].partition(b"\n")
    if not _claim(summary):
        return None
    # It keeps the newest part of the conversation, which may hold an earlier block.
    blocks = (html.unescape(json.loads(b'"%s"' % each)) for each in _GEMINI_BLOCK.findall(since))
    return _add_block("gemini", log, "\n".join(blocks))


def _claim(record: bytes) -> bool:
    """True only once for each record, also when parallel tool calls ask at the same moment."""
    folder = home() / "hooks" / "answered"
    make_private_folder(folder)
    try:
        (folder / hashlib.sha256(record).hexdigest()[:32]).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _opencode(event: Event) -> Event | None:
    from baton_ls.transcripts.opencode_store import reference_of

    return _add_block("opencode", reference_of(event["session_id"]))


def _add_block(agent: str, log: Path, in_context: str = "") -> Event | None:
    # Most events end before this, and they need none of these.
    from baton_ls.keys import learn_keys
    from baton_ls.plugins.block import block_for
    from baton_ls.transcripts import read_transcript

    learn_keys()
    block = block_for(agent, read_transcript(log), in_context)
    with suppress(BatonError):  # a full disk should not cost the agent its block
        journal.note_success(agent, len(block))
    return {"additionalContext": block} if block else None


def _with_caller(event: Event) -> Event:
    """An MCP server outlives `/clear` and `/resume`, so each call has to say whose it is."""
    return {**event["tool_input"], "caller": event.get("transcript_path") or event["session_id"]}


_HANDLERS: dict[str, Callable[[Event], Event | None]] = {
    "claude": _claude,
    "codex": lambda event: _after_compaction("codex", event),
    "gemini": _gemini,
    "opencode": _opencode,
    "pi": lambda event: _add_block("pi", Path(event["transcript_path"])),
    "omp": lambda event: _add_block("omp", Path(event["transcript_path"])),
}
