// Looking into the session's context: its compactions and its pins.

import * as vscode from "vscode";
import type { Session } from "./session";
import { ask, literal, pick, say, some } from "./ui";

export async function openCompaction(session: Session): Promise<void> {
  const entry = await pickCompaction(session, "Open a compaction");
  await session.request("session/open", { entry });
}

export async function compareCompactions(session: Session): Promise<void> {
  const entry = await pickCompaction(session, "Compare a compaction");
  const against = await pickCompaction(session, "Compare it with", entry);
  await session.request("session/diff", { entry, against });
}

async function pickCompaction(session: Session, title: string, except?: number): Promise<number> {
  const { compactions } = await session.request("session/compactions");
  const rows = compactions
    .filter(({ entry }) => entry !== except)
    .map(({ entry, label, detail, shortSummary }) => ({ label, description: detail, detail: shortSummary, entry }))
    .reverse();
  const none = except ? "This session has no other compaction." : "This session has no compactions yet.";
  const chosen = await pick(title, some(rows, none));
  return chosen.entry;
}

export async function pin(session: Session): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  const selected = editor?.document.getText(editor.selection).trim() ?? "";
  const value = selected.replace(/\r?\n/g, " "); // The box has one line.
  const text = await ask({ title: "Pin", prompt: "This stays in the context, word for word", value });
  if (text) say(await session.request("session/pin", { text: text === value ? selected : text }));
}

export async function unpin(session: Session): Promise<void> {
  const { pins } = await session.request("session/pins");
  const rows = pins.map(({ entry, text }) => ({ label: literal(text), entry }));
  const { entry } = await pick("Unpin", some(rows, "Nothing is pinned."));
  say(await session.request("session/unpin", { entry }));
}
