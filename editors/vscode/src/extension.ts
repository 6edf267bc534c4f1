import * as vscode from "vscode";
import { Approvals } from "./approvals";
import { Chat } from "./chat";
import { commands } from "./commands";
import { Server } from "./server";
import { Session } from "./session";
import { Settings } from "./settings";
import { statusItem } from "./status";
import { reporting } from "./ui";

let server: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const settings = new Settings(context);
  server = new Server(settings);
  const session = new Session(server, context.workspaceState);
  const approvals = new Approvals(server, session);
  const chat = new Chat(context.extensionUri, server, session, approvals);
  context.subscriptions.push(
    approvals,
    statusItem(server, session, approvals),
    vscode.window.registerWebviewViewProvider("baton.chat", chat, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
    vscode.workspace.onDidOpenTextDocument(startForHandoff),
    ...Object.entries(commands({ settings, server, session, approvals, chat })).map(([name, run]) =>
      vscode.commands.registerCommand(`baton.${name}`, (argument?: unknown) => reporting(() => run(argument))),
    ),
  );
  vscode.workspace.textDocuments.forEach(startForHandoff);
}

export function deactivate(): Promise<void> | undefined {
  return server?.stop();
}

/** The server decides what a handoff is. This only spares other Markdown the cost of starting it. */
function startForHandoff(document: vscode.TextDocument): void {
  if (document.languageId !== "markdown") return;
  if (/handoff/i.test(document.fileName) || /^#+ +(goal|next step)/im.test(document.getText())) server?.warm();
}
