// Starts and restarts `baton serve`, and sends it requests.

import * as vscode from "vscode";
import { CloseAction, ErrorAction, LanguageClient, LSPErrorCodes, ResponseError } from "vscode-languageclient/node";
import { answerEditorRequests, showDocument } from "./editor";
import { findProgram } from "./program";
import { withCancellableProgress } from "./progress";
import type {
  Action,
  Arguments,
  CommandResult,
  Inquiry,
  Outcome,
  Permission,
  Response,
  Results,
  Update,
} from "./protocol";
import type { Settings } from "./settings";
import { messageOf, Problem, reporting } from "./ui";

const MAX_RESTARTS = 3;
const RESTART_WINDOW_MS = 180_000;
const REMEDIES: Action[] = [
  { label: "Restart", command: "baton.server.restart" },
  { label: "Settings", command: "baton.server.settings" },
  { label: "Show Log", command: "baton.server.log" },
];

export type Change = "stopped" | "started" | "configured" | "crashed" | "failed";

/** The library's own error notifications name no remedy, so they go to the log only. */
class Client extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class Server {
  readonly log = vscode.window.createOutputChannel("Baton", { log: true });
  /** Why the server is not running, or empty. */
  problem = "";
  onUpdate?: (session: string, update: Update) => void;
  onPermission?: (question: Permission, token: vscode.CancellationToken) => Promise<Outcome>;
  onInquiry?: (inquiry: Inquiry, token: vscode.CancellationToken) => Promise<Response>;
  /** Runs the server's commands when a key binding or another extension calls them. */
  onCommand?: (command: string, argument: Arguments) => Promise<void>;

  private readonly changed = new vscode.EventEmitter<Change>();
  readonly onChange = this.changed.event;
  private client?: Promise<Client>;
  private configured: Promise<unknown> = Promise.resolve();
  private stopping?: Promise<void>;
  private crashes: number[] = [];

  constructor(private readonly settings: Settings) {
    let program = settings.path;
    settings.onChange(() => {
      const moved = program !== settings.path;
      program = settings.path;
      if (!this.client) return;
      if (moved) void reporting(() => this.restart());
      // One after another, so that an older change never overtakes a newer one.
      else this.configured = this.configured.then(() => this.configure()).catch(() => undefined);
    });
  }

  /** The chat shows a progress bar until the answer comes. */
  async request<M extends keyof Results>(method: M, params: object = {}): Promise<Results[M]> {
    return vscode.window.withProgress({ location: { viewId: "baton.chat" } }, () =>
      this.requestQuietly(method, params),
    );
  }

  /** For what may take long, such as an import. */
  async requestCancellably<M extends keyof Results>(
    method: M,
    params: object,
    token: vscode.CancellationToken,
  ): Promise<Results[M]> {
    const send = (workDoneToken: string) => this.request(method, { ...params, workDoneToken });
    return withCancellableProgress(await this.ready(), token, send);
  }

  /** For what the user does not wait for. */
  requestQuietly<M extends keyof Results>(method: M, params: object = {}): Promise<Results[M]> {
    return this.send(`baton/${method}`, params);
  }

  execute(command: string, argument: Arguments, token: vscode.CancellationToken): Promise<CommandResult> {
    return this.send("workspace/executeCommand", { command, arguments: [argument] }, token);
  }

  /** Starts the server with no notification if it fails: the chat and the status bar show that. */
  warm(): void {
    this.ready().catch(() => undefined);
  }

  async restart(): Promise<void> {
    this.crashes = [];
    await this.stop();
    await this.ready();
  }

  async stop(): Promise<void> {
    if (this.client) this.stopping = this.client.then((client) => client.dispose()).catch(() => undefined);
    this.client = undefined;
    this.changed.fire("stopped");
    await this.stopping;
  }

  private async send<T>(method: string, params: object, token?: vscode.CancellationToken): Promise<T> {
    const client = await this.ready();
    try {
      return await (token ? client.sendRequest<T>(method, params, token) : client.sendRequest<T>(method, params));
    } catch (error) {
      if (!(error instanceof ResponseError)) throw error;
      if (error.code === LSPErrorCodes.RequestCancelled) throw new vscode.CancellationError();
      const data = error.data as { actions?: Action[] } | undefined;
      throw new Problem(error.message, data?.actions ?? [], error.code);
    }
  }

  private async ready(): Promise<Client> {
    this.client ??= this.start().catch((error: unknown) => {
      throw this.fail(messageOf(error));
    });
    const client = this.client;
    await Promise.all([client, this.configured]);
    return client;
  }

  private async configure(): Promise<void> {
    const client = await this.client;
    await client?.sendNotification("workspace/didChangeConfiguration", {
      settings: { baton: await this.settings.forServer() },
    });
    this.changed.fire("configured");
  }

  private async start(): Promise<Client> {
    if (!vscode.workspace.workspaceFolders?.length) throw new Error("Baton works in a project. Open a folder first.");
    await this.stopping; // The old client holds the names of the server's commands.
    const command = findProgram(this.settings.path);
    let running = false;
    const client = new Client(
      "baton",
      "Baton",
      { command, args: ["serve"] },
      {
        documentSelector: [{ language: "markdown", scheme: "file" }],
        outputChannel: this.log,
        initializationOptions: { editor: true, terminal: true, settings: await this.settings.forServer() },
        initializationFailedHandler: () => false,
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => {
            // Later, because the client first has to give up the server's commands.
            if (running) setTimeout(() => this.crashed());
            return { action: CloseAction.DoNotRestart, handled: true };
          },
        },
        middleware: {
          window: { showDocument },
          provideDocumentSymbols: () => [], // VS Code outlines Markdown itself, and would show both outlines.
          provideCodeLenses: async (document, token, next) => (await next(document, token))?.map(withoutArguments),
          executeCommand: (name, [argument]) => reporting(() => this.onCommand?.(name, (argument ?? {}) as Arguments)),
        },
      },
    );
    answerEditorRequests(client);
    client.onNotification("baton/session/update", (params: { sessionId: string; update: Update }) =>
      this.onUpdate?.(params.sessionId, params.update),
    );
    client.onRequest("baton/session/requestPermission", async (asked: Permission, token: vscode.CancellationToken) => ({
      outcome: await this.onPermission?.(asked, token),
    }));
    client.onRequest("baton/session/ask", async (asked: Inquiry, token: vscode.CancellationToken) =>
      this.onInquiry?.(asked, token),
    );
    try {
      await client.start();
    } catch (error) {
      throw new Error(`${command} did not start (${messageOf(error)}). See the log, and check baton.path.`);
    }
    running = true;
    this.problem = "";
    this.changed.fire("started");
    return client;
  }

  private crashed(): void {
    void this.stop(); // Otherwise, a late request would start the old client again.
    this.crashes = [...this.crashes.filter((time) => time > Date.now() - RESTART_WINDOW_MS), Date.now()];
    this.changed.fire("crashed");
    if (this.crashes.length <= MAX_RESTARTS) return this.warm();
    const problem = this.fail("The server keeps stopping. Your session is saved: see the log, then restart.");
    this.client = Promise.reject(problem);
    void reporting(() => this.client);
  }

  private fail(message: string): Problem {
    this.problem = message;
    this.changed.fire("failed");
    return new Problem(message, REMEDIES);
  }
}

/** VS Code loses a click on a lens that has arguments if it refreshes the lenses just then, as it does on focus. */
function withoutArguments({ range, command }: vscode.CodeLens): vscode.CodeLens {
  const plain = command && { title: command.title, command: command.command.replace("baton.", "baton.document.") };
  return new vscode.CodeLens(range, plain);
}
