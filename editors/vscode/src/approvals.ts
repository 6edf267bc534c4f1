// The open question, if there is one, and the diff editor that goes with it.

import * as vscode from "vscode";
import { closeTabs } from "./editor";
import type { OptionKind, Outcome, Permission } from "./protocol";
import type { Server } from "./server";
import type { Session } from "./session";
import { reporting, setContext } from "./ui";

const SCHEME = "baton-edit";

export class Approvals implements vscode.Disposable {
  question?: Permission;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private resolve?: (outcome: Outcome) => void;
  private count = 0; // VS Code caches a document by its address, so each question has its own
  private readonly texts = vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: (uri) =>
      this.question?.toolCall.diff?.[uri.query.startsWith("old") ? "oldText" : "newText"] ?? "",
  });

  constructor(server: Server, session: Session) {
    server.onPermission = (question, token) => this.ask(question, token);
    server.onChange((change) => change === "stopped" && this.settle());
    session.onView((view) => view.session !== this.question?.sessionId && this.settle());
    session.onUpdate((update) => {
      if (update.sessionUpdate === "state_update" && update.state === "idle") this.settle();
      if (update.sessionUpdate === "tool_call_update" && update.toolCallId === this.question?.toolCall.toolCallId)
        this.settle();
    });
  }

  answer(kind: OptionKind, reason?: string): void {
    const option = this.question?.options.find((each) => each.kind === kind);
    if (option) this.settle({ outcome: "selected", optionId: option.optionId, reason: reason || undefined });
  }

  async showDiff(): Promise<void> {
    const diff = this.question?.toolCall.diff;
    if (!diff) return;
    const [before, after] = [this.side("old", diff.path), this.side("new", diff.path)];
    const title = `${vscode.workspace.asRelativePath(diff.path)} (proposed ${diff.oldText ? "edit" : "file"})`;
    const asked = this.question;
    await vscode.commands.executeCommand("vscode.diff", before, after, title, { preserveFocus: true, preview: false });
    if (this.question !== asked) await closeTabs(after); // answered while it was opening
  }

  dispose(): void {
    this.texts.dispose();
  }

  private ask(question: Permission, token: vscode.CancellationToken): Promise<Outcome> {
    this.settle();
    this.count++;
    token.onCancellationRequested(() => this.question === question && this.settle());
    return new Promise((resolve) => {
      this.resolve = resolve;
      this.set(question);
      void reporting(() => this.showDiff());
    });
  }

  private settle(outcome: Outcome = { outcome: "cancelled" }): void {
    if (!this.question) return;
    const { diff } = this.question.toolCall;
    if (diff) void closeTabs(this.side("new", diff.path));
    this.resolve?.(outcome);
    this.set(undefined);
  }

  private set(question?: Permission): void {
    this.question = question;
    setContext("asking", !!question);
    this.changed.fire();
  }

  private side(side: "old" | "new", path: string): vscode.Uri {
    return vscode.Uri.file(path).with({ scheme: SCHEME, query: `${side}-${this.count}` });
  }
}
