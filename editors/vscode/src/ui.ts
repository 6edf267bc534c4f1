// VS Code's dialogs, as the commands use them: dismissing one ends the command quietly.

import * as vscode from "vscode";
import { perform } from "./actions";
import type { Action, Message } from "./protocol";

/** A failure whose notification has buttons. */
export class Problem extends Error {
  constructor(
    message: string,
    readonly actions: Action[],
    readonly code?: number,
  ) {
    super(message);
  }
}

export async function reporting(work: () => unknown): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (error instanceof vscode.CancellationError) return;
    void showError(messageOf(error), error instanceof Problem ? error.actions : []);
  }
}

async function showError(message: string, actions: Action[]): Promise<void> {
  const buttons = actions.map((action) => ({ title: action.label, action }));
  const chosen = await vscode.window.showErrorMessage(withoutLinks(message), ...buttons);
  if (chosen) await perform(chosen.action);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function say({ message }: Message): void {
  void vscode.window.showInformationMessage(withoutLinks(message));
}

/** Notifications turn `[text](command:...)` into a link that runs, and messages may quote a model. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", "] (");
}

export async function ask(options: vscode.InputBoxOptions): Promise<string> {
  return answered(await vscode.window.showInputBox({ ignoreFocusOut: true, ...options })).trim();
}

export async function pick<T extends vscode.QuickPickItem>(
  title: string,
  items: T[] | Promise<T[]>,
  placeHolder?: string,
): Promise<T> {
  const options = { title, placeHolder, matchOnDescription: true, matchOnDetail: true };
  return answered(await vscode.window.showQuickPick(items, options));
}

/** For rows that have a button. `byButton` says that the button was pressed, and not the row. */
export async function pickOrPress<T extends vscode.QuickPickItem>(
  title: string,
  items: T[],
  placeholder: string,
): Promise<{ item: T; byButton: boolean }> {
  const picker = vscode.window.createQuickPick<T>();
  picker.title = title;
  picker.items = items;
  picker.placeholder = placeholder;
  try {
    return await new Promise((resolve, reject) => {
      picker.onDidChangeSelection(([item]) => {
        if (item) resolve({ item, byButton: false });
      });
      picker.onDidTriggerItemButton(({ item }) => resolve({ item, byButton: true }));
      picker.onDidHide(() => reject(new vscode.CancellationError()));
      picker.show();
    });
  } finally {
    picker.dispose();
  }
}

/** The label of a row in a list where one row is in use. */
export function ticked(label: string, current: boolean): string {
  return current ? `${literal(label)} $(check)` : literal(label);
}

/** Text for one row of a list, where VS Code would draw the shell's `$(pwd)` as an icon. */
export function literal(text: string): string {
  return text.replace(/\s+/g, " ").replace(/\$\([\w~-]+\)/g, "\\$&");
}

/** Ends the command with `message` when there is nothing to pick from. */
export function some<T>(items: T[], message: string): T[] {
  if (items.length) return items;
  say({ message });
  throw new vscode.CancellationError();
}

/** Asks before something is lost. */
export async function confirm(message: string, detail: string, button: string): Promise<void> {
  answered(await vscode.window.showWarningMessage(message, { modal: true, detail }, button));
}

/** Asks before something is changed, and returns the button that was pressed. */
export async function propose<T extends string>(message: string, detail: string, ...buttons: T[]): Promise<T> {
  return answered(await vscode.window.showInformationMessage(message, { modal: true, detail }, ...buttons));
}

/** For more than a notification has room for. */
export async function inform(message: string, detail: string): Promise<void> {
  await vscode.window.showInformationMessage(message, { modal: true, detail });
}

export function setContext(name: string, value: boolean): void {
  void vscode.commands.executeCommand("setContext", `baton.${name}`, value);
}

export function answered<T>(answer: T | undefined): T {
  if (answer === undefined) throw new vscode.CancellationError();
  return answer;
}
