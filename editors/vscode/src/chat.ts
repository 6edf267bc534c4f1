// The chat view: forwards the session to the webview, and the user's actions back.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { Approvals } from "./approvals";
import { openFile } from "./editor";
import type { FromView, ToView } from "./messages";
import type { Update } from "./protocol";
import type { Server } from "./server";
import type { Session } from "./session";
import { messageOf, reporting, say } from "./ui";

const BATCH_MS = 40; // a fast model sends far more chunks than a screen has frames
const RESTARTED = "The Baton server stopped and was restarted. “Baton: Show Log” has the cause.";

export class Chat implements vscode.WebviewViewProvider {
  private view?: vscode.WebviewView;
  private ready = false;
  private batch: Update[] = [];
  private waiting: ToView[] = []; // for a webview that is still loading

  constructor(
    private readonly root: vscode.Uri,
    private readonly server: Server,
    private readonly session: Session,
    private readonly approvals: Approvals,
  ) {
    session.onView((page) => {
      this.batch = [];
      this.post({ type: "view", page });
      this.showTitle();
    });
    session.onUpdate((update) => {
      if (this.batch.push(update) === 1) setTimeout(() => this.flush(), BATCH_MS);
      if (update === session.state) this.showTitle();
    });
    approvals.onChange(() => {
      const { question } = approvals;
      this.post({ type: "question", question });
      if (this.view) this.view.badge = { value: question ? 1 : 0, tooltip: "Baton needs approval" };
      if (question) this.view?.show(true);
    });
    let crashed = false;
    server.onChange((change) => {
      if (change === "failed") this.post({ type: "problem", text: server.problem });
      const usable = change === "started" || (change === "configured" && !session.id);
      if (usable && this.ready) void this.refresh(crashed ? RESTARTED : "");
      crashed = change === "crashed";
    });
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    const dist = vscode.Uri.joinPath(this.root, "dist");
    this.view = view;
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [dist] };
    view.webview.onDidReceiveMessage((message: FromView) => reporting(() => this.receive(message)));
    view.onDidDispose(() => {
      this.view = undefined;
      this.ready = false;
    });
    view.webview.html = page(view.webview, dist);
    this.server.warm();
  }

  /** Brings the chat forward, then gives it the message. */
  async reveal(message: ToView = { type: "focus", on: "prompt" }): Promise<void> {
    const view = vscode.workspace.workspaceFolders?.length ? "baton.chat" : "baton.noFolder";
    await vscode.commands.executeCommand(`${view}.focus`);
    if (this.ready) this.post(message);
    else this.waiting.push(message);
  }

  private async receive(message: FromView): Promise<unknown> {
    switch (message.type) {
      case "ready":
        this.ready = true;
        this.waiting.splice(0).forEach((each) => this.post(each));
        this.post({ type: "question", question: this.approvals.question });
        return this.refresh();
      case "prompt":
        try {
          return await this.session.prompt(
            message.text,
            message.chips.map((chip) => chip.attachment),
          );
        } catch (error) {
          this.post({ ...message, type: "unsent" });
          throw error;
        }
      case "history": {
        const id = this.session.id;
        const older = await this.session.request("session/history", { before: message.before });
        return id === this.session.id && this.post({ type: "history", page: older });
      }
      case "answer":
        return (
          message.toolCallId === this.approvals.question?.toolCall.toolCallId &&
          this.approvals.answer(message.kind, message.reason)
        );
      case "showDiff":
        return this.approvals.showDiff();
      case "open":
        return this.session.request("session/open", { entry: message.entry });
      case "undo":
        return say(await this.session.request("session/undo", { entry: message.entry }));
      case "takeOver":
        await this.session.load(await this.session.open());
        return this.session.state?.readOnly && say({ message: "The session is still open elsewhere." });
      case "openFile":
        return openFile(message.path, message.line);
      case "command":
        return vscode.commands.executeCommand(`baton.${message.command}`);
    }
  }

  private async refresh(warning = ""): Promise<void> {
    const { id, state } = this.session;
    try {
      await (id ? this.session.load(id, state?.readOnly ? "read" : "write") : this.session.open());
      if (warning)
        this.post({ type: "updates", updates: [{ sessionUpdate: "notice", level: "warning", text: warning }] });
    } catch (error) {
      if (!(error instanceof vscode.CancellationError)) this.post({ type: "problem", text: messageOf(error) });
    }
  }

  private showTitle(): void {
    if (this.view) this.view.title = this.session.state?.title || undefined;
  }

  private flush(): void {
    const updates = this.batch.splice(0);
    if (updates.length && this.ready)
      void this.view?.webview.postMessage({ type: "updates", updates } satisfies ToView);
  }

  private post(message: ToView): void {
    this.flush();
    if (this.ready) void this.view?.webview.postMessage(message);
  }
}

function page(webview: vscode.Webview, dist: vscode.Uri): string {
  const nonce = randomUUID();
  const file = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  const policy = `default-src 'none'; base-uri 'none'; form-action 'none'; script-src 'nonce-${nonce}'; style-src ${webview.cspSource}; font-src ${webview.cspSource}`;
  return `<!DOCTYPE html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy}">
    <link rel="stylesheet" href="${file("chat.css")}">
    <title>Baton</title>
  </head>
  <body><script nonce="${nonce}" src="${file("chat.js")}"></script></body>
</html>`;
}
