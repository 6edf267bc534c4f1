// The parts around the conversation: welcome, problems, the question, the queue and the meter.

import type { OptionKind, Permission, State, Usage } from "../src/protocol";
import { button, el, fill, icon, run, send } from "./dom";

const MODIFIER = navigator.userAgent.includes("Macintosh") ? "⌥⌘" : "Alt+";
const KEYS: Record<OptionKind, string> = { allow_once: "Y", allow_always: "A", reject_once: "N" };

export function welcome(): HTMLElement[] {
  return [
    el("h2", "", "What shall we work on?"),
    el("p", "muted", "Baton compacts the context as it fills up. Nothing is lost, and you can undo it."),
    button("secondary", run("session.pick"), "Continue a session"),
    button("secondary", run("session.handoffOther"), "Hand off a session"),
  ];
}

export function firstRun(): HTMLElement[] {
  return [
    el("h2", "", "Pick up where another agent stopped"),
    el("p", "muted", "Turn a session of Claude Code, Codex or another agent into a handoff. That needs no model."),
    button("primary", run("session.handoffOther"), "Hand off a session"),
    el("p", "muted", "To chat with Baton's own agent, add a local or hosted model."),
    button("secondary", run("model.setUp"), "Set up a model"),
  ];
}

export function problem(text: string): HTMLElement {
  return banner("error", "Baton is not available", text, {
    Restart: run("server.restart"),
    Settings: run("server.settings"),
    Log: run("server.log"),
  });
}

export function readOnly(): HTMLElement {
  const actions = { "Fork it": run("session.fork"), "Try again": () => send({ type: "takeOver" }) };
  return banner("lock", "Read-only", "This session is open in another window or process.", actions);
}

function banner(name: string, title: string, text: string, actions: Record<string, () => void>): HTMLElement {
  const buttons = Object.entries(actions).map(([label, act], n) => button(n ? "secondary" : "primary", act, label));
  const parts = [el("div", "heading", icon(name), title), el("p", "text", text), el("div", "actions", ...buttons)];
  return Object.assign(el("div", `card ${name}`, ...parts), { role: "alert" });
}

/** It never takes the focus: a key meant for the prompt must not answer it. */
export function question({ toolCall: { toolCallId, title, detail, diff }, options }: Permission): HTMLElement {
  const reason = Object.assign(el("input"), {
    placeholder: "Or refuse, and say why",
    ariaLabel: "Reason for refusing",
  });
  const answer = (kind: OptionKind) =>
    send({ type: "answer", toolCallId, kind, reason: kind === "reject_once" ? reason.value.trim() : undefined });
  reason.onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) answer("reject_once");
  };
  const choices = options.map(({ name, kind }) =>
    button(
      kind === "allow_once" ? "primary" : "secondary",
      () => answer(kind),
      el("span", "text", name),
      el("kbd", "", MODIFIER + KEYS[kind]),
    ),
  );
  const card = el(
    "div",
    "card question",
    el(
      "div",
      "heading",
      icon("shield"),
      el("span", "clip", title),
      diff && button("link", () => send({ type: "showDiff" }), "Show diff"),
    ),
    detail && !(diff && title.endsWith(detail)) && el("pre", "", detail),
    el("div", "choices", ...choices),
    reason,
  );
  return Object.assign(card, { role: "alertdialog", ariaLabel: `Approval needed: ${title}` });
}

export function activity({ state }: State, draft?: HTMLElement): HTMLElement {
  const label = state === "compacting" ? "Writing the document…" : "Working…";
  return el("div", "activity", el("div", "row muted", icon("loading codicon-modifier-spin"), label), draft);
}

export function queued(text: string): HTMLElement {
  return Object.assign(el("div", "queued row muted", icon("watch"), el("span", "clip", `Queued: ${text}`)), {
    title: text,
  });
}

export class Meter {
  private readonly bar = el("span", "bar");
  private readonly label = el("span", "label");
  private readonly shares = el("dl");
  private readonly limits = el("dl", "limits muted");
  readonly element = el(
    "details",
    "meter",
    el("summary", "", this.bar, this.label),
    this.shares,
    this.limits,
    el(
      "div",
      "actions",
      button("link", run("session.compact"), "Compact now"),
      button("link", run("session.handoff"), "Hand off"),
    ),
  );

  show({ used, size, threshold, label, breakdown }: Usage): void {
    const share = (tokens: number) => `${size ? Math.min(100, (100 * tokens) / size) : 0}%`;
    this.bar.style.setProperty("--used", share(used));
    this.bar.style.setProperty("--threshold", share(threshold));
    this.bar.classList.toggle("marked", threshold > 0);
    this.bar.classList.toggle("near", threshold > 0 && used >= threshold * 0.9);
    this.label.textContent = label;
    fill(this.shares, ...breakdown.flatMap(({ name, tokens }) => row(name, tokens)));
    fill(this.limits, ...row("Compacts at", threshold), ...row("Context window", size));
  }
}

function row(name: string, tokens: number): HTMLElement[] {
  return tokens ? [el("dt", "", name), el("dd", "", tokens.toLocaleString())] : [];
}
