"""What each agent's events mean, and the answer to each in that agent's own form."""

import hashlib
import html
import json
import mmap
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from baton_ls.errors import BatonError
from baton_ls.home import home, make_private_folder
from baton_ls.keys import learn_keys
from baton_ls.plugins import journal
from baton_ls.thread.watch import is_quiet

HookJson = dict[str, Any]

_GEMINI_SUMMARY = re.compile(rb'"text":"<(?:state_snapshot|scratchpad)>')
_GEMINI_BLOCK = re.compile(rb'&lt;baton-reminder&gt;(?:[^"\\]|\\.)*?&lt;/baton-reminder&gt;')
# No field of the event tells this prompt from one that a person typed.
_CLAUDES_TIMER = "Your claude.ai usage limit has reset"


def answer(agent: str, event: HookJson) -> HookJson | None:
    if agent not in _HANDLERS:
        raise BatonError(f"There is no such agent: name one of {', '.join(_HANDLERS)}")
    if event["hook_event_name"] == "UserPromptSubmit":
        return _at_prompt(agent, event)
    return _HANDLERS[agent](agent, event)


def _claude(agent: str, event: HookJson) -> HookJson | None:
    if event["hook_event_name"] != "PreToolUse":
        return _at_start(agent, event)
    # Searching its own thread shows the agent nothing new. Any other call is for the user to allow.
    is_own = event["tool_name"] == "mcp__plugin_baton_baton__recall" and not event["tool_input"].get(
        "session"
    )
    return _output(
        event, updatedInput=_with_caller(event), **({"permissionDecision": "allow"} if is_own else {})
    )


def _at_start(agent: str, event: HookJson) -> HookJson | None:
    # A sub-agent's event names its parent's log.
    return (
        _after_compaction(agent, event)
        if event.get("source") == "compact" and not event.get("agent_id")
        else None
    )


def _gemini(agent: str, event: HookJson) -> HookJson | None:
    """Looks for a new summary at each prompt and tool result, since no event follows a compaction."""
    if event["hook_event_name"] == "BeforeTool":
        return _output(event, tool_input=_with_caller(event))
    log = Path(event["transcript_path"])
    data = _mapped(log) if log.is_file() and log.stat().st_size else b""
    if starts := [found.start() for found in _GEMINI_SUMMARY.finditer(data)]:
        summary, _, since = data[data.rfind(b"\n", 0, starts[-1]) + 1 :].partition(b"\n")
        if _claim(summary):
            # It keeps the newest part of the conversation, which may hold an earlier block.
            blocks = (html.unescape(json.loads(b'"%s"' % each)) for each in _GEMINI_BLOCK.findall(since))
            return _after_compaction(agent, event, "\n".join(blocks))
    return _at_prompt(agent, event) if event["hook_event_name"] == "BeforeAgent" else None


def _mapped(log: Path) -> mmap.mmap:
    with log.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _claim(record: bytes) -> bool:
    """Returns True only once for each record, also when parallel tool calls ask at the same moment."""
    folder = home() / "hooks" / "answered"
    make_private_folder(folder)
    try:
        (folder / hashlib.sha256(record).hexdigest()[:32]).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _after_compaction(agent: str, event: HookJson, in_context: str = "") -> HookJson | None:
    if not (log := _log_of(agent, event)):
        return None
    from baton_ls.plugins.block import after_compaction  # most events end before this

    learn_keys()
    return _with_context(agent, event, after_compaction(agent, log, in_context))


def _at_prompt(agent: str, event: HookJson) -> HookJson | None:
    key, prompt = event["session_id"], event.get("prompt", "")
    if ("handoff-2" not in prompt and is_quiet(str(home()), key)) or not (log := _log_of(agent, event)):
        return None
    from baton_ls.plugins.coming_back import at_prompt

    learn_keys()
    is_automatic = agent == "claude" and prompt.startswith(_CLAUDES_TIMER)
    block, line = at_prompt(agent, key, log, prompt, is_automatic=is_automatic)
    if line and not block:
        return {"decision": "block", "reason": line}
    output = _with_context(agent, event, block) if block else None
    return output and {**output, "systemMessage": line}


def _log_of(agent: str, event: HookJson) -> str:
    """Returns the event's log, or nothing if there is none or the agent is hosted, and so briefed."""
    if os.environ.get("BATON_HOSTED"):
        return ""
    if agent == "opencode":
        from baton_ls.transcripts.opencode_store import reference_of

        return str(reference_of(event["session_id"]))
    if not event["transcript_path"]:
        return ""
    from baton_ls.transcripts.places import current_log

    return str(current_log(agent, event["transcript_path"], event.get("session_id", "")))


def _with_context(agent: str, event: HookJson, block: str) -> HookJson | None:
    with suppress(BatonError):  # a full disk should not cost the agent its block
        journal.note_success(agent, len(block))
    return _output(event, additionalContext=block) if block else None


def _output(event: HookJson, **fields: object) -> HookJson:
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], **fields}}


def _with_caller(event: HookJson) -> HookJson:
    """Adds the session to a tool call, since an MCP server outlives `/clear` and `/resume`."""
    return {**event["tool_input"], "caller": event.get("transcript_path") or event["session_id"]}


_HANDLERS: dict[str, Callable[[str, HookJson], HookJson | None]] = {
    "claude": _claude,
    "codex": _at_start,
    "gemini": _gemini,
    **dict.fromkeys(["opencode", "pi", "omp"], _after_compaction),
}
