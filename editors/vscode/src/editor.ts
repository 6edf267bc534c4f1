// What the server and the chat ask of the editor: buffers, diagnostics and tabs.

import * as vscode from "vscode";
import { type LanguageClient, type ShowDocumentParams, State } from "vscode-languageclient/node";

const SEVERITIES = ["error", "warning", "info", "hint"];

const savingForServer = new Set<vscode.TextDocument>();

export function answerEditorRequests(client: LanguageClient): void {
  client.onRequest("baton/editor/read", ({ uri }: { uri: string }) => read(uri));
  client.onRequest("baton/editor/save", ({ uri }: { uri: string }) => save(uri));
  client.onRequest("baton/editor/diagnostics", (params?: { uri?: string }) => diagnostics(params?.uri));
  client.onRequest("baton/editor/revert", ({ uri }: { uri: string }) => revert(uri));
  reportSaves(client);
}

/** Of the user's own changes only, so that a rewind does not take those for the agent's. */
function reportSaves(client: LanguageClient): void {
  const edited = new Set(vscode.workspace.textDocuments.filter(({ isDirty }) => isDirty));
  const listeners = vscode.Disposable.from(
    vscode.workspace.onDidChangeTextDocument(({ document }) => document.isDirty && edited.add(document)),
    vscode.workspace.onDidCloseTextDocument((document) => edited.delete(document)),
    vscode.workspace.onDidSaveTextDocument((document) => {
      if (!edited.delete(document) || savingForServer.has(document) || !client.isRunning()) return;
      void client.sendNotification("baton/editor/saved", { uri: document.uri.toString() });
    }),
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Stopped) listeners.dispose();
    }),
  );
}

async function read(uri: string): Promise<{ text: string; version: number } | null> {
  const document = openDocument(uri);
  if (!document) return null;
  if (!document.isDirty) {
    // A buffer lags behind a file that a command has just changed, and then the disk is the truth.
    const stored = await vscode.workspace.fs.readFile(document.uri).then(
      (bytes) => new TextDecoder().decode(bytes),
      () => undefined,
    );
    if (stored !== document.getText()) return null;
  }
  return { text: document.getText(), version: document.version };
}

export async function save(uri: string): Promise<null> {
  const document = openDocument(uri);
  if (!document?.isDirty) return null;
  savingForServer.add(document);
  try {
    if (!(await document.save())) throw new Error(`VS Code could not save ${document.fileName}`);
  } finally {
    savingForServer.delete(document);
  }
  return null;
}

/** VS Code reverts only the active editor, and cannot revert to a file that is gone. */
async function revert(uri: string): Promise<null> {
  const document = openDocument(uri);
  if (!document?.isDirty) return null;
  const isThere = await vscode.workspace.fs.stat(document.uri).then(Boolean, () => false);
  await vscode.window.showTextDocument(document);
  if (vscode.window.activeTextEditor?.document !== document) throw new Error("its tab could not be shown");
  await vscode.commands.executeCommand(`workbench.action.${isThere ? "files.revert" : "revertAndCloseActiveEditor"}`);
  return null;
}

function diagnostics(only?: string): object {
  const wanted = only && vscode.Uri.parse(only).toString();
  const listed = [];
  for (const [uri, found] of vscode.languages.getDiagnostics()) {
    if (uri.scheme !== "file" || (wanted && uri.toString() !== wanted)) continue;
    for (const { range, severity, message, source } of found) {
      if (source === "baton") continue;
      listed.push({ uri: uri.toString(), line: range.start.line + 1, severity: SEVERITIES[severity], message, source });
    }
  }
  return { diagnostics: listed };
}

/** In a tab of its own, so that following one of its links does not replace it. */
export async function showDocument({ uri, selection }: ShowDocumentParams): Promise<{ success: boolean }> {
  const start = selection && new vscode.Position(selection.start.line, selection.start.character);
  const options = { preview: false, selection: start && new vscode.Range(start, start) };
  // showTextDocument would keep the document, and so its diagnostics, for minutes after its tab has closed.
  await vscode.commands.executeCommand("vscode.openWith", vscode.Uri.parse(uri), "default", options);
  return { success: true };
}

/** A path that a reply names. It may be absolute, relative to the workspace, or only the end of one. */
export async function openFile(path: string, line: number): Promise<void> {
  const relative = vscode.workspace.asRelativePath(path, false).replace(/^\.\//, "");
  const matches = await vscode.workspace.findFiles(`**/${relative}`, "**/node_modules/**", 50);
  const [uri] = matches.sort((a, b) => a.path.length - b.path.length);
  if (!uri) throw new Error(`There is no ${path} in this workspace.`);
  const row = Math.max(line - 1, 0);
  await vscode.window.showTextDocument(uri, { selection: new vscode.Range(row, 0, row, 0) });
}

export async function closeTabs(uri: vscode.Uri): Promise<void> {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  const showing = tabs.filter((tab) => documentIn(tab)?.toString() === uri.toString());
  await vscode.window.tabGroups.close(showing, true);
}

function documentIn({ input }: vscode.Tab): vscode.Uri | undefined {
  if (input instanceof vscode.TabInputTextDiff) return input.modified;
  return input instanceof vscode.TabInputText ? input.uri : undefined;
}

function openDocument(uri: string): vscode.TextDocument | undefined {
  const wanted = vscode.Uri.parse(uri).toString(); // The server and VS Code escape different characters.
  return vscode.workspace.textDocuments.find((document) => document.uri.toString() === wanted);
}
