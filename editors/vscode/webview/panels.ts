// The parts between the conversation and the prompt: problems, work under way, the plan and waiting messages.

import { PAUSE_MS } from "../src/gestures";
import type { State, Task, Waiting } from "../src/protocol";
import { button, clipped, el, fill, icon, iconButton, run, send, SPINNER } from "./dom";

const TASKS = {
  pending: { icon: "circle-large-outline", label: "To do" },
  in_progress: { icon: "arrow-circle-right", label: "In progress" },
  completed: { icon: "pass", label: "Done" },
};

let withdrawnAt = 0;

export function problem(text: string): HTMLElement {
  return banner("error", "Baton is not available", text, [
    button("primary", run("server.restart"), "Restart"),
    button("secondary", run("server.settings"), "Settings"),
    button("secondary", run("server.log"), "Log"),
  ]);
}

export function readOnly(): HTMLElement {
  return banner("lock", "Read-only", "This session is open in another window or process.", [
    button("primary", run("session.fork"), "Fork it"),
    button("secondary", () => send({ type: "takeOver" }), "Try again"),
  ]);
}

function banner(kind: string, title: string, text: string, buttons: HTMLElement[]): HTMLElement {
  return el(
    "div",
    { className: `card ${kind}`, role: "alert" },
    el("div", "heading", icon(kind), title),
    el("p", "text", text),
    el("div", "actions", ...buttons),
  );
}

export function activity({ state }: State, document?: HTMLElement): HTMLElement {
  const label = state === "compacting" ? "Writing the document…" : "Working…";
  return el("div", "activity", el("div", "row muted", icon(SPINNER), label), document);
}

export function paused(text: string): HTMLElement {
  const cancel = button("link", () => send({ type: "stop" }), "Cancel");
  return el(
    "div",
    { className: "waiting paused row", role: "status" },
    icon("debug-pause"),
    el("span", "text", text),
    cancel,
  );
}

export function waiting({ entry, text }: Waiting): HTMLElement {
  // The next row moves under the pointer, so a second click that follows soon is part of the first.
  const withdraw = (toEdit: boolean) => () => {
    if (Date.now() - withdrawnAt > PAUSE_MS) send({ type: "withdraw", entry, toEdit });
    withdrawnAt = Date.now();
  };
  return el(
    "div",
    { className: "waiting row", role: "group", ariaLabel: "Waiting for the next step" },
    icon("clockface"),
    clipped(text),
    el("span", "spacer"),
    iconButton("edit", "Edit this message", withdraw(true)),
    iconButton("close", "Withdraw this message", withdraw(false)),
  );
}

/** The agent's to-do list. Closed, it shows the step in hand. */
export class PlanPanel {
  private readonly summary = el("summary");
  private readonly list = el("ul");
  readonly element = el("details", { className: "plan", hidden: true }, this.summary, this.list);

  show(tasks: Task[]): void {
    const done = tasks.filter(({ status }) => status === "completed").length;
    const current = tasks.find(({ status }) => status === "in_progress");
    this.element.hidden = done === tasks.length;
    const progress = el("span", "progress", `Plan · ${done} of ${tasks.length} done`);
    fill(this.summary, icon("checklist"), progress, current && clipped(current.content));
    fill(this.list, ...tasks.map(taskRow));
  }
}

function taskRow({ content, status }: Task): HTMLElement {
  const look = TASKS[status];
  const mark = el("span", { role: "img", ariaLabel: look.label }, icon(look.icon));
  return el("li", status, mark, el("span", "text", content));
}
