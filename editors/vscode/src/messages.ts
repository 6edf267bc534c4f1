// What the extension and its webview say to each other.

import type { Attachment, OptionKind, Page, Permission, Update } from "./protocol";

export type Chip = { label: string; attachment: Attachment };

export type ToView =
  | { type: "view" | "history"; page: Page }
  | { type: "updates"; updates: Update[] }
  | { type: "question"; question?: Permission }
  | { type: "problem"; text: string }
  | { type: "attach"; chip: Chip }
  | { type: "unsent"; text: string; chips: Chip[] }
  | { type: "focus"; on: "prompt" | "reason" };

export type FromView =
  | { type: "ready" | "showDiff" | "takeOver" }
  | { type: "command"; command: string } // one of the palette's, without "baton."
  | { type: "prompt"; text: string; chips: Chip[] }
  | { type: "history"; before: number }
  | { type: "open" | "undo"; entry: number }
  | { type: "openFile"; path: string; line: number }
  | { type: "answer"; toolCallId: string; kind: OptionKind; reason?: string };
