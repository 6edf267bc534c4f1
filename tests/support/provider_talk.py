"""Short ways to build requests and raw streams."""

import json

from baton_ls.providers.base import Request, ToolSpec
from baton_ls.session.entries import ToolResult, UserMessage
from tests.support.provider import Fault

READ = ToolSpec("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
CALL = ("read", {"path": "a.py"})


def request(*messages, **changes):
    history = [UserMessage(text=each) if isinstance(each, str) else each for each in messages or ["Hello"]]
    values = {"system": "Be brief.", "max_output": 4000, "tools": [READ], "cache_key": "session-1"}
    return Request(messages=history, **values | changes)


def answered(reply):
    return [reply, *(ToolResult(call_id=call.id, text="x = 1") for call in reply.calls)]


def raw_stream(*events):
    lines = (each if isinstance(each, str) else json.dumps(each) for each in events)
    return Fault(status=200, body="".join(f"data: {line}\n\n" for line in lines).encode())


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def raw_error(status, body):
    return Fault(status=status, body=json.dumps(body).encode())
