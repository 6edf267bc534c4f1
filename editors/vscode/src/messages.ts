// What the extension and its webview say to each other.

import type { Attachment, OptionKind, Page, Permission, Update } from "./protocol";

export type Chip = Attachment & { label: string };

export type ToView =
  | { type: "view" | "history"; page: Page }
  | { type: "updates"; updates: Update[] }
  | { type: "question"; question?: Permission }
  | { type: "problem"; text: string }
  | { type: "attach"; chip: Chip }
  | { type: "unsent"; text: string; chips: Chip[] }
  | { type: "focus"; on: "prompt" | "reason" };

/** The only commands that the webview can run. */
export const VIEW_COMMANDS = [
  "chat.attachFile",
  "model.pick",
  "model.setUp",
  "server.log",
  "server.restart",
  "server.settings",
  "session.cancel",
  "session.compact",
  "session.fork",
  "session.handoff",
  "session.handoffOther",
  "session.pick",
] as const;
export type ViewCommand = (typeof VIEW_COMMANDS)[number];

export type FromView =
  | { type: "ready" | "showDiff" | "takeOver" }
  | { type: "command"; command: ViewCommand }
  | { type: "prompt"; text: string; chips: Chip[] }
  | { type: "history"; before: number }
  | { type: "open" | "undo"; entry: number }
  | { type: "openFile"; path: string; line: number }
  | { type: "answer"; toolCallId: string; kind: OptionKind; reason?: string };
