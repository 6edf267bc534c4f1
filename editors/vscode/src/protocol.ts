// The server's messages, as docs/protocol.md describes them.

export const SESSION_BUSY = -32001;

export type Screen =
  "setUpModel" | "chooseModel" | "chooseAgent" | "chooseMode" | "chooseSession" | "rewind" | "recall";

/** A button on an error or a notice. It has one of `screen`, `prompt` and `command`. */
export type Action = { label: string; screen?: Screen; prompt?: string; command?: string; argument?: object };

// Updates

type Content = { text: string };

export type UserMessage = {
  sessionUpdate: "user_message_chunk";
  entry: number;
  content: Content;
  attachments: string[];
};

export type AgentChunk = {
  sessionUpdate: "agent_message_chunk" | "agent_thought_chunk";
  messageId: string;
  content: Content;
};

export type ToolCall = { sessionUpdate: "tool_call"; toolCallId: string; title: string; kind: string };

export type ToolStatus = "pending" | "in_progress" | "completed" | "failed";
export type ToolOutcome = "ok" | "failed" | "stopped" | "refused" | "not_run" | "running" | "unknown";

export type ToolUpdate = {
  sessionUpdate: "tool_call_update";
  toolCallId: string;
  status: ToolStatus;
  outcome?: ToolOutcome;
  output?: string;
  diff?: string;
  entry?: number;
};

export type Task = { content: string; status: "pending" | "in_progress" | "completed" };
export type Plan = { sessionUpdate: "plan"; entries: Task[] };
export type ChangedFiles = { sessionUpdate: "changed_files"; entry: number; files: string[] };

/** A prompt that comes back to the input, with the labels of what was attached to it. */
export type Returned = { entry: number; text: string; attachments: string[] };
export type Withdrawn = Returned & { sessionUpdate: "withdrawn" };

export type Compaction = {
  sessionUpdate: "compaction";
  entry: number;
  shortSummary: string;
  label: string;
  undone: boolean;
  undoable: boolean;
};

export type AgentChange = { sessionUpdate: "agent_change"; entry: number; label: string };
export type Briefing = { sessionUpdate: "briefing"; entry: number; label: string };
export type Rewound = { sessionUpdate: "rewind"; entry: number; label: string; undoable: boolean };
export type Reload = { sessionUpdate: "reload" };
export type DocumentChunk = { sessionUpdate: "document_chunk"; content: Content };

export type Notice = {
  sessionUpdate: "notice";
  level: "info" | "warning" | "error";
  text: string;
  actions?: Action[];
};

export type Usage = {
  sessionUpdate: "usage_update";
  used: number;
  size: number;
  threshold: number;
  label: string;
  spent: string;
  quota: string;
  breakdown: { name: string; tokens: number }[];
};

export type Waiting = { entry: number; text: string };

export type State = {
  sessionUpdate: "state_update";
  state: "idle" | "replying" | "compacting";
  title: string;
  agent: string;
  model: string;
  mode: string;
  waiting: Waiting[];
  paused: string;
  stored: boolean;
  readOnly: boolean;
};

export type Update =
  | UserMessage
  | AgentChunk
  | ToolCall
  | ToolUpdate
  | Plan
  | ChangedFiles
  | Withdrawn
  | Compaction
  | AgentChange
  | Briefing
  | Rewound
  | Reload
  | DocumentChunk
  | Notice
  | Usage
  | State;

export type Page = { updates: Update[]; before?: number };
export type View = Page & { session: string };

// Questions

export type FileDiff = { path: string; oldText: string; newText: string };
export type OptionKind = "allow_once" | "allow_always" | "reject_once" | "reject_always";
export type Option = { optionId: string; name: string; kind: OptionKind };

export type Permission = {
  sessionId: string;
  questionId: string;
  toolCall: { toolCallId: string; title: string; detail: string; diff?: FileDiff };
  options: Option[];
};

