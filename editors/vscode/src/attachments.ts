// Files and selections that go with a prompt.

import * as path from "node:path";
import * as vscode from "vscode";
import type { Chip, Draft } from "./messages";
import type { Prompt } from "./protocol";
import { pick } from "./ui";

const MAX_LISTED = 20_000;

type FileChip = Chip & { kind: "file" };

/** The selection if that file is the active one and has one, else the whole file. */
export function chipFor(given?: vscode.Uri): FileChip {
  const editor = vscode.window.activeTextEditor;
  if (editor && (!given || given.toString() === editor.document.uri.toString())) return chipForEditor(editor);
  if (!given) throw new Error("Open the file that you want to attach.");
  return wholeFile(given);
}

export async function pickChip(): Promise<Chip> {
  const { chip } = await pick("Attach a file", candidates());
  return chip;
}

export function promptFor({ text, chips }: Draft): Prompt {
  return {
    text,
    attachments: chips.filter((chip) => chip.kind === "file").map((chip) => chip.attachment),
    images: chips.filter((chip) => chip.kind === "image").map((chip) => chip.base64),
    rewords: chips.filter((chip) => chip.kind === "earlier").map((chip) => [chip.entry, chip.index]),
  };
}

async function candidates(): Promise<(vscode.QuickPickItem & { chip: Chip })[]> {
  const files = await vscode.workspace.findFiles("**/*", "**/{.git,node_modules,.venv,__pycache__}/**", MAX_LISTED);
  const chips = files.sort((a, b) => a.path.localeCompare(b.path)).map(wholeFile);
  const editor = vscode.window.activeTextEditor;
  if (editor) chips.unshift(chipForEditor(editor));
  return chips.map((chip) => ({
    label: chip.label,
    description: vscode.workspace.asRelativePath(chip.attachment.path),
    chip,
  }));
}

function chipForEditor({ document, selection }: vscode.TextEditor): FileChip {
  const chip = wholeFile(document.uri);
  if (!selection.isEmpty) {
    const startLine = selection.start.line + 1;
    const endLine = selection.end.character ? selection.end.line + 1 : selection.end.line;
    chip.label += endLine > startLine ? `:${startLine}-${endLine}` : `:${startLine}`;
    chip.attachment = { ...chip.attachment, text: document.getText(selection), startLine, endLine };
  } else if (document.uri.scheme !== "file") {
    chip.attachment.text = document.getText(); // It has no file that the server could ask for.
  }
  return chip;
}

/** The server reads it as the prompt is sent, with any changes that are not saved. */
function wholeFile(uri: vscode.Uri): FileChip {
  return { kind: "file", label: path.basename(uri.fsPath), attachment: { path: uri.fsPath } };
}
