// The open question, the diff editor that goes with it, and the answers that stay in force.

import * as vscode from "vscode";
import { Diffs } from "./diffs";
import { closeTabs } from "./editor";
import { GestureGuard } from "./gestures";
import type { OptionKind, Outcome, Permission, Update } from "./protocol";
import type { Server } from "./server";
import type { Session } from "./session";
import { literal, pick, reporting, say, setContext, some } from "./ui";

const TOO_SOON = "Baton ignored that answer, because it came too soon after the question or the last answer";

type Open = { question: Permission; resolve: (outcome: Outcome) => void; diffTab?: vscode.Uri };

export class Approvals implements vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private readonly diffs = new Diffs("baton-edit");
  private readonly guard = new GestureGuard();
  private open?: Open;

  constructor(
    server: Server,
    private readonly session: Session,
  ) {
    server.onPermission = (question, token) => this.ask(question, token);
    server.onChange((change) => {
      if (change === "stopped") this.settle();
    });
    session.onView((view) => {
      if (view.session !== this.question?.sessionId) this.settle();
    });
    session.onUpdate((update) => {
      if (this.isWithdrawnBy(update)) this.settle();
    });
  }

  get question(): Permission | undefined {
    return this.open?.question;
  }

  /** An answer from the chat, which names the question that it was given to. */
  answer(questionId: string, optionId: string, reason?: string): void {
    if (questionId === this.question?.questionId) this.settle({ outcome: "selected", optionId, reason });
  }

  /** An answer by a key or a button of the workbench, which cannot tell a new press from a repeated one. */
  answerFirst(kind: OptionKind): void {
    if (!this.guard.accepts()) {
      vscode.window.setStatusBarMessage(TOO_SOON, 3000);
      return;
    }
    const option = this.question?.options.find((each) => each.kind === kind);
    if (option) this.settle({ outcome: "selected", optionId: option.optionId });
  }

  async showDiff(): Promise<void> {
    const open = this.open;
    const diff = open?.question.toolCall.diff;
    if (!diff) return;
    if (open.diffTab) await closeTabs(open.diffTab);
    const caption = diff.oldText ? "proposed edit" : "proposed file";
    open.diffTab = await this.diffs.show(diff, caption, { preserveFocus: true, preview: false });
    if (this.open !== open) await closeTabs(open.diffTab); // It was answered while the tab was opening.
  }

  async revoke(): Promise<void> {
    const { grants } = await this.session.request("session/grants");
    const rows = grants.map(({ entry, label }) => ({ entry, label: literal(label) }));
    const none = "No “always” answer is in force in this session.";
    const { entry } = await pick("Always allowed in this session", some(rows, none), "Choose one to revoke it");
    say(await this.session.request("session/revoke", { entry }));
  }

  dispose(): void {
    this.diffs.dispose();
  }

  private ask(question: Permission, token: vscode.CancellationToken): Promise<Outcome> {
    this.settle();
    this.guard.restart();
    token.onCancellationRequested(() => {
      if (this.question === question) this.settle();
    });
    return new Promise((resolve) => {
      this.set({ question, resolve });
      void reporting(() => this.showDiff());
    });
  }

  private isWithdrawnBy(update: Update): boolean {
    if (update.sessionUpdate === "state_update") return update.state === "idle";
    return update.sessionUpdate === "tool_call_update" && update.toolCallId === this.question?.toolCall.toolCallId;
  }

  private settle(outcome: Outcome = { outcome: "cancelled" }): void {
    if (!this.open) return;
    if (this.open.diffTab) void closeTabs(this.open.diffTab);
    this.open.resolve(outcome);
    this.set(undefined);
  }

  private set(open?: Open): void {
    this.open = open;
    setContext("asking", open !== undefined);
    this.changed.fire();
  }
}
