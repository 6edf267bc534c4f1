"""Codex: the items that its model saw, among events that mostly repeat them."""

import json
from collections.abc import Iterator
from itertools import takewhile

from baton_ls.session.entries import NOT_LOGGED, AssistantMessage, Quota, Text, Thinking, ToolCall
from baton_ls.transcripts.builder import Builder
from baton_ls.transcripts.codex_store import inherited
from baton_ls.transcripts.formats.codex_calls import Calls
from baton_ls.transcripts.formats.codex_wrappers import is_harness, late_answers, typed, unwrapped
from baton_ls.transcripts.source import Record
from baton_ls.transcripts.values import between, blocks, integer, seconds, string, text_of, tool_call

_ITEMS = {
    *("message", "reasoning", "function_call", "custom_tool_call", "local_shell_call", "web_search_call"),
    *("function_call_output", "custom_tool_call_output"),
}
_UNREAD = {
    *("ghost_snapshot", "compaction", "compaction_summary", "context_compaction", "additional_tools"),
    *("tool_search_call", "tool_search_output", "image_generation_call", "configuration_update"),
    *("world_state", "token_usage_record", "inter_agent_communication_metadata", "retained_context"),
    *("security_risk_score", "id_allocation"),
}
_NOTES = ("<skill>", "<subagent_notification>", "<user_action>", "<heartbeat>", "<codex_delegation>")
_METADATA, _HOOK = "internal_chat_message_metadata_passthrough", "hooks.additional_context"
_RULES = "# AGENTS.md instructions for "
# The prompts that the buttons under a plan send. The desktop app's is followed by the plan.
_APPROVALS = ("Implement the plan.", "PLEASE IMPLEMENT THIS PLAN:")


def claims(record: Record) -> bool:
    if record.get("type") in ("session_meta", "response_item", "event_msg", "turn_context"):
        return "payload" in record
    return "record_type" in record or {"id", "timestamp", "instructions"} <= record.keys()


def read(records: Iterator[Record], build: Builder) -> None:
    build.header.agent, build.shell = "codex", ""
    reader = _Reader(build)
    build.each(records, reader.record)
    reader.calls.end_scripts()
    reader.hear()


