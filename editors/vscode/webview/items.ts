// How each kind of update looks in the transcript.

import type { Compaction, Notice, ToolCall, ToolUpdate } from "../src/protocol";
import { button, el, fill, icon, send } from "./dom";

const KIND_ICONS: Record<string, string> = { read: "file", edit: "edit", search: "search", execute: "terminal" };
const STATUS = {
  pending: { name: "ellipsis", title: "Waiting" },
  in_progress: { name: "loading codicon-modifier-spin", title: "Running" },
  completed: { name: "check", title: "Done" },
  failed: { name: "error", title: "Failed" },
};

export function userMessage(text: string, attachments: string[]): HTMLElement {
  const chips = attachments.map((label) => el("span", "chip", icon("file"), el("span", "clip", label)));
  return el("div", "user", el("div", "text", text), chips.length > 0 && el("div", "chips", ...chips));
}

export function thought(body: HTMLElement): HTMLElement {
  return el("details", "thought", el("summary", "", icon("lightbulb"), "Reasoning"), body);
}

export function notice({ level, text }: Notice): HTMLElement {
  return Object.assign(el("div", `notice ${level}`, icon(level), el("span", "text", text)), {
    role: level === "error" ? "alert" : "status",
  });
}

export class Tool {
  private readonly status = el("span", "status");
  private readonly body = el("div", "body");
  readonly element: HTMLElement;

  constructor(call: ToolCall) {
    const title = Object.assign(el("span", "clip", call.title), { title: call.title });
    this.element = el(
      "details",
      "tool",
      el("summary", "", icon(KIND_ICONS[call.kind] ?? "tools"), title, this.status),
      this.body,
    );
    this.update(call);
  }

  update({ status, output, entry }: Omit<ToolUpdate, "sessionUpdate">): void {
    const { name, title } = STATUS[status];
    this.element.dataset.status = status;
    Object.assign(fill(this.status, icon(name)), { title, role: "img", ariaLabel: title });
    fill(
      this.body,
      output ? el("pre", "", output) : el("p", "muted", "No output"),
      !!entry && button("link", () => send({ type: "open", entry }), "Open in full"),
    );
  }
}

export function divider({ entry, label, shortSummary, undone }: Compaction): HTMLElement {
  const element = el(
    "div",
    undone ? "divider undone" : "divider",
    el("div", "rule", icon(undone ? "discard" : "fold"), el("span", "label", label)),
    !undone && shortSummary && el("p", "muted", shortSummary),
    el(
      "div",
      "actions",
      button("link", () => send({ type: "open", entry }), "Open"),
      !undone && button("link", () => send({ type: "undo", entry }), "Undo"),
    ),
  );
  element.dataset.entry = String(entry);
  return element;
}
