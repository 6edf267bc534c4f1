// The status bar's word on an agent that runs on its own screen and has hit its limit.

import { type ChildProcess, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import * as vscode from "vscode";
import { findProgram } from "./program";
import type { Settings } from "./settings";
import { runInTerminal } from "./terminal";
import { literal, messageOf, setContext } from "./ui";

/** A line that `baton watch` prints. Its text is empty when there is nothing to say. */
type Alert = { text: string; action: string; request: string; warns: boolean; arguments: string[] };

/** `baton watch` is a process of its own, so that a window in which Baton is never used starts no server. */
export class QuotaWatch implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("quota", vscode.StatusBarAlignment.Left, 0);
  private readonly folder = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
  private process?: ChildProcess;
  private alert?: Alert;

  constructor(
    private readonly settings: Settings,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.item.name = "Baton: Quota";
    this.item.command = "baton.work.go";
    settings.onChange(() => this.start());
    this.start();
  }

  /** Does what the status bar offers. Without an offer, `baton` shows where the work stands and asks. */
  goOn(asks = false): void {
    const words = this.alert && !asks ? this.alert.arguments : [];
    runInTerminal("Baton", [findProgram(this.settings.path), ...words], this.folder);
    if (!asks) this.show(); // A second click would start a second agent on the same work.
  }

  dispose(): void {
    this.process?.kill();
    this.item.dispose();
  }

  private start(): void {
    this.process?.kill();
    this.show();
    if (!this.folder || !vscode.workspace.getConfiguration("baton").get("watchQuota")) return;
    try {
      const child = spawn(findProgram(this.settings.path), ["watch"], { cwd: this.folder, windowsHide: true });
      this.process = child;
      child.on("error", (error) => this.log.warn(error.message));
      child.on("exit", () => child === this.process && this.show());
      createInterface(child.stderr).on("line", (line) => this.log.warn(line));
      createInterface(child.stdout).on("line", (line) => this.show(JSON.parse(line) as Alert));
    } catch (error) {
      this.log.warn(messageOf(error));
    }
  }

  private show(alert?: Alert): void {
    this.alert = alert?.text ? alert : undefined;
    setContext("canGoOn", Boolean(this.alert));
    if (!this.alert) return this.item.hide();
    const { text, action, request, warns } = this.alert;
    this.item.text = `$(${warns ? "clockface" : "pass"}) ${literal(text)} · ${action}`;
    this.item.tooltip = `${action}: “${request}”\nFor other ways, run “Baton: Show Where the Work Stands”.`;
    this.item.backgroundColor = warns ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    this.item.show();
  }
}
