// Choosing a session or one of its prompts, and exporting a session.

import * as vscode from "vscode";
import type { Session } from "./session";
import { answered, literal, pick, some, ticked } from "./ui";

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Returns a Baton session's id, or the path of another agent's log. */
export async function pickSession(session: Session, title: string): Promise<string> {
  const { sessions } = await session.request("session/list");
  const rows = sessions.map((each) => ({
    label: ticked(`${each.earlier ? "↳ " : ""}${each.title || "Untitled"}`, each.current),
    detail: each.detail,
    source: each.session,
  }));
  const browse = { label: "$(folder-opened) Another agent's log file…", alwaysShow: true, source: "" };
  const hint = rows.length ? "Search by title, agent, folder, branch or id" : "This project has no sessions yet";
  const chosen = await pick(title, [...rows, browse], hint);
  if (chosen !== browse) return chosen.source;
  const files = await vscode.window.showOpenDialog({ title });
  return answered(files?.[0]).fsPath;
}

export async function exportSession(session: Session): Promise<void> {
  const id = await session.open();
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri;
  const file = await vscode.window.showSaveDialog({
    title: "Export Session",
    defaultUri: folder && vscode.Uri.joinPath(folder, `session-${id}.md`),
    filters: { Markdown: ["md"] },
  });
  // The dialog has already asked about replacing a file.
  await session.request("session/export", { session: id, path: answered(file).fsPath, overwrite: true });
}

/** Returns the entry of the prompt to go back to. */
export async function pickPrompt(session: Session): Promise<number> {
  const { prompts } = await session.request("session/prompts");
  const rows = prompts.map(({ entry, text, time }) => ({
    label: literal(text),
    detail: time ? WHEN.format(time * 1000) : undefined, // Another agent's log may have no times.
    entry,
  }));
  const none = "This session has no prompt to go back to.";
  const { entry } = await pick("Rewind", some(rows, none), "Go back to before this prompt");
  return entry;
}
