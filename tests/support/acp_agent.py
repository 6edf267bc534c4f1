"""A scripted agent that speaks the Agent Client Protocol, as a real process.

    alpha = ScriptedAgent(baton_home, "alpha")       # adds [agents.alpha] to config.toml
    alpha.will(say("Looking."), run("pytest", "1 failed", exit_code=1, ask=True), say("It fails."))
    alpha.will(out_of_quota())
    ...
    assert "pytest" in alpha.prompts[-1]

Each `will` answers one prompt, and a prompt beyond the script is answered with "Done.". Messages are shaped
as the adapters of Claude Code and Codex send them.
"""

import json
import sys
import time
import uuid
from pathlib import Path

PROGRAM = Path(__file__).with_name("acp_agent_program.py")


class ScriptedAgent:
    """`traits` are those of `TRAITS` in the program, such as `steering=False` or `resume="load"`."""

    def __init__(self, baton_home, name="scripted", env=None, **traits):
        self.name = name
        self.folder = baton_home.parent / f"agent-{name}"
        self.folder.mkdir(parents=True)
        self.command = [sys.executable, "-I", "-S", str(PROGRAM), str(self.folder)]
        self._scripted = 0
        self.change(**traits)
        baton_home.mkdir(parents=True, exist_ok=True)
        with (baton_home / "config.toml").open("a") as config:
            config.write(f"\n[agents.{name}]\ncommand = {json.dumps(self.command)}\n")
            config.writelines(f"env.{key} = {json.dumps(value)}\n" for key, value in (env or {}).items())

    def change(self, **traits):
        """It holds from the agent's next start."""
        (self.folder / "traits.json").write_text(json.dumps(traits))

    def will(self, *steps):
        self._scripted += 1
        (self.folder / f"turn-{self._scripted:04}.json").write_text(json.dumps(steps))

    def release(self, gate="gate"):
        (self.folder / gate).touch()

    def forget_sessions(self):
        for path in self.folder.glob("session-*"):
            path.unlink()

    def received(self, method):
        """The parameters of each such message. "answer" gives the answers to its own requests, and "start"
        its process id and environment."""
        log = self.folder / "received.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [each["params"] for each in map(json.loads, lines) if each["method"] == method]

    @property
    def prompts(self):
        return [_text(each) for each in self.received("session/prompt")]

    @property
    def steering(self):
        return [_text(each) for each in self.received("_session/steering")]

    @property
    def sessions(self):
        """The session that each prompt went to."""
        return [each["sessionId"] for each in self.received("session/prompt")]


def _text(params):
    return "\n".join(block.get("text", "") for block in params["prompt"])


def update(kind, /, **fields):
    return {"do": "update", "update": {"sessionUpdate": kind, **fields}}


def say(text):
    return update("agent_message_chunk", content={"type": "text", "text": text})


def clock():
    """It says the time, and then pauses as a model does between chunks."""
    return {"do": "clock"}


def think(text):
    return update("agent_thought_chunk", content={"type": "text", "text": text})


def plan(**statuses):
    """As in `plan(Read="completed", Fix="in_progress")`."""
    entries = [{"content": text, "priority": "medium", "status": each} for text, each in statuses.items()]
    return update("plan", entries=entries)


def usage(used, size=200_000, cost=None):
    return update("usage_update", used=used, size=size, cost=cost and {"amount": cost, "currency": "USD"})


def compacted(summary=""):
    content = [{"type": "text", "text": summary}] if summary else None
    return update("compaction_update", compactionId=uuid.uuid4().hex, status="completed", summary=content)


def run(command, output="", *, exit_code=0, ask=False, until=""):
    """It only reports the command. With `until`, that runs until `release(until)` or a stop."""
    call = {"name": "Bash", "kind": "execute", "title": command, "rawInput": {"command": command}}
    return {"do": "call", "call": call, "ask": ask, "output": output, "exit_code": exit_code, "until": until}


def edit(path, old, new, *, ask=False):
    """Once it is allowed, the file is written with `new`."""
    diff = {"type": "diff", "path": str(path), "oldText": old, "newText": new}
    call = {"kind": "edit", "title": "Editing files", "content": [diff], "locations": [{"path": str(path)}]}
    return {"do": "call", "call": call, "ask": ask, "writes": diff}


def request(method, **params):
    """Such as `fs/read_text_file`. The answer is in `received("answer")`."""
    return {"do": "request", "method": method, "params": params}


def form(**fields):
    schema = {"type": "object", "properties": fields}
    return request("elicitation/create", mode="form", message="Please answer.", requestedSchema=schema)


def choice(question, *labels, several=False):
    """A field of a `form`."""
    options = [{"const": label.lower(), "title": label, "description": f"About {label}"} for label in labels]
    kind = {"type": "array", "items": {"anyOf": options}} if several else {"type": "string", "oneOf": options}
    return {"title": question, **kind}


def notify(method, **params):
    return {"do": "notify", "method": method, "params": params}


def quota(percent, resets_in=3600):
    meter = {"meterId": "m", "label": "5-hour limit", "usedPercent": percent, "resetsAt": _time_in(resets_in)}
    return notify("quota/status_update", pools=[{"poolId": "plan", "meters": [meter]}])


def flood(*steps):
    """It repeats them as fast as it can, until a stop."""
    return {"do": "flood", "steps": steps}


def daemon():
    """It starts a process in a session of its own, whose id is in `received("daemon")`."""
    return {"do": "daemon"}


def wait(gate="gate"):
    """Until `release(gate)` or a stop."""
    return {"do": "wait", "until": gate}


def end(stop_reason="end_turn", **fields):
    return {"do": "end", "result": {"stopReason": stop_reason, **fields}}


def fail(code, message, **data):
    return {"do": "end", "error": {"code": code, "message": message, "data": data or None}}


def out_of_quota(resets_in=0):
    resets = {"resetsAt": _time_in(resets_in)} if resets_in else {}
    return fail(-32003, "You have hit your usage limit.", **resets)


def _time_in(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))


def junk(text):
    return {"do": "junk", "text": text}


def crash(text="", code=1):
    return {"do": "crash", "text": text, "code": code}


def hang():
    """It ignores a stop."""
    return {"do": "hang"}
