"""Where each agent departs from the protocol, or adds to it. No other module knows one agent from another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from baton_ls.agent.runner import AgentOption
from baton_ls.session.entries import StopReason

Place = tuple[str, ...]  # the keys that lead to a field of a message


@dataclass(frozen=True, slots=True)
class AgentQuirks:
    keeps_folder: bool = False  # a `cd` in one command lasts until the next
    hides_exit_codes: bool = False  # a command that failed is reported as completed
    exit_code_at: Place = ("exit_code",)  # in a call's raw output
    not_run_at: Place = ()  # in a call's `_meta`: why it was not run
    # In the `_meta` of the session's information: the value that says that a prompt has failed.
    failed_if: tuple[Place, str] = ((), "")
    failures: Sequence[tuple[int | str, str, StopReason]] = ()  # as in `_FAILURES`, which they outrank
    limit_is_context: bool = False  # it stops with `max_tokens` when its context is full
    missing_is_empty: bool = False  # it takes any error about a missing file for a failure to read it
    may_lack_servers: bool = False  # it may not start the MCP servers that it is given
    plans_by: str = ""  # an option beside its mode, which is `plan` or `default`
    secret_at: Place = ()  # in a question's `_meta`: whether its answer is a secret
    retry_line: str = ""  # in its error output: a failure of that session, which it keeps to itself


# By the name that an agent gives for itself, so that they also hold under a name of the user's.
# Seen in claude-agent-acp 0.117, codex-acp 2.14, Gemini CLI 0.72 and opencode 1.19.
QUIRKS = {
    "@agentclientprotocol/claude-agent-acp": AgentQuirks(
        keeps_folder=True,
        not_run_at=("claudeCode", "nonExecutionKind"),
        failures=[
            ("authentication_failed", r"\b403\b", "unavailable"),  # a firewall or a proxy answers so
            ("authentication_failed", "", "login"),
            ("billing_error", "", "quota"),
            ("account_on_hold", "", "quota"),
            ("rate_limit", "", "unavailable"),
            ("overloaded", "", "unavailable"),
            ("server_error", "", "unavailable"),
        ],
    ),
    # It says a failure as if it were a reply, and ends the turn as usual. It has typed failures for a client
    # that poses as JetBrains Air, but then leaves out the output of every command that reads a file.
    "@agentclientprotocol/codex-acp": AgentQuirks(
        failed_if=(("codex", "threadStatus", "type"), "systemError"),
        plans_by="collaboration_mode",
        secret_at=("codex", "isSecret"),
    ),
    # It starts no server in a folder that the user has not trusted, and that choice is not Baton's to make.
    "gemini-cli": AgentQuirks(
        hides_exit_codes=True, limit_is_context=True, missing_is_empty=True, may_lack_servers=True
    ),
    # It sleeps for as long as the provider asks, even for hours.
    "OpenCode": AgentQuirks(
        exit_code_at=("metadata", "exit"),
        retry_line=r'message="stream error".* session\.id=(?P<session>\S+) small=false'
        r'.* error\.error="(?:AI_\w+: )?(?P<said>.*)"',
    ),
}

# The error's code or `errorKind`, a pattern for its words, and what it means. Gemini CLI passes an HTTP
# status on as the code. A bare 429 may be a passing limit, and so is never taken for a spent quota.
_FAILURES: Sequence[tuple[int | str, str, StopReason]] = [
    (-32000, "", "login"),
    (401, "", "login"),
    (-32003, "", "quota"),
    *((code, "", "unavailable") for code in (-32004, 429, 500, 502, 503, 504, 529)),
]

PLANS, ASKS = 0, 1
# Modes by how much an agent may do in them unasked. One that is not listed is taken to ask.
_LADDER = [
    ("plan", "architect"),
    ("default", "ask", "read-only"),
    ("acceptEdits", "autoEdit"),
    ("workspace-write",),  # commands too, in a sandbox
    ("auto", "agent"),  # whatever a model judges safe
    ("bypassPermissions", "agent-full-access", "yolo", "build"),
]
_FREEDOM = {mode: level for level, modes in enumerate(_LADDER) for mode in modes}


def reason_for(quirks: AgentQuirks, signs: Sequence[object], said: str) -> StopReason:
    rules = (*quirks.failures, *_FAILURES)
    return next(
        (reason for sign, words, reason in rules if sign in signs and re.search(words, said)), "error"
    )


def freedom(mode: AgentOption | None) -> int:
    """Returns how much an agent may do unasked. Baton's own loop has no mode, and asks."""
    return _FREEDOM.get(mode.current, ASKS) if mode else ASKS


def freest(mode: AgentOption, allowed: int) -> str:
    """Returns the value that allows most and no more than that. It is empty if there is none."""
    fitting = (each for each, _ in mode.values if each in _FREEDOM and _FREEDOM[each] <= allowed)
    return max(fitting, key=_FREEDOM.__getitem__, default="")
