// Handoffs and compactions: asking for one, and going on from its document.

import * as vscode from "vscode";
import { save } from "./editor";
import type { Arguments } from "./protocol";
import type { Server } from "./server";
import type { Session } from "./session";
import { pickSession } from "./sessions";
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
  const { prompt, folder, agents } = await server.request("launch", { uri });
  const rows = agents.map(({ title, command }) => ({
    label: `$(terminal) ${title}`,
    description: `in a terminal in ${folder}`,
    agent: { title, command },
  }));
  const copy = { label: "$(copy) Copy the prompt", description: "to paste into any agent", agent: undefined };
  const { agent } = await pick("Continue in another agent", [...rows, copy]);
  if (!agent) {
    await vscode.env.clipboard.writeText(prompt);
    say({ message: "The prompt is on the clipboard." });
    return;
  }
  // The agent is the terminal's own process, so no shell reads the prompt.
  const [shellPath, ...shellArgs] = agent.command;
  vscode.window.createTerminal({ name: agent.title, cwd: folder, shellPath, shellArgs, isTransient: true }).show();
}

/** A title bar's button passes its document, and the palette and a code lens pass nothing. */
export function documentUri(given: unknown): string {
  const uri = given instanceof vscode.Uri ? given : vscode.window.activeTextEditor?.document.uri;
  if (!uri) throw new Error("Open the handoff document first.");
  return uri.toString();
}
