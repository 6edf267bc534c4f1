// The chat's HTML page. Its policy lets it load nothing but the extension's own files, and show pasted images.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

export function pageFor(webview: vscode.Webview, dist: vscode.Uri): string {
  const nonce = randomUUID();
  const address = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  const policy = [
    "default-src 'none'",
    "base-uri 'none'",
    "form-action 'none'",
    "img-src data:",
    `script-src 'nonce-${nonce}'`,
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
  ];
  return `<!DOCTYPE html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
    <link rel="stylesheet" href="${address("chat.css")}">
    <title>Baton</title>
  </head>
  <body><script nonce="${nonce}" src="${address("chat.js")}"></script></body>
</html>`;
}
