"""Small hand-made logs of Copilot CLI, Cursor and Cline."""

from tests.support.logs import assistant, user


def copilot(*events):
    """An event is its type and its data."""
    return [
        {"type": kind, "data": data, "timestamp": f"2026-03-01T10:00:{n:02}Z"}
        for n, (kind, data) in enumerate(events)
    ]


def copilot_tool(call_id, name, arguments, output="", error=None, **common):
    request = {"toolCallId": call_id, "name": name, "arguments": arguments}
    end = {"success": False, "error": error} if error else {"success": True, "result": {"content": output}}
    yield "assistant.message", {"content": "", "toolRequests": [request], **common}
    yield "tool.execution_complete", {"toolCallId": call_id, **end, **common}


def cursor(*records):
    return [
        {"role": each["role"], "message": {"content": each["content"]}} if "role" in each else each
        for each in records
    ]


def cline(*turns, cwd="/shop"):
    """A turn is a reply's text, or the list of texts that came back."""
    details = f"<environment_details>\n# Current Working Directory ({cwd}) Files\n</environment_details>"
    return [
        assistant(turn)
        if isinstance(turn, str)
        else user([{"type": "text", "text": text} for text in [*turn, details]])
        for turn in turns
    ]
