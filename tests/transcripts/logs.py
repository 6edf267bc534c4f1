"""Small hand-made logs of Copilot CLI, Cursor, Cline and Antigravity."""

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


def antigravity(*steps):
    """A step is a prompt, a list of calls, or its type with its content and perhaps more fields."""
    records = []
    for n, step in enumerate(steps):
        if isinstance(step, str):
            step = (
                "USER_INPUT",
                f"<USER_REQUEST>\n{step}\n</USER_REQUEST><ADDITIONAL_METADATA>x</ADDITIONAL_METADATA>",
            )
        elif isinstance(step, list):
            step = (
                "PLANNER_RESPONSE",
                "",
                {"tool_calls": [{"name": name, "args": args} for name, args in step]},
            )
        kind, content, *more = step
        common = {
            "step_index": n,
            "source": "MODEL",
            "status": "DONE",
            "created_at": f"2026-03-01T10:00:{n:02}Z",
        }
        records.append(common | {"type": kind, "content": content} | dict(*more))
    return records


def cline4(*messages):
    return {"version": 1, "agent": "lead", "sessionId": "1_a", "messages": list(messages)}


def cline(*turns, cwd="/shop"):
    """A turn is a reply's text, or the list of texts that came back."""
    details = f"<environment_details>\n# Current Working Directory ({cwd}) Files\n</environment_details>"
    return [
        assistant(turn)
        if isinstance(turn, str)
        else user([{"type": "text", "text": text} for text in [*turn, details]])
        for turn in turns
    ]
