"""Small hand-made logs of other agents, and a short form of a transcript to compare with."""

import json
import sqlite3
from contextlib import closing

from baton_ls.session.entries import AssistantMessage, Compaction, ToolCall, ToolResult
from baton_ls.transcripts import read_transcript


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2))
    return path


def read_lines(folder, records):
    return read_transcript(write_lines(folder / "log.jsonl", records))


def outline(entries):
    lines = []
    for entry in entries:
        if isinstance(entry, AssistantMessage):
            parts = [f"{p.name}()" if isinstance(p, ToolCall) else p.text for p in entry.parts]
            lines.append(f"assistant: {' | '.join(parts) or entry.error}")
        elif isinstance(entry, ToolResult):
            outcome = "refused" if entry.outcome == "refused" else "error" if entry.is_error else "result"
            lines.append(f"{outcome}{'' if entry.exit_code is None else f' {entry.exit_code}'}: {entry.text}")
        else:
            lines.append(f"{entry.type}: {entry.document if isinstance(entry, Compaction) else entry.text}")
    return lines


def calls_of(transcript):
    replies = (entry for entry in transcript.records if isinstance(entry, AssistantMessage))
    return [(call.name, call.arguments) for reply in replies for call in reply.calls]


def _time(second):
    return f"2026-03-01T10:{second // 60:02}:{second % 60:02}Z"


def pi(*entries, cwd="/shop", session="p1"):
    """Entries get the ids "1", "2"… and follow each other, unless they name a parent."""
    lines = [{"type": "session", "version": 3, "id": session, "cwd": cwd, "timestamp": _time(0)}]
    for n, entry in enumerate(entries, 1):
        body = {"type": "message", "message": entry} if "role" in entry else entry
        lines.append({"id": str(n), "parentId": str(n - 1) if n > 1 else None, "timestamp": _time(n)} | body)
    return lines


def user(content):
    return {"role": "user", "content": content}


def assistant(*content, **fields):
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
    return {"role": "assistant", "content": blocks, **fields}


def use(call_id, name, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def answer(call_id, content, error=False):
    return user([{"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": error}])


def claude(*records, cwd="/shop", session="c1", start=0, **common):
    """A record is a message, a (message, extra fields) pair, or a whole record of another type."""
    lines, parent = [], None
    for n, record in enumerate(records, start + 1):
        message, extra = record if isinstance(record, tuple) else (record, {})
        if "role" not in message:
            lines.append(message)
            continue
        line = {"type": message["role"], "uuid": f"u{n}", "parentUuid": parent, "message": message}
        lines.append(line | {"sessionId": session, "cwd": cwd, "timestamp": _time(n)} | common | extra)
        parent = parent if extra.get("isSidechain") else f"u{n}"
    return lines


def codex(*payloads, cwd="/shop", session="x1", **meta):
    """A payload is an item, or a (record type, payload) pair."""
    pairs = [("session_meta", {"id": session, "cwd": cwd, **meta})]
    pairs += [
        each if isinstance(each, tuple) else ("response_item", {"type": "message"} | each)
        for each in payloads
    ]
    return [
        {"timestamp": _time(n), "type": kind, "payload": payload} for n, (kind, payload) in enumerate(pairs)
    ]


def gemini(*records, session="g1", **header):
    return [{"sessionId": session, "projectHash": "0", "startTime": _time(0), **header}, *records]


def opencode(*messages, cwd="/shop", session="ses_1", **info):
    """A message is (its info, its parts)."""
    return {
        "info": {
            "id": session,
            "directory": cwd,
            "title": "Cart",
            "time": {"updated": 1772359200000},
            **info,
        },
        "messages": [
            {
                "info": {"id": f"msg_{session}{n}", "time": {"created": 1772359200000 + n * 1000}} | about,
                "parts": [{"id": f"prt_{session}{n}{k}"} | part for k, part in enumerate(parts)],
            }
            for n, (about, parts) in enumerate(messages)
        ],
    }


def said(role, text, **info):
    return {"role": role, **info}, [{"type": "text", "text": text}]


def write_opencode_storage(home, export):
    storage, session = home / "storage", export["info"]["id"]
    for message in export["messages"]:
        message_id = message["info"]["id"]
        write_json(storage / "message" / session / f"{message_id}.json", message["info"])
        for part in message["parts"]:
            write_json(storage / "part" / message_id / f"{part['id']}.json", part)
    return write_json(storage / "session" / "project" / f"{session}.json", export["info"])


def write_opencode_database(home, export):
    home.mkdir(parents=True, exist_ok=True)
    info = export["info"]
    with closing(sqlite3.connect(home / "opencode.db")) as db, db:
        db.executescript(
            "CREATE TABLE IF NOT EXISTS session (id, parent_id, directory, title, revert, time_updated);"
            "CREATE TABLE IF NOT EXISTS message (id, session_id, time_created, data);"
            "CREATE TABLE IF NOT EXISTS part (id, message_id, session_id, data);"
        )
        revert = json.dumps(info["revert"]) if "revert" in info else None
        row = [
            info["id"],
            info.get("parentID"),
            info["directory"],
            info["title"],
            revert,
            info["time"]["updated"],
        ]
        db.execute("INSERT INTO session VALUES (?, ?, ?, ?, ?, ?)", row)
        for message in export["messages"]:
            about = dict(message["info"])
            message_id = about.pop("id")
            row = [message_id, info["id"], about["time"]["created"], json.dumps(about)]
            db.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
            for part in map(dict, message["parts"]):
                row = [part.pop("id"), message_id, info["id"], json.dumps(part)]
                db.execute("INSERT INTO part VALUES (?, ?, ?, ?)", row)
    return home / f"opencode.db#{info['id']}"
