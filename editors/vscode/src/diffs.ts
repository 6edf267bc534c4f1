// Shows two versions of a file, neither of which need be on disk, in VS Code's diff editor.

import * as vscode from "vscode";
import type { FileDiff } from "./protocol";

export class Diffs implements vscode.Disposable {
  private readonly texts = new Map<string, string>();
  private readonly subscriptions: vscode.Disposable;
  private count = 0;

  constructor(private readonly scheme: string) {
    this.subscriptions = vscode.Disposable.from(
      vscode.workspace.registerTextDocumentContentProvider(scheme, {
        provideTextDocumentContent: (uri) => this.texts.get(uri.toString()),
      }),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => this.texts.delete(uri.toString())),
    );
  }

  /** Returns the address of the newer side, by which its tab can be closed. */
  async show(diff: FileDiff, caption: string, options: vscode.TextDocumentShowOptions = {}): Promise<vscode.Uri> {
    const before = this.add(diff.path, diff.oldText);
    const after = this.add(diff.path, diff.newText);
    const title = `${vscode.workspace.asRelativePath(diff.path)} (${caption})`;
    await vscode.commands.executeCommand("vscode.diff", before, after, title, options);
    return after;
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  /** VS Code caches a document by its address, so each text gets a new one. */
  private add(path: string, text: string): vscode.Uri {
    this.count++;
    const uri = vscode.Uri.file(path).with({ scheme: this.scheme, query: String(this.count) });
    this.texts.set(uri.toString(), text);
    return uri;
  }
}
