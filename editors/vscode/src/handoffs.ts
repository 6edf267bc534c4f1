// Handoffs and compactions: asking for one, and going on from its document.

import * as vscode from "vscode";
import { save } from "./editor";
import type { Arguments } from "./protocol";
import type { Server } from "./server";
import type { Session } from "./session";
import { pickSession } from "./sessions";
import { runInTerminal } from "./terminal";
import { ask, pick, say } from "./ui";

const METHODS = [
  { label: "soft", description: "A summary by the model" },
  { label: "handoff", description: "A handoff document by the model" },
  { label: "extract", description: "The facts alone, with no model" },
  { label: "shake", description: "Replace bulky tool output with pointers" },
  { label: "snapcompact", description: "Draw old history as images" },
  { label: "remote", description: "The compaction endpoint, or the provider's own" },
];

/** Hands off the session on show, or another one if nothing has been said in it. */
export async function handOff(session: Session, title: string, options: Arguments = {}): Promise<void> {
  const current = await session.open();
  if (session.empty) await handOffAnother(session, title, options);
  else await runHandoff(session, title, { ...options, session: current });
}

export async function handOffAnother(session: Session, title: string, options: Arguments = {}): Promise<void> {
  const source = await pickSession(session, title);
  await runHandoff(session, title, { ...options, session: source, readOnly: true });
}

/** Writes a handoff whose goal is the text that the user gives. The session goes on with its own work. */
export async function handOffTask(session: Session): Promise<void> {
  const title = "Hand off a side task";
  const current = await session.open();
  const source = session.empty ? await pickSession(session, title) : current;
  const task = await ask({ title, prompt: "What is the task? It goes with what this session knows about it." });
  if (task) await session.execute("baton.handoff", { session: source, task, readOnly: true });
}

async function runHandoff(session: Session, title: string, options: Arguments): Promise<void> {
  const focus = options.noModel ? undefined : await askFocus(title);
  await session.execute("baton.handoff", { ...options, focus });
}

export async function compact(session: Session, title: string, options: Arguments = {}): Promise<void> {
  const current = await session.open();
  await session.execute("baton.compact", { ...options, session: current, focus: await askFocus(title) });
}

export async function compactWithMethod(session: Session): Promise<void> {
  const method = await pick("Compact with", METHODS);
  await compact(session, "Compact", { method: method.label });
}

function askFocus(title: string): Promise<string> {
  return ask({ title, placeHolder: "Focus (optional)", prompt: "What should the document give most care to?" });
}

/** Starts an installed agent on the handoff in the editor's terminal, or copies the prompt for any other. */
export async function continueElsewhere(server: Server, uri: string): Promise<void> {
  await save(uri); // The agent may read the document from the disk.
  const { prompt, agents } = await server.request("launch", { uri });
  const rows = agents.map((way) => ({ label: `$(terminal) ${way.title}`, description: way.detail, way }));
  const copy = { label: "$(copy) Copy the prompt", description: "to paste into any agent", way: undefined };
  const hint = agents.length ? undefined : "No agent that Baton can start, such as Claude Code or Codex, is on PATH";
  const { way } = await pick("Continue in another agent", [...rows, copy], hint);
  if (way?.command.length) return runInTerminal(way.title, way.command, way.folder);
  await vscode.env.clipboard.writeText(way?.prompt ?? prompt);
  say({ message: `The prompt is on the clipboard.${way ? ` Paste it into the window of ${way.title}.` : ""}` });
}

/** A title bar's button passes its document, and the palette and a code lens pass nothing. */
export function documentUri(given: unknown): string {
  const uri = given instanceof vscode.Uri ? given : vscode.window.activeTextEditor?.document.uri;
  if (!uri) throw new Error("Open the handoff document first.");
  return uri.toString();
}
