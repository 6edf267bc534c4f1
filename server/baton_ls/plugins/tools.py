"""The tools that Baton gives other agents, as MCP lists them. `mcp/tools.py` carries them out."""

from typing import Any

from baton_ls.templates import read_prompt

_PARAMETERS = {
    "list_sessions": {"limit": "integer", "caller": "string"},
    "handoff": {
        "session": "string",
        "focus": "string",
        "task": "string",
        "budget": "integer",
        "caller": "string",
    },
    "recall": {
        "session": "string",
        "query": "string",
        "file": "string",
        "entry": "string",
        "offset": "integer",
        "caller": "string",
    },
    "check": {"path": "string"},
}
# A plugin sets `caller` to the calling session's id, or to the path of its log.
TOLD_THE_CALLER = [name for name, parameters in _PARAMETERS.items() if "caller" in parameters]


def tool_list() -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "description": read_prompt(f"mcp-{name.replace('_', '-')}"),
            "inputSchema": {
                "type": "object",
                "properties": {key: {"type": kind} for key, kind in parameters.items()},
                "required": ["path"] if "path" in parameters else [],
            },
            "annotations": {"readOnlyHint": True, "openWorldHint": False},
        }
        for name, parameters in _PARAMETERS.items()
    ]
