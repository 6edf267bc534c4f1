"""OpenHands: actions and the observations that they cause, as an array, a folder, or one run a line."""

from collections.abc import Iterator
from itertools import chain

from baton_ls.errors import BatonError
from baton_ls.session.entries import Action, Outcome, Text, Thinking, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.formats.messages import add_task
from baton_ls.transcripts.source import Record, records_of
from baton_ls.transcripts.values import integer, seconds, string, tool_call

_BOOKKEEPING = (
    *("system", "recall", "null", "change_agent_state", "agent_state_changed"),
    *("think", "condensation_request"),
)
_NUDGE = "Please continue working on the task"  # an evaluation's stand-in for the user


def claims(record: Record) -> bool:
    if isinstance(history := record.get("history"), list):
        return any(isinstance(event, dict) and _is_event(event) for event in history[:5])
    return _is_event(record)


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent = "openhands"
    first, reader = next(records), _Reader(build)
    events = chain([first], records)
    if "history" in first:
        build.header.scripted = True  # an evaluation's output
        (run,) = build.newest_run(filter(claims, events), started=_started)
        build.each(run.get("history", []), reader.event)
    else:
        build.each(events, reader.event)


def events_in(build: Builder) -> Iterator[Record]:
    """Yields the events of a session that is kept as a folder, with one numbered file for each."""
    files = [
        *build.path.glob("events/*.json"),
        *(build.path.glob("*.json") if build.path.name == "events" else []),
    ]
    files = [file for file in files if file.stem.isdecimal() and file.is_file()]
    if not files:
        raise BatonError(f"{build.path} is a folder: name a session file, as `baton sessions` lists them")
    for file in sorted(files, key=lambda file: int(file.stem)):
        try:
            yield from records_of(file, build.skipped)
        except BatonError:
            build.skipped["malformed"] += 1


def _is_event(record: Record) -> bool:
    return "source" in record and ("action" in record or "observation" in record)


def _started(run: Record) -> float:
    return max(
        (seconds(event.get("timestamp")) for event in run.get("history", [])[:5] if isinstance(event, dict)),
        default=0,
    )


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.calls: dict[object, ToolCall] = {}  # by event id
        self.positions: dict[object, int] = {}  # after each event
        self.response_id: object = None

    def event(self, event: Record) -> None:
        self.build.at(event.get("timestamp"))
        if "action" in event:
            self._action(event, event["action"], event.get("args") or {})
        else:
            self._observation(event, event["observation"], string(event.get("content")))
        self.positions[event.get("id")] = self.build.position

    def _action(self, event: Record, kind: str, args: Record) -> None:
        build, thought = self.build, Text(string(args.get("thought")))
        if kind == "message" and event["source"] == "user":
            text = string(args["content"])
            if text.startswith(_NUDGE):
                build.note(text)
            else:
                add_task(text, build)
        elif kind == "message":
            build.reply([Text(string(args["content"]))])
        elif kind == "finish":
            build.reply([thought, Text(string(args.get("final_thought")))])
        elif kind == "think":
            build.reply([Thinking(thought.text)])
        elif kind == "condensation":
            last = args.get("forgotten_events_end_id") or max(args.get("forgotten_event_ids") or [0])
            build.compaction(string(args.get("summary")), self.positions.get(last))
        elif kind not in _BOOKKEEPING:
            metadata = event.get("tool_call_metadata") or {}
            response_id = (metadata.get("model_response") or {}).get("id")
            # Some models number their calls from 1 in every reply, so the event's id names the call.
            call = tool_call(f"event_{integer(event.get('id'))}", *_tool(kind, args, metadata))
            if kind == "run":  # one shell runs them all, and `is_input` types into the one that is running
                command = string(args["command"])
                is_input = args.get("is_input") in (True, "true") or not command
                call.action = Action("poll") if is_input else Action("shell", text=command, keeps_folder=True)
            build.reply([thought, call], extend=response_id is not None and response_id == self.response_id)
            self.calls[event.get("id")], self.response_id = call, response_id

    def _observation(self, event: Record, kind: str, text: str) -> None:
        extras = event.get("extras") or {}
        metadata = extras.get("metadata") or {}
        header = self.build.header
        header.workspace = header.workspace or string(metadata.get("working_dir"))
        if call := self.calls.pop(event.get("cause"), None):
            code = metadata.get("exit_code", extras.get("exit_code"))
            outcome: Outcome | None = None
            if kind == "user_rejected":
                outcome = "refused"
            elif kind == "error" or (call.name != "bash" and text.startswith("ERROR:")):
                outcome = "failed"
            # With -1, the command had not ended when the harness stopped waiting for it.
            self.build.result(call.id, text, outcome, exit_code=None if code == -1 else code)
        elif kind == "error":
            self.build.note(text)
        elif kind not in _BOOKKEEPING:
            self.build.unknown(kind)


def _tool(kind: str, args: Record, metadata: Record) -> tuple[object, Record]:
    path = args.get("path")
    match kind:
        case "run":
            return "bash", {"command": args["command"]}
        case "read":
            return "read", {"path": path}
        case "write" | "edit" if kind == "write" or args.get("command") == "create":
            return "write", {"path": path, "content": args.get("file_text") or args.get("content") or ""}
        case "edit":
            new = args.get("new_str") or args.get("content") or ""
            return "edit", {"path": path, "old": args.get("old_str") or "", "new": new}
        case _:
            return metadata.get("function_name") or kind, {k: v for k, v in args.items() if k != "thought"}
