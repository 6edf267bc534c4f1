// The context meter in the status bar.

import * as vscode from "vscode";
import type { Approvals } from "./approvals";
import type { Server } from "./server";
import type { Session } from "./session";

export function statusItem(server: Server, session: Session, approvals: Approvals): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("meter", vscode.StatusBarAlignment.Right, 50);
  item.name = "Baton";
  item.command = "baton.chat.open";

  function refresh(): void {
    const { state, usage } = session;
    const alert = server.problem ? "error" : approvals.question && "warning";
    item.backgroundColor = alert && new vscode.ThemeColor(`statusBarItem.${alert}Background`);
    if (server.problem) {
      item.text = "$(error) Baton";
      item.tooltip = server.problem;
    } else if (state && usage) {
      const icon = approvals.question ? "question" : state.state === "idle" ? "pie-chart" : "loading~spin";
      item.text = `$(${icon}) ${approvals.question ? "Baton needs approval" : usage.label}`;
      const rows = usage.breakdown.map(({ name, tokens }) => `${name}: ${tokens.toLocaleString()}`);
      item.tooltip = [`Baton: ${state.model || "no model"}`, ...rows].join("\n");
    } else {
      return item.hide();
    }
    item.show();
  }

  server.onChange(refresh);
  approvals.onChange(refresh);
  session.onView(refresh);
  session.onUpdate((update) => (update === session.state || update === session.usage) && refresh());
  return item;
}