class _Reader:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.calls = Calls(build)
        self.has_begun = self.is_idle = False
        self.said = ""
        self.objective = ""
        self.resets = 0.0  # when the allowances that are used up are all back
        self.has_prompt = False  # an item has held one since the model last spoke
        self.announced = ""  # a prompt that an event has told of, and no item yet
        self.turns: list[int] = []  # the branch before each prompt

    def record(self, record: Record) -> None:
        if "ordinal" in record and self.build.is_repeat(
            (record["ordinal"], record.get("timestamp"), record.get("type"))
        ):
            return
        self.build.at(record.get("timestamp"))
        kind, payload = record.get("type"), record.get("payload", record)  # early versions have no envelope
        if kind == "response_item" or kind in _ITEMS:
            self._item(payload)
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "session_meta" or (kind is None and "id" in record):
            self._describe(payload)
        elif kind == "turn_context":
            self.calls.model = string(payload.get("model"))
            self.build.located(string(payload.get("cwd")))
        elif kind == "compacted":
            self._compacted(string(payload.get("message")), payload.get("replacement_history"))
        elif "record_type" not in record and kind not in _UNREAD:
            self.build.unknown(kind)

    def _describe(self, meta: Record) -> None:
        header, source = self.build.header, meta.get("source")
        self.build.is_subagent |= not header.id and isinstance(source, dict) and "subagent" in source
        header.scripted |= not header.id and source == "exec"
        header.id = header.id or string(meta.get("id"))  # a fork goes on to quote its parent's
        header.workspace = header.workspace or string(meta.get("cwd"))
        self.build.located(branch=string((meta.get("git") or {}).get("branch")))
        self.calls.has_command_events |= meta.get("history_mode") == "paginated"
        if not self.has_begun:
            self._inherit(meta)

    def _inherit(self, meta: Record) -> None:
        build, self.has_begun = self.build, True
        earlier = inherited(build.path, meta, build.skipped, build.notices)
        build.each(takewhile(lambda _: not build.has_shown_enough, earlier), self.record)

    def _compacted(self, summary: str, history: list[Record] | None) -> None:
        """Adds a compaction, whose summary may be encrypted.

        Codex keeps the user's newest messages beside it.
        """
        opening, _, rest = summary.partition("\n")
        summary = rest if opening.startswith("Another language model") else summary
        if isinstance(reply := self.build.last, AssistantMessage) and summary.strip() == self.said:
            reply.parts = [part for part in reply.parts if isinstance(part, ToolCall)]  # it was no answer
        position = self.build.position
        self.build.compaction(summary)
        kept = (_texts(item) for item in history or [] if item.get("role") == "user")
        self.build.forget(position, (typed(_own_words(texts))[0].strip() for texts in kept))
        self.calls.replying = False

    def _event(self, event: Record) -> None:
        if event["type"] == "item_completed":  # how newer versions wrap their events
            event = event["item"] | {"call_id": event["item"].get("id")}
        match event["type"]:
            case "user_message" | "UserMessage":
                text = text_of(event.get("message") or event.get("content")).strip()
                if is_harness(text) and not text.startswith(_NOTES):
                    self._prompt(text)  # typed after all, though its item looked like the harness's
                elif not self.has_prompt and not is_harness(text):
                    self.announced = text
            case "agent_message":
                self.hear()
                self._say(string(event["message"]), event.get("phase"))
            case "AgentMessage" if event.get("delivery") == "async":
                self._say("\n".join(string(block["text"]) for block in event["content"]), "commentary")
            case "task_started" | "task_complete":
                self.calls.end_scripts()
                self.calls.replying, self.is_idle = False, event["type"] == "task_complete"
                if self.is_idle and isinstance(last := self.build.last, AssistantMessage) and not last.calls:
                    last.stop = "end" if last.stop == "tools" else last.stop
                if error := event.get("error"):
                    self._failure(error)
                if trigger := (event.get("turn_attribution") or {}).get("turn_trigger"):
                    self.build.header.scripted &= trigger == "exec"  # a person may resume a scripted session
            case "token_count" if limits := event.get("rate_limits"):
                windows = [limits.get("primary") or {}, limits.get("secondary") or {}]
                full = (each for each in windows if (each.get("used_percent") or 0) >= 100)
                self.resets = max((seconds(each.get("resets_at")) for each in full), default=0)
            case "turn_aborted":
                self.calls.end_scripts()
                self.build.interrupt()
                self.calls.replying = False
            case "error":
                self._failure(event)
                self.calls.replying = False
            case "thread_goal_updated":
                self._goal(event["goal"], by_user=not event.get("turnId"))
            case "entered_review_mode" | "EnteredReviewMode":
                self.build.user(f"/review {string(event.get('user_facing_hint'))}")
                self.has_prompt = True
            case "thread_name_updated":
                self.build.header.title = string(event.get("thread_name"))
            case "thread_rolled_back" if self.turns and (count := integer(event["num_turns"]) or 0) > 0:
                self.build.branch, self.calls.replying = self.turns[-count:][0], False
                del self.turns[-count:]
            case _:
                self.calls.event(event, is_idle=self.is_idle)

    def hear(self) -> None:
        """Before a reply and at the log's end, a prompt whose item was lost is taken from its event."""
        self._prompt(self.announced)
        self.has_prompt = False

    def _failure(self, error: Record) -> None:
        reply = self.build.failure(string(error["message"]), str(error.get("codex_error_info")))
        if reply.quota and self.resets > reply.time:
            reply.quota = Quota(self.resets)

    def _goal(self, goal: Record, *, by_user: bool) -> None:
        objective = string(goal["objective"])
        if by_user and objective != self.objective:
            self.build.user(f"/goal {objective}")
        self.objective = objective
        self.build.goal("" if goal.get("status") in ("complete", "paused") else objective)

    def _item(self, item: Record) -> None:
        call_id = string(item.get("call_id"))
        if item.get("role") not in ("user", "developer"):
            self.hear()
        match kind := item["type"]:
            case "message" if item["role"] == "assistant":
                self._say(text_of(item["content"]), item.get("phase"))
            case "message" if item["role"] == "user":
                self._user(_texts(item))
            case "message" if _HOOK in (item.get(_METADATA) or {}).get("content_item_kinds", ()):
                self.build.note(text_of(item["content"]))
            case "reasoning":
                self.calls.add(Thinking(text_of(item.get("content") or item.get("summary"))))
            case "function_call":
                server = string(item.get("namespace")).rstrip("_")
                name = f"{server}__{item['name']}" if server.startswith("mcp__") else item["name"]
                self.calls.call(tool_call(call_id, name, item["arguments"]))
            case "custom_tool_call":
                self.calls.call(tool_call(call_id, item["name"], {"input": string(item["input"])}))
            case "agent_message":  # from another agent
                self._agent_message(string(item.get("author")), text_of(item["content"]))
            case "local_shell_call":
                self.calls.add(tool_call(call_id, "shell", item["action"]))
            case "web_search_call":
                self.calls.add(call := tool_call("", "web_search", item.get("action")))
                self.build.result(call.id, NOT_LOGGED)
            case "function_call_output" if not call_id:  # the harness adds context this way
                self.build.note(text_of(item["output"]))
            case "function_call_output" | "custom_tool_call_output":
                self.calls.output(call_id, item["output"])
            case _ if kind != "message" and kind not in _UNREAD:
                self.build.unknown(kind)

    def _agent_message(self, author: str, text: str) -> None:
        if text.startswith("Message Type: FINAL_ANSWER"):
            self.calls.agent_state(author, {"completed": text.partition("\nPayload:")[2] or text})
        else:
            self.build.note(text)

    def _say(self, text: str, phase: object) -> None:
        """Adds the agent's words once, though Codex logs most as an event and as an item with citations."""
        text, _, rest = text.partition("<oai-mem-citation>")[0].partition("<proposed_plan>\n")
        plan, _, after = rest.partition("</proposed_plan>")
        if (words := (text + after).strip()) and words != self.said:
            self.said = words
            self.calls.replying &= phase != "final_answer"  # the closing words stand alone
            reply = self.calls.add(Text(words))
            reply.stop = "tools" if phase == "commentary" else reply.stop
        if plan and not (self.build.plan and self.build.plan.arguments["plan"] == plan.strip()):
            self.build.plan = tool_call("", "plan", {"plan": plan.strip()})
            self.calls.add(self.build.plan).stop = "end"

    def _user(self, texts: list[str]) -> None:
        self.calls.replying = False
        for text in filter(is_harness, texts):
            if text.startswith("<user_shell_command>"):
                output, code, _ = unwrapped(between(text, "result"))
                self.build.command(between(text, "command"), output, code)
            elif text.startswith("<subagent_notification>"):
                notice = json.loads(between(text, "subagent_notification"))
                agent = string(notice.get("agent_id") or notice.get("agent_path"))
                self.calls.agent_state(agent, notice["status"])
            elif text.startswith(_RULES):
                self.build.rules(text.partition("\n")[0].removeprefix(_RULES).rstrip() + "/AGENTS.md")
            elif text.startswith("<environment_context>"):
                self.build.located(between(text, "cwd"))
                self.build.shell = between(text, "shell") or self.build.shell
            elif text.startswith(_NOTES):
                if text.startswith("<skill>"):
                    self.build.skill(between(text, "name"), between(text, "path"))
                self.build.note(text)
        self._prompt(_own_words(texts))

    def _prompt(self, text: str) -> None:
        if not text.strip():
            return
        build = self.build
        self.calls.end_scripts()
        self.said, self.announced, self.has_prompt, self.calls.replying = "", "", True, False
        if said := late_answers(text):
            call = tool_call("", "ask", {"question": " ".join(each.question for each in said)})
            build.reply([call])
            self.calls.answered(call.id, said)
            return
        button, _, plan = text.partition("\n")
        proposed = build.settle_plan(approved=button in _APPROVALS)
        self.turns.append(build.branch)
        build.fork(build.branch)
        if button != _APPROVALS[1]:
            build.user(*typed(text))
            return
        build.user(_APPROVALS[0])
        if not proposed or proposed.arguments["plan"] != plan.strip():
            build.note(plan, "command", "plan")


def _texts(message: Record) -> list[str]:
    return [text_of(block).strip() for block in blocks(message["content"])]


def _own_words(texts: list[str]) -> str:
    return "\n".join(text for text in texts if not is_harness(text))