/** A hosted agent's own question. Its answer allows nothing. */
export type Inquiry = {
  sessionId: string;
  questionId: string;
  toolCallId: string;
  text: string;
  detail: string;
  choices: { label: string; detail: string }[];
  several: boolean;
  takesText: boolean;
};

/** With neither a choice nor a text, the question is skipped. */
export type Response = { picked?: number[]; text?: string };

export type Outcome = { outcome: "selected"; optionId: string; reason?: string } | { outcome: "cancelled" };

// Commands and requests

export type Arguments = {
  session?: string;
  uri?: string;
  focus?: string;
  task?: string;
  method?: string;
  preview?: boolean;
  newSession?: boolean;
  noModel?: boolean;
  readOnly?: boolean;
};

export type CommandResult = {
  status: "done" | "preview" | "discarded" | "cancelled";
  message: string;
  uri?: string;
  session?: string;
  screen?: Screen;
  query?: string;
};

export type Attachment = { path: string; text?: string; startLine?: number; endLine?: number };
export type Prompt = { text: string; attachments?: Attachment[]; images?: string[]; rewords?: [number, number][] };
export type Completions = { replace: string; items: { text: string; detail: string }[] };

export type Listed = { session: string; title: string; current: boolean; earlier: boolean; detail: string };
export type Hit = { id: string; snippet: string; detail: string; text: string };
export type Recalled = { hits: Hit[]; notices: string[]; waiting: number };
export type Choice = { name: string; title: string; detail: string; current: boolean };
export type Agent = Choice & { found: boolean; ready: boolean; install: string };
export type Plugin = { agent: string; title: string; found: boolean; state: "absent" | "installed" | "outdated" };
export type PluginChange = { title: string; lines: string[]; error: string };
export type Start = { title: string; detail: string; command: string[]; folder: string; prompt: string };
export type Launch = { prompt: string; agents: Start[] };

export type RewindOptions = {
  entry?: number;
  undo?: boolean;
  files: boolean;
  conversation: boolean;
  overwrite: boolean;
};

export type Rewind = {
  message: string;
  plan: string;
  prompt: Returned | null;
  redo: boolean;
  turns: string;
  dropped: { entry: number; text: string }[];
  changes: { path: string; action: "restore" | "delete" | "recreate"; conflict: string }[];
  unrestorable: { path: string; reason: string }[];
};

export type Message = { message: string };

/** The result of each request under `baton/`. It is `unknown` where the server itself opens a document. */
export type Results = {
  "session/list": { sessions: Listed[] };
  "session/new": View;
  "session/load": View;
  "session/history": Page;
  "session/close": unknown;
  "session/delete": Message;
  "session/export": unknown;

  "session/prompt": { entry?: number } | CommandResult;
  "session/withdraw": Withdrawn;
  "session/complete": Completions;
  "session/cancel": unknown;
  "session/fileDiff": FileDiff;
  "session/grants": { grants: { entry: number; label: string }[] };
  "session/revoke": Message;

  "session/agents": { agents: Agent[] };
  "session/previewAgent": unknown;
  "session/setAgent": Message;
  "session/models": { models: Choice[] };
  "session/setModel": Message;
  "session/modes": { modes: Choice[] };
  "session/setMode": Message;
  "models/served": { models: { name: string; detail: string }[] };
  "plugins/list": { plugins: Plugin[] };
  "plugins/install": { changes: PluginChange[] };
  "plugins/uninstall": { changes: PluginChange[] };
  launch: Launch;

  "session/prompts": { prompts: { entry: number; text: string; time: number }[] };
  "session/rewind": Rewind;
  "session/rewindDiff": FileDiff;

  "session/compactions": { compactions: (Compaction & { detail: string })[] };
  "session/undo": Message;
  "session/diff": unknown;
  "session/pin": Message;
  "session/pins": { pins: { entry: number; text: string }[] };
  "session/unpin": Message;
  "session/recall": Recalled;
  "session/openHit": unknown;
  "session/open": unknown;
  doctor: unknown;
  "settings/open": unknown;
};
