// Remembers which session a window of this project opens first.

import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";

/**
 * VS Code has no storage that belongs to one window. So each window writes the bookmark again as it closes, and
 * one that reloads finds its own. That needs a file, because the workspace's state cannot be written so late.
 */
export class Bookmark {
  private readonly file: string;

  constructor(storage: vscode.Uri) {
    const project = vscode.workspace.workspaceFolders?.[0]?.uri.toString() ?? "";
    this.file = path.join(storage.fsPath, `${createHash("sha256").update(project).digest("hex")}.session`);
  }

  /** The session's id, or nothing for a new session. */
  read(): string {
    return existsSync(this.file) ? readFileSync(this.file, "utf8") : "";
  }

  write(session: string): void {
    mkdirSync(path.dirname(this.file), { recursive: true });
    writeFileSync(this.file, session);
  }
}
