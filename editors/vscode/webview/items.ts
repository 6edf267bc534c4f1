// How the updates that do not grow look in the transcript.

import { WHOLE_REWIND } from "../src/messages";
import type { AgentChange, Briefing, ChangedFiles, Compaction, Notice, Rewound, UserMessage } from "../src/protocol";
import { button, type Child, clipped, counted, el, fileButton, icon, iconButton, send } from "./dom";

const FILES_SHOWN_AT_ONCE = 6;

export function userMessage({ entry, content, attachments }: UserMessage): HTMLElement {
  const chips = attachments.map((label) => el("span", "chip", icon("attach"), clipped(label)));
  const rewind = iconButton("discard", "Rewind to before this prompt, or reword it", () => {
    send({ type: "previewRewind", options: { ...WHOLE_REWIND, entry } });
  });
  rewind.classList.add("writes");
  return el("div", "user", el("div", "text", content.text), chips.length > 0 && el("div", "chips", ...chips), rewind);
}

export function thought(body: HTMLElement): HTMLElement {
  return el("details", "thought", el("summary", "", icon("lightbulb"), "Reasoning"), body);
}

export function notice({ level, text, actions = [] }: Notice): HTMLElement {
  const buttons = actions.map((action, index) =>
    button(index ? "secondary" : "primary", () => send({ type: "action", action }), action.label),
  );
  return el(
    "div",
    { className: `notice ${level}`, role: level === "error" ? "alert" : "status" },
    icon(level),
    el("span", "text", text),
    buttons.length > 0 && el("div", "actions writes", ...buttons),
  );
}

export function changedFiles({ entry, files }: ChangedFiles): HTMLElement {
  const rows = files.map((path) => fileButton(path, () => send({ type: "showChangedFile", entry, path })));
  return el(
    "details",
    { className: "changed", open: files.length <= FILES_SHOWN_AT_ONCE },
    el("summary", "", icon("diff-multiple"), `${counted(files.length, "file")} changed`),
    el("div", "files", ...rows),
  );
}

export function compaction({ entry, label, shortSummary, undone, undoable }: Compaction): HTMLElement {
  const undo = button("link writes", () => send({ type: "undoCompaction", entry }), "Undo");
  const element = divider(
    undone ? "compaction undone" : "compaction",
    heading(undone ? "discard" : "fold", label),
    !undone && shortSummary && el("p", "muted", shortSummary),
    el("div", "actions", opener(entry, "Open"), undoable && undo),
  );
  element.dataset.entry = String(entry);
  return element;
}

export function agentChange({ entry, label }: AgentChange): HTMLElement {
  return divider("agent", heading("arrow-swap", label), el("div", "actions", opener(entry, "Open what it was sent")));
}

export function briefing({ entry, label }: Briefing): HTMLElement {
  return el("div", "notice briefing", icon("mail"), el("span", "text", `${label}. `, opener(entry, "Open")));
}

export function rewound({ label, undoable }: Rewound): HTMLElement {
  const preview = () => send({ type: "previewRewind", options: { ...WHOLE_REWIND, undo: true } });
  const actions = el("div", "actions writes", button("link", preview, "Undo this"));
  return divider("rewound", heading("history", label), undoable && actions);
}

function divider(kind: string, ...parts: Child[]): HTMLElement {
  return el("div", `divider ${kind}`, ...parts);
}

function heading(iconName: string, label: string): HTMLElement {
  return el("div", "rule", icon(iconName), el("span", "text", label));
}

function opener(entry: number, label: string): HTMLElement {
  return button("link", () => send({ type: "open", entry }), label);
}
