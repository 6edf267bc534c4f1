// Runs a program in the editor's terminal.

import * as path from "node:path";
import * as vscode from "vscode";

/**
 * It is typed into the user's shell, which keeps an error on show, outlasts a reload, and does not run it again
 * when VS Code restores its terminals.
 */
export function runInTerminal(name: string, command: string[], cwd?: string): void {
  const line = quoted(command, path.parse(vscode.env.shell).name.toLowerCase());
  const terminal = vscode.window.createTerminal({ name, cwd });
  terminal.show();
  terminal.sendText(line);
}

function quoted(words: string[], shell: string): string {
  // A terminal acts on control characters before any shell sees them, and nothing protects the others.
  const unsafe = shell === "cmd" ? /[\p{Cc}"%]/u : ["fish", "nu"].includes(shell) ? /[\p{Cc}'\\]/u : /\p{Cc}/u;
  const word = words.find((each) => unsafe.test(each));
  if (word) throw new Error(`${shell} would change the text ${JSON.stringify(word)}.`);
  if (shell === "cmd") return words.map((each) => `"${each}"`).join(" ");
  if (["pwsh", "powershell"].includes(shell)) {
    return `& ${words.map((each) => `'${each.replace(/['\u2018-\u201b]/g, "$&$&")}'`).join(" ")}`;
  }
  return words.map((each) => (/^[\w./-]+$/.test(each) ? each : `'${each.replaceAll("'", "'\\''")}'`)).join(" ");
}
