// One page of the conversation. It only ever appends or patches items.

import type { AgentChunk, Compaction, State, ToolCall, Update } from "../src/protocol";
import { el } from "./dom";
import * as items from "./items";
import { Markdown } from "./markdown";
import { Tool } from "./tool";

/** Ids are looked up per page, because some providers use them more than once. */
export class Section {
  readonly element = el("div", "section");
  private readonly texts = new Map<string, Markdown>();
  private readonly tools = new Map<string, Tool>();
  private readonly grown = new Set<Markdown>();
  private idle = false;

  apply(updates: Update[]): void {
    updates.forEach((update) => this.add(update));
    this.grown.forEach((text) => text.draw());
    this.grown.clear();
  }

  private add(update: Update): void {
    switch (update.sessionUpdate) {
      case "user_message_chunk":
        return this.element.append(items.userMessage(update));
      case "agent_message_chunk":
      case "agent_thought_chunk":
        return this.addChunk(update);
      case "tool_call":
        return this.addTool(update);
      case "tool_call_update":
        return this.tools.get(update.toolCallId)?.update(update);
      case "changed_files":
        return this.element.append(items.changedFiles(update));
      case "compaction":
        return this.showCompaction(update);
      case "agent_change":
        return this.element.append(items.agentChange(update));
      case "briefing":
        return this.element.append(items.briefing(update));
      case "rewind":
        return this.element.append(items.rewound(update));
      case "notice":
        return this.element.append(items.notice(update));
      case "state_update":
        return this.noteState(update);
      default:
    }
  }

  private addChunk({ sessionUpdate, messageId, content }: AgentChunk): void {
    const key = `${sessionUpdate} ${messageId}`;
    let text = this.texts.get(key);
    if (!text) {
      text = new Markdown();
      this.texts.set(key, text);
      this.element.append(sessionUpdate === "agent_thought_chunk" ? items.thought(text.element) : text.element);
    }
    text.append(content.text);
    this.grown.add(text);
  }

  private addTool(call: ToolCall): void {
    const tool = new Tool(call);
    this.tools.set(call.toolCallId, tool);
    this.element.append(tool.element);
  }

  /** It comes again when it is undone, and may then stand on an earlier page. */
  private showCompaction(update: Compaction): void {
    const pages = this.element.parentElement ?? this.element;
    const shown = pages.querySelector(`.compaction[data-entry="${Number(update.entry)}"]`);
    if (shown) shown.replaceWith(items.compaction(update));
    else this.element.append(items.compaction(update));
  }

  /** A notice's buttons lapse when new work begins. */
  private noteState({ state }: State): void {
    if (this.idle && state !== "idle") {
      this.element.querySelectorAll(".notice .actions").forEach((actions) => actions.remove());
    }
    this.idle = state === "idle";
  }
}
