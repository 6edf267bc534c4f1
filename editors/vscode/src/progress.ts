// Shows a request's progress as a notification with a Cancel button, if the server reports any.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { type LanguageClient, WorkDoneProgress, WorkDoneProgressCancelNotification } from "vscode-languageclient/node";

/** `send` makes the request, with `workDoneToken` among its parameters. */
export async function withCancellableProgress<T>(
  client: LanguageClient,
  token: vscode.CancellationToken,
  send: (workDoneToken: string) => Promise<T>,
): Promise<T> {
  const workDoneToken = randomUUID();
  const cancel = () => client.sendNotification(WorkDoneProgressCancelNotification.type, { token: workDoneToken });

  const subscription = client.onProgress(WorkDoneProgress.type, workDoneToken, (report) => {
    if (report.kind !== "begin") return;
    const options = { location: vscode.ProgressLocation.Notification, title: report.title, cancellable: true };
    void vscode.window.withProgress(options, (_, button) => {
      button.onCancellationRequested(cancel);
      token.onCancellationRequested(cancel);
      return Promise.allSettled([result]);
    });
  });
  const result = send(workDoneToken);
  try {
    return await result;
  } finally {
    subscription.dispose();
  }
}
