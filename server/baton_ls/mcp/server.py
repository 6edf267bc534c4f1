"""MCP on standard input and output: one JSON-RPC message a line.

Agents start this with every session, and Codex goes on without the tools if they are not listed within a
second. The MCP SDK takes longer than that to load, so the four methods that tools need are answered here.
"""

import json
import sys
import traceback
from pathlib import Path
from typing import Any

from baton_ls import __version__
from baton_ls.plugins.tools import tool_list

_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")


def serve(workspace: Path, hosted: str = "") -> None:
    """Answers until the client leaves. `hosted` is the Baton session whose turns it runs, if any."""
    for line in filter(str.strip, sys.stdin):
        if reply := _reply(workspace, hosted, line):
            print(json.dumps({"jsonrpc": "2.0", **reply}), flush=True)


def _reply(workspace: Path, hosted: str, line: str) -> dict[str, Any] | None:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return _error(None, -32700, "The line is not JSON")
    if not isinstance(message, dict) or not isinstance(params := message.get("params") or {}, dict):
        return _error(None, -32600, "A message and its params must be objects")
    if "id" not in message or "method" not in message:
        return None
    try:
        result = _result(workspace, hosted, message["method"], params)
    except Exception as error:  # one failed call must not take the tools away for the rest of the session
        traceback.print_tb(error.__traceback__)
        return _error(message["id"], -32603, f"Baton failed with {type(error).__name__}")
    if result is None:
        return _error(message["id"], -32601, "Method not found")
    return {"id": message["id"], "result": result}


def _result(workspace: Path, hosted: str, method: object, params: dict[str, Any]) -> dict[str, Any] | None:
    match method:
        case "initialize":
            asked = params.get("protocolVersion")
            return {
                "protocolVersion": asked if asked in _VERSIONS else _VERSIONS[-1],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "baton", "version": __version__},
            }
        case "ping":
            return {}
        case "tools/list":
            return {"tools": tool_list()}
        case "tools/call":
            from baton_ls.mcp.tools import Caller, call  # most of Baton, which many sessions never need

            arguments = dict(params.get("arguments") or {})
            named = arguments.pop("caller", None)
            thread = (params.get("_meta") or {}).get("threadId")  # Codex names the caller by itself
            caller = Caller(workspace, str(thread or named or ""), hosted)
            text, failed = call(caller, str(params.get("name")), arguments)
            return {"content": [{"type": "text", "text": text}], "isError": failed}
    return None


def _error(request: object, code: int, message: str) -> dict[str, Any]:
    return {"id": request, "error": {"code": code, "message": message}}
