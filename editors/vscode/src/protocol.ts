// The server's messages, as docs/protocol.md describes them.

export const SESSION_BUSY = -32001;

type Content = { content: { text: string } };
export type ToolStatus = "pending" | "in_progress" | "completed" | "failed";

export type ToolCall = {
  sessionUpdate: "tool_call";
  toolCallId: string;
  title: string;
  kind: string;
  status: ToolStatus;
};
export type ToolUpdate = {
  sessionUpdate: "tool_call_update";
  toolCallId: string;
  status: ToolStatus;
  output?: string;
  entry?: number;
};
export type Compaction = {
  sessionUpdate: "compaction";
  entry: number;
  shortSummary: string;
  label: string;
  undone: boolean;
};
export type Notice = { sessionUpdate: "notice"; level: "info" | "warning" | "error"; text: string };

export type Usage = {
  sessionUpdate: "usage_update";
  used: number;
  size: number;
  threshold: number;
  label: string;
  breakdown: { name: string; tokens: number }[];
};

export type State = {
  sessionUpdate: "state_update";
  state: "idle" | "replying" | "compacting";
  title: string;
  model: string;
  queued: string[];
  readOnly: boolean;
};

export type Update =
  | ({ sessionUpdate: "user_message_chunk"; attachments: string[] } & Content)
  | ({ sessionUpdate: "agent_message_chunk" | "agent_thought_chunk"; messageId: string } & Content)
  | ({ sessionUpdate: "document_chunk" } & Content)
  | ToolCall
  | ToolUpdate
  | Compaction
  | Notice
  | Usage
  | State;

export type Page = { updates: Update[]; before?: number };
export type View = Page & { session: string };
export type Attachment = { path: string; text?: string; startLine?: number; endLine?: number };

export type Permission = {
  sessionId: string;
  toolCall: {
    toolCallId: string;
    title: string;
    detail: string;
    diff?: { path: string; oldText: string; newText: string };
  };
  options: { optionId: string; name: string; kind: OptionKind }[];
};
export type OptionKind = "allow_once" | "allow_always" | "reject_once";
export type Outcome = { outcome: "selected"; optionId: string; reason?: string } | { outcome: "cancelled" };

export type Arguments = {
  session?: string;
  uri?: string;
  focus?: string;
  method?: string;
  preview?: boolean;
  newSession?: boolean;
  noModel?: boolean;
};
export type CommandResult = {
  status: "done" | "preview" | "discarded" | "cancelled";
  message: string;
  uri?: string;
  session?: string;
};
export type Listed = { session: string; agent: string; title: string; detail: string };

/** The result of each request under `baton/`. */
export type Results = Record<`session/${"delete" | "setModel" | "undo" | "pin" | "unpin"}`, { message: string }> &
  Record<`session/${"close" | "cancel" | "diff" | "open" | "export"}` | "doctor" | "settings/open", unknown> & {
    "session/list": { sessions: Listed[] };
    "session/new": View;
    "session/load": View;
    "session/history": Page;
    "session/prompt": { entry: number } | CommandResult;
    "session/models": { models: { name: string; detail: string; current: boolean }[] };
    "session/compactions": { compactions: Compaction[] };
    "session/pins": { pins: { entry: number; text: string }[] };
    "session/recall": { hits: { entry: number; label: string; snippet: string }[] };
  };
