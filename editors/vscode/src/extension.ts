// The extension's entry point: makes its parts, and gives them to VS Code.

import * as vscode from "vscode";
import { Approvals } from "./approvals";
import { Bookmark } from "./bookmark";
import { Chat } from "./chat";
import { commands } from "./commands";
import { QuotaWatch } from "./quota";
import { Server } from "./server";
import { Session } from "./session";
import { Settings } from "./settings";
import { statusItem } from "./status";
import { reporting } from "./ui";

let active: { server: Server; session: Session } | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const settings = new Settings(context);
  const server = new Server(settings);
  const session = new Session(server, new Bookmark(context.globalStorageUri));
  const approvals = new Approvals(server, session);
  const chat = new Chat(context.extensionUri, server, session, approvals);
  const quota = new QuotaWatch(settings, server.log);
  active = { server, session };

  context.subscriptions.push(
    approvals,
    chat,
    quota,
    statusItem(server, session, approvals),
    vscode.window.registerWebviewViewProvider("baton.chat", chat, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
    vscode.workspace.onDidOpenTextDocument(startForHandoff),
  );
  for (const [name, run] of Object.entries(commands({ settings, server, session, approvals, chat, quota }))) {
    const handler = (argument?: unknown) => reporting(() => run(argument));
    context.subscriptions.push(vscode.commands.registerCommand(`baton.${name}`, handler));
  }
  vscode.workspace.textDocuments.forEach(startForHandoff);
}

export async function deactivate(): Promise<void> {
  active?.session.saveBookmark();
  await active?.server.stop();
}

/** The server decides what a handoff is. This only spares other Markdown the cost of starting it. */
function startForHandoff(document: vscode.TextDocument): void {
  if (document.languageId !== "markdown") return;
  const mayBeHandoff = /handoff/i.test(document.fileName) || /^#+ +(goal|next step)/im.test(document.getText());
  if (mayBeHandoff) active?.server.warm();
}
