// The open question of either kind, the diff editor that goes with it, and the answers that stay in force.

import * as vscode from "vscode";
import { Diffs } from "./diffs";
import { closeTabs } from "./editor";
import { GestureGuard } from "./gestures";
import type { Inquiry, OptionKind, Outcome, Permission, Response, Update } from "./protocol";
import type { Server } from "./server";
import type { Session } from "./session";
import { literal, pick, reporting, say, setContext, some } from "./ui";

const TOO_SOON = "Baton ignored that answer, because it came too soon after the question or the last answer";

type Answer = Outcome | Response;
type Open = { asked: Permission | Inquiry; resolve: (answer: Answer) => void; diffTab?: vscode.Uri };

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
    server.onPermission = (question, token) => this.ask(question, token) as Promise<Outcome>;
    server.onInquiry = (inquiry, token) => this.ask(inquiry, token) as Promise<Response>;
    server.onChange((change) => {
      if (change === "stopped") this.settle();
    });
    session.onView((view) => {
      if (view.session !== this.asked?.sessionId) this.settle();
    });
    session.onUpdate((update) => {
      if (this.isWithdrawnBy(update)) this.settle();
    });
  }

  get asked(): Permission | Inquiry | undefined {
    return this.open?.asked;
  }

  private get question(): Permission | undefined {
    return this.asked && "toolCall" in this.asked ? this.asked : undefined;
  }

  /** An answer from the chat, which names the question that it was given to. */
  answer(questionId: string, answer: Answer): void {
    if (questionId === this.asked?.questionId) this.settle(answer);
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
    const diff = this.question?.toolCall.diff;
    if (!open || !diff) return;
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

  private ask(asked: Permission | Inquiry, token: vscode.CancellationToken): Promise<Answer> {
    this.settle();
    this.guard.restart();
    token.onCancellationRequested(() => {
      if (this.asked === asked) this.settle();
    });
    return new Promise((resolve) => {
      this.set({ asked, resolve });
      void reporting(() => this.showDiff());
    });
  }

  private isWithdrawnBy(update: Update): boolean {
    if (update.sessionUpdate === "state_update") return update.state === "idle";
    const call = this.asked && "toolCall" in this.asked ? this.asked.toolCall : this.asked;
    return update.sessionUpdate === "tool_call_update" && update.toolCallId === call?.toolCallId;
  }

  private settle(answer: Answer = { outcome: "cancelled" }): void {
    if (!this.open) return;
    if (this.open.diffTab) void closeTabs(this.open.diffTab);
    this.open.resolve(answer);
    this.set(undefined);
  }

  private set(open?: Open): void {
    this.open = open;
    setContext("asking", this.question !== undefined);
    this.changed.fire();
  }
}
