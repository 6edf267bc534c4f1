// What the extension and its webview say to each other.

import type {
  Action,
  Agent,
  Attachment,
  Completions,
  Inquiry,
  Outcome,
  Page,
  Permission,
  Plugin,
  Response,
  Returned,
  Rewind,
  RewindOptions,
  Update,
  View,
} from "./protocol";

/** Something that goes with a prompt. `earlier` was attached to a prompt of that session, which came back. */
export type Chip =
  | { kind: "file"; label: string; attachment: Attachment }
  | { kind: "image"; label: string; mediaType: string; base64: string }
  | { kind: "earlier"; label: string; session: string; entry: number; index: number };

export type Draft = { text: string; chips: Chip[] };

/** What an empty chat can offer on this machine. */
export type Offers = { agents: Agent[]; plugins: Plugin[] };

export type ToView =
  | { type: "view"; view: View }
  | { type: "history"; page: Page }
  | { type: "updates"; updates: Update[] }
  | { type: "offers"; offers: Offers }
  | { type: "question"; question?: Permission | Inquiry }
  | { type: "rewindPreview"; options: RewindOptions; preview: Rewind }
  | { type: "problem"; text: string }
  | { type: "attach"; chip: Chip }
  | { type: "completions"; text: string; completions: Completions }
  | { type: "unsent"; draft: Draft }
  | { type: "returned"; prompt: Returned }
  | { type: "focus"; on: "prompt" | "reason" };

export type FromView =
  | { type: "ready" }
  | { type: "command"; command: string } // one of the palette's, without "baton."
  | { type: "action"; action: Action }
  | { type: "history"; before: number }
  | { type: "takeOver" }
  | { type: "findOffers" }
  | { type: "useAgent"; agent: Agent }
  | { type: "prompt"; draft: Draft }
  | { type: "complete"; text: string }
  | { type: "withdraw"; entry: number; toEdit: boolean }
  | { type: "stop" }
  | { type: "answer"; questionId: string; answer: Outcome | Response }
  | { type: "showProposedEdit" }
  | { type: "open"; entry: number }
  | { type: "openFile"; path: string; line: number }
  | { type: "showChangedFile"; entry: number; path: string }
  | { type: "undoCompaction"; entry: number }
  | { type: "previewRewind"; options: RewindOptions }
  | { type: "showRewoundFile"; options: RewindOptions; path: string }
  | { type: "rewind"; options: RewindOptions; plan: string };

/** A rewind starts out putting back all that it can, except files that may hold the user's work. */
export const WHOLE_REWIND: RewindOptions = { files: true, conversation: true, overwrite: false };
