// Files and selections that go with a prompt.

import * as path from "node:path";
import * as vscode from "vscode";
import type { Chip } from "./messages";
import { pick } from "./ui";

const MAX_LISTED = 20_000;

/** The selection if that file is the active one and has one, else the whole file. */
export function chipFor(uri = vscode.window.activeTextEditor?.document.uri): Chip {
  if (uri?.scheme !== "file") throw new Error("Only a file on disk can be attached. Save it first.");
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.uri.toString() !== uri.toString() || editor.selection.isEmpty) return wholeFile(uri);
  const { start, end } = editor.selection;
  const [startLine, endLine] = [start.line + 1, end.character ? end.line + 1 : end.line];
  const label = `${path.basename(uri.fsPath)}:${startLine}${endLine > startLine ? `-${endLine}` : ""}`;
  return {
    label,
    attachment: { path: uri.fsPath, text: editor.document.getText(editor.selection), startLine, endLine },
  };
}

export async function pickChip(): Promise<Chip> {
  return (await pick("Attach a file", candidates())).chip;
}

async function candidates(): Promise<(vscode.QuickPickItem & { chip: Chip })[]> {
  const active = vscode.window.activeTextEditor?.document.uri;
  const files = await vscode.workspace.findFiles("**/*", "**/{.git,node_modules,.venv,__pycache__}/**", MAX_LISTED);
  files.sort((a, b) => a.path.localeCompare(b.path));
  return [...(active?.scheme === "file" ? [chipFor(active)] : []), ...files.map(wholeFile)].map((chip) => ({
    label: chip.label,
    description: vscode.workspace.asRelativePath(chip.attachment.path),
    chip,
  }));
}

function wholeFile(uri: vscode.Uri): Chip {
  return { label: path.basename(uri.fsPath), attachment: { path: uri.fsPath } };
}
