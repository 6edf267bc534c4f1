// A tool call in the transcript: one row, which opens on its output or its diff.

import type { ToolCall, ToolOutcome, ToolStatus, ToolUpdate } from "../src/protocol";
import { button, clipped, el, fill, icon, send, SPINNER } from "./dom";

const KIND_ICONS: Record<string, string> = { read: "file", edit: "edit", search: "search", execute: "terminal" };

/** `spelled` says that the icon alone would not be understood, so the label stands beside it. */
type Look = { icon: string; label: string; spelled?: boolean };

const LOOKS: Record<ToolStatus | ToolOutcome, Look> = {
  pending: { icon: "ellipsis", label: "Waiting" },
  in_progress: { icon: SPINNER, label: "Running" },
  completed: { icon: "check", label: "Done" },
  ok: { icon: "check", label: "Done" },
  unknown: { icon: "check", label: "Ended" },
  failed: { icon: "error", label: "Failed" },
  refused: { icon: "circle-slash", label: "Refused", spelled: true },
  stopped: { icon: "stop-circle", label: "Interrupted", spelled: true },
  not_run: { icon: "dash", label: "Not run", spelled: true },
  running: { icon: "play", label: "Still running", spelled: true },
};

export class Tool {
  readonly element: HTMLDetailsElement;
  private readonly status = el("span", { className: "status", role: "img" });
  private readonly output = el("pre", "output");
  private readonly body = el("div", "body");
  private toggledByUser = false;

  constructor(private readonly call: ToolCall) {
    const summary = el("summary", "", icon(KIND_ICONS[call.kind] ?? "tools"), clipped(call.title), this.status);
    summary.onclick = () => (this.toggledByUser = true);
    this.element = el("details", "tool", summary, this.body);
    this.update({ status: "pending" });
  }

  update({ status, outcome, output, diff, entry }: Omit<ToolUpdate, "sessionUpdate" | "toolCallId">): void {
    const look = outcome ?? status;
    const ended = status === "completed" || status === "failed";
    this.showStatus(look);

    if (diff) {
      fill(this.body, diffView(diff));
    } else if (output) {
      this.showOutput(output);
    } else if (ended || !this.output.textContent) {
      fill(this.body, el("p", "muted", ended ? "No output" : "No output yet"));
    }
    if (entry) this.body.append(button("link", () => send({ type: "open", entry }), "Open in full"));

    // What the user would want to see opens by itself: a change, and a command that runs or has failed.
    const isCommand = this.call.kind === "execute" && this.body.contains(this.output);
    if (!this.toggledByUser) this.element.open = !!diff || (isCommand && (!ended || look === "failed"));
  }

  private showStatus(name: keyof typeof LOOKS): void {
    if (this.element.dataset.status === name) return; // A new spinner would start its turn again.
    const look = LOOKS[name];
    this.element.dataset.status = name;
    this.status.title = look.label;
    this.status.ariaLabel = look.label;
    fill(this.status, look.spelled && look.label, icon(look.icon));
  }

  private showOutput(text: string): void {
    fill(this.output, el("span", "", text.trimEnd()));
    this.output.classList.toggle("tail", this.call.kind === "execute");
    if (!this.body.contains(this.output)) fill(this.body, this.output);
  }
}

/** The lines of a unified diff, without the file names and blank lines at its start. */
function diffView(diff: string): HTMLElement {
  const lines = diff.trimEnd().split("\n");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const start = lines.findIndex((line, index) => index > firstHunk && line.trim());
  return el("pre", "diff", ...lines.slice(start).map(diffLine));
}

function diffLine(line: string): HTMLElement {
  if (line.startsWith("@@")) return el("div", "muted", "⋯");
  if (line.startsWith("+")) return el("ins", "", line);
  if (line.startsWith("-")) return el("del", "", line);
  return el("div", "", line || " ");
}
