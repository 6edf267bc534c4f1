// VS Code's dialogs, as the commands use them: dismissing one ends the command quietly.

import * as vscode from "vscode";

/** A failure whose notification offers commands, by button title. */
export class Problem extends Error {
  constructor(
    message: string,
    readonly remedies: Record<string, string>,
  ) {
    super(message);
  }
}

export async function reporting(work: () => unknown): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (error instanceof vscode.CancellationError) return;
    const remedies = error instanceof Problem ? error.remedies : {};
    void vscode.window.showErrorMessage(plain(messageOf(error)), ...Object.keys(remedies)).then((title) => {
      const command = title && remedies[title];
      if (command) void vscode.commands.executeCommand(command);
    });
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function say({ message }: { message: string }): void {
  void vscode.window.showInformationMessage(plain(message));
}

/** Notifications turn `[text](command:...)` into a link that runs, and messages may quote a model. */
function plain(text: string): string {
  return text.replaceAll("](", "] (");
}

export async function ask(options: vscode.InputBoxOptions): Promise<string> {
  return answered(await vscode.window.showInputBox({ ignoreFocusOut: true, ...options })).trim();
}

export async function pick<T extends vscode.QuickPickItem>(title: string, items: T[] | Promise<T[]>): Promise<T> {
  return answered(await vscode.window.showQuickPick(items, { title, matchOnDescription: true, matchOnDetail: true }));
}

/** Ends the command with `message` when there is nothing to pick from. */
export function some<T>(items: T[], message: string): T[] {
  if (items.length) return items;
  say({ message });
  throw new vscode.CancellationError();
}

export async function confirm(message: string, detail: string, action: string): Promise<void> {
  answered(await vscode.window.showWarningMessage(message, { modal: true, detail }, action));
}

export function setContext(name: string, value: boolean): void {
  void vscode.commands.executeCommand("setContext", `baton.${name}`, value);
}

export function answered<T>(answer: T | undefined): T {
  if (answer === undefined) throw new vscode.CancellationError();
  return answer;
}
