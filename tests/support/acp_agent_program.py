"""The process behind `acp_agent.ScriptedAgent`. It uses only the standard library, to start quickly."""

import itertools
import json
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path

TRAITS = {
    "version": 1,
    "name": "scripted",  # by which Baton knows an agent's quirks
    "text_ids": False,  # it answers with the request's id as text
    "resume": "resume",  # or "load", which replays the session, "late", which replays after its answer, or ""
    "steering": True,
    "images": True,
    "legacy": False,  # modes and models as Gemini CLI has them, in place of config options
    "start": [],  # steps to take before it reads anything
}
VALUES = {"mode": ["ask", "plan", "auto"], "model": ["small", "large"]}
COMMANDS = [{"name": "review", "description": "Review the changes", "input": {"hint": "what to look for"}}]
CANCELLED = {"stopReason": "cancelled"}
DONE = {
    "do": "update",
    "update": {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "Done."}},
}
REPLAYED = {"do": "update", "update": DONE["update"] | {"content": {"type": "text", "text": "Replayed."}}}
OPTIONS = [
    {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
    {"optionId": "always", "name": "Yes, and do not ask again", "kind": "allow_always"},
    {"optionId": "no", "name": "No", "kind": "reject_once"},
]


class Agent:
    def __init__(self, folder):
        self.folder = folder
        self.traits = TRAITS | json.loads((folder / "traits.json").read_text())
        self.chosen = {name: values[0] for name, values in VALUES.items()}
        self.stops = {}  # an event for each session that has a prompt running
        self.answers = {}
        self.numbers = itertools.count()
        self.writing = threading.Lock()

    def serve(self):
        self.record("start", {"pid": os.getpid(), "env": dict(os.environ), "cwd": str(Path.cwd())})
        self.play("", self.traits["start"])
        for message in map(json.loads, sys.stdin.buffer):
            if "method" not in message:
                self.record("answer", message.get("result") or message.get("error"))
                self.answers.pop(message["id"]).put(message.get("result"))
                continue
            method, params = message["method"], message.get("params")
            self.record(method, params)
            if method == "session/prompt":
                self.stops[params["sessionId"]] = threading.Event()
                threading.Thread(target=self.prompt, args=[message], daemon=True).start()
            elif method == "session/cancel":
                self.stops.get(params["sessionId"], threading.Event()).set()
            elif "id" in message:
                named = str(message["id"]) if self.traits["text_ids"] else message["id"]
                self.send(id=named, **self.answer(method, params))
                for _ in range(20 * (method == "session/load" and self.traits["resume"] == "late")):
                    time.sleep(0.01)
                    self.play(params["sessionId"], [REPLAYED])

    def answer(self, method, params):
        session = params.get("sessionId", "")
        match method:
            case "initialize":
                return {"result": self.introduction()}
            case "session/new":
                session = os.urandom(6).hex()
                (self.folder / f"session-{session}").touch()
            case "session/resume" | "session/load" if (self.folder / f"session-{session}").exists():
                if method == "session/load":
                    self.play(session, [REPLAYED])
            case "session/set_config_option":
                self.chosen[params["configId"]] = params["value"]
                return {"result": self.options()}
            case "session/set_mode" | "session/set_model" | "session/close":
                return {"result": {}}
            case "_session/steering":
                return {"result": {"outcome": "injected" if session in self.stops else "promptRequired"}}
            case _:
                return {"error": {"code": -32002, "message": "Resource not found"}}
        self.update(session, "available_commands_update", availableCommands=COMMANDS)
        return {"result": {"sessionId": session, **self.options()}}

    def introduction(self):
        resume = self.traits["resume"]
        capabilities = {
            "loadSession": resume in ("load", "late"),
            "promptCapabilities": {"image": self.traits["images"]},
            "sessionCapabilities": {"close": {}} | ({"resume": {}} if resume == "resume" else {}),
        }
        steering = {"steering": {"supported": self.traits["steering"]}}
        return {
            "protocolVersion": self.traits["version"],
            "agentInfo": {"name": self.traits["name"], "version": "1"},
            "agentCapabilities": capabilities,
            "_meta": steering,
        }

    def options(self):
        if self.traits["legacy"]:
            modes = [
                {"id": each, "name": each.title(), "description": f"About {each}"} for each in VALUES["mode"]
            ]
            models = [
                {"modelId": each, "name": each.title(), "description": f"About {each}"}
                for each in VALUES["model"]
            ]
            return {
                "modes": {"currentModeId": "ask", "availableModes": modes},
                "models": {"currentModelId": "small", "availableModels": models},
            }
        return {
            "configOptions": [
                {"id": name, "name": name.title(), "category": name, "type": "select"}
                | {"currentValue": self.chosen[name]}
                | {
                    "options": [
                        {"value": each, "name": each.title(), "description": f"About {each}"}
                        for each in values
                    ]
                }
                for name, values in VALUES.items()
            ]
        }

    def prompt(self, message):
        session = message["params"]["sessionId"]
        steps = [DONE]
        with self.writing:
            if turn := min(self.folder.glob("turn-*.json"), default=None):
                steps = json.loads(turn.read_text())
                turn.unlink()
        remaining = iter(steps)
        ending = self.play(session, remaining)
        del self.stops[session]
        self.send(id=message["id"], **ending)
        if ending.get("result") != CANCELLED:
            self.play(session, remaining)  # what it says by itself after the turn

    def play(self, session, steps):
        for step in steps:
            match step["do"]:
                case "update":
                    self.send(
                        method="session/update", params={"sessionId": session, "update": step["update"]}
                    )
                case "notify":
                    self.send(method=step["method"], params=step["params"])
                case "flood":
                    while not self.is_stopped(session):
                        self.play(session, step["steps"])
                case "daemon":
                    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
                    self.record(
                        "daemon", subprocess.Popen(["sleep", "300"], start_new_session=True, **quiet).pid
                    )
                case "call":
                    self.call(session, step)
                case "request":
                    self.ask(step["method"], sessionId=session, **step["params"])
                case "wait":
                    self.wait(session, step["until"])
                case "clock":
                    self.update(
                        session, "agent_message_chunk", content={"type": "text", "text": f"{time.time()} "}
                    )
                    time.sleep(0.01)
                case "junk":
                    self.write(step["text"])
                case "crash":
                    print(step["text"], file=sys.stderr, flush=True)
                    os._exit(step["code"])
                case "hang":
                    threading.Event().wait()
                case "end":
                    return {key: step[key] for key in ("result", "error") if key in step}
            if self.is_stopped(session):
                return {"result": CANCELLED}
        return {"result": {"stopReason": "end_turn"}}

    def call(self, session, step):
        named = {"toolCallId": f"call_{os.urandom(6).hex()}"}
        call = step["call"]
        self.update(
            session, "tool_call", **named, kind=call["kind"], title="…", status="pending", rawInput={}
        )
        self.update(session, "tool_call_update", **named, **call)
        if step["ask"]:
            answer = self.ask(
                "session/request_permission", sessionId=session, toolCall=named, options=OPTIONS
            )
            if not answer or answer["outcome"].get("optionId") not in ("yes", "always"):
                return self.update(
                    session, "tool_call_update", **named, status="failed", rawOutput="Refused."
                )
        if diff := step.get("writes"):
            Path(diff["path"]).write_text(diff["newText"])
            return self.update(session, "tool_call_update", **named, status="completed")
        output = {"terminal_output_delta": {"data": step["output"]}}
        self.update(session, "tool_call_update", **named, _meta=output)
        if step["until"] and not self.wait(session, step["until"]):
            return self.update(session, "tool_call_update", **named, status="failed")
        ending = {"terminal_exit": {"exit_code": step["exit_code"]}}
        status = "failed" if step["exit_code"] else "completed"
        return self.update(session, "tool_call_update", **named, status=status, _meta=ending)

    def wait(self, session, gate):
        while not (self.folder / gate).exists():
            if self.is_stopped(session):
                return False
            time.sleep(0.01)
        return True

    def is_stopped(self, session):
        return session in self.stops and self.stops[session].is_set()

    def ask(self, method, **params):
        number = next(self.numbers)
        answer = self.answers[number] = queue.SimpleQueue()
        self.send(id=number, method=method, params=params)
        return answer.get()

    def update(self, session, kind, /, **fields):
        self.send(
            method="session/update",
            params={"sessionId": session, "update": {"sessionUpdate": kind, **fields}},
        )

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}))

    def write(self, line):
        with self.writing:
            print(line, flush=True)

    def record(self, method, params):
        with (self.folder / "received.jsonl").open("a") as log:
            log.write(json.dumps({"method": method, "params": params}) + "\n")


if __name__ == "__main__":
    Agent(Path(sys.argv[1])).serve()
