// The chat view: forwards the session to the webview, and the user's actions back.

import * as vscode from "vscode";
import { perform } from "./actions";
import { useAgent } from "./agents";
import type { Approvals } from "./approvals";
import { promptFor } from "./attachments";
import { Diffs } from "./diffs";
import { openFile } from "./editor";
import type { Draft, FromView, ToView } from "./messages";
import { pageFor } from "./page";
import type { RewindOptions, Update } from "./protocol";
import type { Change, Server } from "./server";
import type { Session } from "./session";
import { messageOf, reporting, say } from "./ui";

const BATCH_MS = 40; // A fast model sends far more chunks than a screen has frames.
const RESTARTED = "The Baton server stopped and was restarted. “Baton: Show Log” has the cause.";

export class Chat implements vscode.WebviewViewProvider, vscode.Disposable {
  private readonly diffs = new Diffs("baton-diff");
  private view?: vscode.WebviewView;
  private ready = false;
  private crashed = false;
  private batch: Update[] = [];
  /** Messages for a webview that is still loading. */
  private held: ToView[] = [];

  constructor(
    private readonly root: vscode.Uri,
    private readonly server: Server,
    private readonly session: Session,
    private readonly approvals: Approvals,
  ) {
    session.onView((view) => {
      this.batch = [];
      this.post({ type: "view", view });
      this.showTitle();
    });
    session.onUpdate((update) => this.forward(update));
    approvals.onChange(() => this.showQuestion());
    server.onChange((change) => this.serverChanged(change));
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
    view.webview.html = pageFor(view.webview, dist);
    this.server.warm();
  }

  /** Brings the chat forward, then gives it the message. */
  async reveal(message: ToView = { type: "focus", on: "prompt" }): Promise<void> {
    const view = vscode.workspace.workspaceFolders?.length ? "baton.chat" : "baton.noFolder";
    await vscode.commands.executeCommand(`${view}.focus`);
    if (this.ready) this.post(message);
    else this.held.push(message);
  }

  async previewRewind(options: RewindOptions): Promise<void> {
    const preview = await this.session.request("session/rewind", { ...options, preview: true });
    await this.reveal({ type: "rewindPreview", options, preview });
  }

  dispose(): void {
    this.diffs.dispose();
  }

  private async receive(message: FromView): Promise<unknown> {
    const { session, approvals } = this;
    switch (message.type) {
      case "ready":
        return this.start();
      case "command":
        return vscode.commands.executeCommand(`baton.${message.command}`);
      case "action":
        return perform(message.action);
      case "history":
        return this.showHistory(message.before);
      case "takeOver":
        return this.takeOver();
      case "findOffers":
        return this.findOffers().catch((error: unknown) => this.server.log.warn(messageOf(error)));
      case "useAgent":
        return useAgent(session, message.agent);
      case "prompt":
        return this.prompt(message.draft);
      case "complete":
        return this.complete(message.text);
      case "withdraw":
        return this.withdraw(message.entry, message.toEdit);
      case "stop":
        return session.stop();
      case "answer":
        return approvals.answer(message.questionId, message.answer);
      case "showProposedEdit":
        return approvals.showDiff();
      case "open":
        return session.request("session/open", { entry: message.entry });
      case "openFile":
        return openFile(message.path, message.line);
      case "showChangedFile":
        return this.showChangedFile(message.entry, message.path);
      case "undoCompaction":
        return say(await session.request("session/undo", { entry: message.entry }));
      case "previewRewind":
        return this.previewRewind(message.options);
      case "showRewoundFile":
        return this.showRewoundFile(message.options, message.path);
      case "rewind":
        return this.rewind(message.options, message.plan);
    }
  }

  private async start(): Promise<void> {
    this.ready = true;
    this.showQuestion();
    await this.refresh();
    this.held.splice(0).forEach((message) => this.post(message));
  }

  private async showHistory(before: number): Promise<void> {
    const id = this.session.id;
    const page = await this.session.request("session/history", { before });
    if (id === this.session.id) this.post({ type: "history", page });
  }

  private async takeOver(): Promise<void> {
    await this.session.switchTo(await this.session.open());
    if (this.session.state?.readOnly) say({ message: "The session is still open elsewhere." });
  }

  private async findOffers(): Promise<void> {
    if (!this.view?.visible) return;
    const [{ agents }, { plugins }] = await Promise.all([
      this.server.requestQuietly("session/agents", { session: this.session.id }),
      this.server.requestQuietly("plugins/list"),
    ]);
    this.post({ type: "offers", offers: { agents, plugins } });
  }

  private async prompt(draft: Draft): Promise<void> {
    try {
      await this.session.prompt(promptFor(draft));
    } catch (error) {
      this.post({ type: "unsent", draft });
      throw error;
    }
  }

  private async complete(text: string): Promise<void> {
    const session = await this.session.open();
    const completions = await this.server.requestQuietly("session/complete", { session, text });
    this.post({ type: "completions", text, completions });
  }

  private async withdraw(entry: number, toEdit: boolean): Promise<void> {
    const prompt = await this.session.request("session/withdraw", { entry });
    if (toEdit) this.post({ type: "returned", prompt });
  }

  private async showChangedFile(entry: number, path: string): Promise<void> {
    const diff = await this.session.request("session/fileDiff", { entry, path });
    await this.diffs.show(diff, "changed in this turn");
  }

  private async showRewoundFile({ entry, undo }: RewindOptions, path: string): Promise<void> {
    const diff = await this.session.request("session/rewindDiff", { entry, undo, path });
    await this.diffs.show(diff, undo ? "now ↔ before the rewind" : "now ↔ rewound");
  }

  /** After a failure the card returns, with what the rewind would do now. */
  private async rewind(options: RewindOptions, plan: string): Promise<void> {
    const result = await this.session.request("session/rewind", { ...options, plan }).catch((error: unknown) => {
      this.previewRewind(options).catch(() => undefined);
      throw error;
    });
    if (result.prompt) this.post({ type: "returned", prompt: result.prompt });
    say(result);
  }

  private serverChanged(change: Change): void {
    if (change === "failed") this.post({ type: "problem", text: this.server.problem });
    const usable = change === "started" || (change === "configured" && !this.session.id);
    if (usable && this.ready) void this.refresh(this.crashed ? RESTARTED : "");
    this.crashed = change === "crashed";
  }

  private async refresh(warning = ""): Promise<void> {
    try {
      await this.session.reload();
      if (warning) this.forward({ sessionUpdate: "notice", level: "warning", text: warning });
    } catch (error) {
      if (!(error instanceof vscode.CancellationError)) this.post({ type: "problem", text: messageOf(error) });
    }
  }

  private showQuestion(): void {
    const question = this.approvals.asked;
    this.post({ type: "question", question });
    if (!this.view) return;
    this.view.badge = question ? { value: 1, tooltip: "Waiting for your answer" } : { value: 0, tooltip: "" };
    if (question) this.view.show(true);
  }

  private showTitle(): void {
    if (this.view) this.view.title = this.session.state?.title || undefined;
  }

  private forward(update: Update): void {
    if (!this.batch.length) setTimeout(() => this.flush(), BATCH_MS);
    this.batch.push(update);
    if (update.sessionUpdate === "state_update") this.showTitle();
  }

  private flush(): void {
    const updates = this.batch.splice(0);
    if (updates.length) this.post({ type: "updates", updates });
  }

  private post(message: ToView): void {
    this.flush();
    if (this.ready) void this.view?.webview.postMessage(message);
  }
}
