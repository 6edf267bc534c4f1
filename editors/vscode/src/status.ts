// The context meter in the status bar.

import * as vscode from "vscode";
import type { Approvals } from "./approvals";
import type { State, Usage } from "./protocol";
import type { Server } from "./server";
import type { Session } from "./session";

export function statusItem(server: Server, session: Session, approvals: Approvals): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("meter", vscode.StatusBarAlignment.Right, 50);
  item.name = "Baton";
  item.command = "baton.chat.open";

  function show(text: string, tooltip: string, alert?: "error" | "warning"): void {
    item.text = text;
    item.tooltip = tooltip;
    item.backgroundColor = alert && new vscode.ThemeColor(`statusBarItem.${alert}Background`);
    item.show();
  }

  function refresh(): void {
    const { state, usage } = session;
    const { asked } = approvals;
    if (server.problem) {
      show("$(error) Baton", server.problem, "error");
    } else if (asked && "toolCall" in asked) {
      show("$(question) Baton needs approval", asked.toolCall.title, "warning");
    } else if (asked) {
      show("$(question) Baton has a question", asked.text, "warning");
    } else if (state?.paused) {
      show(`$(clockface) ${state.paused}`, "Baton sends nothing until then");
    } else if (state && usage) {
      const icon = state.state === "idle" ? "pie-chart" : "loading~spin";
      show(`$(${icon}) ${usage.label}`, breakdown(state, usage), usage.quota ? "warning" : undefined);
    } else {
      item.hide();
    }
  }

  server.onChange(refresh);
  approvals.onChange(refresh);
  session.onView(refresh);
  session.onUpdate((update) => {
    if (update === session.state || update === session.usage) refresh();
  });
  return item;
}

function breakdown({ agent, model }: State, usage: Usage): string {
  const who = [agent || "Baton", model].filter(Boolean).join(" · ");
  const shares = usage.breakdown.map(({ name, tokens }) => `${name}: ${tokens.toLocaleString()}`);
  return [usage.quota, who, ...shares, usage.spent && `So far: ${usage.spent}`].filter(Boolean).join("\n");
}
